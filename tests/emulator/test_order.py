"""Races in global memory, and fences. Each right kernel passes, and each of its mutants is reported."""

import numpy as np
import pytest

from kernelmatrix._emulator import Fault
from support.cdna import compile_hip, launch

TARGETS = ["gfx90a", "gfx942", "gfx950"]
#: `cut` takes one line out of a kernel, or changes it. Lines that a report must name have a mark.
KERNELS = """\
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define BLOCK __HIP_MEMORY_SCOPE_WORKGROUP
#define RELAXED __ATOMIC_RELAXED
DEVICE void release() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"); }
DEVICE void acquire() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }
DEVICE int add(int* at, int n) { return __hip_atomic_fetch_add(at, n, RELAXED, AGENT); }
DEVICE int get(int* at) { return __hip_atomic_load(at, RELAXED, AGENT); }
DEVICE void put(int* at, int n) { __hip_atomic_store(at, n, RELAXED, AGENT); }
template <class T> DEVICE bool swap(T* at, T& old, T now) {
  return __hip_atomic_compare_exchange_strong(at, &old, now, RELAXED, RELAXED, AGENT);
}
enum { kNoRelease = 1, kNoAcquire, kNoWait };

KERNEL neighbours(char* data, int* flags, int cut) { data[TID * 4 + GROUP / (1 + cut)] = GROUP + 1; }
KERNEL waves(int* data, int* flags, int cut) {
  data[GROUP * 128 + TID] = TID;  // waves: first
  if (!cut) sync();
  flags[64 + GROUP * 128 + TID] = data[GROUP * 128 + 127 - TID];  // waves: second
}
KERNEL read_first(int* data, int* flags, int cut) {
  const int at = GROUP * 128 + TID;
  const int value = data[at + 128 * cut];  // read_first: first
  data[at] = value + 1;  // read_first: second
}
KERNEL split_k(int* data, int* flags, int cut) {
  SHARED int last;
  data[GROUP * 128 + TID] = TID;  // split_k: first
  if (cut != kNoRelease) release();
  sync();
  if (TID == 0) last = add(flags, 1) == 3;
  sync();
  if (!last) return;
  if (cut != kNoAcquire) acquire();
  flags[64 + TID] = data[TID] + data[128 + TID] + data[256 + TID];  // split_k: second
}
KERNEL grid_barrier(int* data, int* flags, int cut) {
  int value = GROUP;
  for (int round = 0; round < 4; ++round) {
    data[round % 2 * 512 + GROUP * 128 + TID] = value;  // grid_barrier: first
    sync();
    if (TID == 0) {
      if (cut != kNoRelease) release();
      add(flags, 1);
      while (cut != kNoWait && get(flags) < 4 * (round + 1)) {}
      if (cut != kNoAcquire) acquire();
    }
    sync();
    value += 1 + data[round % 2 * 512 + (GROUP + 1) % 4 * 128 + TID];  // grid_barrier: second
  }
  flags[64 + GROUP * 128 + TID] = value;
}
KERNEL lock(int* data, int* flags, int cut) {
  if (TID % 64) return;
  for (int open = 0; cut != kNoWait && !swap(flags, open, 1);) open = 0;
  if (cut != kNoAcquire) acquire();
  data[TID % 64] += 1;  // lock: first, lock: second
  if (cut != kNoRelease) release();
  if (cut != kNoWait) put(flags, 0);
}
KERNEL look_back(int* data, int* flags, int cut) {
  if (TID >= 64) return;
  data[GROUP * 64 + TID] = TID;  // look_back: first
  if (cut != kNoRelease) release();
  put(flags + GROUP * 64 + TID, 1);
  int sum = 0;
  for (int other = GROUP - 1; other >= 0; --other) {
    while (cut != kNoWait && !get(flags + other * 64 + TID)) {}
    if (cut != kNoAcquire) acquire();
    sum += data[other * 64 + TID];  // look_back: second
  }
  data[512 + GROUP * 64 + TID] = sum;
}
KERNEL halves(short* data, int* flags, int cut) {
  if (GROUP == 3 && TID < 4) data[2 * TID + 1 - cut] = 77;
  if (GROUP == 3) return;
  short* const at = data + TID % 4 * 2;
  __hip_atomic_fetch_add(at, 1, RELAXED, AGENT);
}
KERNEL float_max(int* data, int* flags, int cut) {
  int old = data[TID];
  if (cut) data[TID] = old * 3 + GROUP;
  else while (!swap(data + TID, old, old * 3 + GROUP)) {}
}
KERNEL lds_flags(int* data, int* flags, int cut) {
  SHARED int tile[64], full, empty;
  if (TID == 0) full = empty = 0;
  sync();
  int sum = 0;
  for (int round = 1; round <= 3; ++round) {
    if (TID < 64) {
      while (__hip_atomic_load(&empty, __ATOMIC_ACQUIRE, BLOCK) < round - 1) {}
      tile[TID] = round + TID;
      if (TID == 0) __hip_atomic_store(&full, round, __ATOMIC_RELEASE, BLOCK);
    } else {
      while (__hip_atomic_load(&full, __ATOMIC_ACQUIRE, BLOCK) < round) {}
      if (TID == 64 && cut) __hip_atomic_store(&empty, round, __ATOMIC_RELEASE, BLOCK);
      sum += tile[127 - TID];
      if (TID == 64 && !cut) __hip_atomic_store(&empty, round, __ATOMIC_RELEASE, BLOCK);
    }
  }
  data[GROUP * 128 + TID] = sum;
}
KERNEL lds_lock(int* data, int* flags, int cut) {
  SHARED int total, taken;
  if (TID == 0) total = taken = 0;
  sync();
  if (TID % 64 == 0) {
    while (!cut && __hip_atomic_exchange(&taken, 1, __ATOMIC_ACQUIRE, BLOCK)) {}
    total += TID + 1;
    if (!cut) __hip_atomic_store(&taken, 0, __ATOMIC_RELEASE, BLOCK);
  }
  sync();
  data[GROUP * 128 + TID] = total;
}
KERNEL lds_barrier(int* data, int* flags, int cut) {
  SHARED int tile[128], count;
  if (TID == 0) count = 0;
  sync();
  const auto meet = [&](int goal) {
    if (TID % 64 == 0) __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELEASE, BLOCK);
    while (__hip_atomic_fetch_add(&count, 0, __ATOMIC_ACQUIRE, BLOCK) < goal) {}
  };
  int value = TID;
  for (int round = 0; round < 3; ++round) {
    tile[TID] = value;
    meet(4 * round + 2 - cut);
    value += 1 + tile[127 - TID];
    meet(4 * round + 4);
  }
  data[GROUP * 128 + TID] = value;
}
KERNEL lds_max(int* data, int* flags, int cut) {
  SHARED int top;
  if (TID == 0) top = 0;
  sync();
  for (int old = top; old < TID && !cut;)
    if (__hip_atomic_compare_exchange_strong(&top, &old, TID, RELAXED, RELAXED, BLOCK)) break;
  if (cut) top = TID;
  sync();
  data[GROUP * 128 + TID] = top;
}
KERNEL chain(int* data, int* flags, int cut) {
  const int at = GROUP * 128 + TID;
  while (GROUP && !cut && !get(data + 512 + at - 128)) {}
  acquire();
  data[at] = GROUP ? data[at - 128] + 1 : 1;
  release();
  put(data + 512 + at, 1);
}
KERNEL lds_counter(int* data, int* flags, int cut) {
  SHARED int parts[2], done;
  if (TID == 0) done = 0;
  if (!cut) sync();
  if (TID % 64) return;
  parts[TID / 64] = TID;
  if (__hip_atomic_fetch_add(&done, 1, __ATOMIC_ACQ_REL, BLOCK) == 1) data[GROUP] = parts[0] + parts[1];
}
"""
NO_RELEASE, NO_ACQUIRE, NO_WAIT = 1, 2, 3
MUTANTS = [
    *(
        (kernel, 1, "global-race")
        for kernel in ("neighbours", "waves", "read_first", "halves", "float_max", "chain")
    ),
    *(("split_k", cut, "missing-fence") for cut in (NO_RELEASE, NO_ACQUIRE)),
    *(
        (kernel, cut, "global-race" if cut == NO_WAIT else "missing-fence")
        for kernel in ("grid_barrier", "lock", "look_back")
        for cut in (NO_RELEASE, NO_ACQUIRE, NO_WAIT)
    ),
    *(
        (kernel, 1, "lds-race")
        for kernel in ("lds_flags", "lds_lock", "lds_counter", "lds_barrier", "lds_max")
    ),
]
ON_GFX90A = {
    # A barrier is release enough there.
    ("split_k", NO_RELEASE): None,
    ("grid_barrier", NO_RELEASE): None,
    # An atomic store is the same instruction as a plain one, so only a release marks these flags as such.
    ("look_back", NO_RELEASE): "global-race",
    # And a plain store beside a compare-and-swap may be a lock's.
    ("halves", 1): None,
}


def run(kernel, cut, target, **options):
    buffers = [(np.zeros(1024, np.int32), "readwrite") for _ in range(2)]
    warnings = []
    image = compile_hip(KERNELS, target)
    launch(image, *buffers, cut, kernel=kernel, groups=4, threads=128, warn=warnings.append, **options)
    return warnings


def line_of(mark):
    lines = [n for n, line in enumerate(KERNELS.splitlines(), 1) if mark in line]
    return f"k.hip:{lines[0]}" if lines else None


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kernel", sorted({kernel for kernel, _, _ in MUTANTS}))
def test_a_right_kernel_passes(kernel, target, reordered):
    assert run(kernel, 0, target, reordered=reordered) == []


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("kernel", "cut", "check"), MUTANTS)
def test_a_mutant_is_reported_in_either_order(kernel, cut, check, target, reordered):
    if target == "gfx90a":
        check = ON_GFX90A.get((kernel, cut), check)
    if not check:
        assert run(kernel, cut, target, reordered=reordered) == []
        return
    with pytest.raises(Fault) as caught:
        run(kernel, cut, target, reordered=reordered)
    assert caught.value.kind == check, caught.value
    if first := line_of(f"{kernel}: first"):
        named = {
            text.rpartition(" ")[2].rpartition("/")[2] for text in (caught.value.source, caught.value.related)
        }
        assert named == {first, line_of(f"{kernel}: second")}, caught.value
