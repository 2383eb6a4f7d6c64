"""What CDNA5 has in no table: long literals and duals, groups of lanes, and its ways to address memory."""

from itertools import product

import numpy as np
from proofs.bench import LANES, Case
from proofs.dialects import CDNA5
from proofs.isa.float_ops import fma
from proofs.isa.operations import seeded
from proofs.values import noise

_LANE = np.uint32(LANES[None, :32])


def _case(code, given, expected):
    return Case(code, given, expected, CDNA5, wave=32)


def _literals(rng):
    a, x, y = noise(rng, (1, 32), np.uint64), *rng.normal(size=(2, 1, 32))
    pi, big = np.full_like(x, np.pi), np.uint64(0x123456789ABCDEF0)
    yield _case(f"v_add_nc_u64 v[2:3], {big:#x}, v[0:1]", {"v0": a}, {"v2": a + big})
    yield _case(f"s_add_nc_u64 s[4:5], {big:#x}, s[6:7]", {"s6": a[:, 0]}, {"s4": a[:, 0] + big})
    given = {"v0": x, "v2": y}
    yield _case("v_fmamk_f64 v[4:5], v[0:1], 0x400921fb54442d18, v[2:3]", given, {"v4": fma(x, pi, y)})
    yield _case("v_fmaak_f64 v[4:5], v[0:1], v[2:3], 0x400921fb54442d18", given, {"v4": fma(x, y, pi)})
    yield _case("> s_add_pc_i64 4\n v_mov_b32 v0, 0", {"v0": _LANE}, {"v0": _LANE})
    pairs, scalars = np.float32(rng.normal(size=(1, 32, 2))), np.float32([[2, 100]])
    yield _case(
        "v_pk_mul_f32 v[2:3], v[0:1], s[4:5] op_sel_hi:[1,0]", {"v0": pairs, "s4": scalars}, {"v2": 2 * pairs}
    )


def _long_duals(rng):
    """Each second operation reads a register that the first writes."""
    x, y = np.abs(rng.normal(size=(2, 1, 32)))
    high, b = x.view(np.uint32)[:, 1::2].copy(), noise(rng, (1, 32))
    doubles = {"add": y - x, "mul": -x * y, "max_num": y, "min_num": -x, "fma": fma(-x, y, y)}
    signed, other = high.view(np.int32), b.view(np.int32)
    seconds = {
        "sub_nc_u32 v6, v1, v4": high - b,
        "lshrrev_b32 v6, v1, v4": b >> high % 32,
        "ashrrev_i32 v6, v1, v4": other >> signed % 32,
        "max_i32 v6, v1, v4": np.maximum(signed, other),
        "min_i32 v6, v1, v4": np.minimum(signed, other),
        "bitop2_b32 v6, v1, v4 bitop3:0x10": high & ~b,
        "cndmask_b32 v6, v1, v4, s4": np.where(_LANE % 2, b, high),
        "fma_f32 v6, v1, -v5, v1": fma(
            high.view(np.float32), np.full((1, 32), -3, np.float32), high.view(np.float32)
        ),
    }
    given = {"v0": x, "v2": y, "v4": b, "v5": np.full((1, 32), 3, np.float32), "s4": np.uint32([0xAAAAAAAA])}
    for (name, first), (text, second) in product(doubles.items(), seconds.items()):
        code = f"v_dual_{name}_f64 v[0:1], -v[0:1], v[2:3]{', v[2:3]' * (name == 'fma')} :: v_dual_{text}"
        yield Case(code, given, {"v0": first, "v6": second}, CDNA5, tentative=True, wave=32)


def _groups(rng):
    values, place = noise(rng, (1, 32)), LANES[:32] % 8
    for name, source in {
        "bcast": 3 + 0 * place,
        "up": place - 3,
        "down": place + 3,
        "xor": place ^ 3,
    }.items():
        lanes = LANES[:32] + (source - place) * (source // 8 == 0)
        yield _case(f"v_permlane_{name}_b32 v1, v0, 3, 8", {"v0": values}, {"v1": values[:, lanes]})


def _addresses(rng):
    words = noise(rng, (1, 32, 2))
    given = {"v0": 8 * _LANE, "v1": _LANE - np.uint32(16), "v2": words, "s4": np.uint32([5])}
    fill = "global_store_b64 v0, v[2:3], s[84:85]\n s_waitcnt 0"
    for load in ("global_load", "flat_load", "global_load_monitor", "flat_load_monitor", "cluster_load"):
        yield _case(
            f"{fill}\n> {load}_b64 v[4:5], v1, s[84:85] offset:128 scale_offset", given, {"v4": words}
        )
    yield _case(
        f"{fill}\n s_dcache_inv\n> s_load_b64 s[6:7], s[84:85], s4 scale_offset", given, {"s6": words[:, 5]}
    )
    to_lds = "> global_load_async_to_lds_b64 v0, v0, s[84:85]\n> s_wait_asynccnt 0"
    back = "> global_store_async_from_lds_b64 v0, v0, s[86:87]\n s_wait_asynccnt 0"
    code = f"{fill}\n {to_lds}\n s_add_nc_u64 s[86:87], s[84:85], 1024\n {back}\n global_load_b64 v[4:5], v0, s[86:87]"
    yield _case(code.replace("\n >", "\n>"), given, {"v4": words})


def cases():
    rng = seeded("cdna5")
    for family in (_literals, _long_duals, _groups, _addresses):
        yield from family(rng)
