"""Random machine words for each opcode, from the field tables of the RDNA3 and RDNA4 manuals, and LLVM's for CDNA5."""

from proofs.encodings import Field, flags

_SCALAR = (*range(0, 104, 4), 1, 2, 3, 102, 105, 106, 107, 108, 115, 117, 124, 125, 126, 127)
_SOURCE = (
    *_SCALAR,
    128,
    129,
    192,
    193,
    208,
    230,
    231,
    254,
    *range(235, 239),
    *range(240, 249),
    253,
    *(255,) * 6,
)
# In the short encodings, those from 128 on are the upper halves.
_VECTOR = (*range(0, 240, 8), 1, 2, 3, 129, 130)
_WORDS = (1, 64, 65, 0x3C00, 0xFFFF, 0xFFFFFFF0, 0x3F800000, 0x3E22F983, 0x12345678, 0x80000000, 0xFFFFFFFF)
_DPP = (0x1B, 0xE4, *range(0x101, 0x130, 3), 0x140, 0x141, 0x150, 0x15F, 0x160, 0x165)
_DPP16, _DPP8, _DPP8_FI = 250, 233, 234


def _vectors(*lows):
    return [Field(low, 8, _VECTOR) for low in lows]


def _sources(*lows):
    return [Field(low, 9, (*_SOURCE, *(256 + n for n in _VECTOR * 2)), (0, 256)) for low in lows]


def _scalar(low, width=7, values=_SCALAR):
    return Field(low, width, values, (0, 124))


_LITERAL, _LATE_LITERAL = Field(32, 32, _WORDS), Field(64, 32, _WORDS)
_SDST, _SSRC1 = _scalar(16), Field(8, 8, _SOURCE)
_SSRC0 = Field(0, 8, (*_SOURCE, 131), (0, 128, 193))
_VOP3 = [*_vectors(0), *_sources(41, 50), *flags(*range(8, 16), *range(59, 64))]
_VOP3P = [
    *_VOP3[:3],
    *flags(*range(8, 14), 15, 61, 62, 63),
    Field(14, 1, plain=(0, 1)),
    Field(59, 2, plain=(0, 3)),
]
_MATRIX = [
    *_vectors(0, 32, 41),
    Field(50, 9, (128, 129, 242, 256, 264)),
    *flags(*range(8, 14), 15, 61, 62, 63),
]
_HARDWARE = (1, 0x801, 0xF801, 0x5C1, 0xF802, 0xF817, 0xF818, 0x91A, 0x199C, 0x981D, 0xF81E)

# The fixed bits, where the opcode lies, and the other fields.
_SHARED = {
    "SOP2": (0x80000000, 23, [_SDST, _SSRC0, _SSRC1, _LITERAL]),
    "SOPK": (0xB0000000, 23, [_SDST, Field(0, 16), Field(0, 16, _HARDWARE, (0, 1)), _LITERAL]),
    "SOP1": (0xBE800000, 8, [_SDST, _SSRC0, _LITERAL]),
    "SOPC": (0xBF000000, 16, [_SSRC0, _SSRC1, _LITERAL]),
    "SOPP": (0xBF800000, 16, [Field(0, 16, plain=(0, 1, 3, 0xFFFF)), Field(0, 4), Field(4, 3), Field(7, 4)]),
    "DS": (0xD8000000, 18, [Field(0, 8), Field(8, 8), Field(17, 1, plain=(0, 1)), *_vectors(32, 40, 48, 56)]),
}
_FLAT3 = [Field(0, 13), *flags(13, 15, 55), Field(14, 1, plain=(0, 1)), *_vectors(32, 40, 56), _scalar(48)]
_POLICY4 = [Field(50, 2), Field(52, 3, plain=(0, 1)), *_vectors(32, 64), Field(72, 24), _scalar(0)]
_FLAT4 = [*_POLICY4, *_vectors(55), Field(49, 1)]
_BUFFER3 = [Field(0, 12), *flags(12, 13, 54, 55), Field(14, 1, plain=(0, 1)), *_vectors(32, 40), Field(48, 5)]
_SMEM = [Field(0, 6), Field(6, 7, _SCALAR), _scalar(57)]
_FORMATS = {
    "gfx1100": {
        **_SHARED,
        "SMEM": (0xF4000000, 18, [*_SMEM, *flags(13, 14), Field(32, 21)]),
        "FLAT": (0xDC000000, 18, _FLAT3),
        "SCRATCH": (0xDC010000, 18, _FLAT3),
        "GLOBAL": (0xDC020000, 18, _FLAT3),
        "MUBUF": (0xE0000000, 18, [*_BUFFER3, Field(56, 8, _SOURCE)]),
    },
    "gfx1201": {
        **_SHARED,
        "SMEM": (0xF4000000, 13, [*_SMEM, Field(21, 2), Field(23, 2), Field(32, 24)]),
        "FLAT": (0xEC000000, 14, _FLAT4),
        "SCRATCH": (0xED000000, 14, _FLAT4),
        "GLOBAL": (0xEE000000, 14, _FLAT4),
        "MUBUF": (0xC4000000 | 1 << 55, 14, [*_POLICY4, Field(41, 9, _SCALAR), *flags(62, 63)]),
    },
}
_FLAT5 = [*_FLAT4, *flags(7, 48)]
_FORMATS["gfx1151"] = _FORMATS["gfx1100"]
_FORMATS["gfx1250"] = _FORMATS["gfx1201"] | {
    "SMEM": (0xF4000000, 13, [*_FORMATS["gfx1201"]["SMEM"][2], *flags(20, 56)]),
    "FLAT": (0xEC000000, 14, _FLAT5),
    "SCRATCH": (0xED000000, 14, _FLAT5),
    "GLOBAL": (0xEE000000, 14, _FLAT5),
    "VIMAGE": (
        0xD0400001 | 0x7C << 56,
        14,
        [Field(50, 2), Field(52, 3), *(_scalar(n, 8) for n in (64, 72, 80, 88))],
    ),
}
# The same for the short vector formats, and where their opcodes start in VOP3.
_SHORT = {
    "VOP2": (0x00000000, 25, _vectors(9, 17), 0x100),
    "VOP1": (0x7E000000, 9, _vectors(17), 0x180),
    "VOPC": (0x7C000000, 17, _vectors(9), 0),
}


def _with_each_source(base, fields, source, word):
    """Source 0 lies at bit `source`. A literal, or the dword of either kind of DPP, follows at bit `word`."""
    dpp16 = [Field(word + 8, 9, _DPP), *flags(*range(word + 18, word + 24)), Field(word + 24, 8)]
    dpp8 = [Field(source, 9, (_DPP8, _DPP8_FI), (_DPP8,)), Field(word + 8, 24)]
    # LLVM's disassembler crashes on a literal beside DPP.
    beside = [field._replace(values=tuple(n for n in field.values if n != 255)) for field in fields]
    return [
        (base, [*fields, *_sources(source), Field(source, 9, (255,)), Field(word, 32, _WORDS)]),
        (base | _DPP16 << source, [*beside, *_vectors(word), *dpp16]),
        (base, [*beside, *_vectors(word), *dpp8]),
    ]


def _dual(number):
    """The opcode in each half that can have it, beside a move. The registers start in different banks."""
    move, banks = 8, 1 << 9 | 2 << 41
    fields = [*_sources(0, 32), *_vectors(9, 41, 56), Field(49, 7), _LATE_LITERAL]
    pairs = [(move, number), *([(number, move)] if number < 16 else [])]
    return [
        (0xC8000000 | x << 22 | y << 17 | banks & ~((x == move) << 9 | 2 * (y == move) << 41), fields)
        for x, y in pairs
    ]


def _long_dual(number):
    fields = [
        *_sources(0, 32),
        *_vectors(48, 56, 64, 72, 80),
        *flags(*range(41, 47)),
        Field(88, 8, _VECTOR, (6,)),
    ]
    return [(0xCF000000 | x << 18 | y << 12, fields) for x, y in ((8, number), (number, 8))]


def _deep_matrix(number):
    """With scales, the product comes after the word that names those."""
    product = 0xCC000000 | number % 256 << 16 | 1 << 40 | 1 << 49 | 1 << 58
    fields = [*_MATRIX, Field(14, 1, plain=(0, 1)), Field(59, 2, plain=(0, 3))]
    if number < 256:
        return [(product, fields)]
    scales = [*_sources(32, 41), *flags(8, 9, 11, 13, 14, 59, 61, 62)]
    prefix = (0xCC350000 if number < 512 else 0xCC3A0000) | 1 << 58
    return [(prefix | product << 64, [*scales, *(field._replace(low=field.low + 64) for field in fields)])]


def forms(target, encoding, number, name):
    """The fixed bits and the free fields of each way to encode an opcode."""
    if "wmma" in name and target == "gfx1250":
        return _deep_matrix(number)
    if "wmma" in name:
        return [
            (
                0xCC004000 | number << 16 | 3 << 59 | 1 << 40 | 1 << 49 | 1 << 58,
                [*_MATRIX, Field(14, 1, plain=(0,))],
            )
        ]
    if encoding == "VOPD":
        return _dual(number) * (number < 32) + _long_dual(number) * (target == "gfx1250")
    if encoding == "VOP3":
        return _with_each_source(0xD4000000 | number << 16, _VOP3, 32, 64)
    if encoding == "VOP3P":
        return _with_each_source(0xCC000000 | number << 16, _VOP3P, 32, 64)
    if encoding in _SHORT:
        base, place, fields, in_vop3 = _SHORT[encoding]
        long_forms = forms(target, "VOP3", in_vop3 + number, name)
        return [*_with_each_source(base | number << place, fields, 0, 32), *long_forms]
    base, place, fields = _FORMATS[target][encoding]
    return [(base | number << place, fields)]
