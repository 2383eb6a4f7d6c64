"""Which kernels each instance launches. Only its operation's `launch` knows, so that is asked about every case."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from kernelmatrix._build.units import Launched
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import DEFAULT_KERNEL, kernel_names
from kernelmatrix._model.parts import case_key
from kernelmatrix.operation import Instance

#: Of the kernels that a case launches. None if its `launch` fails.
Names = tuple[str, ...] | None

_SECONDS_EACH = 60.0
#: After so many calls that hang or crash, the rest of that operation's cases are not asked about.
_MAX_DEATHS = 3


def launched_by(
    instances: Iterable[Instance], cases: Callable[[Instance], Sequence[Case]], seconds: float | None = None
) -> Launched:
    """A case whose `launch` fails adds nothing here. It fails again when it runs, and gets its error then."""
    keys = {instance: case_key(instance) for instance in instances}
    alike = {key: instance for instance, key in keys.items()}
    names: dict[Hashable, list[Names]] = {}
    for operation, group in groupby(alike.values(), lambda instance: instance.operation):
        asked = [case for instance in group for case in cases(instance)]
        answers = _ask_apart(asked, seconds or _SECONDS_EACH) if operation._file else map(_ask, asked)
        for case, launched in zip(asked, answers, strict=False):
            names.setdefault(keys[case.instance], []).append(launched)
    kernels = {key: _joined(names.get(key, ())) for key in alike}
    return {instance: kernels[key] for instance, key in keys.items()}


def launched_in(cases: Iterable[Case]) -> Launched:
    """For any cases. Instances that are alike need not have the same ones here."""
    names: dict[Instance, list[Names]] = {}
    for case in cases:
        names.setdefault(case.instance, []).append(_ask(case))
    return {instance: _joined(answers) for instance, answers in names.items()}


def _joined(answers: Sequence[Names]) -> tuple[str, ...]:
    """Where `launch` only fails, no kernel is guessed: the lack of that one would hide the mistake."""
    names = sorted({name for answer in answers for name in answer or ()})
    return tuple(names) if names or None in answers else (DEFAULT_KERNEL,)


def _ask(case: Case) -> Names:
    operation = case.instance.operation
    with suppress(Exception):
        if operation.unsupported(case.instance, case.problem):
            return ()
        return kernel_names(operation.launch(case.instance, case.problem))
    return None


def _ask_apart(cases: Sequence[Case], seconds: float) -> Iterator[Names]:
    """A user's code that hangs or crashes must cost its case, and not the run."""
    done = 0
    for _ in range(_MAX_DEATHS):
        for answer in _answers_of_child(cases[done:], seconds):
            done += 1
            yield answer
        if done == len(cases):
            return
        done += 1
        yield None


def _answers_of_child(cases: Sequence[Case], seconds: float) -> Iterator[Names]:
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
