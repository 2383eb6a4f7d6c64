"""How a Python process that a run has started takes part in it: it repeats its record's events in the run's journal.

The journal starts with the run's settings. Two variables give each process the journal, and the id of its case.
"""

import os
import pickle
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._device.context import Context, open_context
from kernelmatrix._model.results import Planned
from kernelmatrix._model.targets import Target

JOURNAL_VARIABLE, CASE_VARIABLE = "_KERNELMATRIX_JOURNAL", "_KERNELMATRIX_CASE"
_ENDED = "the run of kernelmatrix that started this process has ended, so nothing would check its launches."


class Journal:
    """The run's end of it."""

    def __init__(self, settings: Context) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="kernelmatrix-")
        self._file = os.fdopen(descriptor, "r+b")
        pickle.dump((settings.target, settings.checks, settings.reversed, settings.root), self._file)
        self._file.flush()
        self._read_to = self._file.tell()

    @property
    def is_closed(self) -> bool:
        return self._file.closed

    def new_events(self) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
        """Each is the id of a case, the name of a method of its record, and the arguments."""
        self._file.seek(self._read_to)
        while True:
            try:
                event = pickle.load(self._file)
            except (EOFError, pickle.UnpicklingError):  # the rest is still being written
                return
            self._read_to = self._file.tell()
            yield event

    def close(self) -> None:
        self._file.close()
        Path(self.path).unlink()


def write_event(path: str, context: Context, event: str, arguments: tuple[Any, ...]) -> None:
    try:
        journal = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        raise KernelMatrixError(_ENDED) from None
    with os.fdopen(journal, "wb", buffering=0) as file:
        file.write(pickle.dumps((context.record.case.id, event, arguments)))


def enclosing_context() -> Context | None:
    """That of the run which this process is a part of, whether or not the run is in this process."""
    if not Context.active and (path := os.environ.get(JOURNAL_VARIABLE)):
        try:
            with Path(path).open("rb") as journal:
                target, checks, is_reversed, root = pickle.load(journal)
        except OSError:
            raise KernelMatrixError(_ENDED) from None
        Context.active = context = Context(
            target, checks, Planned.parse(unquote(os.environ.get(CASE_VARIABLE, "")))
        )
        context.turn(reverse=is_reversed)
        context.root, context.record.forward = root, partial(write_event, path, context)
    return Context.active


def context_for_call(target: Target, choice: str) -> Context:
    """For a launch that Python code asks for. A fault counts for the enclosing run, whatever the caller does next."""
    if not (outer := enclosing_context()):
        return open_context(target, choice)
    if outer.target == target.name and choice != "gpu":
        return outer
    context = open_context(target, choice, outer.checks)
    context.record.case = outer.record.case

    def forward(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "keep":  # its launches do not count, as they are not on the run's device
            outer.record.add(*arguments)

    context.record.forward = forward
    return context
