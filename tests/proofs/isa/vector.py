"""Each vector opcode on edge values, then in each other form: operands, modifiers, SDWA, DPP and modes.

Sections are those of the CDNA4 manual. All but the plain form run under a random EXEC mask.
"""

import re

import numpy as np
from proofs.bench import Case, Loose, lane_bits, lane_mask
from proofs.dialects import RDNA4, having
from proofs.isa.cross_lane import CDNA_CONTROLS, dpp_read
from proofs.isa.float_ops import flushed
from proofs.isa.operations import OPERATIONS, seeded, written
from proofs.values import bits_of, dtype_of, noise, operands

from support.cdna import TARGETS

SELECTS = {f"BYTE_{n}": (8 * n, 8) for n in range(4)} | {
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
# These 16-bit results leave the other half of the register alone (12.11). The rest clear the high half.
_KEEPS_HALF = re.compile(r"v_(mad|fma|div_fixup|m..3)_.16|v_(add|sub)_i16|v_ashr_pk_.*")
_HEEDS_DENORMAL_MODE = re.compile(
    r"v_(add|sub|mul|fma|fmac|(min|max)(_num|imum)?|ldexp|cmp_eq|cmp_lt|cvt_f\d\d)_f\d\d"
)
_TAKES_OUTPUT_MODIFIER = re.compile(r"v_(add|sub|mul|fma|floor)_f\d\d|v_cvt_f\d\d_[iu]\d\d")


def span(file, first, size):
    return f"{file}{first}" if size <= 4 else f"{file}[{first}:{first + size // 4 - 1}]"


def in_register(values, rng, low=0):
    """A narrow value lies at bit `low`, with noise around it."""
    bits = bits_of(values)
    if values.itemsize >= 4:
        return bits
    return (
        noise(rng, bits.shape) & ~np.uint32(256**values.itemsize - 1 << low) | bits.astype(np.uint32) << low
    )


def narrowed(words, dtype):
    return words.astype(f"u{dtype.itemsize}").view(dtype)


class Draft:
    """An instruction being put together. `values` are its sources as the arithmetic sees them."""

    TARGETS = TARGETS

    def __init__(self, operation, form, rng):
        self.operation, self.rng, self.targets, self.wave = operation, rng, self.TARGETS, 64
        rounds = 4 if form else 32 if len(operation.sources) > 1 else 8
        self.values = [column.reshape(-1, 64) for column in operands(operation.sources, 64 * rounds, rng)]
        self.exec = noise(rng, rounds, np.uint64) if form else np.full(rounds, 2**64 - 1, np.uint64)
        self.active = lane_bits(self.exec)
        self.given = {f"v{2 * n}": in_register(values, rng) for n, values in enumerate(self.values)}
        self.texts = [span("v", 2 * n, values.itemsize) for n, values in enumerate(self.values)]
        self.free = range(len(self.values) - operation.accumulates)
        self.suffix, self.modifiers, self.mode = "", [], {}
        self.clamp, self.low, self.keep = False, 0, bool(_KEEPS_HALF.fullmatch(operation.name))
        self.select = None

    def is_float(self, n):
        return "f" in self.operation.sources[n]

    def signs(self):
        """ABS, then NEG, on the float sources (6.2.1)."""
        for n in filter(self.is_float, self.free):
            if self.rng.random() < 0.5:
                self.texts[n], self.values[n] = f"|{self.texts[n]}|", abs(self.values[n])
            if self.rng.random() < 0.6:
                self.texts[n], self.values[n] = f"-{self.texts[n]}", -self.values[n]

    def constant(self, n, text, value):
        self.texts[n], self.values[n] = text, np.full_like(self.values[n], value)

    def case(self, tentative):
        result, expected = self.compare() if self.operation.result == "mask" else self.arithmetic()
        texts = ", ".join(filter(None, [result, *self.texts[: len(self.free)]]))
        code = f"{self.operation.name}{self.suffix} {texts} {' '.join(self.modifiers)}"
        given = self.given | {"exec": self.exec}
        return Case(code, given, expected, self.targets, self.mode, tentative, self.wave, masks=("s6",))

    def compare(self):
        """Inactive lanes get 0, and V_CMPX writes EXEC too (3.9 and 6.2.2)."""
        mask = lane_mask(self.operation.function(*self.values) & self.active)
        name, text = ("s6", "s[6:7]") if self.suffix.startswith(("_e64", "_sdwa")) else ("vcc", "vcc")
        self.given[name] = noise(self.rng, len(mask), np.uint64)
        return text, {name: mask, "exec": mask if "cmpx" in self.operation.name else self.exec}

    def arithmetic(self):
        result, width = self.operation.bits(self.values, self.clamp)
        old = noise(self.rng, self.active.shape, np.uint64 if width == 64 else np.uint32)
        if self.operation.accumulates:
            old = self.given[f"v{2 * len(self.free)}"]
        if self.select:
            result, width = self.select(result, width)
        self.given["v6"] = old
        return span("v", 6, old.itemsize), {
            "v6": written(result, width, old, self.low, self.keep, self.active)
        }


def long_form(draft):
    draft.suffix = "_e64"
    draft.signs()


def scalar_source(draft):
    n = draft.rng.choice(draft.free)
    draft.suffix = "_e64" * bool(n)
    draft.given["s4"] = draft.given[f"v{2 * n}"][:, 0]
    draft.constant(n, span("s", 4, draft.values[n].itemsize), draft.values[n][:, :1])


def inline_constant(draft):
    """Table 23. An integer constant is its bit pattern to a float operand."""
    n = draft.rng.choice(draft.free)
    draft.suffix, dtype = "_e64" * bool(n), draft.values[n].dtype
    if draft.is_float(n) and dtype.kind == "f" and draft.rng.random() < 0.7:
        value = draft.rng.choice([0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532])
        draft.constant(n, str(value), value)
    else:
        value = draft.rng.integers(-16, 65)
        draft.constant(n, str(value), narrowed(value, dtype))


def literal(draft, n=0):
    """6.2.1.1: zeros go below a double, zeros above an unsigned integer, and the sign above a signed one."""
    dtype = draft.values[n].dtype
    text = "0xc234" if dtype.itemsize == 2 else "0xc2345678"
    bits = {"float64": 0xC2345678 << 32, "int64": 0xFFFFFFFF_C2345678}.get(dtype.name, int(text, 16))
    draft.constant(n, text, narrowed(np.uint64(bits), dtype))


def clamped(draft):
    """6.5: floats go into [0, 1], NaN to 0 under DX10_CLAMP; integers saturate."""
    draft.clamp = True
    draft.modifiers.append("clamp")


def half_select(draft):
    """OP_SEL picks the half of each 16-bit source, and of the result (13.3.4)."""
    high = [int(draft.values[n].itemsize == 2 and draft.rng.integers(2)) for n in draft.free]
    for n in draft.free:
        draft.given[f"v{2 * n}"] = in_register(draft.values[n], draft.rng, 16 * high[n])
    high.append(int(draft.keep or "legacy" in draft.operation.name))
    draft.low, draft.keep = 16 * high[-1], bool(high[-1])
    draft.modifiers.append(f"op_sel:{high}")
    return any(high)


def sub_dword(draft):
    """13.3.7 and 13.3.8. Floats take halves or whole words, which is all that compilers ask of them."""
    draft.suffix = "_sdwa"

    def pick(kind):
        fitting = {"f16": ["WORD_0", "WORD_1", "DWORD"], "f32": ["DWORD"], "bf16": ["WORD_0", "WORD_1"]}
        return draft.rng.choice(fitting.get(kind, list(SELECTS)))

    if draft.operation.result != "mask":
        _sub_dword_result(draft, pick(draft.operation.result))
    for n in draft.free:
        low, width = SELECTS[name := pick(draft.operation.sources[n])]
        draft.modifiers.append(f"src{n}_sel:{name}")
        if draft.is_float(n):
            draft.given[f"v{2 * n}"] = in_register(draft.values[n], draft.rng, low)
            continue
        field = draft.given[f"v{2 * n}"].astype(np.int64) >> low & (1 << width) - 1
        if draft.rng.random() < 0.5:
            draft.texts[n], field = f"sext({draft.texts[n]})", field - (field >> width - 1 << width)
        draft.values[n] = narrowed(field, draft.values[n].dtype)
    draft.signs()


def _sub_dword_result(draft, name):
    low, size = SELECTS[name]
    unused = draft.rng.choice(["PAD", "PRESERVE", "SEXT"][: 2 if "f" in draft.operation.result else 3])
    draft.modifiers += [f"dst_sel:{name}", f"dst_unused:UNUSED_{unused}"]
    draft.low, draft.keep = low, unused == "PRESERVE" and size < 32

    def select(result, width):
        field = np.uint64((1 << min(size, width)) - 1)
        bits, care = result.bits & field, result.care & field
        # What a 16-bit result puts in the rest of a whole word is left open.
        if size > width or unused != "SEXT":
            return Loose(bits, care, result.slack), size
        return Loose(
            bits | (bits >> size - 1) * ~field, care | (care >> size - 1) * ~field, result.slack
        ), 32 - low

    draft.select = select


def other_lane(draft):
    """13.3.9: the first source comes from another lane. 64-bit sources have only the row broadcast."""
    wide = any(values.itemsize == 8 for values in draft.values)
    control = draft.rng.choice([text for text in CDNA_CONTROLS if ("newbcast" if wide else "row") in text])
    modifiers, draft.values[0], draft.active = dpp_read(control, draft.values[0], draft.active, draft.rng)
    draft.suffix, draft.modifiers = "_dpp", [modifiers]
    draft.signs()


def denormal_mode(draft):
    """6.4: a mode for each precision; bit 0 lets denormal sources in, bit 1 lets denormal results out."""
    modes = {"32": int(draft.rng.integers(3)), "16_64": int(draft.rng.integers(4))}
    draft.mode = {f"float_denorm_mode_{key}": mode for key, mode in modes.items()}
    operation = draft.operation

    def allowed(kind, bit):
        return "f" not in kind or modes["32" if kind == "f32" else "16_64"] & bit

    for n, kind in enumerate(operation.sources):
        if not allowed(kind, 1):
            draft.values[n] = flushed(draft.values[n])
    if not allowed(operation.result, 2):
        dtype = dtype_of(operation.result)
        draft.operation = operation._replace(
            function=lambda *ab: flushed(operation.function(*ab).astype(dtype))
        )


def output_modifier(draft):
    """6.2.2: it acts only with IEEE mode and denormal results off, and turns -0 into +0.

    On RDNA4 it always acts, as in AMD's rocjitsu.
    """
    text, factor = [("mul:2", 2), ("mul:4", 4), ("div:2", 0.5)][draft.rng.integers(3)]
    draft.modifiers.append(text)
    operation, (ieee, denormals) = draft.operation, [(0, 1), (0, 1), (1, 3), (0, 3)][draft.rng.integers(4)]
    draft.mode = {"ieee_mode": ieee, "float_denorm_mode_32": denormals, "float_denorm_mode_16_64": denormals}

    def scaled(*values):
        result = operation.function(*values).astype(dtype_of(operation.result))
        # Whether the product is scaled before or after its rounding shows only at the ends of the range.
        ends = (flushed(result / 4) == 0) & (result != 0) | np.isinf(result)
        return np.ma.masked_where(ends, result * factor + 0)

    if denormals == 1 or draft.targets == RDNA4:
        draft.operation = operation._replace(function=scaled)


# The opcodes to which a form is limited. A form that returns False drew nothing new.
_LIMITS = {
    clamped: lambda operation: operation.saturates or operation.result[0] == "f",
    half_select: lambda operation: "16" in operation.name,
    sub_dword: lambda operation: not operation.accumulates,
    denormal_mode: lambda operation: _HEEDS_DENORMAL_MODE.fullmatch(operation.name),
    output_modifier: lambda operation: _TAKES_OUTPUT_MODIFIER.fullmatch(operation.name),
}
_FORMS = (long_form, scalar_source, inline_constant, literal, clamped, half_select, sub_dword, sub_dword)
_FORMS += (other_lane, *[denormal_mode] * 4, *[output_modifier] * 3)


def plain_cases(kind=Draft):
    for name, operation in OPERATIONS.items():
        if having(name, kind.TARGETS):
            yield kind(operation, None, seeded(name)).case(tentative=False)


def in_forms(operation, forms, kind):
    rng = seeded(operation.name)
    for form in forms if having(operation.name, kind.TARGETS) else ():
        applies = form not in _LIMITS or _LIMITS[form](operation)
        if applies and form(draft := kind(operation, form, rng)) is not False:
            yield draft.case(tentative=True)


def form_cases(repeats=1):
    for operation in OPERATIONS.values():
        yield from in_forms(operation, _FORMS * repeats, Draft)
