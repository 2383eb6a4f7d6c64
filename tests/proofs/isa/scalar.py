"""The scalar ALU and control flow (CDNA4 manual, 12.1 to 12.5).

A key is the opcode, then the types of the result (`-` for none) and the sources. A source may be `scc`
or `old`, the destination's value, and `k` makes it a 16-bit constant. The last word says what becomes of SCC:
kept, set if the result is nonzero, set if it does not fit, or given by the function as a second value.
"""

import operator
from itertools import product

import numpy as np
from proofs.bench import Case
from proofs.dialects import EVERY_TARGET
from proofs.isa.integer_ops import extract, highest_one, joined, lowest_one, parts, reverse, signed
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.values import dtype_of, noise, operands

from support.cdna import RDNA

_ROUNDS = 300
_LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn1": lambda a, b: ~a & b,
    "andn2": lambda a, b: a & ~b,
    "orn1": lambda a, b: ~a | b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~a | ~b,
    "nor": lambda a, b: ~a & ~b,
    "xnor": lambda a, b: ~a ^ b,
}
_TESTS = {name: getattr(operator, name.replace("lg", "ne")) for name in ("eq", "lg", "gt", "ge", "lt", "le")}


def _field(bits, sign):
    """Past the type's width, the manual's shift is not defined."""
    return lambda a, b: extract(a, b % bits, b >> 16 & 127, sign) if b >> 16 & 127 < bits else None


def _by_size(n):
    u, i = f"u{n}", f"i{n}"
    return {
        **{f"s_{name}_b{n} {u} {u} {u} nonzero": function for name, function in _LOGIC.items()},
        f"s_mov_b{n} {u} {u} kept": lambda a: a,
        f"s_cmov_b{n} {u} {u} scc old kept": lambda a, scc, old: a if scc else old,
        f"s_cselect_b{n} {u} {u} {u} scc kept": lambda a, b, scc: a if scc else b,
        f"s_not_b{n} {u} {u} nonzero": operator.invert,
        f"s_brev_b{n} {u} {u} kept": lambda a: reverse(a, n),
        f"s_wqm_b{n} {u} {u} nonzero": lambda a: joined((15 * bool(q) for q in parts(a, 4, total=n)), 4),
        f"s_quadmask_b{n} {u} {u} nonzero": lambda a: joined(map(bool, parts(a, 4, total=n)), 1),
        f"s_bcnt0_i32_b{n} i32 {u} nonzero": lambda a: n - a.bit_count(),
        f"s_bcnt1_i32_b{n} i32 {u} nonzero": int.bit_count,
        f"s_ff0_i32_b{n} i32 {u} kept": lambda a: lowest_one(~a % 2**n),
        f"s_ff1_i32_b{n} i32 {u} kept": lowest_one,
        f"s_flbit_i32_b{n} i32 {u} kept": lambda a: highest_one(a, n),
        f"s_flbit_i32{'_i64' * (n == 64)} i32 {i} kept": lambda a: highest_one(max(a, ~a), n),
        f"s_bitset0_b{n} {u} u32 old kept": lambda a, old: old & ~(1 << a % n),
        f"s_bitset1_b{n} {u} u32 old kept": lambda a, old: old | 1 << a % n,
        f"s_bitcmp0_b{n} - {u} u32 given": lambda a, b: (0, not a >> b % n & 1),
        f"s_bitcmp1_b{n} - {u} u32 given": lambda a, b: (0, a >> b % n & 1),
        f"s_lshl_b{n} {u} {u} u32 nonzero": lambda a, b: a << b % n,
        f"s_lshr_b{n} {u} {u} u32 nonzero": lambda a, b: a >> b % n,
        f"s_ashr_{i} {i} {i} u32 nonzero": lambda a, b: a >> b % n,
        f"s_bfm_b{n} {u} u32 u32 kept": lambda a, b: 2 ** (a % n) - 1 << b % n,
        f"s_bfe_{u} {u} {u} u32 nonzero": _field(n, False),
        f"s_bfe_{i} {i} {i} u32 nonzero": _field(n, True),
    }


def _by_type(t):
    tests = {name: lambda a, b, test=test: (0, test(a, b)) for name, test in _TESTS.items()}
    return {
        **{f"s_cmp_{name}_{t} - {t} {t} given": test for name, test in tests.items()},
        **{f"s_cmpk_{name}_{t} - {t} k{t[0]}16 given": test for name, test in tests.items()},
        f"s_add_{t} {t} {t} {t} unfit": operator.add,
        f"s_sub_{t} {t} {t} {t} unfit": operator.sub,
        f"s_min_{t} {t} {t} {t} given": lambda a, b: (min(a, b), a < b),
        f"s_max_{t} {t} {t} {t} given": lambda a, b: (max(a, b), a >= b),
        f"s_mul_hi_{t} {t} {t} {t} kept": lambda a, b: a * b >> 32,
    }


_OPERATIONS = {
    **(_by_size(32) | _by_size(64) | _by_type("u32") | _by_type("i32") | _by_type("u64")),
    **{f"s_lshl{n}_add_u32 u32 u32 u32 unfit": lambda a, b, n=n: a * 2**n + b for n in range(1, 5)},
    "s_addc_u32 u32 u32 u32 scc unfit": lambda a, b, scc: a + b + scc,
    "s_subb_u32 u32 u32 u32 scc unfit": lambda a, b, scc: a - b - scc,
    "s_mul_i32 i32 i32 i32 kept": operator.mul,
    "s_add_nc_u64 u64 u64 u64 kept": operator.add,
    "s_sub_nc_u64 u64 u64 u64 kept": operator.sub,
    "s_mul_u64 u64 u64 u64 kept": operator.mul,
    "s_abs_i32 i32 i32 nonzero": abs,
    "s_absdiff_i32 i32 i32 i32 nonzero": lambda a, b: abs(signed(a - b, 32)),
    "s_sext_i32_i8 i32 u32 kept": lambda a: signed(a, 8),
    "s_sext_i32_i16 i32 u32 kept": lambda a: signed(a, 16),
    "s_bitreplicate_b64_b32 u64 u32 kept": lambda a: joined((3 * bit for bit in parts(a, 1)), 2),
    "s_pack_ll_b32_b16 u32 u32 u32 kept": lambda a, b: joined((a, b), 16),
    "s_pack_lh_b32_b16 u32 u32 u32 kept": lambda a, b: joined((a, b >> 16), 16),
    "s_pack_hl_b32_b16 u32 u32 u32 kept": lambda a, b: joined((a >> 16, b), 16),
    "s_pack_hh_b32_b16 u32 u32 u32 kept": lambda a, b: joined((a >> 16, b >> 16), 16),
    "s_movk_i32 i32 ki16 kept": lambda k: k,
    "s_cmovk_i32 i32 ki16 scc old kept": lambda k, scc, old: k if scc else old,
    "s_addk_i32 i32 ki16 old unfit": operator.add,
    "s_mulk_i32 i32 ki16 old kept": operator.mul,
}


def _arithmetic(key, function, constant):
    """`constant` is the 16 bits of a `k` source, or else a literal that stands for the first source."""
    name, result, *sources, rule = key.split()
    rng, dtype = seeded(key), dtype_of(result.replace("-", "u32"))
    kinds = [result if source == "old" else source.lstrip("k") for source in sources if source != "scc"]
    columns = operands(kinds, _ROUNDS, rng)
    given = {"scc": rng.integers(2, size=_ROUNDS, dtype=np.uint32), "s8": noise(rng, _ROUNDS, dtype)}
    texts, values = [] if result == "-" else [span("s", 8, dtype.itemsize)], []
    for n, source in enumerate(sources):
        column = given["scc"] if source == "scc" else columns.pop(0)
        if source == "old":
            given["s8"] = column
        elif source[0] == "k" or (n == 0 and constant >> 16):
            column[:] = signed(constant, 16 if source[0] == "k" else 32) if "i" in source else constant
            texts.append(hex(constant))
        elif source != "scc":
            if "cmpk" in name:
                column[:2] = constant, signed(constant, 16) % 2**32 if "u" in source else signed(constant, 16)
            given[f"s{4 + 2 * n}"] = column
            texts.append(span("s", 4 + 2 * n, column.itemsize))
        values.append(column.tolist())
    outcomes = list(map(function, *values))
    defined = np.array([outcome is not None for outcome in outcomes])
    outcomes = np.array([outcome for outcome in outcomes if outcome is not None], object)
    given = {register: column[defined] for register, column in given.items()}
    exact = outcomes[:, 0] if rule == "given" else outcomes
    stored = (exact % 256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    flags = {"kept": given["scc"], "nonzero": stored != 0, "unfit": stored.astype(object) != exact}
    scc = outcomes[:, 1] if rule == "given" else flags[rule]
    expected = {"s8": given["s8"] if result == "-" else stored, "scc": scc.astype(np.uint32)}
    return Case(f"{name} {', '.join(texts)}", given, expected)


def _exec_masks():
    for bits, (name, function) in product((64, 32), _LOGIC.items()):
        a, old = operands([f"u{bits}"] * 2, _ROUNDS, seeded("exec"))
        new = function(a, old)
        for form, saved in (("saveexec", old), ("wrexec", new)):
            expected = {"s8": saved, "exec": new, "scc": (new != 0).astype(np.uint32)}
            code = f"s_{name}_{form}_b{bits} {span('s', 8, a.itemsize)}, {span('s', 4, a.itemsize)}"
            yield Case(code, {"s4": a, "exec": old}, expected, wave=bits)


def _relative_moves():
    rng, rounds = seeded("relative"), np.arange(4)
    for size in (4, 8):
        file, value = noise(rng, (4, 4), f"u{size}"), noise(rng, 4, f"u{size}")
        given = {"s8": file, "s4": value, "m0": (rounds * size // 4).astype(np.uint32)}
        after, operands = file.copy(), (span("s", 4, size), span("s", 8, size))
        after[rounds, rounds] = value
        yield Case(f"s_movrels_b{8 * size} {operands[0]}, {operands[1]}", given, {"s4": file[rounds, rounds]})
        yield Case(f"s_movreld_b{8 * size} {operands[1]}, {operands[0]}", given, {"s8": after})
    # M0 has an index for the source in its low half, and one for the destination in its high half.
    file, after = noise(rng, (2, 4, 4))
    given = {"s8": file, "s12": after.copy(), "m0": np.uint32(rounds | 3 - rounds << 16)}
    after[rounds, 3 - rounds] = file[rounds, rounds]
    yield Case("s_movrelsd_2_b32 s12, s8", given, {"s12": after})


def _control(targets, wave):
    masks = np.uint64([0, 1, 1 << wave - 1, 0])
    given = {
        "scc": np.uint32([0, 1, 0, 1]),
        "vcc": masks,
        "exec": np.roll(masks, 1),
        "s8": np.zeros(4, np.uint32),
    }
    conditions = {"s_branch": masks == masks}
    for register, (clear, other) in {"scc": "01", "vcc": ("z", "nz"), "exec": ("z", "nz")}.items():
        conditions[f"s_cbranch_{register}{clear}"] = given[register] == 0
        conditions[f"s_cbranch_{register}{other}"] = given[register] != 0
    for name, taken in conditions.items():
        yield Case(f"> {name} 1\n s_mov_b32 s8, 1", given, {"s8": np.uint32(~taken)}, targets, wave=wave)
    # Each of these leaves the address after itself, and the callee doubles s8 once a call.
    calls = """
        s_mov_b32 s8, 1
        > s_getpc_b64 s[4:5]
        s_branch 2
        s_add_u32 s8, s8, s8
        > s_setpc_b64 s[6:7]
        > s_call_b64 s[6:7], -3
        s_sub_u32 s9, s6, s4
        s_add_u32 s4, s4, 4
        > s_swappc_b64 s[6:7], s[4:5]
        s_sub_u32 s10, s6, s4"""
    yield Case(calls, given, {"s8": np.tile(np.uint32([4, 16, 24]), (4, 1))}, targets, wave=wave)


def cases():
    for key, function in _OPERATIONS.items():
        for constant in (0x1234, 0x8001) if " k" in key.replace(" kept", "") else (0, 0xC2345678):
            yield _arithmetic(key, function, constant)
    yield from _exec_masks()
    yield from _relative_moves()
    yield from _control(EVERY_TARGET, 64)
    yield from _control(RDNA, 32)
