"""Which counter a wait drains on RDNA3.5, and what a full counter has drained by itself."""

import numpy as np
import pytest

from support.cdna import assemble, reports

LOAD, LDS = "global_load_b32 v2, v1, s[4:5]\n", "ds_load_b32 v2, v1\n"
MORE_LOADS, MORE_LDS = "global_load_b32 v3, v1, s[4:5]\n", "ds_load_b32 v3, v1\n"
HALF = "v_mov_b32 v2, 0\n global_load_d16{}_u8 v2, v1, s[4:5]\n"
#: What comes before a use of v2, and whether that leaves its load under way. A counter holds 63.
CASES = {
    "both counters": (LOAD + "s_waitcnt vmcnt(0)", False),
    "no wait": (LOAD + "s_nop 0", True),
    "memory's own wait": (LOAD + "s_waitcnt_vmcnt null, 0", False),
    "LDS's wait for memory": (LOAD + "s_waitcnt_lgkmcnt null, 0", True),
    "LDS's own wait": (LDS + "s_waitcnt_lgkmcnt null, 0", False),
    "memory's wait for LDS": (LDS + "s_waitcnt_vmcnt null, 0", True),
    "63 more loads": (LOAD + 63 * MORE_LOADS, False),
    "62 more loads": (LOAD + 62 * MORE_LOADS, True),
    "63 stores": (LOAD + 63 * "global_store_b32 v1, v0, s[6:7]\n", True),
    "63 more of LDS": (LDS + 63 * MORE_LDS, False),
    "62 more of LDS": (LDS + 62 * MORE_LDS, True),
    "62 and a scalar word": (LDS + 62 * MORE_LDS + "s_load_b32 s8, s[4:5]", False),
    "61 and a scalar word": (LDS + 61 * MORE_LDS + "s_load_b32 s8, s[4:5]", True),
    "61 and two scalar words": (LDS + 61 * MORE_LDS + "s_load_b64 s[8:9], s[4:5]", False),
    "60 and two scalar words": (LDS + 60 * MORE_LDS + "s_load_b64 s[8:9], s[4:5]", True),
    "a low half": (HALF.format("") + "s_waitcnt vmcnt(0)", False),
    "a high half": (HALF.format("_hi") + "s_waitcnt vmcnt(0)", False),
    "a half with no wait": (HALF.format(""), True),
    "a product over it": (
        LOAD + "v_wmma_f32_16x16x16_f16 v[2:9], v[16:23], v[24:31], 0\n s_waitcnt vmcnt(0)",
        True,
    ),
}


@pytest.mark.parametrize(("before", "is_under_way"), CASES.values(), ids=CASES)
def test_a_load_is_used_only_once_its_counter_has_passed_it(before, is_under_way):
    body = f"ds_store_b32 v1, v0\n s_waitcnt lgkmcnt(0)\n {before}\n v_mov_b32 v10, v2\n s_waitcnt 0"
    buffers = [(np.zeros(64, np.int32), "readwrite") for _ in range(2)]
    found = reports(assemble(body, "gfx1151"), *buffers, threads=32)
    assert [each.check for each in found] == ["missing-wait"] * is_under_way
