"""The steps of a float division, and their whole sequence against the host's quotient.

The manuals' pseudo-code for the steps does not divide correctly. These are the rules that AMD's rocjitsu gives
as checked on gfx1100 and gfx1201 cards.
"""

from fractions import Fraction
from itertools import product

import numpy as np
from proofs.bench import Case, in_both_waves, lane_bits, lane_mask
from proofs.isa.float_ops import fma
from proofs.isa.operations import seeded
from proofs.isa.rounding import rounded
from proofs.isa.special import MASKS, in_v6, start
from proofs.isa.vector import span
from proofs.values import bits_of, dtype_of, noise

# The power of two by which a step scales, the gap between the exponents from which the quotient must be scaled
# back, and the highest exponent field of a numerator that counts as tiny.
_LIMITS = {"f32": (64, 96, 24), "f64": (128, 768, 53)}
_SEQUENCE = """
    > v_div_scale_{t} {d}, vcc, {below}, {below}, {above}
    v_rcp_{t} {r}, {d}
    > v_div_scale_{t} {n}, vcc, {above}, {below}, {above}
    v_fma_{t} {e}, -{d}, {r}, 1.0
    v_fma_{t} {r}, {e}, {r}, {r}
    v_mul_{t} {q}, {n}, {r}
    v_fma_{t} {e}, -{d}, {q}, {n}
    v_fma_{t} {q}, {e}, {r}, {q}
    v_fma_{t} {e}, -{d}, {q}, {n}
    > v_div_fmas_{t} {q}, {e}, {r}, {q}
    > v_div_fixup_{t} {result}, {q}, {below}, {above}"""


def _field(values):
    return (bits_of(abs(values)) >> np.finfo(values.dtype).nmant).astype(int)


def _start(kind):
    """Denominators in v0 and numerators in v2. The later rounds have their exponents around each limit."""
    given, (below, above), active = start(f"division {kind}", [kind, kind], 48)
    rng, info, (_, gap, tiny) = seeded(kind), np.finfo(dtype_of(kind)), _LIMITS[kind]
    shape, top = below[-12:].shape, 2 * info.maxexp - 2
    fields = rng.choice([0, 1, tiny, tiny + 1, gap, info.maxexp, top - 2, top - 1, top], (2, *shape))
    fields[1, ::2] = (fields[0] + rng.choice([gap - 1, gap, 1 - gap, -gap], shape))[::2].clip(0, top)
    for values, field in zip((below, above), fields, strict=True):
        bits = bits_of(values)
        bits[-12:] = field.astype(bits.dtype) << info.nmant | noise(rng, shape, bits.dtype) % (
            1 << info.nmant
        )
    return given | {"v0": below, "v2": above}, below, above, active


def _scales(kind):
    given, below, above, active = _start(kind)
    step, gap, tiny = _LIMITS[kind]
    apart, huge = _field(above) - _field(below), _field(below) >= 2 * np.finfo(below.dtype).maxexp - 3
    # When each row holds, and the powers for the denominator and the numerator. The first that holds counts.
    conditions, *powers = zip(
        (apart >= gap, step, 0),
        (_field(below) == 0, step, step),
        (huge & (apart <= -gap), -step, 0),
        (huge, -step, -step),
        (apart <= -gap, 0, step),
        (_field(above) <= tiny, step, step),
        strict=True,
    )
    d, n, result = (span("v", first, below.itemsize) for first in (0, 2, 6))
    for text, values, choices in zip((d, n), (below, above), powers, strict=True):
        scaled = np.where(
            (below == 0) | (above == 0), np.nan, np.ldexp(values, np.select(conditions, choices))
        )
        expected = {"v6": in_v6(given, scaled, kind), "s6": lane_mask((abs(apart) >= gap) & active)}
        yield Case(f"v_div_scale_{kind} {result}, s[6:7], {text}, {d}, {n}", given, expected, masks=MASKS)


def _scaled_sums(kind):
    """Where VCC is set, the sum is scaled before its one rounding: up if the addend is 2 or more, else down."""
    given, (a, b, c), _ = start(f"sums {kind}", [kind] * 3, 16)
    sums, step = fma(a, b, c), _LIMITS[kind][0]
    for place in map(tuple, np.argwhere(lane_bits(given["vcc"]) & np.isfinite([a, b, c]).all(axis=0))):
        x, y, z = (Fraction(float(values[place])) for values in (a, b, c))
        if exact := x * y + z:
            sums[place] = rounded(exact * Fraction(2) ** (step if abs(z) >= 2 else -step), kind)
    texts = ", ".join(span("v", first, a.itemsize) for first in (6, 0, 2, 4))
    yield Case(f"v_div_fmas_{kind} {texts}", given, {"v6": in_v6(given, sums, kind)})


def _quotients(kind):
    given, below, above, _ = _start(kind)
    firsts = {"below": 0, "above": 2, "result": 6, "d": 8, "n": 10, "r": 12, "e": 14, "q": 16}
    code = _SEQUENCE.format(t=kind, **{name: span("v", n, below.itemsize) for name, n in firsts.items()})
    yield Case(code, given, {"v6": in_v6(given, above / below, kind)})


def cases():
    for family, kind in product((_scales, _scaled_sums, _quotients), _LIMITS):
        yield from in_both_waves(family(kind))
