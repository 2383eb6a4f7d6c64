"""Offload bundles, sound and damaged."""

import random
import struct
import zlib
from contextlib import suppress

import pytest
import zstandard

from kernelmatrix._code.bundles import code_object_for
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._device.emulator.module import Module
from support.programs import SOURCES, built, system_clang


@pytest.fixture(scope="module")
def bundle():
    source = SOURCES / "other.hip"
    command = [*system_clang("gfx90a", "gfx942"), "--cuda-device-only", "-O2", source]
    return built("other.co", command, [source]).read_bytes()


def compressed(bundle, version, method):
    data = zstandard.compress(bundle) if method else zlib.compress(bundle)
    sizes = struct.Struct("<II8x" if version == 2 else "<QQ8x")
    return (
        b"CCOB"
        + struct.pack("<HH", version, method)
        + sizes.pack(8 + sizes.size + len(data), len(bundle))
        + data
    )


def read(target, data):
    return code_object_for(target, lambda offset, size: data[offset : offset + size])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("method", [0, 1])
def test_each_compression_gives_the_same_object_whatever_follows_it(bundle, version, method):
    for target in "gfx90a", "gfx942":
        found = read(target, compressed(bundle, version, method) + b"CCOB more")
        assert (found.data, found.target) == (read(target, bundle).data, target)


def test_a_plain_object_for_another_target_names_it(bundle):
    with pytest.raises(BadCodeObject, match=r"no code for gfx950, only for gfx90a$"):
        read("gfx950", read("gfx90a", bundle).data)


def test_damage_gives_a_sentence(bundle):
    rng = random.Random(1)
    for sound in bundle, compressed(bundle, 2, 0), compressed(bundle, 3, 1), read("gfx942", bundle).data:
        for _ in range(150):
            data = bytearray(sound)
            data[rng.randrange(256)] = rng.choice([0, 255, rng.randrange(256)])
            with suppress(BadCodeObject):
                Module(read("gfx942", bytes(data)).data)
        with pytest.raises(BadCodeObject):
            read("gfx942", sound[: len(sound) * 3 // 4])
