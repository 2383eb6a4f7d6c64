"""Each warning: code that gets it, and code just beside it that does not."""

import numpy as np
import pytest

from support.cdna import Fault, assemble, compile_hip, launch

KERNELS = """\
KERNEL bare_barrier(const int* x, int* y, int cut) {
  SHARED int tile[128];
  tile[TID] = x[TID];
  sync();
  int value;
  asm volatile("ds_read_b32 %0, %1" : "=v"(value) : "v"(4 * (127 - TID)) : "memory");
  if (!cut) asm volatile("s_waitcnt lgkmcnt(0)");
  asm volatile("s_barrier" ::: "memory");
  tile[TID] = 0;
  asm volatile("s_waitcnt lgkmcnt(0)" : "+v"(value) : : "memory");
  y[TID] = value + tile[TID];
}
KERNEL shuffle(const int* x, int* y, int cut) {
  int value = x[TID];
  if (TID % 64 < 40) {
    const int other = __builtin_amdgcn_ds_bpermute(4 * (TID + 8), value);
    if (cut || TID % 64 + 8 < 40) value += other;
  }
  y[TID] = value;
}
KERNEL ranged(const int* x, int* y, int cut) {
  const auto buffer = __builtin_amdgcn_make_buffer_rsrc((void*)x, 0, 400, 0x20000);
  y[TID] = __builtin_amdgcn_raw_buffer_load_b32(buffer, cut || TID < 100 ? 4 * TID : 1 << 31, 0, 0);
}
KERNEL common(const int* x, int* y, int cut) {
  if (cut || GROUP == 0) y[TID] = TID;
}
KERNEL overlapping(const int* x, int* y, int) {
  const int at = GROUP * 63 + TID;
  y[at] = at;
}
"""


def warnings_of(image, *arguments, **options):
    found = []
    buffers = (
        (np.arange(128, dtype=np.int32), "read"),
        (np.zeros(128, np.int32), options.pop("y", "readwrite")),
    )
    launch(image, *buffers, *arguments, warn=found.append, **options)
    return found


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
@pytest.mark.parametrize(
    ("kernel", "groups", "check", "line"),
    [
        ("bare_barrier", 1, "lds-in-flight", 9),
        ("shuffle", 1, "inactive-lane", 19),
        ("ranged", 1, "buffer-range", 23),
        ("common", 3, "same-value", 26),
    ],
)
def test_a_mutant_warns_once_and_its_twin_not_at_all(kernel, groups, check, line, target):
    image, options = (
        compile_hip(KERNELS, target),
        {"kernel": kernel, "groups": groups, "threads": 128, "y": "write"},
    )
    assert warnings_of(image, 0, **options) == []
    (warning,) = warnings_of(image, 1, **options)
    assert warning.check == check
    assert warning.at.line.endswith(f"k.hip:{line}")
    assert warnings_of(image, 1, **options, sanitize=False) == []


def test_shares_of_an_output_must_not_overlap_even_if_they_agree():
    with pytest.raises(Fault, match="output-race"):
        warnings_of(compile_hip(KERNELS), 0, kernel="overlapping", groups=2, y="write")


MFMA = "v_mfma_f32_32x32x8f16 a[0:15], v[2:3], v[2:3], 0"
READ_RESULT = "v_accvgpr_read_b32 v4, a0"
DESCRIPTOR = "s_mov_b64 s[8:9], s[4:5]\n s_mov_b32 s10, 512\n s_mov_b32 s11, 0x20000\n"


@pytest.mark.parametrize(
    ("target", "first", "second", "needed"),
    [
        ("gfx90a", MFMA, READ_RESULT, 19),
        ("gfx942", MFMA, READ_RESULT, 11),
        ("gfx950", MFMA, READ_RESULT, 12),
        ("gfx942", "v_mfma_f32_16x16x4f32 a[0:3], v2, v2, 0", READ_RESULT, 10),
        ("gfx942", "v_mov_b32 v2, 1", MFMA, 2),
        ("gfx942", "v_readfirstlane_b32 s12, v2", "buffer_load_dword v4, v1, s[8:11], s12 offen", 5),
        ("gfx942", "v_readfirstlane_b32 s12, v2", "v_readlane_b32 s13, v3, s12", 4),
        ("gfx942", "v_cmp_eq_u32 vcc, v2, v3", "v_div_fmas_f32 v4, v2, v2, v3", 4),
        ("gfx942", "v_mov_b32 v2, 1", "v_mov_b32_dpp v4, v2 row_shr:1", 2),
        ("gfx942", "v_cmpx_eq_u32 vcc, v2, v3", "v_mov_b32_dpp v4, v2 row_shr:1", 5),
        ("gfx942", "v_exp_f32 v4, v2", "v_add_f32 v5, v4, v4", 1),
    ],
)
def test_wait_states(target, first, second, needed):
    def found(states):
        start = DESCRIPTOR + "v_mov_b32 v2, 0\n v_mov_b32 v3, 0\n s_nop 7\n"
        return warnings_of(assemble(f"{start}{first}\n" + "s_nop 0\n" * states + second, target))

    assert found(needed) == []
    (warning,) = found(needed - 1)
    assert warning.check == "wait-states"
    assert f"{target} needs {needed}" in warning.message
    assert warning.other.instruction.startswith(second.split()[0][:9])


def test_wait_states_are_counted_along_a_branch():
    body = "v_mov_b32 v2, 0\n v_mov_b32 v3, 0\n s_nop 7\n {}\n s_branch on\n s_nop 15\n on:\n {}"
    assert [each.check for each in warnings_of(assemble(body.format(MFMA, READ_RESULT)))] == ["wait-states"]


def test_a_matrix_result_that_has_been_replaced_is_not_waited_for():
    def mfma(to, start):
        return f"v_mfma_f32_16x16x16_f16 v[{to}:{to + 3}], v[2:3], v[2:3], v[{start}:{start + 3}]\n"

    zeros = "".join(f"v_mov_b32 v{n}, 0\n" for n in range(2, 20)) + "s_nop 7\n" + mfma(14, 14)
    assert warnings_of(assemble(zeros + mfma(12, 14) + mfma(12, 12))) == []
    assert [each.check for each in warnings_of(assemble(zeros + mfma(4, 4) + mfma(12, 12)))] == [
        "wait-states"
    ]


def test_a_wide_literal_is_no_register():
    assert warnings_of(assemble("v_cvt_f64_u32 v[0:1], v0\n v_fmac_f64 v[0:1], 0x40600000, v[0:1]")) == []
