"""The files that a user's operation has read in this process, by Python's audit events.

An operation may keep what it has read, so each case rests on all of them so far.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from kernelmatrix._base.digests import named_digests
from kernelmatrix._model.results import UNKNOWN_READS
from kernelmatrix._ops.neighbours import is_installed

#: After one of these, what it has learnt is in no file that we know of.
_UNKNOWN = {
    *("os.listdir", "os.scandir", "os.system", "os.exec", "os.posix_spawn", "os.fork", "subprocess.Popen"),
    *("socket.connect", "sqlite3.connect", "ctypes.dlopen"),
}
_NOT_DATA = ("/proc/", "/sys/", str(Path(__file__).parents[1]))

#: Each with its digest, as it was when it was opened.
reads: dict[str, str] = {}
_watching: list[bool] = [False]
#: What the files are named from. An operation may change folder.
_root = [Path.cwd()]


def start_afresh() -> None:
    """Before the operations are loaded."""
    reads.clear()
    _root[0] = Path.cwd()


@contextmanager
def watching() -> Iterator[None]:
    _listen()
    _watching.append(True)
    try:
        yield
    finally:
        _watching.pop()


@cache
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watching[-1] or (event != "open" and event not in _UNKNOWN):
        return
    _watching.append(False)
    try:
        if event == "open":
            _note_file(arguments[0], arguments[2])
        elif not _is_importing_a_package():
            reads[UNKNOWN_READS] = event
    finally:
        _watching.pop()


def _note_file(name: Any, flags: int) -> None:
    if isinstance(name, int) or flags & os.O_ACCMODE == os.O_WRONLY or "\0" in (text := os.fsdecode(name)):
        return
    path = Path(text).absolute()
    if is_installed(path) or "__pycache__" in path.parts or str(path).startswith(_NOT_DATA):
        return
    if path.exists() and not path.is_file():  # such as /dev/urandom
        reads[UNKNOWN_READS] = text
        return
    for own, digest in named_digests([path], _root[0]).items():
        if reads.setdefault(own, digest) != digest:
            reads[UNKNOWN_READS] = own


def _is_importing_a_package() -> bool:
    """The search for a module, or an installed one as it starts. Its release stands for that."""
    frame: Any = sys._getframe(2)
    if frame.f_code.co_filename.startswith("<frozen importlib"):
        return True
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return bool(
        frame
        and frame.f_back
        and "importlib" in frame.f_back.f_code.co_filename
        and is_installed(Path(frame.f_code.co_filename))
    )
