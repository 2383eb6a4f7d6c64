"""What clang's driver asks of clang-offload-bundler, which ziglang lacks.

Clang's ClangOffloadBundler page has the formats. A bundle is never compressed, as that changes only its size.
"""

import argparse
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.native import zig
from kernelmatrix._code.bundles import MAGIC, bundle_entries
from kernelmatrix._code.elf import Elf, machine_of

#: By type of file, how a comment starts.
_TEXTS = {**dict.fromkeys(("i", "ii", "cui", "hipi"), b"//"), "d": b"#", "s": b"#", "ll": b";"}
_SHF_EXCLUDE = 1 << 31


def run_bundler(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clang-offload-bundler", allow_abbrev=False, add_help=False)
    for name, settings in {
        "type": {"required": True},
        "targets": {"default": ""},
        "input": {"action": "append", "type": Path},
        "output": {"action": "append"},
        "bundle-align": {"type": int, "default": 1},
        **{name: {"action": "store_true"} for name in ("unbundle", "list", "allow-missing-bundles")},
    }.items():
        parser.add_argument(f"-{name}", f"--{name}", **settings)  # type: ignore[arg-type]
    asked, _ = parser.parse_known_args(arguments)
    names, inputs = asked.targets.split(","), [path.read_bytes() for path in asked.input]
    if asked.list:
        print(*parts_of(inputs[0]), sep="\n")
    elif not asked.unbundle:
        _write(
            asked.output[0], _bundled(dict(zip(names, inputs, strict=True)), asked.type, asked.bundle_align)
        )
    else:
        for name, output in zip(names, asked.output, strict=True):
            part = _from_archive(inputs[0], name) if asked.type == "a" else part_for(name, inputs[0])
            if part is None and not asked.allow_missing_bundles:
                raise UsageError(f"{asked.input[0]} has no code for {name}")
            _write(output, part or b"")


def _write(output: str, data: bytes) -> None:
    with open(1 if output == "-" else output, "wb") as file:  # noqa: PTH123
        file.write(data)


def _bundled(parts: Mapping[str, bytes], kind: str, alignment: int) -> bytes:
    if comment := _TEXTS.get(kind):
        edge = b"\n%b %b%b__ %b\n"
        return b"".join(
            edge % (comment, MAGIC, b"__START", name.encode())
            + part
            + edge % (comment, MAGIC, b"__END", name.encode())
            for name, part in parts.items()
        )
    host = next((name for name in parts if name.startswith("host-")), "")
    if kind == "o" and machine_of(parts.get(host, b"")):
        return _with_sections(parts[host], {**parts, host: b"\0"})
    head, body = MAGIC + struct.pack("<Q", len(parts)), b""
    start = len(head) + sum(24 + len(name) for name in parts)
    for name, part in parts.items():
        body += bytes(-(start + len(body)) % alignment)
        head += struct.pack("<3Q", start + len(body), len(part), len(name)) + name.encode()
        body += part
    return head + body


def _with_sections(host: bytes, parts: Mapping[str, bytes]) -> bytes:
    """The host's object, with a section for each part that a linker leaves out. Its new tables go at the end."""
    elf, data = Elf(host), bytearray(host)
    [table_at] = struct.unpack_from("<40xQ", host)
    table = bytearray(elf.bytes_at(table_at, 64 * len(elf.sections)))
    names = bytearray(elf.content(elf.sections[elf.section_of_names]))
    for name, part in parts.items():
        table += struct.pack("<II4QIIQQ", len(names), 1, _SHF_EXCLUDE, 0, len(data), len(part), 0, 0, 1, 0)
        names += MAGIC + name.encode() + b"\0"
        data += part
    struct.pack_into("<QQ", table, 64 * elf.section_of_names + 24, len(data), len(names))
    data += names + bytes(-(len(data) + len(names)) % 8)
    # A count that does not fit the header goes in section 0.
    count = len(table) // 64
    struct.pack_into("<Q", table, 32, 0 if count < 0xFF00 else count)
    struct.pack_into("<H", data, 60, count if count < 0xFF00 else 0)
    struct.pack_into("<Q", data, 40, len(data))
    return bytes(data + table)


def parts_of(data: bytes) -> dict[str, bytes]:
    """By identifier. Empty if it is no bundle."""
    if not machine_of(data):
        return bundle_entries(data)
    elf, start = Elf(data), MAGIC.decode()
    return {
        name.removeprefix(start): elf.content(section)
        for name, section in elf.named_sections.items()
        if name.startswith(start)
    }


def part_for(name: str, data: bytes) -> bytes | None:
    """An object is its own host's part, and so is whatever is no bundle."""
    parts = parts_of(data)
    if name.startswith("host-") and (machine_of(data) or not parts):
        return data
    return next((part for own, part in parts.items() if _serves(own, name)), None)


def _serves(own: str, wanted: str) -> bool:
    """Of identifiers such as hipv4-amdgcn-amd-amdhsa--gfx942:xnack-. Code that names no feature runs with any."""
    (own_gpu, *own_features), (gpu, *features) = (
        name.partition("-gfx")[2].split(":") for name in (own, wanted)
    )
    return own_gpu == gpu and set(own_features) <= set(features)


def members_of(archive: bytes) -> Iterator[bytes]:
    """Of a static library, with its tables of names and symbols."""
    if archive.startswith(b"!<thin>"):
        raise UsageError("device code cannot be linked from a thin archive: make it without ar's T")
    at = len(b"!<arch>\n")
    while at < len(archive):
        size = int(archive[at + 48 : at + 58])
        yield archive[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def _from_archive(archive: bytes, name: str) -> bytes:
    """An archive of its members' parts."""
    parts = [part for member in members_of(archive) if (part := part_for(name, member))]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.bc") for number in range(len(parts))]
        for file, part in zip(files, parts, strict=True):
            file.write_bytes(part)
        subprocess.run([zig(), "ar", "rcs", "parts.a", *files], cwd=folder, check=True)
        return Path(folder, "parts.a").read_bytes()
