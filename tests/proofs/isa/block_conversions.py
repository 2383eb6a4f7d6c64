"""Conversions of many items in each lane, and those that round at random, against ml_dtypes."""

import re

import ml_dtypes
import numpy as np
from proofs.bench import LANES, Case
from proofs.dialects import CDNA5
from proofs.isa.operations import seeded
from proofs.isa.vector import span
from proofs.tools import claimed
from proofs.values import bits_of, dtype_of, noise

SMALL = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}
_NAME = re.compile(r"v_cvt_(scalef32_|scale_|)(sr_|)(2x|)(?:pk(\d*)_)?([a-z]+\d+)_([a-z]+\d+)")


def type_of(kind):
    return SMALL.get(kind) or dtype_of(kind)


def in_registers(values):
    """Lanes x items of any width, as one round of registers."""
    width = ml_dtypes.finfo(values.dtype).bits if values.dtype.kind not in "iu" else 8 * values.itemsize
    bits = (
        (bits_of(values)[..., None] >> np.arange(width, dtype=np.uint8) & 1)
        .astype(np.uint8)
        .reshape(len(values), -1)
    )
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 32)))
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint32)[None]


def _text(first, registers):
    return span("v", first, registers[0, 0].nbytes)


def _seeds(first, count):
    """Each item after the first has the next value of v_prng_b32."""
    seeds = [first]
    while len(seeds) < count:
        seeds.append(seeds[-1] << 1 ^ (seeds[-1] >> 31) * 197)
    return np.stack(seeds, axis=1)


def _values(kind, shape, rng):
    """Normal numbers of the format, and what lies between them."""
    info = ml_dtypes.finfo(type_of(kind))
    return np.float32(
        rng.choice([-1, 1], shape)
        * 2 ** rng.uniform(max(info.minexp, -8), min(np.log2(float(info.max)) - 0.1, 8), shape)
    )


def _widening(name, count, to, kind, select, rng):
    items = _values(kind, (64, count), rng).astype(SMALL[kind])
    exponents = rng.integers(124, 131, (64, 4)).astype(np.uint8)
    if "f32_pk" in name.partition(f"_{to}_")[0]:
        chosen, scales = exponents[:, 0], np.uint32(exponents[:, :1]) << 23
    else:  # the first 16 lanes have the scales of all 32
        half = LANES // 16 % 2
        byte = half * (select == 8) if kind[2] == "8" else select + half
        chosen, scales = exponents[LANES // 32 * 32 + LANES % 16, byte], exponents.view(np.uint32)
    result = in_registers((items.astype(np.float64) * 2.0 ** (chosen[:, None] - 127.0)).astype(dtype_of(to)))
    given = {"v0": in_registers(items), "v32": scales[None]}
    code = f"{name} {_text(40, result)}, {_text(0, given['v0'])}, v32" + f" scale_sel:{select}" * bool(select)
    return code, given, result


def _narrowing(name, count, to, kind, rng):
    scaled, random, doubled = _NAME.fullmatch(name).groups()[:3]
    powers = np.float32(2.0 ** rng.integers(-3, 4, (64, 1)) if scaled else np.ones((64, 1)))
    items, seed = (_values(to, (64, count), rng) * powers).astype(dtype_of(kind)), noise(rng, 64)
    values = items.astype(np.float32) / powers
    if random:
        dropped = 23 - ml_dtypes.finfo(type_of(to)).nmant
        seeds = _seeds(seed, count) if to in SMALL or count == 1 else np.stack([seed << 16, seed], axis=1)
        values = (bits_of(values) + (seeds >> 32 - dropped) >> dropped << dropped).view(np.float32)
    parts = [items[:, 0::2], items[:, 1::2]] if doubled or (to not in SMALL and count == 2) else [items]
    given = {f"v{16 * n}": in_registers(part) for n, part in enumerate(parts)}
    given |= {"v33": seed[None, :, None]} if random else {}
    given |= {"v34": powers[None]} if scaled else {}
    result = in_registers(values.astype(type_of(to)))
    texts = [_text(int(register[1:]), each) for register, each in given.items()]
    if name.endswith("8_f16") and not scaled and random:
        texts[0] += ".l"
    destination = _text(40, result) + ".l" * (not scaled and not random)
    return f"{name} {destination}, {', '.join(texts)}", given, result


def _from_bytes(name, count, kind, rng):
    items = _values(kind, (64, count), rng).astype(SMALL[kind])
    return (
        f"{name} {'v40, v0.l' if count == 2 else 'v40.l, v0'}",
        {"v0": in_registers(items)},
        in_registers(items.astype(np.float16)),
    )


def cases():
    rng = seeded("block conversions")
    for target in ("gfx950", *CDNA5):
        for found in filter(None, map(_NAME.fullmatch, sorted(claimed(target)))):
            name, (scaled, random, doubled, packed, to, kind) = found[0], found.groups()
            count = (1 if packed is None else int(packed or 2)) * (1 + bool(doubled))
            made = []
            if count > 2 and kind in SMALL:
                selects = (0, 8 if kind[2] == "8" else 2) if scaled == "scale_" else (0,)
                made = [_widening(name, count, to, kind, select, rng) for select in selects]
            elif count > 2 or random or (to in SMALL and kind == "f16" and not scaled):
                made = [_narrowing(name, count, to, kind, rng)]
            elif kind in SMALL and to == "f16" and not scaled:
                made = [_from_bytes(name, count, kind, rng)]
            for code, given, result in made:
                given["v40"] = np.zeros_like(result)
                yield Case(code, given, {"v40": result}, (target,), wave=32 if target in CDNA5 else 64)
