"""Cases are written in CDNA's words where it has the instruction. This spells them for each target."""

import re
from functools import cache

from proofs.tools import claimed

from support.cdna import HEIRS, RDNA, TARGETS

EVERY_TARGET = (*TARGETS, *RDNA)
RDNA3, RDNA4, CDNA5 = RDNA[:1], RDNA[1:], ("gfx1250",)

_BITS = {"byte": 8, "short": 16, "dword": 32, **{f"dwordx{n}": 32 * n for n in (2, 3, 4, 8, 16)}}
_SIGNS = {"": "b", "u": "u", "s": "i"}
_ATOMIC_KINDS = dict.fromkeys(("add", "sub", "inc", "dec", "csub", "cond_sub"), "u")


def _transfer(match):
    verb, sign, size, half = match.groups("")
    return f"_{verb}{half}_{_SIGNS[sign]}{_BITS[size]}"


def _atomic(match):
    sign, name, double = match.groups("")
    return f"_atomic_{name}_{_ATOMIC_KINDS.get(name, _SIGNS[sign])}{64 if double else 32}"


# Each rule in turn rewrites the mnemonic. An opcode whose meaning changed, such as ds_cmpst, has no rule.
_RDNA3_NAMES = (
    (r"_(load|store)_([us]?)(byte|short|dword(?:x\d+)?)(_d16(?:_hi)?)?$", _transfer),
    (r"_atomic_([us]?)(add|c?sub|cond_sub|inc|dec|min|max|and|or|xor|swap|cmpswap)(_x2)?$", _atomic),
    (r"^(ds_[a-z]+)2st64", r"\1_2addr_stride64"),
    (r"^(ds_[a-z]+)2_", r"\1_2addr_"),
    ("^ds_read", "ds_load"),
    ("^ds_write", "ds_store"),
    ("^ds_wrxchg", "ds_storexchg"),
    (r"^s_(and|or)n([12])", lambda match: f"s_{match[1]}_not{int(match[2]) - 1}"),
    ("^s_ff1", "s_ctz"),
    ("^s_flbit_i32_b", "s_clz_i32_u"),
    ("^s_flbit", "s_cls"),
    ("^v_ffbh_u32", "v_clz_i32_u32"),
    ("^v_ffbh_i32", "v_cls_i32"),
    ("^v_ffbl_b32", "v_ctz_i32_b32"),
    (r"^v_(add|sub|subrev)_([ui]\d\d)", r"v_\1_nc_\2"),
    (r"^v_(add|sub)[cb](rev|)_co", r"v_\1\2_co_ci"),
    (r"^(v_cmpx?)_tru", r"\1_t"),
    ("^v_cvt_rpi", "v_cvt_nearest"),
    ("^v_cvt_flr", "v_cvt_floor"),
    ("^v_cvt_pk(rtz|norm)", r"v_cvt_pk_\1"),
    ("^v_mul_legacy", "v_mul_dx9_zero"),
    ("^v_dot2c_f32", "v_dot2acc_f32"),
)
_RDNA4_NAMES = (
    *_RDNA3_NAMES,
    (r"^s_(add|sub|addk)_([ui]32)", r"s_\1_co_\2"),
    (r"^s_(add|sub)[cb]_u32", r"s_\1_co_ci_u32"),
    (r"^v_mad_([ui]64)", r"v_mad_co_\1"),
    ("_csub_", "_sub_clamp_"),
)
_CDNA5_NAMES = (*_RDNA4_NAMES, ("^s_(get|set|swap)pc_b64", r"s_\1_pc_i64"), ("^s_call_b64", "s_call_i64"))
_NAMES = {"gfx1100": _RDNA3_NAMES, "gfx1151": _RDNA3_NAMES, "gfx1201": _RDNA4_NAMES, "gfx1250": _CDNA5_NAMES}

# RETURN makes an atomic return a value. GROUP holds the workgroup's number. RAW is the last word of a buffer's
# descriptor, for a range in bytes, and ZERO a buffer access's scalar offset.
_CDNA_WORDS = {"RETURN": "sc0", "GROUP": "s2", "RAW": "0x20000", "ZERO": "0"}
_RDNA3_WORDS = _CDNA_WORDS | {
    "RETURN": "glc",
    "RAW": "0x30014000",
    "s_waitcnt 0": "s_waitcnt 0\ns_waitcnt_vscnt null, 0",
}
_WORDS = dict.fromkeys(TARGETS, _CDNA_WORDS) | {
    "gfx90a": _CDNA_WORDS | {"RETURN": "glc"},
    "gfx1100": _RDNA3_WORDS,
    "gfx1201": _RDNA3_WORDS
    | {
        "RETURN": "th:TH_ATOMIC_RETURN",
        "GROUP": "ttmp9",
        "ZERO": "null",
        "s_waitcnt 0": "s_wait_loadcnt_dscnt 0\ns_wait_storecnt 0\ns_wait_kmcnt 0",
        "s_barrier": "s_barrier_signal -1\ns_barrier_wait -1",
    },
}


@cache
def named(mnemonic, target):
    for pattern, replacement in _NAMES.get(target, ()):
        mnemonic = re.sub(pattern, replacement, mnemonic)
    return mnemonic


def having(opcode, targets):
    """Those of the targets on which the emulator runs the opcode."""
    return tuple(target for target in targets if named(opcode, target) in claimed(target))


def spelled(code, target, narrow_masks=()):
    """`narrow_masks` are the register pairs of which a vector instruction names only the first."""
    return "\n".join(_spelled_line(line, target, narrow_masks) for line in code.splitlines())


@cache
def _spelled_line(line, target, narrow_masks):
    mnemonic, space, operands = line.lstrip(" >").partition(" ")
    if mnemonic.startswith("v_"):
        for name in narrow_masks:
            if name[0] == "s":
                operands = operands.replace(f"s[{name[1:]}:{int(name[1:]) + 1}]", name)
            else:
                operands = re.sub(rf"\b{name}\b", f"{name}_lo", operands)
    words = _WORDS[HEIRS.get(target, target)]
    return re.sub(
        rf"\b({'|'.join(words)})\b", lambda match: words[match[0]], named(mnemonic, target) + space + operands
    )
