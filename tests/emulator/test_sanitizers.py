"""Each fault and each sanitizer: code that must be reported, and code just beside it that must not."""

import numpy as np
import pytest

from support.cdna import FIRST_ADDRESS, SPACING, Fault, assemble, compile_hip, launch, transform

KERNELS = """\
KERNEL copy(const char* x, char* y, int from, int to) {
  y[TID + to] = x[TID + from];
}
DEVICE int helper(const int* x, int at) {
  return x[at];
}
KERNEL inlined(const int* x, int* y) {
  int at = GROUP * 128 + TID;
  y[at] = helper(x, at);
}
KERNEL scribble(int* x, int* y) { x[TID] = y[TID] = 1; }
KERNEL strided(const int*, int* y, int stride) { y[GROUP * stride + TID] = TID; }
KERNEL accumulate(const int* x, int* y) { y[TID] += x[TID]; }
KERNEL exchange(const int* x, int* y, int first, int second) {
  SHARED int shared[128];
  volatile int* cell = shared;
  cell[TID] = x[TID];
  if (first) sync();
  y[TID] = cell[127 - TID];
  if (second) sync();
  cell[TID] = 0;
}
KERNEL same_flag(const int* x, int* y, int varying) {
  SHARED int flag;
  flag = varying * (TID / 64);
  sync();
  y[TID] = flag;
}
KERNEL partly_filled(const float* x, float* y, int filled, int used) {
  SHARED float shared[64];
  if (TID < filled) shared[TID] = x[TID];
  sync();
  float value = __builtin_fmaxf(*(volatile float*)&shared[TID], x[TID]);
  y[TID] = TID < used ? value : 0;
}
KERNEL stack(const int* x, int* y, int filled) {
  int table[300];
  for (int i = 0; i < filled; ++i) table[i] = i;
  y[TID] = table[x[TID]];
}
KERNEL leave_early(const int* x, int* y) {
  y[TID] = 1;
  if (TID >= 64) return;
  sync();
}
KERNEL lopsided(const int* x, int* y) {
  if (TID < 64) sync();
  y[TID] = 1;
  sync();
}
KERNEL handshake(const int* x, int* y, int answered) {
  SHARED int ready;
  if (TID == 0) ready = 0;
  sync();
  if (TID == 64 && answered) __atomic_fetch_add(&ready, 1, __ATOMIC_RELAXED);
  if (TID < 64) while (!__atomic_fetch_add(&ready, x[0], __ATOMIC_RELAXED)) {}
  sync();
  y[TID] = 1;
}
KERNEL long_sum(const int* x, int* y, int count, int mask) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += x[(i & mask) * 64 + TID];
  y[TID] = sum;
}
KERNEL fails(const int* x, int* y) { if (x[TID] == 0) __builtin_trap(); }
"""


@pytest.fixture(scope="module")
def image():
    return compile_hip(KERNELS)


def ints(count=64):
    return np.zeros(count, np.int32)


def fault(kind, image, x=None, *arguments, **options):
    with pytest.raises(Fault) as caught:
        transform(image, ints() if x is None else x, *arguments, **options)
    assert caught.value.check == kind, caught.value
    return caught.value


@pytest.mark.parametrize(
    ("shifts", "lane", "address"),
    [((1, 0), 63, 64), ((-1, 0), 0, -1), ((0, 1), 63, SPACING + 64), ((0, -1), 0, SPACING - 1)],
)
@pytest.mark.parametrize("sanitize", [True, False])
def test_one_byte_outside(image, shifts, lane, address, sanitize):
    found = fault(
        "out-of-bounds", image, np.zeros(64, np.int8), None, *shifts, kernel="copy", sanitize=sanitize
    )
    assert (found.lane, found.address) == (lane, FIRST_ADDRESS + address)


def test_a_report_names_everything(image):
    x = np.zeros(4 * 200 + 3, np.int8)
    found = fault("out-of-bounds", image, x, ints(256), kernel="inlined", groups=2, threads=128)
    assert (found.kernel, found.workgroup, found.wave, found.lane) == ("inlined", (1, 0, 0), 1, 8)
    assert found.at.instruction.startswith("global_load_dword v")
    assert found.at.source == ("k.hip:5", "k.hip:9")
    for part in (
        "inlined, workgroup (1, 0, 0), wave 1, lane 8",
        "byte 800 of buffer 0 (803 bytes)",
        "k.hip:5, inlined at k.hip:9",
    ):
        assert part in str(found)


def test_input_written(image):
    x = ints()
    fault("input-written", image, x, kernel="scribble")
    assert not x.any()


def test_output_unwritten(image):
    found = fault("output-unwritten", image, None, ints(129), 65, kernel="strided", groups=2)
    assert found.address == FIRST_ADDRESS + SPACING + 256
    assert "4 of 516 bytes" in found.message


def test_output_race(image):
    found = fault("output-race", image, None, ints(127), 63, kernel="strided", groups=2)
    assert (found.workgroup, found.lane) == ((1, 0, 0), 0)
    with pytest.raises(Fault, match="global-race"):
        launch(image, (ints(), "read"), (ints(127), "readwrite"), 63, kernel="strided", groups=2)


def test_an_output_starts_uninitialised(image):
    fault("uninitialised", image, kernel="accumulate")
    launch(image, (ints(), "read"), (ints(), "readwrite"), kernel="accumulate")


@pytest.mark.parametrize("barriers", [(0, 1), (1, 0)])
def test_lds_race(image, barriers):
    assert (
        "k.hip:"
        in fault("lds-race", image, ints(128), None, *barriers, kernel="exchange", threads=128).other.line
    )


def test_barriers_order_lds(image):
    x = np.arange(128, dtype=np.int32)
    assert np.array_equal(transform(image, x, None, 1, 1, kernel="exchange", threads=128), x[::-1])


def test_waves_may_store_the_same_value(image):
    transform(image, ints(128), None, 0, kernel="same_flag", threads=128)
    fault("lds-race", image, ints(128), None, 1, kernel="same_flag", threads=128)


@pytest.mark.parametrize("value", [-3e38, 0, 60000])
def test_uninitialised_lds_matters_only_if_used(image, value):
    x = np.full(64, value, np.float32)
    transform(image, x, None, 40, 40, kernel="partly_filled")
    found = fault("uninitialised", image, x, None, 40, 41, kernel="partly_filled")
    assert (found.lane, found.at.line) == (40, "k.hip:34")
    assert found.other.line.endswith("k.hip:33")


def test_uninitialised_scratch(image):
    x = np.arange(64, dtype=np.int32)
    transform(image, x, None, 64, kernel="stack")
    assert fault("uninitialised", image, x, None, 63, kernel="stack").lane == 63


STORE = "\n global_store_dword v1, v2, s[6:7]"
LOAD = "global_load_dword v2, v1, s[4:5]\n"
DEFINE = "\n v_mov_b32 v2, 0"


@pytest.mark.parametrize(
    "body",
    [
        "",
        "v_add_f32 v2, v0, v9",
        "v_add_u32 v2, s20, v0",
        "v_and_b32 v2, 0x100, v9",
        "v_accvgpr_read_b32 v2, a3",
        "v_cmp_eq_u32 vcc, 77, v9\n v_cndmask_b32 v2, 0, v0, vcc",
        "v_cvt_pk_fp8_f32 v2, v0, v0",
        "s_lshr_b64 exec, exec, 1\n v_mov_b32 v2, 0\n s_mov_b64 exec, -1",
        "v_mov_b32_dpp v2, v0 row_shr:1",
        "v_writelane_b32 v9, s4, 3\n v_readlane_b32 s20, v9, 4\n v_mov_b32 v2, s20",
        "global_load_dword v2, v9, s[4:5]\n s_waitcnt vmcnt(0)",
        "s_cmp_eq_u32 s20, 5\n s_cbranch_scc1 0" + DEFINE,
        "v_cmp_lt_u32 vcc, v0, v9\n s_and_saveexec_b64 s[20:21], vcc" + DEFINE,
        "v_mfma_f32_4x4x1_16b_f32 v[2:5], v0, v9, 0",
        "v_mov_b32 v9, 0\n v_cmp_gt_u64 vcc, 9, v[8:9]\n v_cndmask_b32 v2, 0, v0, vcc",
    ],
)
def test_uninitialised_registers(body):
    fault("uninitialised", assemble(body + STORE))


@pytest.mark.parametrize(
    "body",
    [
        "v_and_b32 v2, 0, v9",
        "v_mov_b32 v9, 1\n v_cmp_gt_u64 vcc, 9, v[8:9]\n v_cndmask_b32 v2, 0, v0, vcc",
        LOAD + "s_waitcnt vmcnt(0)\n v_cvt_f32_f64 v2, 0x40490000",
        "v_lshlrev_b32 v9, 16, v9\n v_or_b32 v9, v0, v9\n v_and_b32 v2, 0xffff, v9",
        "s_mov_b64 vcc, -1\n v_cndmask_b32 v2, v9, v0, vcc",
        "v_cvt_pk_fp8_f32 v2, v0, v0\n v_cvt_pk_fp8_f32 v2, v0, v0 op_sel:[0,0,1]",
        "v_fma_mixlo_f16 v9, v0, v0, v0\n v_add_u32 v9, 1, v9\n v_cvt_f32_f16 v2, v9",
        "global_load_short_d16 v2, v1, s[4:5]\n global_load_short_d16_hi v2, v1, s[4:5]\n s_waitcnt vmcnt(0)",
        "v_mov_b32_dpp v2, v0 row_shr:1 bound_ctrl:1",
        "v_writelane_b32 v9, s4, 3\n v_writelane_b32 v9, s21, 4\n v_readlane_b32 s20, v9, 3\n v_mov_b32 v2, s20",
        "s_andn2_b64 s[20:21], s[20:21], exec\n s_or_b64 exec, exec, s[20:21]" + DEFINE,
        "v_mov_b32 v8, 0\n v_pk_add_f32 v[2:3], v[8:9], v[8:9]",
        "v_mov_b32 v8, 0\n ds_write_b64 v1, v[8:9]\n ds_write_b32 v1, v8\n ds_read_b32 v2, v1\n s_waitcnt lgkmcnt(0)",
    ],
)
def test_uninitialised_bits_that_go_unused(body):
    transform(assemble(body + STORE), ints())


SECOND_LOAD = "global_load_dword v3, v1, s[4:5]\n"
SCALAR_LOADS = "s_load_dword s20, s[4:5], 0\n s_load_dword s21, s[4:5], 4\n"
TO_LDS = "s_mov_b32 m0, 0\n global_load_lds_dword v1, s[4:5]\n"
LDS_LOADS = "ds_write_b32 v1, v0\n ds_read_b32 v2, v1\n ds_read_b32 v3, v1\n"


@pytest.mark.parametrize(
    ("body", "wrong", "right"),
    [
        (LOAD + "s_waitcnt {}", "lgkmcnt(0)", "vmcnt(0)"),
        (LOAD + SECOND_LOAD + "s_waitcnt vmcnt({})", 2, 1),
        (SECOND_LOAD + "s_waitcnt vmcnt({})\n v_mov_b32 v3, 0" + DEFINE, 1, 0),
        (SCALAR_LOADS + "s_waitcnt lgkmcnt({})\n v_mov_b32 v2, s20", 1, 0),
        (LDS_LOADS + "s_waitcnt lgkmcnt({})", 2, 1),
        (TO_LDS + "s_waitcnt vmcnt({})\n ds_read_b32 v2, v1\n s_waitcnt lgkmcnt(0)", 1, 0),
    ],
)
def test_missing_wait(body, wrong, right):
    found = fault("missing-wait", assemble(body.format(wrong) + STORE))
    assert "load" in found.other.instruction or "read" in found.other.instruction
    transform(assemble(body.format(right) + STORE), ints())
    transform(assemble(body.format(wrong) + STORE), ints(), sanitize=False)


def test_an_ended_wave_leaves_the_barrier(image):
    assert transform(image, ints(128), kernel="leave_early", threads=128).all()


def test_waves_at_different_barriers(image):
    assert "s_barrier" in fault("barrier", image, ints(128), kernel="lopsided", threads=128).other.instruction


def test_a_polling_wave_lets_the_others_run_or_is_reported(image):
    options = {"kernel": "handshake", "threads": 128}
    assert transform(image, ints(128), None, 1, **options).all()
    assert fault("barrier", image, ints(128), None, 0, **options).wave == 0


@pytest.mark.parametrize("body", ["s_branch -1", "s_barrier\n s_branch -2"])
def test_endless_loop(body):
    assert fault("endless-loop", assemble(body), threads=128).at.instruction


@pytest.mark.parametrize(
    "body",
    [
        "s_add_u32 s4, s4, 1",
        "v_mov_b32 v2, 1\n ds_add_u32 v1, v2",  # only LDS changes
        "s_memtime s[20:21]\n s_waitcnt lgkmcnt(0)\n s_mov_b64 s[20:21], 0",  # only the clock does
    ],
)
def test_a_loop_whose_state_keeps_changing_runs_until_the_time_limit(body):
    assert fault("timeout", assemble(f"again: {body}\n s_branch again"), time_limit=0.3).at.instruction


def test_the_time_limit_ends_a_grid_of_short_workgroups():
    fault("timeout", assemble("s_nop 0"), groups=1 << 25, time_limit=0.01)


@pytest.mark.parametrize("mask", [-1, 3])
def test_a_long_loop_ends_whether_or_not_it_reaches_new_memory(image, mask):
    x = np.ones(64 << 16, np.int32)
    assert np.all(transform(image, x, ints(), 1 << 16, mask, kernel="long_sum") == 1 << 16)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("unknown-instruction", ".long 0xffffffff"),
        ("unknown-instruction", ".long 0xd2680002, 0x00020100"),  # v_cvt_pk_bf16_f32 is gfx950's
        ("unknown-instruction", ".long 0xd1130102, 0x00020100"),  # v_and_b32 with abs
        ("unknown-instruction", "s_getreg_b32 s20, hwreg(HW_REG_TRAPSTS)"),
        ("out-of-bounds", "v_mov_b32 v32, 0"),
        ("out-of-bounds", "ds_read_b32 v2, v1 offset:769"),
        ("out-of-bounds", "s_load_dwordx2 s[20:21], s[4:5], 252"),
        ("out-of-bounds", "scratch_load_dword v2, v1, off"),
        ("out-of-bounds", "s_setpc_b64 s[4:5]"),
        ("out-of-bounds", "s_branch 30000"),
    ],
)
def test_what_cannot_run(kind, body):
    assert fault(kind, assemble(body)).at.instruction


def test_trap(image):
    assert fault("trap", image, kernel="fails").at.source


@pytest.mark.parametrize("options", [{"threads": 1025}, {"threads": 0}, {"groups": 1 << 26}, {"lds": 65537}])
def test_a_launch_that_hip_would_refuse(image, options):
    fault("bad-launch", image, kernel="accumulate", **options)


@pytest.mark.parametrize("scalars", [(0,), (0, 0, 0)])
def test_too_few_or_too_many_arguments(image, scalars):
    assert "the kernel takes 24" in fault("bad-launch", image, None, None, *scalars, kernel="copy").message
