"""CDNA5's WMMA and SWMMAC, with the layouts of Triton and CK. The values are small, so every sum is exact."""

import re

import numpy as np
from proofs.bench import Case
from proofs.dialects import CDNA5
from proofs.isa.block_conversions import SMALL, in_registers, type_of
from proofs.isa.matrix import PAIRS
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.tools import claimed

_NAME = re.compile(
    r"v_(swmmac|wmma)(_scale|_scale16|)_([a-z]+\d\d)(f32|)_(\d+)x16x(\d+)_([a-z0-9]+)(?:_(..8))?"
)
_RUNS = {"f32": 2, "f16": 8, "bf16": 8, "fp8": 16, "bf8": 16, "i8": 16, "fp6": 32, "bf6": 32, "fp4": 32}
_KINDS = {"iu8": "i8", "f4": "fp4"}


def _factors(matrix, kind, run):
    """Each 16 lines take registers of their own. The two halves of the wave take runs along K in turn."""
    blocks = matrix.reshape(-1, 16, matrix.shape[1] // run // 2, 2, run)
    return in_registers(blocks.transpose(3, 1, 0, 2, 4).reshape(32, -1).astype(type_of(kind)))


def _results(matrix, kind):
    """A lane has a column, in the upper or the lower eight of each 16 rows."""
    return in_registers(
        matrix.reshape(-1, 2, 8, 16).transpose(1, 3, 0, 2).reshape(32, -1).astype(type_of(kind))
    )


def _scales(lines, count, upper, kind, rng):
    """A factor for each line and run of K, and the registers."""
    powers = rng.integers(-1, 2, (32, count))
    bias, mantissa = {"E8": (127, 0), "E5M3": (15, 3), "E4M3": (7, 3)}[kind]
    used = powers if lines == 32 else powers[16 * upper :][:16]
    return np.repeat(2.0**used, 128 // count, axis=1), in_registers(np.uint8(powers + bias << mantissa))


def _case(name, variant, rng):
    family, scale, result, addend, rows, depth, a_kind, b_kind = _NAME.fullmatch(name).groups()
    rows, depth, modifiers = int(rows), int(depth), []
    kinds = [_KINDS.get(kind, kind) for kind in (a_kind, b_kind or a_kind)]
    if a_kind == "f8f6f4":
        kinds = ["fp4", "fp4"] if variant == "signs" else rng.choice(list(SMALL), 2)
        modifiers += [
            f"matrix_{side}_fmt:MATRIX_FMT_{kind.upper()}" for side, kind in zip("ab", kinds, strict=True)
        ]
    a, b = (rng.integers(-2, 3, (lines, depth)) for lines in (rows, 16))
    c = rng.integers(-9, 10, (rows, 16))
    given = {
        "v0": _factors(a, kinds[0], _RUNS[kinds[0]]),
        "v16": _factors(b, kinds[1], _RUNS[kinds[1]] * (1 + (family == "swmmac"))),
    }
    if family == "swmmac":
        indices = PAIRS[rng.integers(6, size=(16, depth // 4))].reshape(16, -1)
        kept, a = a[:, : depth // 2], np.zeros_like(a)
        np.put_along_axis(a, np.arange(depth // 2) // 2 * 4 + indices, kept, axis=1)
        quads = (indices.reshape(16, 2, -1, 4).transpose(1, 0, 2, 3) << 2 * np.arange(4)).sum(axis=3)
        given |= {
            "v0": _factors(kept, kinds[0], _RUNS[kinds[0]]),
            "v48": in_registers(np.uint8(quads).reshape(32, -1)),
        }
    else:
        given["v32"] = _results(c, addend or result)
    if scale:
        upper, kind = (
            rng.integers(2, size=2) * [rows == 16, 1],
            rng.choice(["E5M3", "E4M3"]) if variant == "signs" else "E8",
        )
        made = [
            _scales(lines, 8 if "16" in scale else 4, up, kind, rng)
            for lines, up in zip((rows, 16), upper, strict=True)
        ]
        a, b = a * made[0][0], b * made[1][0]
        given |= {"v50": made[0][1], "v52": made[1][1]}
        modifiers += [
            f"matrix_{side}_scale:MATRIX_SCALE_ROW{up}" for side, up in zip("ab", upper, strict=True)
        ]
        modifiers += [f"matrix_{side}_scale_fmt:MATRIX_SCALE_FMT_{kind}" for side in "ab"]
    texts = [span("v", int(register[1:]), values[0, 0].nbytes) for register, values in given.items()]
    given["v56"] = _results(c, result)
    if result == "i32":
        a = a % 256 if variant == "signs" else a
        modifiers.append(f"neg_lo:[{int(variant != 'signs')},1,0]")
    elif variant == "signs" and family == "wmma":
        c = -abs(c)
        modifiers.append("neg_lo:[0,0,1] neg_hi:[0,0,1]")
    d = _results(a @ b.T + c + 0.0, result)
    code = f"{name} {span('v', 56, d[0, 0].nbytes)}, {', '.join(texts)} {' '.join(modifiers)}"
    return Case(code, given, {"v56": d}, CDNA5, wave=32)


def cases():
    for name in filter(_NAME.fullmatch, sorted(claimed(*CDNA5))):
        rng = seeded(name)
        yield from (
            _case(name, variant, rng) for variant in ("signs", *["plain"] * (8 if "f8f6f4" in name else 1))
        )
