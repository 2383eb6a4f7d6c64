"""The emulator reads machine code as LLVM's disassembler does."""

import random
import re
import struct
import subprocess
from functools import partial
from itertools import product

import pytest
from proofs import encodings, rdna_encodings
from proofs.encodings import mutate, plain_words
from proofs.tools import claimed, installed, opcode_of, output_of, report

from kernelmatrix._base.paths import CONFIGS
from kernelmatrix._build.builder import build
from kernelmatrix._code.amdgpu import Image
from kernelmatrix._model.launch import DEFAULT_KERNEL
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from support.cdna import HEIRS, RDNA, TARGETS, disassemble, opcodes
from support.ck import hand_written_objects

_LINE = re.compile(r"^\t(.*?) *// [0-9A-F]+:((?: [0-9A-F]{8})+)", re.MULTILINE)
_MODIFIERS = {
    "clamp",
    "mul",
    "div",
    "op_sel",
    "op_sel_hi",
    "neg_lo",
    "neg_hi",
    "quad_perm",
    "row_shl",
    "row_shr",
}
_MODIFIERS |= {
    "row_ror",
    "row_mirror",
    "row_half_mirror",
    "bound_ctrl",
    "offset",
    "offset0",
    "offset1",
    "offen",
}
_MODIFIERS |= {"idxen", "vmcnt", "lgkmcnt"}
_CDNA_MODIFIERS = {
    "sext",
    "cbsz",
    "abid",
    "blgp",
    "dst_sel",
    "dst_unused",
    "row_bcast",
    "row_newbcast",
    "lds",
}
_CDNA_MODIFIERS |= {"wave_shl", "wave_rol", "wave_shr", "wave_ror"}
_RDNA_MODIFIERS = {"row_share", "row_xmask", "dpp8", "null", "instid0", "depctr_va_vdst"}
_SHIPPED = [
    pytest.param(target, request, id=f"{target}-{name}")
    for name, request, targets in (
        ("default", {"config": str(CONFIGS / "default.json")}, (*TARGETS, *RDNA, *HEIRS)),
        ("fast", {"config": str(CONFIGS / "fast.json")}, TARGETS + RDNA),
        ("smfmac", {"operation": ["smfmac"]}, ("gfx942", "gfx950", "gfx1201")),
    )
    for target in targets
]


def processor(target, wave=32):
    """Without being asked, LLVM 22 prints the upper half of gfx1201's v1 as v129."""
    features = [f"--mattr=+real-true16,+wavefrontsize{wave}"] if target not in TARGETS else []
    return f"--mcpu={target}", *features


def llvm_listing(path, target, *options):
    """The bytes and text of each instruction."""
    listing = output_of(installed("llvm-objdump-22", "llvm-22"), "-dz", *processor(target), *options, path)
    for text, words in _LINE.findall(listing.decode()):
        if text != "v_illegal":  # the zeros that the linker puts between functions
            code = b"".join(int(word, 16).to_bytes(4, "little") for word in words.split())
            yield code, re.sub(r" /\*.*?\*/| *; .*", "", text)  # the banks of registers are comments


def llvm_mc(target, wave, *options):
    return installed("llvm-mc-22", "llvm-22"), "-triple=amdgcn-amd-amdhsa", *processor(target, wave), *options


def _bytes_of(word, target):
    return word.to_bytes(
        (16 if word >> 96 else 12) if target not in TARGETS else 16 if word >> 64 else 8, "little"
    )


def llvm_reading(words, target, wave):
    """The bytes and text of those words of up to 128 bits that begin with an instruction."""
    # Brackets keep each word apart, and a marker before it says where its output starts.
    marker = struct.pack("<HH", 54321, 0xBF81 if target in TARGETS else 0xBFB0)
    blocks = (marker + _bytes_of(word, target) for word in words)
    source = "".join(f"[0x{block.hex(',').replace(',', ',0x')}]\n" for block in blocks)
    command = llvm_mc(target, wave, "-disassemble", "-show-encoding")
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode < 0:  # a few words of gfx1201 crash LLVM 22
        parts = (words[n : n + len(words) // 16 + 1] for n in range(0, len(words), len(words) // 16 + 1))
        return (
            {} if not words[1:] else {k: v for p in parts for k, v in llvm_reading(p, target, wave).items()}
        )
    reading = {}
    for word, output in zip(words, done.stdout.split("s_endpgm 54321")[1:], strict=True):
        if (found := re.match(r".*\n\t(.*?) *;.*?\s*(?:; )?encoding: (.*)", output)) and "/*" not in found[1]:
            reading[word] = _bytes_of(word, target)[: found[2].count(",") + 1], found[1]
    return reading


def legal(instructions, target, wave):
    """Those whose text LLVM assembles to the same bytes. Its disassembler alone lets much more through."""
    source = "".join(f"{text}\nline{n}:\n" for n, (_, text) in enumerate(instructions))
    done = subprocess.run(
        llvm_mc(target, wave, "-show-encoding"), input=source, capture_output=True, text=True
    )
    return [
        instructions[int(n)]
        for encoding, n in re.findall(r"encoding: \[([0-9a-fx,]*)\]\s+line(\d+):", done.stdout)
        if bytes(int(byte, 16) for byte in encoding.split(",")) == instructions[int(n)][0]
    ]


def our_reading(code, target, wave=32):
    return disassemble(code, target, wave)[0][1:]


def describe(code, text, target, wave=32):
    return f"{code.hex(' ', -4)}: LLVM reads `{text}`, the emulator `{our_reading(code, target, wave)[1]}`"


@pytest.mark.parametrize(("target", "selection"), _SHIPPED)
def test_every_instruction_of_the_shipped_instances(target, selection, full, tmp_path):
    instances = select(Request(target=[target], **selection)).instances
    if not full:
        instances = random.Random(target).sample(instances, min(len(instances), 8))
    result = build(dict.fromkeys(instances, (DEFAULT_KERNEL,)), jobs=1)
    assert not result.failed
    symbols = {}
    for built in result.built.values():
        symbols.setdefault(built.image, []).append(built.kernels[0].symbol)
    texts, total = {}, 0
    for image, names in symbols.items():
        (tmp_path / "image").write_bytes(image)
        for code, text in llvm_listing(
            tmp_path / "image", target, f"--disassemble-symbols={','.join(names)}"
        ):
            texts[code] = text
            total += 1
    print(f"{len(instances)} instances, {total} instructions, {len(texts)} distinct")
    assert total > 20 * len(instances)
    wrong = [(code, text) for code, text in texts.items() if our_reading(code, target) != (len(code), text)]
    report([describe(code, text, target) for code, text in wrong])


def test_hand_written_code_objects(full, tmp_path):
    """AMD's assembly kernels. A stripped copy has no labels, so LLVM gives a branch as a number too."""
    paths = sorted(hand_written_objects().rglob("*.co"))
    assert len(paths) == 2501
    texts = {target: {} for target in TARGETS}
    for path in paths if full else random.Random(1).sample(paths, 25):
        target = Image(path.read_bytes()).target
        output_of(installed("llvm-objcopy-22", "llvm-22"), "--strip-all", path, tmp_path / "image")
        texts[target].update(llvm_listing(tmp_path / "image", target))
    print(f"{sum(map(len, texts.values()))} distinct instructions")
    assert sum(map(len, texts.values())) > 10_000
    report(
        [
            describe(code, text, target)
            for target in TARGETS
            for code, text in texts[target].items()
            if our_reading(code, target) != (len(code), text)
        ]
    )


def explore(target, wave, generations, copies):
    """Instructions of every form of every claimed opcode, bred from plain ones by changing a field at a time."""
    rng = random.Random(target)
    forms = encodings.forms if target in TARGETS else partial(rdna_encodings.forms, target)
    shapes = [form for opcode in opcodes(target) for form in forms(*opcode)]
    candidates = [plain_words(*form) for form in shapes]
    found = {}
    for _ in range(generations):
        reading = llvm_reading([word for words in candidates for word in words], target, wave)
        found |= dict(reading.values())
        parents = ([word for word in words if word in reading] or words for words in candidates)
        candidates = [
            mutate(words, fields, copies, rng) for words, (_, fields) in zip(parents, shapes, strict=True)
        ]
    return found


@pytest.mark.parametrize(
    ("target", "wave"), [*product(TARGETS + RDNA, [64]), *product([*RDNA, *HEIRS], [32])]
)
def test_every_claimed_opcode_and_modifier(target, wave, full):
    """The emulator may refuse an operand or a modifier, but whatever it accepts it must read as LLVM does."""
    agreed, differing = [], []
    generations = 4 if target in TARGETS else 3
    for code, text in explore(target, wave, *((12, 3) if full else (generations, 1))).items():
        size, ours = our_reading(code, target, wave)
        if (size, ours) == (len(code), text):
            agreed.append(text)
        elif not ours.startswith(".long"):
            differing.append((code, text))
    print(f"{len(agreed)} encodings agree")
    report([describe(code, text, target, wave) for code, text in legal(differing, target, wave)])
    expected = {name for name in claimed(target) if wave == 32 or not name.startswith("v_dual_")}
    assert {opcode_of(part) for text in agreed for part in text.split(" :: ")} == expected
    modifiers = {word for text in agreed for word in re.findall(r"(?<= )[a-z_]{3,}\d?\b", text)}
    modifiers |= {"vmcnt", "lgkmcnt"} if "s_waitcnt" not in expected else set()
    assert modifiers >= _MODIFIERS | (_CDNA_MODIFIERS if target in TARGETS else _RDNA_MODIFIERS)
