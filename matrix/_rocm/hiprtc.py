"""The work of libhiprtc.so: it compiles a source or links bitcode, with the options that ROCm's hiprtc gives clang.

emulator/rocm/hiprtc.cpp is the other end. Each way goes a list of fields, which are a letter, a size and bytes.
"""

import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from kernelmatrix._base.digests import digest_of
from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._base.native import cached_file, zig
from kernelmatrix._base.paths import cache_root
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._rocm.compiler import clang_command, default_target
from kernelmatrix._rocm.download import download

_FIELD = struct.Struct("<cQ")
_SOURCE, _FILE_NAME, _HEADER, _HEADER_NAME, _OPTION, _EXPRESSION, _INPUT, _RELEASE = (
    b"s f h n o e i v".split()
)
_LOG, _CODE, _BITCODE, _LOWERED = b"l c b m".split()
_NO_HEADER = "--hiprtc-no-builtin-header"


class _Failed(KernelMatrixError):
    """Holds the log."""


def serve(folder: Path) -> None:
    asked, data, at = defaultdict(list), sys.stdin.buffer.read(), 0
    while at < len(data):
        letter, size = _FIELD.unpack_from(data, at)
        at += _FIELD.size + size
        asked[letter].append(data[at - size : at])
    try:
        download(folder.parent)
        with tempfile.TemporaryDirectory() as scratch:
            work = _compile if asked[_SOURCE] else _link
            answer = work(folder, asked, Path(scratch))
    except (KernelMatrixError, BadCodeObject, OSError) as error:
        answer = _packed([(_LOG, os.fsencode(str(error)))])
    sys.stdout.buffer.write(answer)


def _packed(fields: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join(_FIELD.pack(letter, len(data)) + data for letter, data in fields)


def _run(command: Sequence[str | Path], source: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(command, input=source, capture_output=True)
    if done.returncode:
        raise _Failed(os.fsdecode(done.stderr))
    return done


def _options(asked: dict[bytes, list[bytes]], variable: str) -> tuple[list[str], str]:
    """Without the target, and the target."""
    options = [*shlex.split(os.environ.get(variable, "")), *map(os.fsdecode, asked[_OPTION])]
    naming = [word for word in options if word.startswith(("--offload-arch=", "--gpu-architecture="))]
    target = naming[0].partition("=")[2] if naming else default_target()
    return [word for word in options if word not in (*naming, "", "-hip-pch")], target


def _compile(folder: Path, asked: dict[bytes, list[bytes]], scratch: Path) -> bytes:
    options, target = _options(asked, "HIPRTC_COMPILE_OPTIONS_APPEND")
    for name, header in zip(map(os.fsdecode, asked[_HEADER_NAME]), asked[_HEADER], strict=True):
        if not (path := (scratch / name).resolve()).is_relative_to(scratch.resolve()):
            raise _Failed(f"the name of the header {name} must be relative, and must not start with ..")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header)
    is_7 = asked[_RELEASE] == [b"7"]
    prelude = ["-D__HIPCC_RTC__", "-nogpuinc", "-include", "__kernelmatrix_hiprtc.h"]
    words = [
        *("-xhip", "--cuda-device-only", "--no-gpu-bundle-output", f"--offload-arch={target}", "-O3"),
        *(["-std=c++17", "-D__HIP_NO_STD_DEFS__"] if is_7 else ["-std=c++14"]),
        *([] if _NO_HEADER in options else prelude),
        *(f"-I{scratch}", f"-ffile-prefix-map={scratch}/=", "-fdebug-compilation-dir=."),
        *(word for word in options if word != _NO_HEADER),
    ]
    clang, source = clang_command(folder, [*words, "-"]), _source(asked)

    def make() -> bytes:
        is_relocatable, output = "-fgpu-rdc" in options, scratch / "output"
        log = _run([*clang, "-c", *(["-emit-llvm"] if is_relocatable else []), "-o", output], source).stderr
        fields = [(_LOG, log), (_BITCODE if is_relocatable else _CODE, output.read_bytes())]
        return _packed(
            [*fields, *((_LOWERED, name) for name in _lowered(clang, source, len(asked[_EXPRESSION])))]
        )

    # All that the compiler reads is in the preprocessor's output, or named in the options.
    read = _run([*clang, "-E", "-o", "-"], source).stdout
    files = filter(os.path.isfile, (word.rpartition("=")[2] for word in options))
    parts = [os.fsencode(repr(clang)), source, read, *(Path(file).read_bytes() for file in files)]
    key = digest_of(*(part.replace(bytes(scratch), b"") for part in parts))
    home = cache_root() / "kernels" / f"0-{key[:32]}"
    with suppress(OSError):
        os.utime(home)  # its time says when it was last used, for pruning
    return cached_file(home, ".rtc", make).read_bytes()


def _source(asked: dict[bytes, list[bytes]]) -> bytes:
    """A variable for each expression has it instantiated, and tells its symbol."""
    name = re.sub(
        rb"[^\w./ +-]", lambda found: b"\\%03o" % found[0][0], asked[_FILE_NAME][0] or b"source.hip"
    )
    variables = (
        b'extern "C" __attribute__((used)) __device__ const void* __hiprtc_name_%d = (const void*)&%b;\n'
        % (number, expression.strip().removeprefix(b"&"))
        for number, expression in enumerate(asked[_EXPRESSION])
    )
    text = asked[_SOURCE][0].removeprefix(b"\xef\xbb\xbf")
    return b'#line 1 "%b"\n%b\n\n%b' % (name, text, b"".join(variables))


def _lowered(clang: Sequence[str], source: bytes, count: int) -> list[bytes]:
    if not count:
        return []
    text = _run([*clang, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"], source).stdout
    symbols = dict(re.findall(rb'(?m)^@__hiprtc_name_(\d+) = .*?@"?([\w.$]+)', text))
    return [symbols.get(b"%d" % number, b"") for number in range(count)]


def _link(folder: Path, asked: dict[bytes, list[bytes]], scratch: Path) -> bytes:
    from kernelmatrix._rocm.bundler import members_of, part_for, parts_of

    _, target = _options(asked, "HIPRTC_LINK_OPTIONS_APPEND")
    wanted, inputs = f"hip-amdgcn-amd-amdhsa--{target}:sramecc+:xnack-", list[Path]()
    for data in asked[_INPUT]:
        is_archive = data.startswith(b"!<")
        for member in members_of(data) if is_archive else [data]:
            if part := part_for(wanted, member) if is_archive or parts_of(member) else member:
                inputs.append(scratch / f"{len(inputs)}.bc")
                inputs[-1].write_bytes(part)
    if not inputs:
        raise _Failed(f"no input has bitcode for {target}")
    flags = "-shared", "--no-undefined", "-plugin-opt=O3", f"-plugin-opt=mcpu={target.partition(':')[0]}"
    _run(
        [
            zig(),
            "ld.lld",
            *flags,
            "-plugin-opt=-amdgpu-internalize-symbols",
            *inputs,
            "-o",
            scratch / "output",
        ]
    )
    return _packed([(_CODE, (scratch / "output").read_bytes())])
