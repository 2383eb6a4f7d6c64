"""RDNA's float dot products, against wmma_rules.py, and what is known of CDNA's denormals."""

import numpy as np
from proofs.bench import LANES, Case, in_both_waves, lane_bits
from proofs.dialects import RDNA3, RDNA4
from proofs.isa.operations import seeded
from proofs.isa.wmma import ODD_MODE
from proofs.isa.wmma_model import registers_of
from proofs.isa.wmma_rules import codes_of, float_sum, width
from proofs.isa.wmma_values import ROUNDS, floats
from proofs.values import noise

from support.cdna import RDNA

_HALVES = "f16", "bf16"


class _Dot:
    """A is in v0, B in v1, C in v2 and D in v4. `a` and `b` are the factors, once a case has picked them."""

    def __init__(self, target, kinds, result, rng):
        self.target, self.kinds, self.result, self.size = target, kinds, result, width(kinds[0])
        self.a, self.b = (floats(kind, result, (64, 32 // self.size), rng) for kind in kinds)
        addends = floats(result, result, (64, 32 // width(result)), rng, addend=True)
        self.c, self.old = addends[..., 0], noise(rng, (ROUNDS, 64))
        self.addends = registers_of(addends, width(result))[..., 0]
        self.given = {"v0": registers_of(self.a, self.size), "v1": registers_of(self.b, self.size)}
        self.given |= {
            "v2": self.addends,
            "exec": noise(rng, ROUNDS, np.uint64) | noise(rng, ROUNDS, np.uint64),
        }

    def accumulate(self):
        self.old = self.c
        return self

    def sign_addend(self, absolute, negated):
        sign = np.uint32(1 << width(self.result) - 1)
        self.c = self.c & ~(sign * np.uint32(absolute)) ^ sign * np.uint32(negated)

    def constant(self, value, both):
        code = codes_of(value, self.kinds[0])
        self.a = np.broadcast_to(np.uint32([code, code * both]), self.a.shape)

    def case(self, code, shift=0, mode=None, wave=64):
        mode = mode or {}
        sums = float_sum(
            self.a, self.b, self.c, self.kinds, self.result, self.target, "fp16_overflow" in mode
        )
        kept = np.uint32(0 if self.result == "f32" else 0xFFFF0000 >> shift)
        expected = np.where(lane_bits(self.given["exec"]), self.old & kept | sums << shift, self.old)
        return Case(code, self.given | {"v4": self.old}, {"v4": expected}, (self.target,), mode, wave=wave)

    def shuffled(self, code, wave=64):
        """Through DPP, each lane takes A from its neighbour."""
        self.a = self.a[:, LANES ^ 1]
        self.given["exec"] = ~np.zeros(ROUNDS, np.uint64)
        return self.case(code, wave=wave)


_DPP = "quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf", "dpp8:[1,0,3,2,5,4,7,6]"


def _selected(dot, name, rng):
    """op_sel and op_sel_hi pick each factor's half. On C, neg_hi is ABS."""
    keys = "op_sel", "op_sel_hi", "neg_lo", "neg_hi"
    low, high, neg_lo, neg_hi = bits = rng.integers(2, size=(4, 3))
    low[2], high[2] = 0, 1
    dot.a, dot.b = (
        factors[..., [low[n], high[n]]] ^ np.uint32([neg_lo[n] << 15, neg_hi[n] << 15])
        for n, factors in enumerate((dot.a, dot.b))
    )
    dot.sign_addend(neg_hi[2], neg_lo[2])
    modifiers = " ".join(f"{key}:{row}" for key, row in zip(keys, bits.tolist(), strict=True))
    return dot.case(f"{name} v4, v0, v1, v2 {modifiers}")


def _to_single(target, kinds, rng):
    def new():
        return _Dot(target, kinds, "f32", rng)

    halves = kinds[0] in _HALVES
    name = f"v_dot2_f32_{kinds[0]}" if halves else f"v_dot4_f32_{kinds[0]}_{kinds[1]}"
    plain = f"{name} v4, v0, v1, v2"
    yield from (new().case(plain, mode=mode) for mode in ({}, {}, ODD_MODE))
    if target in RDNA4 or kinds[0] == "f16":
        yield from (new().shuffled(f"{plain} {dpp}") for dpp in _DPP)
    if halves:
        yield new().case(f"{plain} clamp")
        yield from (_selected(new(), name, rng) for _ in range(6))
        (dot := new()).constant(-2.0, both=kinds[0] == "bf16")
        yield dot.case(f"{name} v4, -2.0, v1, v2")
    else:
        for absolute, negated in ((0, 1), (1, 0), (1, 1)):
            (dot := new()).sign_addend(absolute, negated)
            yield dot.case(f"{plain} neg_lo:[0,0,{negated}] neg_hi:[0,0,{absolute}]")


def _to_half(target, kind, rng):
    def new():
        return _Dot(target, (kind, kind), kind, rng)

    name = f"v_dot2_{kind}_{kind}"
    plain = f"{name} v4.l, v0, v1, v2.l"
    yield from (new().case(plain, mode=mode) for mode in ({}, {}, ODD_MODE, {"fp16_overflow": 1}))
    yield from (new().shuffled(f"{name}_e64_dpp v4.l, v0, v1, v2.l {dpp}") for dpp in _DPP)
    dot = new()
    dot.c = dot.addends >> 16
    dot.sign_addend(True, True)
    yield dot.case(f"{name} v4.h, v0, v1, -|v2.h|", shift=16)
    (dot := new()).constant(-2.0, both=True)
    yield dot.case(f"{name} v4.l, -2.0, v1, v2.l")


def _accumulating(rng):
    def new():
        return _Dot(*RDNA3, ("f16", "f16"), "f32", rng).accumulate()

    yield new().case("v_dot2acc_f32_f16 v4, v0, v1")
    yield from (new().shuffled(f"v_dot2acc_f32_f16 v4, v0, v1 {dpp}") for dpp in _DPP)
    (dot := new()).constant(-2.0, both=False)
    yield dot.case("v_dot2acc_f32_f16 v4, -2.0, v1")


def _dual(target, kind, rng):
    for source in ("v0", "-2.0"):
        pair = f"v_dual_dot2acc_f32_{kind} v4, {source}, v1", "v_dual_mov_b32 v5, v2"
        for first, second in (pair, pair[::-1]):
            dot = _Dot(target, (kind, kind), "f32", rng).accumulate()
            if source != "v0":
                dot.constant(float(source), both=True)
            yield dot.case(f"{first} :: {second}", wave=32)


def _cdna_denormals():
    """Measured for LLVM's fold of two v_fma_mix into a dot: only gfx90a flushes, and no mode changes that."""
    values = {"v0": 0x8001, "v1": 0x0400, "v2": 0}
    given = {name: np.full((1, 64), bits, np.uint32) for name, bits in values.items()}
    for targets, bits in ((("gfx90a",), 0), (("gfx942", "gfx950"), 0xAC800000)):
        for code in ("v_dot2_f32_f16 v2, v0, v1, v2", "v_dot2c_f32_f16 v2, v0, v1"):
            for mode in ({}, ODD_MODE):
                yield Case(code, given, {"v2": np.full((1, 64), bits, np.uint32)}, targets, mode)


def _in_any_wave(rng):
    for target in RDNA:
        for kind in _HALVES:
            yield from _to_single(target, (kind, kind), rng)
            yield from _to_half(target, kind, rng)
    for kinds in ((a, b) for a in ("fp8", "bf8") for b in ("fp8", "bf8")):
        yield from _to_single(*RDNA4, kinds, rng)
    yield from _accumulating(rng)


def cases():
    rng = seeded("dots")
    yield from in_both_waves(_in_any_wave(rng))
    yield from (case for target in RDNA for kind in _HALVES for case in _dual(target, kind, rng))
    yield from _cdna_denormals()
