"""Where a card does something other than the obvious. Each wrong kernel has a right twin."""

import numpy as np
import pytest

from kernelmatrix._base.cards import CARDS
from kernelmatrix._device.emulator.machine import emulator
from support.cdna import RDNA, TARGETS, assemble, compile_hip, reports

STORE = "\n global_store_dword v1, v2, s[6:7]"


def results(body, target, x=None):
    """What each lane leaves in v2, and the checks that were reported."""
    x, y = np.arange(1, 129, dtype=np.uint32) if x is None else x, np.zeros(64, np.uint32)
    store = STORE if target in TARGETS else STORE.replace("dword", "b32")
    found = reports(assemble(body + store, target), (x, "read"), (y, "readwrite"), threads=32)
    return y[:32].tolist(), [each.check for each in found]


def checks(body, target="gfx942", **options):
    buffers = [(np.zeros(1024, np.int32), "readwrite") for _ in range(2)]
    return [each.check for each in reports(assemble(body, target), *buffers, **options)]


def descriptor(records, word3=0x20000):
    return f"s_mov_b64 s[8:9], s[4:5]\n s_mov_b32 s10, {records}\n s_mov_b32 s11, {word3}\n"


BUFFER_LOAD = "s_mov_b32 s12, 96\n buffer_load_dword v2, v1, s[8:11], s12 offen\n s_waitcnt vmcnt(0)"


@pytest.mark.parametrize("target", TARGETS)
def test_a_scalar_offset_counts_in_the_range_check(target):
    assert results(descriptor(128) + BUFFER_LOAD, target) == ([*range(25, 33), *[0] * 24], ["buffer-range"])


@pytest.mark.parametrize("target", TARGETS)
def test_a_descriptor_without_a_format_reaches_nothing(target):
    assert results(descriptor(512, word3=0) + BUFFER_LOAD, target) == ([0] * 32, ["buffer-range"])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("atomic", "size"),
    [
        ("global_atomic_add v4, v2, s[6:7] offset:{}", 4),
        ("global_atomic_add_x2 v4, v[2:3], s[6:7] offset:{}", 8),
    ],
)
def test_an_atomic_needs_its_own_alignment(atomic, size, target):
    start = "v_mov_b32 v2, 1\n v_mov_b32 v3, 0\n v_mov_b32 v4, 0\n"
    assert checks(start + atomic.format(size), target) == []
    assert checks(start + atomic.format(size // 2), target) == ["misaligned-atomic"]


FLAT_TO_LDS = (
    "s_mov_b64 s[8:9], src_shared_base\n v_mov_b32 v4, v1\n v_mov_b32 v5, s9\n ds_write_b32 v1, v0\n"
)


@pytest.mark.parametrize(
    ("body", "wrong", "right"),
    [
        # A flat load from LDS may overtake an earlier one from memory, and lower the count in its place.
        (
            FLAT_TO_LDS
            + "global_load_dword v2, v1, s[4:5]\n flat_load_dword v3, v[4:5]\n s_waitcnt vmcnt({})"
            + STORE,
            1,
            0,
        ),
        # Of two scalar loads into one register, either may land last.
        ("s_load_dword s20, s[4:5], 0\n {}\n s_load_dword s20, s[4:5], 4", "", "s_waitcnt lgkmcnt(0)"),
        (
            "s_mov_b32 m0, 0\n s_nop 0\n global_load_lds_dword v1, s[4:5]\n {}\n ds_write_b32 v1, v0",
            "",
            "s_waitcnt vmcnt(0)",
        ),
    ],
)
def test_loads_that_land_out_of_order(body, wrong, right):
    assert checks(body.format(right)) == []
    assert checks(body.format(wrong)) == ["missing-wait"]


def test_a_wide_store_reads_its_data_late_with_a_scalar_offset_too():
    data = (
        "".join(f"v_mov_b32 v{n}, 0\n" for n in range(4, 8)) + "v_lshlrev_b32 v1, 4, v0\n s_mov_b32 s12, 0\n"
    )
    body = (
        descriptor(4096) + data + "buffer_store_dwordx4 v[4:7], v1, s[8:11], s12 offen\n {}\n v_mov_b32 v7, 1"
    )
    assert checks(body.format("s_nop 0")) == []
    assert checks(body.format("")) == ["wait-states"]


KERNELS = """\
KERNEL early_return(int* data, int* other, int leaving) {
  if (leaving && TID >= 256 - leaving) return;
  other[TID] = 1;
  sync();
  data[TID] = 2;
}
KERNEL insert(int* data, int* other, int plainly) {
  SHARED int slots[64];
  if (TID < 64) slots[TID] = 0;
  sync();
  int* const slot = slots + TID % 64;
  if (plainly) *slot = TID;
  if (int seen = __hip_atomic_load(slot, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP); !seen)
    __hip_atomic_compare_exchange_strong(slot, &seen, TID + 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_WORKGROUP);
  sync();
  data[TID] = *slot;
}
"""


def checks_in(kernel, argument, target):
    buffers = [(np.zeros(256, np.int32), "readwrite") for _ in range(2)]
    found = reports(compile_hip(KERNELS, target), *buffers, argument, kernel=kernel, threads=256)
    return [each.check for each in found]


@pytest.mark.parametrize("target", TARGETS + RDNA)
def test_threads_that_return_before_a_barrier(target):
    found = {leaving: checks_in("early_return", leaving, target) for leaving in (0, 5, 64)}
    assert found == {0: [], 5: ["skipped-barrier"], 64: ["skipped-barrier"]}


@pytest.mark.parametrize("target", TARGETS + RDNA)
def test_an_atomic_load_from_lds_does_not_race_with_a_swap(target):
    assert checks_in("insert", 0, target) == []
    assert set(checks_in("insert", 1, target)) == {"lds-race"}


NAN, LOUD_NAN, INFINITY, MINUS = 0x7FC00001, 0x7F800002, 0x7F800000, 1 << 31


@pytest.mark.parametrize(
    ("target", "code", "a", "b", "expected"),
    [
        ("gfx942", "v_cvt_flr_i32_f32 v2, v3", NAN, 0, 0),
        ("gfx942", "v_cvt_rpi_i32_f32 v2, v3", NAN, 0, 0),
        ("gfx1100", "v_cvt_floor_i32_f32 v2, v3", NAN, 0, 0x7FFFFFFF),
        ("gfx1201", "v_cvt_nearest_i32_f32 v2, v3", NAN | MINUS, 0, MINUS),
        ("gfx1100", "v_med3_f32 v2, v3, v4, v3", MINUS, 0, MINUS),
        ("gfx1201", "v_minimum_f32 v2, v3, v4", NAN, LOUD_NAN, NAN),
        ("gfx1201", "v_pack_b32_f16 v2, v3, v4", 0x7C01, 0x3C00, 0x3C007E01),
        ("gfx1201", "v_cvt_f32_fp8 v2, v3", 0x7F, 0, 0xFFC00000),
        ("gfx1201", "v_cvt_pk_fp8_f32 v2, v3, v4", NAN, 0, 0xFF),
        ("gfx1201", "v_cvt_pk_bf8_f32 v2, v3, v4", NAN, INFINITY, 0x7CFE),
        ("gfx1201", "v_add_f32 v2, v3, v4 mul:4", 0x00400000, 0, 0),
    ],
)
def test_special_values(target, code, a, b, expected):
    body = f"v_mov_b32 v2, 0\n v_mov_b32 v3, {a}\n v_mov_b32 v4, {b}\n {code}"
    assert results(body, target) == ([expected] * 32, [])


def test_a_card_is_one_row(monkeypatch):
    def run_with(lds):
        image = compile_hip("KERNEL k(int* y) { y[TID] = 1; }")
        return [each.check for each in reports(image, (np.zeros(64, np.int32), "write"), lds=lds)]

    assert run_with(96 << 10) == ["bad-launch"]
    monkeypatch.setitem(CARDS, "gfx942", CARDS["gfx942"]._replace(lds_kib=96, lds_kib_per_unit=96))
    monkeypatch.setattr("kernelmatrix._device.emulator.module.emulator", emulator.__wrapped__)
    assert run_with(96 << 10) == []


@pytest.mark.parametrize(
    ("a", "b", "c", "result"),
    [
        (0x0001, 0x4980, 0, 0x00000000),
        (0x0700, 0x3F80, 0, 0x07000000),
        (0x41C04200, 0x3F803F80, 0xBF800000, 0x425C0001),  # -1 + 32 + 24 = 55.0000038
    ],
)
def test_the_dot_products_that_a_gfx1151_gave(a, b, c, result):
    """From ROCm/rocm-systems, issue 12056."""
    body = f"v_mov_b32 v2, {a}\n v_mov_b32 v3, {b}\n v_dot2_f32_bf16 v2, v2, v3, {c}"
    assert results(body, "gfx1151") == ([result] * 32, [])
