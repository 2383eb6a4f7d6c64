"""Random machine words for each opcode, from the field tables of the CDNA4 manual's chapter 13."""

from typing import NamedTuple

# Each number after the even registers names a special register or a constant.
_SCALAR = (*range(0, 100, 4), 1, 2, 3, 101, 102, 103, 106, 107, 108, 124, 126, 127)
_SOURCE = (*_SCALAR, 128, 129, 192, 193, 208, *range(235, 239), *range(240, 249), 251, 252, 253)
_LITERALS = (255,) * 6  # only 32-bit formats take one
_VECTOR = (*range(0, 224, 8), 1, 2, 3, 4)
_ANY = (*_SOURCE, *(256 + n for n in _VECTOR * 2))
_WORDS = (1, 64, 65, 0x3C00, 0xFFFF, 0xFFFFFFF0, 0x3F800000, 0x3E22F983, 0x12345678, 0x80000000, 0xFFFFFFFF)
_DPP = (0x1B, 0xE4, *range(0x101, 0x130, 3), 0x130, 0x134, 0x138, 0x13C, *range(0x140, 0x144), 0x150, 0x15F)


class Field(NamedTuple):
    low: int
    width: int
    values: tuple[int, ...] = ()  # any, if none are given
    plain: tuple[int, ...] = (0,)


def flags(*bits):
    return [Field(bit, 1) for bit in bits]


def _vectors(*lows):
    return [Field(low, 8, _VECTOR) for low in lows]


def _sources(*lows):
    return [Field(low, 9, _ANY, (0, 256)) for low in lows]


_LITERAL = Field(32, 32, _WORDS)
_SDST, _SSRC0, _SSRC1 = (
    Field(16, 7, _SCALAR),
    Field(0, 8, _SOURCE + _LITERALS),
    Field(8, 8, _SOURCE + _LITERALS),
)
_SELECTS = tuple(range(7))
_SDWA_SOURCES = [*_vectors(32), Field(48, 3, _SELECTS), Field(56, 3, _SELECTS), *flags(51, 52, 53, 55)]
_SDWA_SOURCES += flags(59, 60, 61, 63)
_SDWA = [*_SDWA_SOURCES, Field(40, 3, _SELECTS), Field(43, 2, (1, 2)), Field(45, 1), Field(46, 2)]
_SDWAB = [*_SDWA_SOURCES, Field(40, 8, tuple(128 + n for n in _SCALAR))]
_DPP_WORD = [*_vectors(32), Field(40, 9, _DPP), *flags(51, 52, 53, 54, 55), Field(56, 4), Field(60, 4)]
_VOP3 = [*_vectors(0), *_sources(32, 41, 50), *flags(*range(8, 16), *range(59, 64))]
_VOP3P = [
    *_VOP3[:4],
    *flags(*range(8, 14), 15, 61, 62, 63),
    Field(14, 1, plain=(0, 1)),
    Field(59, 2, plain=(0, 3)),
]
# LLVM's disassembler crashes on a constant where only a vector or accumulation register may stand.
_MATRIX = [
    *_vectors(0, 32, 41),
    Field(50, 9, (128, 129, 193, 242, 256, 264)),
    *flags(*range(8, 16), *range(59, 64)),
]
_FLAT = [Field(0, 13), *flags(16, 17, 25, 55), *_vectors(32, 40, 56), Field(48, 7, _SCALAR, (0, 127))]
_SMEM = [Field(0, 6), Field(6, 7, _SCALAR), *flags(14, 16, 17), Field(32, 21), Field(32, 21, _SCALAR)]
_MUBUF = [Field(0, 12), *flags(*range(12, 18), 55), *_vectors(32, 40), Field(48, 5), Field(56, 8, _SOURCE)]

# The fixed bits, where the opcode lies, and the other fields.
_FORMATS = {
    "SOP2": (0x80000000, 23, [_SDST, _SSRC0, _SSRC1, _LITERAL]),
    "SOPK": (
        0xB0000000,
        23,
        [
            _SDST,
            Field(0, 16),
            Field(0, 16, (1, 0x801, 0xF801, 0x5C1, 0xF802, 0xF804, 0x1814), plain=(0, 1)),
            _LITERAL,
        ],
    ),
    "SOP1": (0xBE800000, 8, [_SDST, _SSRC0, _LITERAL]),
    "SOPC": (0xBF000000, 16, [_SSRC0, _SSRC1, Field(8, 4), _LITERAL]),
    "SOPP": (
        0xBF800000,
        16,
        [Field(0, 16), Field(0, 4, plain=(0, 1)), Field(4, 3), Field(8, 4), Field(14, 2)],
    ),
    "SMEM": (0xC0000000, 18, [*_SMEM, Field(57, 7, _SCALAR)]),
    "VOP3": (0xD0000000, 16, _VOP3),
    "VOP3P": (0xD3800000, 16, _VOP3P),
    "DS": (
        0xD8000000,
        17,
        [Field(0, 8), Field(8, 8), Field(25, 1), Field(16, 1, plain=(0, 1)), *_vectors(32, 40, 48, 56)],
    ),
    "FLAT": (0xDC000000, 18, _FLAT),
    "SCRATCH": (0xDC004000, 18, [*_FLAT, Field(13, 1)]),
    "GLOBAL": (0xDC008000, 18, [*_FLAT, Field(13, 1)]),
    "MUBUF": (0xE0000000, 18, _MUBUF),
}
# The same for the short vector formats, and where their opcodes start in VOP3.
_SHORT = {
    "VOP2": (0x00000000, 25, _vectors(9, 17), 0x100),
    "VOP1": (0x7E000000, 9, _vectors(17), 0x140),
    "VOPC": (0x7C000000, 17, _vectors(9), 0),
}


def forms(encoding, number, name):
    """The fixed bits and the free fields of each way to encode an opcode."""
    if "mfma_scale" in name:
        [(base, fields)] = forms(encoding, number % 128, "mfma")
        scales = [*_vectors(32, 41), *flags(11, 12, 59, 60)]
        later = [field._replace(low=field.low + 64) for field in fields]
        return [(0xD3AC0000 | 1 << 40 | 1 << 49 | (base | 1 << 11) << 64, scales + later)]
    if "mfma" in name:
        return [(0xD3800000 | number << 16 | 1 << 40 | 1 << 49 | 1 << 58, _MATRIX)]
    if name == "v_accvgpr_read_b32":
        return [(0x18000100_D3804000 | number << 16, _vectors(0, 32))]
    if name == "v_accvgpr_mov_b32":
        return [(0x7E000100 | number << 9, _vectors(0, 17))]
    if encoding in _FORMATS:
        base, place, fields = _FORMATS[encoding]
        return [(base | number << place, fields)]
    base, place, fields, in_vop3 = _SHORT[encoding]
    base |= number << place
    return [
        (base, [*fields, *_sources(0), Field(0, 9, _LITERALS), _LITERAL]),
        (base | 249, fields + (_SDWAB if encoding == "VOPC" else _SDWA)),
        (base | 250, fields + _DPP_WORD),
        *forms("VOP3", in_vop3 + number, name),
    ]


def plain_words(base, fields):
    """Every word whose fields hold their plainest values. One of them is legal, if the form exists."""
    words = [base]
    for field in fields:
        words = [word | value << field.low for word in words for value in field.plain]
    return words


def mutate(words, fields, copies, rng):
    """For each field, `copies` of the words with a new value there."""
    mutants = []
    for low, width, values, _ in fields:
        for word in (words[rng.randrange(len(words))] for _ in range(copies)):
            mask = (1 << width) - 1 << low
            value = word >> low & 1 ^ 1 if width == 1 else rng.choice(values or range(1 << width))
            mutants.append(word & ~mask | value << low)
    return mutants
