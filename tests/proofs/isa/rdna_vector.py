"""The vector opcodes in RDNA's forms: register halves, a literal in any place, and DPP16 and DPP8 on VOP3 too.

The plain form runs in both sizes of wave, and each other in one, drawn at random.
"""

import numpy as np
from proofs.bench import LANES, in_both_waves
from proofs.dialects import RDNA3, RDNA4
from proofs.isa import vector
from proofs.isa.cross_lane import RDNA_CONTROLS, dpp_read, gathered
from proofs.isa.operations import OPERATIONS
from proofs.isa.vector import Draft, in_register, span
from proofs.values import bits_of, noise

from support.cdna import RDNA

_ROW_CONTROLS = [control for control in RDNA_CONTROLS if "row" in control]


class RdnaDraft(Draft):
    """A 16-bit operand is half a register, and a result leaves the other half alone."""

    TARGETS = RDNA

    def __init__(self, operation, form, rng):
        if operation.name.endswith("class_f16"):
            operation = operation._replace(sources=["f16", "u16"])
        super().__init__(operation, form, rng)
        self.keep, self.wave = True, int(rng.choice([32, 64])) if form else 64
        self.texts = [
            text + ".l" * (a.itemsize == 2) for text, a in zip(self.texts, self.values, strict=True)
        ]
        self.narrow_result = (
            operation.result != "mask" and operation.bits([a[:1, :1] for a in self.values])[1] == 16
        )

    def compare(self):
        """V_CMPX writes EXEC alone."""
        text, expected = super().compare()
        if "cmpx" not in self.operation.name:
            return text, expected
        self.given["vcc"] = noise(self.rng, len(self.exec), np.uint64)
        return "", {"vcc": self.given["vcc"], "exec": expected["exec"]}

    def arithmetic(self):
        text, expected = super().arithmetic()
        return text + (".h" if self.low else ".l") * self.narrow_result, expected


class _Rdna3Draft(RdnaDraft):
    TARGETS = RDNA3


class _Rdna4Draft(RdnaDraft):
    TARGETS = RDNA4


def halves(draft):
    """The short encodings have the half in the register's top bit, and VOP3 has it in OP_SEL."""
    draft.low = 16 * int(draft.narrow_result and draft.rng.random() < 0.7)
    for n, values in enumerate(draft.values):
        if values.itemsize == 2 and (draft.rng.random() < 0.6 if n in draft.free else draft.low):
            draft.given[f"v{2 * n}"], draft.texts[n] = in_register(values, draft.rng, 16), f"v{2 * n}.h"


def long_halves(draft):
    halves(draft)
    vector.long_form(draft)


def two_scalars(draft):
    draft.suffix = "_e64"
    for register, n in zip((4, 8), draft.rng.permutation(draft.free), strict=False):
        draft.given[f"s{register}"] = draft.given[f"v{2 * n}"][:, 0]
        draft.constant(n, span("s", register, draft.values[n].itemsize), draft.values[n][:, :1])


def scalar_half(draft):
    """OP_SEL picks a scalar register's high half too."""
    if not (narrow := [n for n in draft.free if draft.values[n].itemsize == 2]):
        return False
    n = draft.rng.choice(narrow)
    draft.given["s4"] = in_register(draft.values[n][:, 0], draft.rng, 16)
    draft.constant(n, "s4", draft.values[n][:, :1])
    draft.suffix, draft.modifiers = "_e64", [f"op_sel:{[int(k == n) for k in range(len(draft.values) + 1)]}"]
    return True


def long_literal(draft):
    draft.suffix = "_e64"
    vector.literal(draft, draft.rng.choice(draft.free))


def dpp8_read(values, active, rng):
    """The modifiers, and what each lane reads from its group of eight. Without FI, a lane that is off gives 0."""
    selectors, fetch = rng.integers(8, size=8), rng.random() < 0.5
    read = gathered(bits_of(values), active | fetch, LANES // 8 * 8 + selectors[LANES % 8])
    return f"dpp8:{selectors.tolist()}" + " fi:1" * fetch, read.view(values.dtype)


def _dpp16(draft):
    """A compare gives 0 in a lane that does not write."""
    control, fetch = draft.rng.choice(_ROW_CONTROLS), draft.rng.random() < 0.5
    modifiers, draft.values[0], draft.active = dpp_read(
        control, draft.values[0], draft.active, draft.rng, wave=draft.wave, fetch=fetch
    )
    return modifiers


def _dpp8(draft):
    modifiers, draft.values[0] = dpp8_read(draft.values[0], draft.active, draft.rng)
    return modifiers


def _other_lane(read, suffix):
    def form(draft):
        halves(draft)
        draft.suffix, draft.modifiers = suffix, [read(draft)]
        # The short form of DPP8 has no room for signs.
        if read is _dpp16 or "e64" in suffix:
            draft.signs()

    return form


_FORMS = (vector.long_form, vector.scalar_source, two_scalars, vector.inline_constant, vector.literal)
_FORMS += (long_literal, vector.clamped, *[vector.denormal_mode] * 3)
_HALF_FORMS = (halves, long_halves, scalar_half)
_DPP_FORMS = tuple(_other_lane(read, suffix) for read in (_dpp16, _dpp8) for suffix in ("_dpp", "_e64_dpp"))


def plain_cases():
    return in_both_waves(vector.plain_cases(RdnaDraft))


def form_cases(repeats=1):
    for operation in OPERATIONS.values():
        kinds = " ".join([operation.result, *operation.sources])
        forms = _FORMS + _HALF_FORMS * ("16" in kinds) + _DPP_FORMS * ("64" not in kinds)
        yield from vector.in_forms(operation, forms * repeats, RdnaDraft)
        for kind in (_Rdna3Draft, _Rdna4Draft):
            yield from vector.in_forms(operation, [vector.output_modifier] * 3 * repeats, kind)
