"""However many read a byte, a write races with any one of them that nothing puts before it."""

import numpy as np
import pytest

from support.cdna import RDNA, compile_hip, reports

#: Each reader says that it is done, and then the writer writes. The `late` one says so before it reads.
KERNELS = """\
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define BLOCK __HIP_MEMORY_SCOPE_WORKGROUP
template <int Scope> DEVICE void read_then_write(int* cell, int* flags, int* out, int own, int all, int late) {
  if (own == all - 1) {
    for (int other = 0; other < own; ++other)
      while (!__hip_atomic_load(flags + other, __ATOMIC_ACQUIRE, Scope)) {}
    *cell = 7;
    return;
  }
  if (own == late) __hip_atomic_exchange(flags + own, 1, __ATOMIC_RELEASE, Scope);
  asm volatile("" ::: "memory");
  out[own] = *cell;
  if (own != late) __hip_atomic_exchange(flags + own, 1, __ATOMIC_RELEASE, Scope);
}
KERNEL groups(int* data, int* out, int all, int late) {
  if (!TID) read_then_write<AGENT>(data + TID, data + 64, out, GROUP, all, late);
}
KERNEL waves(int* data, int* out, int all, int late) {
  SHARED int cell, flags[16];
  if (TID < 16) cell = flags[TID] = 0;
  sync();
  if (TID % WAVE == 0) read_then_write<BLOCK>(&cell, flags, out, TID / WAVE, all, late);
  sync();
  if (!TID) data[0] = cell;
}
KERNEL many_reads(int* data, int* out, int reads, int at) {
  int sum = 0;
  if (GROUP == 0)
    for (int i = 0; i < reads; ++i) sum += data[(i * 64 + TID) * 33 % 65536 * 2];
  if (GROUP == 1 && !TID) data[at] = 1;
  out[GROUP * 64 + TID] = sum;
}
KERNEL rows(int* data, int* out, int last, int at) {
  for (int i = 0; i < 3; ++i) out[GROUP * 64 + TID] += data[GROUP * 1000 + i * 200 + TID * 2];
  if (GROUP == last && !TID) data[at] = 1;
}
KERNEL shared_tile(int* data, int* out, int, int early) {
  SHARED int tile[64];
  if (TID < 64) tile[TID] = 1;
  sync();
  out[TID] = tile[TID % 64];
  if (!early) sync();
  if (TID >= 64) return;
  __builtin_amdgcn_global_load_lds(data + TID, (__attribute__((address_space(3))) int*)tile, 4, 0, 0);
}
"""


def checks(kernel, target, *numbers, **shape):
    image = compile_hip(
        KERNELS.partition("KERNEL shared")[0] if target in RDNA else KERNELS, target, wave(target)
    )
    buffers = (np.zeros(1 << 17, np.int32), "readwrite"), (np.zeros(1024, np.int32), "readwrite")
    return [each.check for each in reports(image, *buffers, *numbers, kernel=kernel, **shape)]


def wave(target):
    return f"-DWAVE={32 if target in RDNA else 64}"


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize("groups", [3, 10, 11, 200])
def test_any_one_of_many_workgroups(groups, target):
    assert checks("groups", target, groups, -1, groups=groups) == []
    for late in {0, 1, min(8, groups - 2), groups // 2, groups - 2}:
        assert checks("groups", target, groups, late, groups=groups) == ["global-race"], late


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_any_one_of_many_waves(target):
    threads = 16 * (32 if target in RDNA else 64)
    assert checks("waves", target, 16, -1, threads=threads) == []
    for late in range(15):
        assert checks("waves", target, 16, late, threads=threads) == ["lds-race"], late


@pytest.mark.parametrize("reordered", [False, True])
@pytest.mark.parametrize("reads", [1, 1024, 400_000])
def test_a_read_is_remembered_however_many_follow_it(reads, reordered):
    options = {"groups": 2, "reordered": reordered}
    assert checks("many_reads", "gfx942", reads, 67, **options) == []
    assert checks("many_reads", "gfx942", reads, 66, **options) == ["global-race"]


@pytest.mark.parametrize("reader", range(10))
def test_each_of_a_run_of_like_workgroups_keeps_its_own_reads(reader):
    start = 1000 * reader
    for at, is_read in ((start, True), (start + 526, True), (start + 401, False), (start + 600, False)):
        races = is_read and reader != 9
        assert checks("rows", "gfx942", 9, at, groups=10) == ["global-race"] * races


def test_a_load_to_lds_over_a_tile_that_several_waves_read():
    assert checks("shared_tile", "gfx942", 0, 0, threads=256) == []
    assert checks("shared_tile", "gfx942", 0, 1, threads=256) == ["lds-race"]
