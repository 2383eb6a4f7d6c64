"""The emulator's own sums of launches, against the same launches taken one by one."""

import struct

from kernelmatrix._coverage.profile import KernelProfile
from support.cdna import compile_hip, emulator

SOURCE = """
KERNEL k(int n) { for (int i = 0; i < n; ++i) __builtin_amdgcn_s_sleep(1); }
KERNEL other(int n) { if (TID < n) __builtin_amdgcn_s_sleep(2); }
"""


def profiles(code, *launches):
    told = []
    for kernel, n, lds in launches:
        profile = told.append if n is not None else None
        code.launch(
            kernel, (1, 1, 1), (64, 1, 1), struct.pack("<i", n or 0), dynamic_lds=lds, profile=profile
        )
    return told


def rows(*launches):
    total = KernelProfile()
    for launch in launches:
        total.add(launch)
    return sorted(total.steps().tolist()), total.limits


def test_a_series_of_one_kind_gives_its_sum_and_another_kernel_or_limit_ends_it():
    code = emulator().load(compile_hip(SOURCE))
    series = [("k", 0, 0), ("other", None, 0), ("k", 3, 0), ("k", 5, 0)]
    launches = [*series, ("other", 9, 0), ("k", 1, 0), ("k", 1, 1 << 15)]
    single = profiles(code, *launches)
    with code.device.profiles.summed():
        summed = profiles(code, *launches)
    assert len(single) == 6
    assert [rows(each) for each in summed] == [rows(*single[:3]), *map(rows, single[3:])]
    assert profiles(code, *launches) == single
