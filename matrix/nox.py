"""The nox sessions of a matrix. This file needs only nox, so that a bare nox can load it by its path."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import nox

__all__ = ["declare_sessions"]

#: After these, the remaining cells could only say the same again.
_FINAL_STATUSES = (2, 4, 130)


def declare_sessions(*options: str, python: str = sys.executable) -> None:
    """Declare `test-TARGET`, with its cells, and `build-TARGET` for every target.

    `options` are those of `kernelmatrix test`; what follows `--` on nox's command line comes after them.
    `python` is an interpreter that has kernelmatrix installed.
    """
    command = [python, "-P", "-m", "kernelmatrix"]
    typed = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    listing = subprocess.run([*command, "_cells", json.dumps([*options, *typed])], stdout=subprocess.PIPE)
    if listing.returncode:
        raise SystemExit(listing.returncode)
    targets = json.loads(listing.stdout)

    def run(session: nox.Session, verb: str, target: str, *more: str, alone: bool = True) -> None:
        words = [verb, *options, *session.posargs, *more]
        if any(word.partition("=")[0] == "--target" for word in words):
            session.error("the session's name gives the target: leave --target out")
        session.log(shlex.join(["kernelmatrix", *words, "--target", target]))
        status = subprocess.run([*command, *words, "--target", target]).returncode
        if status in _FINAL_STATUSES or (status == 3 and alone):
            raise SystemExit(status)
        if status:
            session.error(f"exit status {status}")

    for target, entry in targets.items():
        _declare_test(run, target, entry)
    for target in targets:
        _declare(
            f"build-{target}", f"Compile the matrix for {target}.", lambda s, t=target: run(s, "build", t)
        )


def _declare(name: str, description: str, function: Callable[..., None]) -> Any:
    function.__doc__ = description
    return nox.session(name=name, venv_backend="none", default=False)(function)


def _declare_test(run: Callable[..., None], target: str, entry: Mapping[str, Any]) -> None:
    if not entry["cells"]:
        # nox would pass a session with no parameters, so the plain command gives the verdict.
        _declare(
            f"test-{target}",
            f"No cell: {entry['why']}.",
            lambda s: run(s, "test", target, "--out", entry["out"]),
        )
        return

    @nox.parametrize("cell", [nox.param(cell, id=cell["name"], tags=cell["tags"]) for cell in entry["cells"]])
    def test(session: nox.Session, cell: Mapping[str, Any]) -> None:
        run(session, "test", target, "--cell", cell["name"], "--out", cell["out"], alone=False)

    declared = _declare(f"test-{target}", "", test)
    declared.parametrize = _Described(declared, declared.parametrize)


class _Described:
    """nox has no description for a parameter. It copies the session's docstring as it takes each one."""

    def __init__(self, session: Any, parameters: Sequence[Any]) -> None:
        self._session, self._parameters = session, parameters

    def __iter__(self) -> Iterator[Any]:
        for parameter in self._parameters:
            self._session.__doc__ = parameter.call_spec["cell"]["summary"]
            yield parameter
