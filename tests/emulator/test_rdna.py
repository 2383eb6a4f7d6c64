"""The sanitizers by RDNA's own rules: code that each reports, and code just beside it that none does."""

import numpy as np
import pytest

from support import cdna
from support.cdna import RDNA, Code, assemble, compile_hip

KERNELS = """\
KERNEL bare_barrier(const int* x, int* y, int cut) {
  y[TID] = x[TID];
  if (cut != 1) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_barrier();
  if (cut != 2) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  asm volatile("" ::: "memory");
  y[64 + TID] = y[63 - TID];
}
KERNEL shuffle(const int* x, int* y, int cut) {
  y[TID] = __builtin_amdgcn_ds_bpermute(4 * (TID ^ (cut ? 32 : 16)), x[TID]);
}
KERNEL last_lane(const int* x, int* y, int cut) { y[TID] = __builtin_amdgcn_readlane(x[TID], cut); }
KERNEL in_step(const int* x, int* y, int cut) {
  SHARED volatile int tile[64];
  tile[TID] = x[TID];
  y[TID] = tile[TID ^ (cut ? 32 : 16)];
}
KERNEL ranged(const int* x, int* y, int cut) {
  const auto buffer = __builtin_amdgcn_make_buffer_rsrc((void*)x, 0, 512, cut ? 0x20000 : 0x31004000);
  y[TID] = __builtin_amdgcn_raw_buffer_load_b32(buffer, 4 * TID, 0, 0);
}
"""


def reports(image, *arguments, **options):
    buffers = (np.arange(128, dtype=np.int32), "read"), (np.zeros(128, np.int32), "readwrite")
    return cdna.reports(image, *buffers, *arguments, **options)


@pytest.mark.parametrize("target", RDNA)
@pytest.mark.parametrize(
    ("kernel", "cut", "check", "words", "line"),
    [
        ("bare_barrier", 1, "missing-fence", "0 before the barrier", 8),
        ("bare_barrier", 2, "missing-fence", "after the barrier", 8),
        ("shuffle", 1, "wave-size", "this wave has 32 lanes", 11),
        ("last_lane", 63, "wave-size", "this wave has 32 lanes", 13),
        ("in_step", 1, "lds-race", "would be one wave of 64 lanes", 16),
        ("ranged", 1, "buffer-range", "needs 3 in bits 28 and 29", 21),
    ],
)
def test_what_is_right_on_cdna_and_wrong_here(kernel, cut, check, words, line, target):
    assert reports(compile_hip(KERNELS, "gfx942"), cut, kernel=kernel) == []
    image = compile_hip(KERNELS, target)
    assert reports(image, 0, kernel=kernel) == []
    (report,) = reports(image, cut, kernel=kernel)
    assert (report.check, words in report.message) == (check, True), report
    assert f"k.hip:{line}" in report.reason


@pytest.mark.parametrize("target", RDNA)
def test_a_workgroup_on_one_unit_needs_no_fence_at_a_barrier(target):
    assert reports(compile_hip(KERNELS, target, "-mcumode"), 2, kernel="bare_barrier") == []


@pytest.mark.parametrize("target", RDNA)
def test_a_report_prints_masks_as_wide_as_the_wave(target):
    source = (
        'KERNEL k(const int* x, int* y) { int unset; asm volatile("" : "=v"(unset)); y[TID] = unset < x[0]; }'
    )
    for flags, mask in ((), "vcc_lo,"), (("-mwavefrontsize64",), "vcc,"):
        (report,) = reports(compile_hip(source, target, *flags))
        assert (report.check, report.other.instruction.split()[1]) == ("uninitialised", mask)


LOAD, STORE = "global_load_b32 v2, v1, s[4:5]\n", "global_store_b32 v1, v0, s[6:7]\n"
LDS, SCALAR = "ds_store_b32 v1, v0\n ds_load_b32 v2, v1\n", "s_load_b32 s20, s[4:5], 0\n"
HALVES = "global_load_d16_b16 v2, v1, s[4:5]\n global_load_d16_hi_b16 v2, v1, s[4:5]\n"
USE = "v_mov_b32 v3, v2"


@pytest.mark.parametrize(
    ("target", "start", "wrong", "right", "use"),
    [
        # A later store has a counter of its own, and does not push the load out.
        ("gfx1100", LOAD + STORE, "s_waitcnt vmcnt(1)", "s_waitcnt vmcnt(0)", USE),
        ("gfx1100", LOAD, "s_waitcnt_vscnt null, 0", "s_waitcnt vmcnt(0)", USE),
        ("gfx1100", LDS + "ds_load_b32 v4, v1\n" * 20, "s_waitcnt lgkmcnt(21)", "s_waitcnt lgkmcnt(20)", USE),
        ("gfx1100", HALVES, "s_waitcnt vmcnt(2)", "s_waitcnt vmcnt(1)", "global_store_b16 v1, v2, s[6:7]"),
        (
            "gfx1100",
            HALVES,
            "s_waitcnt vmcnt(1)",
            "s_waitcnt vmcnt(0)",
            "global_store_d16_hi_b16 v1, v2, s[6:7]",
        ),
        ("gfx1100", LOAD, "", "s_waitcnt vmcnt(0)", "v_dual_mov_b32 v4, v1 :: v_dual_mov_b32 v5, v2"),
        ("gfx1201", LOAD + STORE, "s_wait_loadcnt 1", "s_wait_loadcnt 0", USE),
        ("gfx1201", LOAD, "s_wait_storecnt_dscnt 0", "s_wait_loadcnt 0", USE),
        ("gfx1201", LDS, "s_wait_kmcnt 0", "s_wait_dscnt 0", USE),
        ("gfx1201", LDS + SCALAR, "s_wait_loadcnt_dscnt 1", "s_wait_dscnt 0", USE),
        ("gfx1201", SCALAR, "s_wait_dscnt 0", "s_wait_kmcnt 0", "s_mov_b32 s21, s20"),
        (
            "gfx1201",
            SCALAR + "s_load_b32 s22, s[4:5], 0\n",
            "s_wait_kmcnt 1",
            "s_wait_kmcnt 0",
            "s_mov_b32 s21, s20",
        ),
    ],
)
def test_missing_wait(target, start, wrong, right, use):
    assert reports(assemble(f"{start}{right}\n{use}", target)) == []
    (report,) = reports(assemble(f"{start}{wrong}\n{use}", target))
    assert report.check == "missing-wait"
    assert f"{right} must come first" in report.message


ZEROS = "".join(f"v_mov_b32 v{n}, 0\n" for n in range(2, 34))
FILLER = "v_mov_b32 v40, 0\n"
EXP, SUM = "v_exp_f32 v4, v2\n", "v_add_f32 v5, v4, v4"
WMMA3 = (
    "v_wmma_f32_16x16x16_f16 v[2:9], v[10:17], v[18:25], 0\n",
    "v_wmma_f32_16x16x16_f16 v[26:33], v[2:9], v[18:25], 0",
)
WMMA4 = (
    "v_wmma_f32_16x16x16_f16 v[2:9], v[10:13], v[18:21], 0\n",
    "v_wmma_f32_16x16x16_f16 v[26:33], v[10:13], v[2:5], 0",
)
PERMUTE = "v_cmpx_eq_u32 0, v2\n", "v_permlanex16_b32 v4, v2, 0, 0"


@pytest.mark.parametrize(
    ("target", "first", "second", "too_little", "enough"),
    [
        ("gfx1100", EXP, SUM, FILLER * 5, FILLER * 6),
        ("gfx1100", EXP, SUM, "s_nop 15\n", "s_waitcnt_depctr depctr_va_vdst(0)\n"),
        ("gfx1100", *WMMA3, "s_nop 0\n", "v_nop\n"),
        ("gfx1201", *WMMA4, "s_nop 0\n", "v_nop\n"),
        *((target, *PERMUTE, "v_nop\n", FILLER) for target in RDNA),
    ],
)
def test_wait_states(target, first, second, too_little, enough):
    assert reports(assemble(ZEROS + first + enough + second, target)) == []
    (warning,) = reports(assemble(ZEROS + first + too_little + second, target))
    assert warning.check == "wait-states"


def test_gfx1201_waits_for_a_transcendental_by_itself():
    assert reports(assemble(ZEROS + EXP + SUM, "gfx1201")) == []


SIGNAL, WAIT = "s_barrier_signal -1\n", "s_barrier_wait -1\n"
TO_LDS = "ds_store_b32 v1, v0\n s_wait_dscnt 0\n", "v_xor_b32 v3, 128, v1\n ds_load_b32 v2, v3\n"
TO_MEMORY = (
    STORE + "s_wait_storecnt 0\n",
    "global_inv scope:SCOPE_SE\n v_xor_b32 v3, 128, v1\n global_load_b32 v2, v3, s[6:7]\n",
)


@pytest.mark.parametrize(("write", "read", "check"), [(*TO_LDS, "lds-race"), (*TO_MEMORY, "global-race")])
def test_a_split_barrier_orders_what_precedes_its_signal_and_what_follows_its_wait(write, read, check):
    assert reports(assemble(write + SIGNAL + FILLER + WAIT + read, "gfx1201")) == []
    for body in SIGNAL + write + WAIT + read, write + SIGNAL + read + WAIT:
        assert [report.check for report in reports(assemble(body, "gfx1201"))] == [check]


@pytest.mark.parametrize("body", [WAIT, SIGNAL + SIGNAL + WAIT])
def test_the_halves_of_a_barrier_come_in_turn(body):
    assert [report.check for report in reports(assemble(body, "gfx1201"))] == ["barrier"]


def test_a_wave_that_has_signalled_holds_no_other_up():
    """Before it waits, the first wave polls for a flag that the second sets after the barrier."""
    body = f"""v_mov_b32 v3, 0
    {SIGNAL}
    v_readfirstlane_b32 s8, v0
    s_cmp_eq_u32 s8, 0
    s_cbranch_scc0 second
    poll: global_load_b32 v2, v3, s[6:7] scope:SCOPE_DEV
    s_wait_loadcnt 0
    v_cmp_eq_u32 vcc_lo, 0, v2
    s_cbranch_vccnz poll
    second: {WAIT}
    v_mov_b32 v2, 1
    global_store_b32 v3, v2, s[6:7] scope:SCOPE_DEV
    """
    assert reports(assemble(body, "gfx1201")) == []


@pytest.mark.parametrize("target", RDNA)
@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v3, v9\n v_mov_b32 v2, v4", False),
        ("v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v3, v9\n v_mov_b32 v2, v3", True),
        ("v_dual_mov_b32 v3, v0 :: v_dual_mov_b32 v2, v3", True),
        ("v_cvt_f16_f32_e32 v2, v0", True),
        ("v_cmp_eq_u32 vcc_lo, v0, v1\n v_mov_b32 v2, vcc_hi", True),
        ("v_add_co_u32 v3, null, v9, v9\n v_mov_b32 v2, null", False),
    ],
)
def test_uninitialised_registers(body, is_reported, target):
    body = body.replace("v_cvt_f16_f32_e32 v2", "v_cvt_f16_f32_e32 v2.l") if target == "gfx1100" else body
    found = reports(assemble(f"{body}\n global_store_b32 v1, v2, s[6:7]", target))
    assert [report.check for report in found] == ["uninitialised"] * is_reported


@pytest.mark.parametrize("target", RDNA)
@pytest.mark.parametrize("flags", [(), ("-mwavefrontsize64",)])
def test_occupancy_is_what_the_registers_allow(target, flags):
    """A SIMD has 1,536 registers for waves of 32, dealt 24 at a time; for waves of 64 both are halved."""
    code = Code(compile_hip('KERNEL k() { asm volatile("" ::: "v99"); }', target, *flags))
    waves_per_simd = 768 // 108 if flags else 1536 // 120
    assert (
        code.lib.km_occupancy(code.device.handle, code.module.kernel("k"), 64 if flags else 32, 0)
        == 4 * waves_per_simd
    )
