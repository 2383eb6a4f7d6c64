"""Races in global memory, and fences. Each right kernel passes, and each of its mutants is reported."""

import numpy as np
import pytest

from support.cdna import RDNA, TARGETS, Fault, compile_hip, launch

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
constexpr int BOTH = 2 * WAVE;  // a workgroup has two waves
enum { kNoRelease = 1, kNoAcquire, kNoWait };

KERNEL neighbours(char* data, int* flags, int cut) { data[TID * 4 + GROUP / (1 + cut)] = GROUP + 1; }
KERNEL waves(int* data, int* flags, int cut) {
  data[GROUP * BOTH + TID] = TID;  // waves: first
  if (!cut) sync();
  flags[WAVE + GROUP * BOTH + TID] = data[GROUP * BOTH + BOTH - 1 - TID];  // waves: second
}
KERNEL read_first(int* data, int* flags, int cut) {
  const int at = GROUP * BOTH + TID;
  const int value = data[at + BOTH * cut];  // read_first: first
  data[at] = value + 1;  // read_first: second
}
KERNEL split_k(int* data, int* flags, int cut) {
  SHARED int last;
  data[GROUP * BOTH + TID] = TID;  // split_k: first
  if (cut != kNoRelease) release();
  sync();
  if (TID == 0) last = add(flags, 1) == 3;
  sync();
  if (!last) return;
  if (cut != kNoAcquire) acquire();
  flags[WAVE + TID] = data[TID] + data[BOTH + TID] + data[2 * BOTH + TID];  // split_k: second
}
KERNEL grid_barrier(int* data, int* flags, int cut) {
  int value = GROUP;
  for (int round = 0; round < 4; ++round) {
    data[round % 2 * 512 + GROUP * BOTH + TID] = value;  // grid_barrier: first
    sync();
    if (TID == 0) {
      if (cut != kNoRelease) release();
      add(flags, 1);
      while (cut != kNoWait && get(flags) < 4 * (round + 1)) {}
      if (cut != kNoAcquire) acquire();
    }
    sync();
    value += 1 + data[round % 2 * 512 + (GROUP + 1) % 4 * BOTH + TID];  // grid_barrier: second
  }
  flags[WAVE + GROUP * BOTH + TID] = value;
}
KERNEL lock(int* data, int* flags, int cut) {
  if (TID % WAVE) return;
  for (int open = 0; cut != kNoWait && !swap(flags, open, 1);) open = 0;
  if (cut != kNoAcquire) acquire();
  data[TID % WAVE] += 1;  // lock: first, lock: second
  if (cut != kNoRelease) release();
  if (cut != kNoWait) put(flags, 0);
}
KERNEL look_back(int* data, int* flags, int cut) {
  if (TID >= WAVE) return;
  data[GROUP * WAVE + TID] = TID;  // look_back: first
  if (cut != kNoRelease) release();
  put(flags + GROUP * WAVE + TID, 1);
  int sum = 0;
  for (int other = GROUP - 1; other >= 0; --other) {
    while (cut != kNoWait && !get(flags + other * WAVE + TID)) {}
    if (cut != kNoAcquire) acquire();
    sum += data[other * WAVE + TID];  // look_back: second
  }
  data[512 + GROUP * WAVE + TID] = sum;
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
  SHARED int tile[WAVE], full, empty;
  if (TID == 0) full = empty = 0;
  sync();
  int sum = 0;
  for (int round = 1; round <= 3; ++round) {
    if (TID < WAVE) {
      while (__hip_atomic_load(&empty, __ATOMIC_ACQUIRE, BLOCK) < round - 1) {}
      tile[TID] = round + TID;
      if (TID == 0) __hip_atomic_store(&full, round, __ATOMIC_RELEASE, BLOCK);
    } else {
      while (__hip_atomic_load(&full, __ATOMIC_ACQUIRE, BLOCK) < round) {}
      if (TID == WAVE && cut) __hip_atomic_store(&empty, round, __ATOMIC_RELEASE, BLOCK);
      sum += tile[BOTH - 1 - TID];
      if (TID == WAVE && !cut) __hip_atomic_store(&empty, round, __ATOMIC_RELEASE, BLOCK);
    }
  }
  data[GROUP * BOTH + TID] = sum;
}
KERNEL lds_lock(int* data, int* flags, int cut) {
  SHARED int total, taken;
  if (TID == 0) total = taken = 0;
  sync();
  if (TID % WAVE == 0) {
    while (!cut && __hip_atomic_exchange(&taken, 1, __ATOMIC_ACQUIRE, BLOCK)) {}
    total += TID + 1;
    if (!cut) __hip_atomic_store(&taken, 0, __ATOMIC_RELEASE, BLOCK);
  }
  sync();
  data[GROUP * BOTH + TID] = total;
}
KERNEL lds_barrier(int* data, int* flags, int cut) {
  SHARED int tile[BOTH], count;
  if (TID == 0) count = 0;
  sync();
  const auto meet = [&](int goal) {
    if (TID % WAVE == 0) __hip_atomic_fetch_add(&count, 1, __ATOMIC_RELEASE, BLOCK);
    while (__hip_atomic_fetch_add(&count, 0, __ATOMIC_ACQUIRE, BLOCK) < goal) {}
  };
  int value = TID;
  for (int round = 0; round < 3; ++round) {
    tile[TID] = value;
    meet(4 * round + 2 - cut);
    value += 1 + tile[BOTH - 1 - TID];
    meet(4 * round + 4);
  }
  data[GROUP * BOTH + TID] = value;
}
KERNEL lds_max(int* data, int* flags, int cut) {
  SHARED int top;
  if (TID == 0) top = 0;
  sync();
  for (int old = top; old < TID && !cut;)
    if (__hip_atomic_compare_exchange_strong(&top, &old, TID, RELAXED, RELAXED, BLOCK)) break;
  if (cut) top = TID;
  sync();
  data[GROUP * BOTH + TID] = top;
}
KERNEL chain(int* data, int* flags, int cut) {
  const int at = GROUP * BOTH + TID;
  while (GROUP && !cut && !get(data + 512 + at - BOTH)) {}
  acquire();
  data[at] = GROUP ? data[at - BOTH] + 1 : 1;
  release();
  put(data + 512 + at, 1);
}
KERNEL lds_counter(int* data, int* flags, int cut) {
  SHARED int parts[2], done;
  if (TID == 0) done = 0;
  if (!cut) sync();
  if (TID % WAVE) return;
  parts[TID / WAVE] = TID;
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
# Where stores go straight through the caches, a barrier is release enough.
WRITE_THROUGH = {("split_k", NO_RELEASE): None, ("grid_barrier", NO_RELEASE): None}
UNMARKED_STORES = {
    # An atomic store is the same instruction as a plain one, so only a release marks these flags as such.
    ("look_back", NO_RELEASE): "global-race",
    # And a plain store beside a compare-and-swap may be a lock's.
    ("halves", 1): None,
}
EXCEPTIONS = {
    "gfx90a": WRITE_THROUGH | UNMARKED_STORES,
    "gfx1100": WRITE_THROUGH | UNMARKED_STORES,
    "gfx1201": WRITE_THROUGH,
}


def run(kernel, cut, target, **options):
    buffers = [(np.zeros(1024, np.int32), "readwrite") for _ in range(2)]
    warnings = []
    wave = 32 if target in RDNA else 64
    image = compile_hip(KERNELS, target, f"-DWAVE={wave}")
    launch(image, *buffers, cut, kernel=kernel, groups=4, threads=2 * wave, warn=warnings.append, **options)
    return warnings


def line_of(mark):
    lines = [n for n, line in enumerate(KERNELS.splitlines(), 1) if mark in line]
    return f"k.hip:{lines[0]}" if lines else None


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize("target", TARGETS + RDNA)
@pytest.mark.parametrize("kernel", sorted({kernel for kernel, _, _ in MUTANTS}))
def test_a_right_kernel_passes(kernel, target, reordered):
    assert run(kernel, 0, target, reordered=reordered) == []


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize("target", TARGETS + RDNA)
@pytest.mark.parametrize(("kernel", "cut", "check"), MUTANTS)
def test_a_mutant_is_reported_in_either_order(kernel, cut, check, target, reordered):
    check = EXCEPTIONS.get(target, {}).get((kernel, cut), check)
    if not check:
        assert run(kernel, cut, target, reordered=reordered) == []
        return
    with pytest.raises(Fault) as caught:
        run(kernel, cut, target, reordered=reordered)
    assert caught.value.check == check, caught.value
    if first := line_of(f"{kernel}: first"):
        named = {
            text.rpartition(" ")[2].rpartition("/")[2]
            for text in (caught.value.at.source[-1], caught.value.other.source[-1])
        }
        assert named == {first, line_of(f"{kernel}: second")}, caught.value
