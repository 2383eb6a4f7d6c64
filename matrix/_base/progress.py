"""Signs of life: a bar on a terminal, and elsewhere a line every few seconds, however long one step takes.

The work marks its stages. They show only while a command has called `show_progress`, so a library call is silent.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 10.0


@dataclass
class Stage:
    label: str
    #: 0 if the stage has no steps.
    total: int = 0
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    bar: "Progress | None" = None

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if self.bar:
            self.bar.advance(self.bar.task_ids[0], steps)

    def __str__(self) -> str:
        steps = f"{self.done:,} of {self.total:,}, " if self.total else ""
        return f"{self.label}: {steps}{time.monotonic() - self.started:.0f} s so far"


#: The innermost is last. Empty while nothing is shown.
_stages: list[Stage] = []


@contextmanager
def show_progress(say: Callable[[str], object] | None = None) -> Iterator[None]:
    """The lines go to `say`, or else to the standard output."""
    ended = threading.Event()

    def print_lines() -> None:
        with suppress(OSError):  # the command itself reports a closed pipe
            while not ended.wait(SECONDS_BETWEEN_LINES):
                if not (current := _stages[-1]).bar:
                    (say or _print_line)(str(current))

    _stages.append(Stage("working"))
    printer = threading.Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        yield
    finally:
        ended.set()
        printer.join()
        _stages.pop()


@contextmanager
def stage(label: str, total: int = 0) -> Iterator[Stage]:
    current = Stage(label, total)
    if not _stages:
        yield current
        return
    if total and sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI"):
        current.bar = _start_bar(label, total)
    _stages.append(current)
    try:
        yield current
    finally:
        _stages.pop()
        if current.bar:
            current.bar.stop()


def _print_line(line: str) -> None:
    print(f"{line}\n", end="", flush=True)  # in one write, between the command's own lines


def _start_bar(label: str, total: int) -> "Progress":
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn(), transient=True)
    bar.add_task(label, total=total)
    bar.start()
    return bar
