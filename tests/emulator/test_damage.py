"""No code object, however damaged, may do more than raise BadCodeObject or Fault."""

import os
import random
import re
from collections import Counter

import numpy as np
import pytest

from kernelmatrix._code.elf import BadCodeObject
from support.cdna import RDNA, TARGETS, Code, Fault, assemble, compile_hip, disassemble, launch

# KERNELMATRIX_FUZZ=100 makes a long run.
ROUNDS = 400 * int(os.environ.get("KERNELMATRIX_FUZZ", "1"))
SOURCE = """
DEVICE int table[4] = {1, 2, 3, 4};
DEVICE int* where = table;
KERNEL k(const int* x, int* y) {
  SHARED int shared[128];
  int stack[200];
  for (int i = 0; i < 200; i += 50) stack[i + x[TID]] = i;
  shared[TID] = stack[x[TID]] + where[TID % 4];
  sync();
  y[TID] = shared[127 - TID];
}
"""


def outcome(image, time_limit=0.002, **options):
    x = np.zeros(128, np.int32)
    try:
        launch(image, (x, "read"), (x.copy(), "write"), threads=128, time_limit=time_limit, **options)
    except BadCodeObject:
        return "refused"
    except Fault as fault:
        return fault.check
    assert not x.any()
    return "ran"


@pytest.mark.parametrize("target", [*TARGETS, *RDNA, "gfx1250"])
def test_changed_bytes(target):
    image, rng, seen = compile_hip(SOURCE, target), random.Random(target), Counter()
    assert outcome(image, time_limit=60) == "ran"
    for _ in range(ROUNDS):
        damaged = bytearray(image)
        for _ in range(rng.choice([1, 2, 8])):
            at = rng.randrange(len(image))
            patch = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\xff" * 8, bytes(4)])
            damaged[at : at + len(patch)] = patch
        seen[outcome(bytes(damaged))] += 1
    assert {"refused", "ran", "unknown-instruction", "out-of-bounds"} <= set(seen)


@pytest.mark.parametrize("target", [*TARGETS, *RDNA, "gfx1250"])
def test_random_instructions(target):
    """Random words that decode, so that execution gets past the decoder."""
    marker = b"\xef\xbe\xad\xde" * 12
    image, rng, seen = assemble(".fill 12, 4, 0xdeadbeef", target), random.Random(target), Counter()

    def instruction():
        while True:
            # Sparse bits outside the opcode give low register numbers and few modifiers.
            sparse = rng.getrandbits(64) & rng.getrandbits(64) & rng.choice([2**64 - 1, 0x070F0F0F_0000FF0F])
            code = (sparse | rng.getrandbits(16) << 16 | rng.getrandbits(1) << 31).to_bytes(12, "little")
            _, size, text = disassemble(code, target)[0]
            if (
                not text.startswith(".")
                and max(map(int, re.findall(r"\b[va]\[?(\d+)", text)), default=0) < 32
            ):
                return code[:size]

    for _ in range(ROUNDS):
        code = b"".join(instruction() for _ in range(rng.randint(1, 4)))
        code += b"\0\0\x80\xbf" * ((len(marker) - len(code)) // 4)  # s_nop
        seen[outcome(image.replace(marker, code), sanitize=rng.random() < 0.5)] += 1
    assert {"ran", "out-of-bounds", "uninitialised"} <= set(seen)


def test_every_truncation_is_refused():
    image = assemble("")
    assert {outcome(image[:size]) for size in range(len(image))} == {"refused"}


@pytest.mark.parametrize(
    ("at", "patch", "message"),
    [
        (0, b"__CLANG_OFFLOAD_BUNDLE__", "--no-gpu-bundle-output"),
        (0, b"MZ", "not a 64-bit"),
        (16, b"\x01", "not linked"),
        (18, b"\x3e", "not for an AMD GPU"),
        (48, b"\x36", "the emulator runs gfx90a, gfx942, gfx950"),
        (64 + 56 + 40, b"\xff" * 6, "limit of 256 MiB"),
    ],
)
def test_the_cause_is_named(at, patch, message):
    image = assemble("")
    with pytest.raises(BadCodeObject, match=message):
        Code(image[:at] + patch + image[at + len(patch) :])


def test_an_unknown_kernel_is_named():
    with pytest.raises(BadCodeObject, match="no kernel other"):
        launch(assemble(""), kernel="other")
