"""Builds an instance into a folder of the cache. That serves again while every file that the build read is the same."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.digests import digest_of, digest_of_file
from kernelmatrix._base.errors import KernelMatrixError, describe_ending
from kernelmatrix._base.paths import building, cache_root, write_atomically
from kernelmatrix._model.axes import Value
from kernelmatrix._results.folder import NEXT_RUN, RUN
from kernelmatrix._rocm.folder import rocm_variables
from kernelmatrix._suites.commands.description import Description, filled

_SHOWN_LINES = 30
#: These are clang, which tells every header that it reads.
_COMPILERS = re.compile(r"hipcc|(amd)?clang(\+\+)?(-\d+)?")
#: With one of these it also reads files that it does not tell of.
_READS_MORE = re.compile(r"@|-(l|L|Wl,|Xlinker|include-pch|-config)")
#: Of the environment, what changes a compiler's work.
_SETTINGS = re.compile(r"HIP|ROCM|HCC_|CCC_|CMAKE_|C(C|XX|PATH)$|\w*(FLAGS|INCLUDE_PATH)$|LIBRARY_PATH$")


class CommandFailed(KernelMatrixError):
    pass


class Built(NamedTuple):
    #: What the commands have as {out}.
    out: Path
    #: Of the files in there.
    digest: str
    is_new: bool


def call(command: Sequence[str], folder: Path, target: str, **more: str) -> str:
    """Returns what it prints. It finds a hipcc, whether or not a ROCm is installed."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=_environment(target) | more,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        raise CommandFailed(f"cannot start {command[0]}: {error.strerror}") from None
    if done.returncode:
        lines = (done.stdout + done.stderr).splitlines()
        first = max(
            next((n for n, line in enumerate(lines) if "error:" in line), len(lines) - _SHOWN_LINES), 0
        )
        said = [
            *lines[first : first + _SHOWN_LINES],
            f"{describe_ending(done.returncode)}: {shlex.join(command)}",
        ]
        raise CommandFailed("\n".join(said))
    return done.stdout


def files_named(words: Iterable[str], folder: Path, target: str) -> Iterator[Path]:
    """The files that a command's words name as they stand, its program first."""
    program, *rest = words
    found = program if "/" in program else shutil.which(program, path=_environment(target)["PATH"])
    for word in (found or "", *rest, *(word.partition("=")[2] for word in rest)):
        if word and os.path.isfile(folder / word):  # noqa: PTH113 (any word is safe)
            yield folder / word


class Builder:
    def __init__(self, suite: Description) -> None:
        self._suite, self._files_below = suite, cache(_files_below)

    def build(self, values: Mapping[str, Value]) -> Built:
        """`values` are those of the placeholders, but for {out}. Raises CommandFailed."""
        suite, target = self._suite, str(values["target"])
        settings = {name: value for name, value in _environment(target).items() if _SETTINGS.match(name)}
        plain = [filled(command, {**values, "out": "{out}"}) for command in suite.build]
        home = (
            cache_root()
            / "suites"
            / digest_of(json.dumps([plain, str(suite.folder), settings], sort_keys=True))[:32]
        )
        out, seal, log = home / "out", home / "read.json", home / "headers"
        commands = [filled(command, {**values, "out": str(out)}) for command in suite.build]
        with building(Path(f"{home}.lock")):
            # Before the build, so that an edit meanwhile makes the next one build again.
            known = _digests(self._inputs(commands, target), out)
            with suppress(OSError, ValueError):
                headers, state = json.loads(seal.read_bytes())
                if state == _state(known, _digests(map(Path, headers), out), made := _digest_of_folder(out)):
                    home.touch()
                    return Built(out, made, is_new=False)
            shutil.rmtree(home, ignore_errors=True)
            out.mkdir(parents=True)
            log.touch()
            started = log.stat().st_ctime_ns
            for command in commands:
                call(command, suite.folder, target, CC_PRINT_HEADERS="1", CC_PRINT_HEADERS_FILE=str(log))
            read = _digests((suite.folder / line for line in os.fsdecode(log.read_bytes()).splitlines()), out)
            made = _digest_of_folder(out)
            if all(digest and Path(path).stat().st_ctime_ns < started for path, digest in read.items()):
                write_atomically(seal, json.dumps([list(read), _state(known, read, made)]).encode())
            log.unlink()
        return Built(out, made, is_new=True)

    def _inputs(self, commands: Sequence[Sequence[str]], target: str) -> Iterator[Path]:
        """Beside the headers. Any program but a compiler may read all beside the suite's file, or its script."""
        folder = self._suite.folder
        for command in commands:
            yield from (named := list(files_named(command, folder, target)))
            is_told = _COMPILERS.fullmatch(Path(command[0]).name) and not any(map(_READS_MORE.match, command))
            if not (is_told or self._suite.sources):
                scripts = (path.parent for path in named if path.suffix in (".py", ".sh", ".cmake"))
                yield from (path for each in {folder, *scripts} for path in self._files_below(each))
        for source in self._suite.sources:
            yield from self._files_below(folder / source) if (folder / source).is_dir() else [folder / source]


@cache
def _environment(target: str) -> dict[str, str]:
    return {"PATH": os.defpath, **os.environ, **rocm_variables(target, os.environ)}


def _files_below(folder: Path) -> list[Path]:
    """Without what runs leave there, and without hidden folders."""
    found = []
    for parent, folders, names in os.walk(folder):
        is_left = RUN in names or NEXT_RUN in names or Path(parent) == cache_root() or "pyvenv.cfg" in names
        folders[:] = (
            []
            if is_left
            else [each for each in folders if not each.startswith((".", "__pycache__", "kernelmatrix-"))]
        )
        found += [] if is_left else [Path(parent, name) for name in names]
    return [path for path in found if path.is_file()]


def _digests(paths: Iterable[Path], out: Path) -> dict[str, str]:
    return {str(path): digest_of_file(path) for path in set(paths) if not path.is_relative_to(out)}


def _digest_of_folder(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return digest_of(*(f"{path.relative_to(folder)} {digest_of_file(path)}" for path in files))


def _state(*parts: object) -> str:
    return digest_of(json.dumps(parts, sort_keys=True))
