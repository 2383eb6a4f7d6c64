"""The emulator's own sums of launches, against the same launches taken one by one."""

import struct

from kernelmatrix._device.context import Context
from kernelmatrix._device.emulator.module import Packet
from kernelmatrix._device.profile import KernelProfile
from kernelmatrix._model.checks import Checks
from support.cdna import compile_hip

SOURCE = """
KERNEL k(int n) { for (int i = 0; i < n; ++i) __builtin_amdgcn_s_sleep(1); }
KERNEL other(int n) { if (TID < n) __builtin_amdgcn_s_sleep(2); }
"""


def profiles(launches, *, summed):
    told, counting, plain = [], Context("gfx942", Checks(coverage=True)), Context("gfx942")
    counting.sums_counts, counting.record.count = summed, told.append
    loaded = counting.load(compile_hip(SOURCE))
    for kernel, n, lds in launches:
        packet = Packet(kernel, (1, 1, 1), (64, 1, 1), struct.pack("<i", n or 0), lds=lds)
        (plain if n is None else counting).launch(loaded, packet)
    counting.take_counts()
    return told


def rows(*launches):
    total = KernelProfile()
    for launch in launches:
        total.add(launch)
    return sorted(total.steps().tolist()), total.limits


def test_a_series_of_one_kind_gives_its_sum_and_another_kernel_or_limit_ends_it():
    series = [("k", 0, 0), ("other", None, 0), ("k", 3, 0), ("k", 5, 0)]
    launches = [*series, ("other", 9, 0), ("k", 1, 0), ("k", 1, 1 << 15)]
    single, summed = (profiles(launches, summed=summed) for summed in (False, True))
    assert len(single) == 6
    assert [rows(each) for each in summed] == [rows(*single[:3]), *map(rows, single[3:])]
