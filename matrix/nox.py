"""The nox sessions of a matrix. This file needs only nox, so that a bare nox can load it by its path."""

import atexit
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import nox

__all__ = ["declare_sessions"]

#: After these, the remaining sessions could only say the same again.
_FINAL_STATUSES = (2, 4, 130)
_NOTHING_RAN = 3
#: The cell of a target that has none.
_NO_CELL = ""
#: Names a file with the cells, for the nox that this one starts.
_LISTED = "_KERNELMATRIX_LISTED"


def declare_sessions(*options: str, python: str = sys.executable) -> None:
    """Declare `test-TARGET`, with its cells, and `build-TARGET`.

    They are for one target of each instruction set, and for any other that the call, the config or the suite names.

    `options` are those of `kernelmatrix test`; what follows `--` on nox's command line comes after them.
    `python` is an interpreter that has kernelmatrix installed.
    """
    call = _Call([python, "-P", "-m", "kernelmatrix"], options)
    for target, entry in call.targets.items():
        _declare_test(call, target, entry)
    for target in call.targets:
        _declare(f"build-{target}", f"Compile the matrix for {target}.", lambda s, t=target: call.build(s, t))


class _Call:
    """One call of nox. The first session of a target runs all its selected cells, and each then reports its own.

    So the gate is printed once, and the compilers and workers start once. The verdict comes when nox has ended.
    """

    def __init__(self, command: Sequence[str], declared: Sequence[str]) -> None:
        self._command, self._declared = command, declared
        self._typed = _typed_for_us(sys.argv[1:])
        self._started = time.time_ns()
        self._selected: list[tuple[str, str]] | None = None
        #: By target and cell, for those that have run.
        self._statuses: dict[tuple[str, str], int] = {}
        self._failures: dict[str, list[str]] = {}
        self._folders: list[str] = []
        self._last_words: list[str] = []
        self.targets: Mapping[str, Any] = json.loads(self._list_cells())
        atexit.register(self._print_verdict)

    def _list_cells(self) -> bytes:
        if listed := os.environ.get(_LISTED):
            return Path(listed).read_bytes()
        selecting = (
            sys.argv[1:],
            os.environ.get("NOXSESSION"),
            nox.options.sessions,
            nox.options.tags,
            nox.options.keywords,
        )
        words = ["_cells", json.dumps(self._declared), json.dumps(self._typed), repr(selecting)]
        listing = subprocess.run([*self._command, *words], stdout=subprocess.PIPE)
        if listing.returncode:
            raise SystemExit(listing.returncode)
        return listing.stdout

    def build(self, session: nox.Session, target: str) -> None:
        words = ["build", *self._words(session), "--target", target]
        session.log(shlex.join(["kernelmatrix", *words]))
        status = subprocess.run([*self._command, *words]).returncode
        if status in (*_FINAL_STATUSES, _NOTHING_RAN):
            raise SystemExit(status)
        if status:
            session.error(f"exit status {status}")

    def test(self, session: nox.Session, target: str, cell: str) -> None:
        if self._selected is None:
            self._selected = self._ask_nox(session)
        if cell == _NO_CELL and "--failed" in session.posargs and any(name for _, name in self._selected):
            session.skip("no case failed")
        if (target, cell) not in self._statuses:
            together = (target, cell) in self._selected and list(session.posargs) == self._typed
            self._run(session, target, [c for t, c in self._selected if t == target] if together else [cell])
        for line in self._failures.get(f"{target} {cell}", ()):
            session.warn(line)
        if status := self._statuses[target, cell]:
            session.error(f"exit status {status}")

    def _run(self, session: nox.Session, target: str, cells: Sequence[str]) -> None:
        cells = [cell for cell in cells if (target, cell) not in self._statuses]
        session.log(shlex.join(["kernelmatrix", "test", *self._words(session), "--target", target]))
        selected = self._selected or []
        question = {
            "declared": self._declared,
            "typed": session.posargs,
            "target": target,
            "cells": [cell for cell in cells if cell != _NO_CELL],
            "started": self._started,
            "targets": sorted({target, *(name for name, _ in selected)}),
            "done": self._folders,
            "more_to_come": any(t != target and c and (t, c) not in self._statuses for t, c in selected),
        }
        verdict, self._last_words = self._last_words[:1], []
        with tempfile.TemporaryDirectory() as folder:
            exchange = Path(folder, "exchange.json")
            exchange.write_text(json.dumps(question), encoding="utf-8")
            status = subprocess.run([*self._command, "_run-cells", str(exchange)]).returncode
            answer = json.loads(exchange.read_bytes() or b"{}")
        if "verdict" not in answer:
            if verdict:
                self._last_words = [
                    *verdict,
                    f"Incomplete: that leaves out {target}, which ended with status {status}.",
                ]
            if status in (*_FINAL_STATUSES, _NOTHING_RAN):
                raise SystemExit(status)
            raise SystemExit(1)
        self._folders, self._last_words = answer["folders"], [answer["verdict"]]
        self._failures |= answer["failures"]
        self._statuses |= {(target, cell): answer["statuses"].get(cell, 1) for cell in cells}
        if status and not any(self._statuses.values()):  # a stale known fault is no cell's own
            self._statuses |= {(target, cell): status for cell in cells}

    def _words(self, session: nox.Session) -> list[str]:
        words = [*self._declared, *session.posargs]
        if any(word.partition("=")[0] == "--target" for word in words):
            session.error("the session's name gives the target: leave --target out")
        return words

    def _ask_nox(self, session: nox.Session) -> list[tuple[str, str]]:
        """The targets and cells that this call selects. nox tells that only to `--list`.

        If it does not answer, each cell runs by itself. That is slower, and ends in the same verdict.
        """
        command = [sys.executable, "-P", "-m", "nox", "--list", "--json", *sys.argv[1:]]
        with tempfile.TemporaryDirectory() as folder:
            (listed := Path(folder, "cells.json")).write_text(json.dumps(self.targets), encoding="utf-8")
            env = os.environ | {_LISTED: str(listed)}
            listing = subprocess.run(command, cwd=session.invoked_from, env=env, capture_output=True)
        known = {
            f"test-{target}({cell})" if cell else f"test-{target}": (target, cell)
            for target, entry in self.targets.items()
            for cell in [cell["name"] for cell in entry["cells"]] or [_NO_CELL]
        }
        with suppress(ValueError, LookupError, TypeError):
            names = dict.fromkeys(row["session"] for row in json.loads(listing.stdout.splitlines()[-1]))
            return [known[name] for name in names if name in known]
        return []

    def _print_verdict(self) -> None:
        encoding = sys.stdout.encoding
        for text in self._last_words:
            print(text.encode(encoding, "backslashreplace").decode(encoding))


def _typed_for_us(words: list[str]) -> list[str]:
    """What follows `--`, unless nox is to run only the noxfile's own sessions, which have their own options."""
    if "--" not in words:
        return []
    before, after = words[: words.index("--")], words[words.index("--") + 1 :]
    names_sessions = not {"-s", "-e", "--session", "--sessions"}.isdisjoint(before)
    # nox goes by tags or keywords even where sessions are named too.
    may_be_ours = any(
        word.startswith(("test-", "build-", "-t", "--tags", "-k", "--keywords")) for word in before
    )
    return after if may_be_ours or not names_sessions else []


def _declare(name: str, description: str, function: Callable[..., None]) -> Any:
    function.__doc__ = description
    return nox.session(name=name, venv_backend="none", default=False)(function)


def _declare_test(call: _Call, target: str, entry: Mapping[str, Any]) -> None:
    if not entry["cells"]:
        # nox would pass a session with no parameters, so the command gives the verdict.
        _declare(f"test-{target}", f"No cell: {entry['why']}.", lambda s: call.test(s, target, _NO_CELL))
        return

    @nox.parametrize("cell", [nox.param(cell, id=cell["name"], tags=cell["tags"]) for cell in entry["cells"]])
    def test(session: nox.Session, cell: Mapping[str, Any]) -> None:
        call.test(session, target, cell["name"])

    declared = _declare(f"test-{target}", f"A cell of the matrix for {target}.", test)
    with suppress(AttributeError, TypeError):
        declared.parametrize = _Described(declared, declared.parametrize)


class _Described(list[Any]):
    """nox has no description for a parameter, but copies the session's docstring as it takes each one.

    This is the list that nox made, so a nox that works otherwise only shows the plain description.
    """

    def __init__(self, session: Any, parameters: Sequence[Any]) -> None:
        super().__init__(parameters)
        self._session, self._plain = session, session.__doc__

    def __iter__(self) -> Iterator[Any]:
        for parameter in super().__iter__():
            with suppress(AttributeError, LookupError, TypeError):
                self._session.__doc__ = parameter.call_spec["cell"]["summary"]
            yield parameter
        self._session.__doc__ = self._plain
