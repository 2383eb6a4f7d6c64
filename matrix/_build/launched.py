"""Which kernels each instance launches. Only its operation's `launch` knows, so that is asked about every case."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from kernelmatrix._build.units import Unit
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import DEFAULT_KERNEL, kernel_names
from kernelmatrix._model.operation import Suite
from kernelmatrix._model.parts import case_key
from kernelmatrix.operation import Instance

_SECONDS_EACH = 60.0
#: After so many calls that hang or crash, the rest of that operation's cases are not asked about.
_MAX_DEATHS = 3


def units_of(
    instances: Iterable[Instance], cases: Callable[[Instance], Sequence[Case]], seconds: float | None = None
) -> list[Unit]:
    """A case whose `launch` fails adds nothing here. It fails again when it runs, and gets its error then."""
    keys = {instance: case_key(instance) for instance in instances}
    alike = {key: instance for instance, key in keys.items() if not isinstance(instance.operation, Suite)}
    names: dict[Hashable, set[str]] = {}
    for operation, group in groupby(alike.values(), lambda instance: instance.operation):
        asked = [case for instance in group for case in cases(instance)]
        answers = _ask_apart(asked, seconds or _SECONDS_EACH) if operation._file else map(_ask, asked)
        for case, launched in zip(asked, answers, strict=False):
            names.setdefault(keys[case.instance], set()).update(launched)
    return [
        Unit(instance, tuple(sorted(names.get(key) or [DEFAULT_KERNEL]))) for instance, key in keys.items()
    ]


def units_for(cases: Iterable[Case]) -> list[Unit]:
    """For any cases. Instances that are alike need not have the same ones here."""
    names: dict[Instance, set[str]] = {}
    for case in cases:
        names.setdefault(case.instance, set()).update(_ask(case))
    return [Unit(instance, tuple(sorted(own or [DEFAULT_KERNEL]))) for instance, own in names.items()]


def _ask(case: Case) -> tuple[str, ...]:
    operation = case.instance.operation
    with suppress(Exception):
        if not operation.unsupported(case.instance, case.problem):
            return kernel_names(operation.launch(case.instance, case.problem))
    return ()


def _ask_apart(cases: Sequence[Case], seconds: float) -> Iterator[tuple[str, ...]]:
    """A user's code that hangs or crashes must cost its case, and not the run."""
    done = 0
    for _ in range(_MAX_DEATHS):
        for answer in _answers_of_child(cases[done:], seconds):
            done += 1
            yield answer
        if done == len(cases):
            return
        done += 1
        yield ()


def _answers_of_child(cases: Sequence[Case], seconds: float) -> Iterator[tuple[str, ...]]:
    sys.stdout.flush()
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            for case in cases:
                signal.setitimer(signal.ITIMER_REAL, seconds)
                os.write(writing, pickle.dumps(_ask(case)))
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as answers, suppress(EOFError, pickle.UnpicklingError):
            for _ in cases:
                yield pickle.load(answers)
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
