"""Workgroups that wait for one another, and loops that are certain never to end."""

import numpy as np
import pytest

from support.cdna import RDNA, TARGETS, Fault, assemble, compile_hip, launch

KERNELS = """
#define ACQUIRE(at) __hip_atomic_load(at, __ATOMIC_ACQUIRE, 4)
#define RELEASE(at, value) __hip_atomic_store(at, value, __ATOMIC_RELEASE, 4)
KERNEL grid_barrier(int* state, int* y, int groups) {
  SHARED int own;
  if (TID == 0) own = GROUP;
  for (int round = 1; round <= 3; ++round) {
    sync();
    if (TID == 0) {
      state[1 + round % 2 * groups + GROUP] = own;
      __hip_atomic_fetch_add(state, 1, __ATOMIC_RELEASE, 4);
      while (ACQUIRE(state) < round * groups) continue;
      own = state[1 + round % 2 * groups + (GROUP + 1) % groups];
    }
  }
  sync();
  if (TID == 64) y[GROUP] = own;
}
KERNEL for_later(int* state, int* y, int groups) {
  if (GROUP + 1 < groups) while (!ACQUIRE(state + GROUP + 1)) __builtin_amdgcn_s_sleep(1);
  RELEASE(state + GROUP, y[GROUP] = state[GROUP + 1] + 1);
}
KERNEL counting(int* state, int* y, int groups) {
  long tries = 0;
  while (GROUP == 0 && !((volatile int*)state)[tries % 7]) ++tries;
  for (int i = 0; i < 7; ++i) ((volatile int*)state)[i] = 1;
  y[GROUP] = GROUP || tries;
}
KERNEL rewrite(int* state, int* y, int groups) {
  ((volatile int*)y)[GROUP] = 1;
  __hip_atomic_fetch_add(state, 1, __ATOMIC_RELEASE, 4);
  while (ACQUIRE(state) < groups) continue;
  y[GROUP] = 2;
}
KERNEL in_vain(int* state, int* y, int) { while (GROUP && !ACQUIRE(state)) continue; }
KERNEL toggling(int* state, int* y, int) { while (true) __hip_atomic_fetch_xor(state, 1, __ATOMIC_RELAXED, 4); }
KERNEL in_memory(int* state, int* y, int n) {
  while (!ACQUIRE((char*)state + 2)) __hip_atomic_fetch_add(state, 1, __ATOMIC_RELAXED, 4);
  y[GROUP] = 1;
}
KERNEL long_loop(int*, int* y, int n) {
  unsigned value = 1;
  for (int i = 0; i < n; ++i) value = value * 5 + 1;
  y[0] = value;
}
"""


def run(kernel, groups, target="gfx942", number=None, threads=1, **options):
    state, y = np.zeros(2 * groups + 8, np.int32), np.zeros(groups, np.int32)
    arguments = (state, "readwrite"), (y, "write"), number or groups
    launch(compile_hip(KERNELS, target), *arguments, kernel=kernel, groups=groups, threads=threads, **options)
    return y.tolist()


@pytest.mark.parametrize("target", TARGETS + RDNA)
def test_a_grid_barrier(target):
    assert run("grid_barrier", 100, target, threads=128) == [(n + 3) % 100 for n in range(100)]


def test_a_grid_barrier_holds_as_many_as_can_be_resident():
    options = {"target": "gfx90a", "threads": 128, "lds": 40_000}
    assert len(run("grid_barrier", 110, **options)) == 110
    with pytest.raises(Fault, match="endless-loop: all 110 workgroups that gfx90a can keep resident wait"):
        run("grid_barrier", 111, **options)


def test_each_waits_for_a_later_one():
    assert run("for_later", 50) == list(range(50, 0, -1))


def test_a_wait_that_counts_its_tries():
    assert run("counting", 2) == [1, 1]


def test_a_parked_workgroup_may_write_its_own_output_again():
    assert run("rewrite", 20) == [2] * 20


def test_a_wait_that_nothing_can_end():
    with pytest.raises(Fault, match=r"endless-loop: every workgroup that is left \(2\) waits"):
        run("in_vain", 3)


def test_a_loop_that_changes_memory_and_comes_back():
    with pytest.raises(Fault, match="endless-loop"):
        run("toggling", 1)


def test_a_loop_whose_only_progress_is_in_memory_ends():
    assert run("in_memory", 1) == [1]


def test_a_long_kernel_is_no_fault():
    n = 5_000_000
    assert run("long_loop", 1, number=n)[0] % 2**32 == (pow(5, n + 1, 2**34) - 1) // 4 % 2**32


def test_gfx90a_has_a_grid_barrier_in_hardware():
    body = """v_lshlrev_b32_e64 v1, 2, s2\n v_mov_b32 v2, s2\n global_store_dword v1, v2, s[4:5]\n s_waitcnt 0
        v_mov_b32 v4, 7\n s_mov_b32 m0, 0\n ds_gws_barrier v4 gds\n s_waitcnt 0
        v_xor_b32 v3, 28, v1\n global_load_dword v2, v3, s[4:5] glc\n s_waitcnt 0
        global_store_dword v1, v2, s[6:7]"""
    state, y = np.zeros((2, 8), np.int32)
    arguments = assemble(body, "gfx90a"), (state, "readwrite"), (y, "write")
    launch(*arguments, groups=8, threads=1)
    assert y.tolist() == list(range(7, -1, -1))
    with pytest.raises(Fault, match="endless-loop"):
        launch(*arguments, groups=7, threads=1)
