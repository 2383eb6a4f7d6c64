"""The host's calls of HIP functions, as a person would name them."""

import mmap
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, cast

from kernelmatrix._code.elf import BadCodeObject, Elf, Symbol
from kernelmatrix._code.names import short_name
from kernelmatrix._model.findings import INLINED, is_users

_MAX_FUNCTION_NAME = 120
_SHOWN_FRAMES = 4
#: Reading more debug information than this takes pyelftools minutes.
_MAX_DEBUG_BYTES = 16 << 20
#: What HIP's headers, the compiler and Cython put between the program's own code and the runtime.
_WRAPPER = re.compile(r"__device_stub__|^__[Pp]yx_|^(hipError_t |void )?hip[A-Z]\w+[<(]")
#: The interpreter's frames say nothing of a script.
_PYTHON = re.compile(r"/(lib)?python[\d.]*(\.so[\d.]*)?$|/(libffi|_ctypes)[^/]*$")
_X86_64 = 62
_RESULT = {"rax", "eax", "ax", "al"}
#: So many instructions are followed to see what becomes of a call's result.
_MAX_FOLLOWED = 200


class _Frame(NamedTuple):
    file: "_HostFile"
    #: Of the last byte of its call instruction.
    address: int


class Call:
    """`text` has the HIP function, and then a line "address file" for each frame, the innermost first."""

    def __init__(self, text: str) -> None:
        self.function, *lines = text.split("\n")
        places = (line.partition(" ") for line in lines)
        # What has no address is the rest of a path with a line break.
        frames = ((path, int(at)) for at, _, path in places if at.isdigit())
        below_python = takewhile(lambda frame: not _PYTHON.search(frame[0]), frames)
        self._frames = [_Frame(_host_file(path), at) for path, at in below_python]

    def _users_frames(self) -> Iterator[tuple[str, Sequence[str], str]]:
        """Each with its function, its lines and, for want of those, what addr2line takes."""
        shown = 0
        for file, address in self._frames:
            if not _WRAPPER.search(name := file.function_at(address)):
                shown += 1
                yield name, file.lines_at(address), f"{file.name}+{address:#x}"
            if name == "main" or shown == _SHOWN_FRAMES:
                return

    @property
    def source(self) -> list[str]:
        return [line for _, lines, _ in self._users_frames() for line in lines]

    def __str__(self) -> str:
        places = [
            " at ".join(filter(None, [name, INLINED.join(lines) or address]))
            for name, lines, address in self._users_frames()
        ]
        return ", in ".join(filter(None, [self.function, "\n      from ".join(places)]))

    def uses_result(self) -> bool:
        """Whether the caller's machine code may read what the call returns. Where that is unknown, it does."""
        import capstone  # only a refused launch needs it

        decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
        decoder.detail = True
        waiting, seen = [(0, frame.address + 1) for frame in self._frames[:1]], set[tuple[int, int]]()
        for depth, address in waiting:  # it grows as it is read
            elf = self._frames[depth].file.elf
            code = elf.loaded_at(address, 16) if elf and elf.machine == _X86_64 else b""
            if not (found := next(decoder.disasm(code, address, 1), None)) or len(seen) > _MAX_FOLLOWED:
                return True
            if (following := self._after(found, depth)) is None:
                return True
            waiting += [place for place in following if place not in seen]
            seen.update(following)
        return not self._frames

    def _after(self, instruction: Any, depth: int) -> list[tuple[int, int]] | None:
        """Where the result is still to be had after an instruction. None if that may read it."""
        name, operands = instruction.mnemonic.split()[-1], instruction.op_str
        read, written = (
            {instruction.reg_name(r) for r in each} & _RESULT for each in instruction.regs_access()
        )
        # Compilers clear a register with xor, and push one only to align the stack.
        if read and name not in ("nop", "push") and (name, operands) != ("xor", "eax, eax"):
            return None
        if written or name == "call":
            return []
        if name == "ret":
            return [(depth + 1, frame.address + 1) for frame in self._frames[depth + 1 : depth + 2]]
        onward = [] if name == "jmp" else [(depth, instruction.address + instruction.size)]
        if not name.startswith("j"):
            return onward
        return [*onward, (depth, int(operands, 16))] if operands.startswith("0x") else None


class _HostFile:
    """A program or library of the host. One that cannot be read still has its addresses."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.elf: Elf | None = None
        self._functions: list[Symbol] = []
        self._lines = None
        with suppress(OSError, ValueError, BadCodeObject), path.open("rb") as file:
            self.elf = elf = Elf(cast(bytes, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)))
            self._functions = sorted((each for each in elf.symbols() if each.is_function), key=_address)
            if (debug := elf.named_sections.get(".debug_info")) and debug.size <= _MAX_DEBUG_BYTES:
                from kernelmatrix._code.source import SourceLines  # pyelftools is slow to import

                self._lines = SourceLines(elf.data[:])

    def function_at(self, address: int) -> str:
        for function in self._functions[: bisect_right(self._functions, address, key=_address)][-1:]:
            if address < function.address + function.size:
                return short_name(function.name, _MAX_FUNCTION_NAME)
        return ""

    def lines_at(self, address: int) -> list[str]:
        return list(filter(is_users, self._lines.places(address))) if self._lines else []


def _address(symbol: Symbol) -> int:
    return symbol.address


def _host_file(path: str) -> _HostFile:
    try:
        return _read(Path(path), Path(path).stat().st_ctime_ns)
    except OSError:
        return _read(Path(path), 0)


@lru_cache(maxsize=16)
def _read(path: Path, changed: int) -> _HostFile:
    return _HostFile(path)
