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
#: Beside {out}: the name of its list of headers, and a digest of all that the build read and made.
_SEAL = "read.json"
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
    found = program if "/" in program else _which(program, target)
    for word in (found or "", *rest, *(word.partition("=")[2] for word in rest)):
        if word and os.path.isfile(os.path.join(folder, word)):  # noqa: PTH113, PTH118 (quick, and any word is safe)
            yield folder / word


class Builder:
    """Thousands of instances read the same files, so each list of them is digested once."""

    def __init__(self, suite: Description) -> None:
        self._suite, self._cache = suite, cache_root() / "suites"
        self._state_below = cache(_state_below)
        self._state_of_list = cache(
            lambda name: _state_of(map(Path, json.loads(_list_named(name).read_bytes())))
        )

    def cached(self, values: Mapping[str, Value]) -> Built | None:
        """`values` are those of the placeholders, but for {out}."""
        home, plain = self._home(values)
        with suppress(OSError, ValueError):
            headers, state = json.loads((home / _SEAL).read_bytes())
            known = digest_of(*map(self._state_below, self._inputs(plain, str(values["target"]))))
            if state == digest_of(
                known, self._state_of_list(str(headers)), made := _digest_of_folder(home / "out")
            ):
                home.touch()
                return Built(home / "out", made, is_new=False)
        return None

    def build(self, values: Mapping[str, Value]) -> Built:
        """Raises CommandFailed."""
        (home, plain), target = self._home(values), str(values["target"])
        with building(Path(f"{home}.lock")):
            if meanwhile := self.cached(values):
                return meanwhile
            shutil.rmtree(home, ignore_errors=True)
            (out := home / "out").mkdir(parents=True)
            known = digest_of(*map(_state_below, self._inputs(plain, target)))
            read = self._run(
                [filled(each, {**values, "out": str(out)}) for each in self._suite.build], target, home
            )
            made = _digest_of_folder(out)
            if read is not None and known == digest_of(*map(_state_below, self._inputs(plain, target))):
                headers = digest_of(text := json.dumps(list(map(str, read))))[:32]
                write_atomically(_list_named(headers), text.encode())
                write_atomically(
                    home / _SEAL, json.dumps([headers, digest_of(known, _state_of(read), made)]).encode()
                )
        return Built(out, made, is_new=True)

    def _home(self, values: Mapping[str, Value]) -> tuple[Path, list[list[str]]]:
        """With the commands that it is named after."""
        plain = [filled(command, {**values, "out": "{out}"}) for command in self._suite.build]
        name = digest_of(json.dumps(plain), str(self._suite.folder), _settings(str(values["target"])))
        return self._cache / name[:32], plain

    def _run(self, commands: Sequence[Sequence[str]], target: str, home: Path) -> list[Path] | None:
        """Returns the headers that clang read, or None if one has changed meanwhile."""
        folder, log = self._suite.folder, home / "headers"
        log.touch()
        started = log.stat().st_ctime_ns
        for command in commands:
            call(command, folder, target, CC_PRINT_HEADERS="1", CC_PRINT_HEADERS_FILE=str(log))
        paths = (folder / line for line in sorted(set(os.fsdecode(log.read_bytes()).splitlines())))
        read = [path for path in paths if not path.is_relative_to(home)]
        log.unlink()
        return read if all(path.is_file() and path.stat().st_ctime_ns < started for path in read) else None

    def _inputs(self, commands: Sequence[Sequence[str]], target: str) -> Iterator[Path]:
        """Beside the headers. Any program but a compiler may read all beside the suite's file, or its script."""
        suite = self._suite
        for command in commands:
            yield from (named := list(files_named(command, suite.folder, target)))
            is_told = _COMPILERS.fullmatch(Path(command[0]).name) and not any(map(_READS_MORE.match, command))
            if not (is_told or suite.sources):
                yield suite.folder
                yield from (path.parent for path in named if path.suffix in (".py", ".sh", ".cmake"))
        yield from (suite.folder / source for source in filled(suite.sources, suite.settings) if source)


def _list_named(name: str) -> Path:
    """It has an entry of the cache to itself, which counts as used now."""
    with suppress(OSError):
        os.utime(cache_root() / "suites" / name)
    return cache_root() / "suites" / name / "headers.json"


@cache
def _which(program: str, target: str) -> str | None:
    return shutil.which(program, path=_environment(target)["PATH"])


@cache
def _settings(target: str) -> str:
    return repr(sorted(pair for pair in _environment(target).items() if _SETTINGS.match(pair[0])))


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


def _state_below(path: Path) -> str:
    return _state_of(_files_below(path) if path.is_dir() else [path])


def _state_of(paths: Iterable[Path]) -> str:
    return digest_of(*sorted(f"{path} {digest_of_file(path)}" for path in paths))


def _digest_of_folder(folder: Path) -> str:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return digest_of(
        *sorted(f"{str(path).removeprefix(str(folder))} {digest_of_file(path)}" for path in files)
    )
