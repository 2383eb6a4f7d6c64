"""Transactions and bank conflicts, against cases worked from the sources that observe/costs.h names."""

import json

import numpy as np
import pytest

from kernelmatrix._coverage.sources import costs_of
from kernelmatrix._device.profile import KernelProfile
from support.cdna import RDNA, compile_hip, launch

LANES = np.arange(64)
ACCESSES = """
template <int N> using Item = Vector<int, N>;
#define AT(N, base) *(volatile Item<N> __attribute__((address_space(base ## _SPACE)))*)(base + offsets[TID])
#define memory_SPACE 1
#define LDS_AT(N) *(volatile Item<N> __attribute__((address_space(3)))*)(unsigned long)offsets[TID]
#define EACH(N) \\
  KERNEL read##N(const int* offsets, char* memory) { Item<N> got = LDS_AT(N); } \\
  KERNEL write##N(const int* offsets, char* memory) { LDS_AT(N) = 1; } \\
  KERNEL load##N(const int* offsets, char* memory) { Item<N> got = AT(N, memory); }
EACH(1) EACH(2) EACH(4)
KERNEL add1(const int* offsets, char* memory) {
  __atomic_fetch_add((int __attribute__((address_space(3)))*)(unsigned long)offsets[TID], TID, __ATOMIC_RELAXED);
}
"""


def costs(kernel, offsets, target="gfx942"):
    """Of one access, at these bytes. The load of the offsets is taken off."""
    profile, arrays = (
        KernelProfile(),
        [(np.int32(offsets), "read"), (np.zeros(1 << 16, np.uint8), "readwrite")],
    )
    options = {"threads": len(offsets), "lds": 1 << 15, "sanitize": False, "profile": profile.add}
    launch(compile_hip(ACCESSES, target), *arrays, kernel=kernel, **options)
    found = costs_of(profile.steps(), 32 if target in RDNA else 64)
    found.load_transactions -= -(-len(offsets) // 16)
    found.ideal_transactions -= -(-len(offsets) // 16)
    return found


@pytest.mark.parametrize("threads", [1, 2, 3, 20])
def test_amds_example_has_one_more_conflict_for_each_thread(threads):
    """ROCm Compute Profiler's LDS example reads `array[threadIdx.x * 32]`, on an MI250."""
    assert costs("read1", LANES[:threads] * 128, "gfx90a").bank_conflicts == threads - 1


@pytest.mark.parametrize(
    ("target", "kernel", "offsets", "conflicts"),
    [
        # Two groups of 32 lanes, over 32 banks.
        ("gfx942", "read1", LANES * 4, 0),
        ("gfx942", "read1", LANES * 8, 2 * 1),
        ("gfx942", "read1", LANES * 128, 2 * 31),
        ("gfx942", "read1", LANES * 132, 0),
        ("gfx942", "write1", LANES * 16, 2 * 3),
        # One dword goes to any number of lanes. An atomic takes them in turn.
        ("gfx942", "read1", LANES * 0, 0),
        ("gfx942", "read1", LANES % 2 * 128, 2 * 1),
        ("gfx942", "add1", LANES // 4 * 4, 2 * 3),
        # Four groups of 16.
        ("gfx942", "read2", LANES * 16, 4 * 1),
        # Eight groups of 8. A row of 64 halves for each lane, as in CK's article: all of a group meet in four banks.
        ("gfx942", "write4", LANES * 128, 8 * 7),
        ("gfx942", "write4", LANES * 144, 0),
        # An MFMA's operand from such rows: 16 rows by 4 pieces. Four lanes of a group meet, unless the pieces are
        # swizzled by XOR.
        ("gfx942", "read4", LANES % 16 * 128 + LANES // 16 * 16, 8 * 3),
        ("gfx942", "read4", LANES % 16 * 128 + (LANES // 16 ^ LANES % 8) * 16, 0),
        # 64 banks.
        ("gfx950", "read1", LANES * 8, 1),
        ("gfx950", "read1", LANES * 128, 31),
        ("gfx950", "read2", LANES * 256, 2 * 31),
        ("gfx950", "read4", LANES * 256, 4 * 15),
        ("gfx950", "write4", LANES * 128, 8 * 7),
        ("gfx1100", "read1", LANES[:32] * 128, 31),
        ("gfx1201", "read2", LANES[:32] * 128, 2 * 15),
    ],
)
def test_bank_conflicts(target, kernel, offsets, conflicts):
    assert costs(kernel, offsets, target).bank_conflicts == conflicts


@pytest.mark.parametrize(
    ("target", "with_lane_0"),
    [
        ("gfx942", [1, 2, 3, 20, 21, 22, 23]),
        ("gfx950", [1, 2, 3, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25, 26, 27]),
        ("gfx1100", [1, 2, 3, 20, 21, 22, 23]),
        ("gfx1201", [1, 2, 3, 4, 5, 6, 7]),
    ],
)
def test_which_lanes_a_wide_read_serves_together(target, with_lane_0):
    """Only lane 0 and one other use the first banks."""

    def meets(lane):
        offsets = np.full(32 if target in RDNA else 64, 64)
        offsets[[0, lane]] = 0, 256
        return costs("read4", offsets, target).bank_conflicts

    assert list(filter(meets, range(1, 32 if target in RDNA else 64))) == with_lane_0


@pytest.mark.parametrize(
    ("kernel", "offsets", "transactions", "ideal"),
    [
        ("load1", LANES * 4, 4, 4),
        ("load1", LANES[::-1] * 4, 4, 4),
        ("load1", LANES * 4 + 4, 5, 4),
        ("load1", LANES * 8, 8, 4),
        ("load1", LANES * 64, 64, 4),
        ("load1", LANES * 0, 1, 1),
        ("load1", LANES[:3] * 256, 3, 1),
        ("load4", LANES * 16, 16, 16),
        ("load4", LANES * 128 + 56, 128, 16),
    ],
)
def test_a_transaction_is_a_line_of_64_bytes(kernel, offsets, transactions, ideal):
    found = costs(kernel, offsets)
    assert (found.transactions, found.ideal_transactions) == (transactions, ideal)


def test_lanes_in_use():
    found = costs("read1", LANES[:16] * 4)
    assert found.lanes / found.wave_lanes == 1 / 4


TRANSPOSE = """\
template <class Config> __global__ void scale(const float* x, float* y, int n) {
  __shared__ volatile float tile[64][64 + (Config::threads == 128)];
  const int t = threadIdx.x % 64;
#pragma nounroll
  for (int row = 0; row < 64; ++row) tile[t][row] = 2;
  __syncthreads();
  for (int i = t; i < n && threadIdx.x < 64; i += 64) y[i] = x[i] * tile[0][t];
}
"""


def test_bench_ranks_a_padded_tile_first_though_it_runs_more_instructions(project):
    project.write("scale.hip", TRANSPOSE)
    said = project.run("bench", "--operation", "scale.py", "--problem", "n=5", "--coverage", "--out", "out")
    padded, plain = json.loads(project.read("out/bench.json"))["rows"]
    assert (padded["instance"], padded["bank_conflict_count"]) == ("scale_fp32_128", 0)
    assert (
        plain["bank_conflict_count"] == 64 * 2 * 31
        and plain["instruction_count"] < padded["instruction_count"]
    )
    assert (plain["waves_per_simd"], plain["occupancy_limit"]) == (1, "LDS")
    assert "scale.hip:5: 3,968 bank conflicts" in said and "DA:5," in project.read("out/lcov.info")


def test_spills_are_counted_at_their_line(project):
    project.edit("scale.hip", "{\n", "{\n  volatile float kept[4];\n  kept[n & 3] = 1;\n")
    assert "costly: scale.hip:3: 6 trips to scratch memory" in project.test("--coverage")
