"""Autotuning as a matrix: every config runs from the same inputs, and is a case of its own.

The emulator's time says nothing of a GPU's, so the test goes on with the first config that most others agree with.
"""

import math
import random
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._devices.base import KernelFault
from kernelmatrix._model.case import DEFAULT_SEED
from kernelmatrix._programs.outcome import OwnVerdict, outcome_of
from kernelmatrix._programs.record import Record
from kernelmatrix._programs.watch import NoVerdict, Watch
from kernelmatrix._torch_cuda.storages import state_of, torch
from kernelmatrix._triton.agreement import difference, tolerance_of
from kernelmatrix._triton.arguments import tensor_behind
from kernelmatrix._triton.memory import reachable_storages

Autotuner: Any = import_module("triton.runtime.autotuner").Autotuner
#: With these Triton passes over a config.
_DOES_NOT_FIT = (
    import_module("triton.runtime.errors").OutOfResources,
    import_module("triton.compiler.errors").CompileTimeAssertionFailure,
)
CONFIGS_DIFFER = "configs-differ"

_bench, _prune = Autotuner._bench, Autotuner.prune_configs
_tuners: "weakref.WeakSet[Any]" = weakref.WeakSet()


@dataclass
class _Trial:
    config: Any
    name: str
    record: Record
    seconds: float = 0.0
    #: Why the config does not fit the target, if it does not.
    gated: str | None = None
    #: By the number of a storage, its bytes afterwards, if they changed.
    written: dict[int, NDArray[np.uint8]] = field(default_factory=dict)


def install() -> None:
    Autotuner.prune_configs, Autotuner._bench = _remember_configs, _time_of
    # A GPU's choices must not hide configs here, nor ours be stored for a GPU.
    Autotuner.check_disk_cache = lambda tuner, key, configs, tune: tune()


def pytest_runtest_logstart() -> None:
    """A hook of pytest. Each test runs every config, whichever tests came before it."""
    for tuner in _tuners:
        tuner.cache.clear()


def _remember_configs(tuner: Any, kwargs: Any) -> Any:
    _tuners.add(tuner)
    tuner._km_configs, tuner._km_choice = list(_prune(tuner, kwargs)), None
    return tuner._km_configs


def _time_of(tuner: Any, *args: Any, config: Any, **meta: Any) -> list[float]:
    """Triton asks about each config in turn, and takes the one with the least time."""
    __tracebackhide__ = True
    if tuner._km_choice is None:
        assert Watch.active
        tuner._km_choice = _Matrix(Watch.active, tuner, args, meta).run()
    return [0.0 if config is tuner._km_choice else math.inf] * 3


class _Matrix:
    def __init__(self, watch: Watch, tuner: Any, args: Sequence[Any], meta: Mapping[str, Any]) -> None:
        self._watch, self._tuner, self._args, self._meta = watch, tuner, args, meta
        self._kernel: str = tuner.base_fn.__name__
        self._tensors = dict(_tensors_in({**tuner.nargs, **meta}))
        with torch._C.DisableTorchFunction():
            self._storages = reachable_storages(self._tensors)
        self._before = [data.copy() for data in self._memory()]

    def run(self) -> Any:
        """Returns the config for the test to go on with."""
        __tracebackhide__ = True
        trials = []
        groups: list[list[_Trial]] = []
        for config in self._sample():
            trials.append(trial := self._try(config))
            if not trial.gated and not trial.record.findings:
                self._join(trial, groups)
        most = max(groups, key=len, default=trials)
        for group in groups:
            for trial in group if group is not most else ():
                others = f"{most[0].name}{f' and {len(most) - 1} more' if most[1:] else ''}"
                cure = f"If its configs are meant to differ, give --km-uncompared {self._kernel}"
                trial.record.add_error(
                    CONFIGS_DIFFER, f"{self._difference(group[0], most[0])} with {others}. {cure}"
                )
        for trial in trials:
            self._record(trial)
        return next((trial for trial in most if not trial.gated), most[0]).config

    def _sample(self) -> list[Any]:
        configs, size = self._tuner._km_configs, self._watch.sample
        if size and size < len(configs):
            self._watch.add_note("--km-configs took a sample of the autotuned configs, not all")
            configs = [
                configs[n] for n in sorted(random.Random(DEFAULT_SEED).sample(range(len(configs)), size))
            ]
        return list(configs)

    def _memory(self) -> list[NDArray[np.uint8]]:
        return [state_of(storage).bytes(storage) for storage, _ in self._storages]

    def _try(self, config: Any) -> _Trial:
        __tracebackhide__ = True
        settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        name = f"{self._kernel}({', '.join(f'{key}={value}' for key, value in settings.items())})"
        flags = [state_of(storage).may_be_unwritten for storage, _ in self._storages]
        with self._watch.apart() as record:
            trial, started = _Trial(config, name, record), time.monotonic()

            def run_once(launch: Callable[[], object], **_: object) -> None:
                __tracebackhide__ = True
                try:
                    launch()
                except _DOES_NOT_FIT as error:
                    trial.gated = f"it does not fit {record.target}: {str(error).strip().splitlines()[-1]}"
                except (KernelFault, NoVerdict):
                    pass  # the record has it

            self._tuner.do_bench = run_once
            _bench(self._tuner, *self._args, config=config, **self._meta)
        trial.seconds = time.monotonic() - started
        for number, (data, before) in enumerate(zip(self._memory(), self._before, strict=True)):
            if not np.array_equal(data, before):
                trial.written[number], data[:] = data.copy(), before
            state_of(self._storages[number][0]).may_be_unwritten = flags[number]
        return trial

    def _join(self, trial: _Trial, groups: list[list[_Trial]]) -> None:
        """A group is compared by its first member, which alone keeps its outputs."""
        compared = not any(fnmatchcase(self._kernel, glob) for glob in self._watch.uncompared)
        for group in groups:
            if not compared or not self._difference(trial, group[0]):
                group.append(trial)
                trial.written = {}
                return
        groups.append([trial])

    def _difference(self, one: _Trial, other: _Trial) -> str | None:
        tolerance = tolerance_of({tensor.dtype for tensor in self._tensors.values()})
        for number in sorted(one.written.keys() | other.written.keys()):
            before = self._before[number]
            storages = one.written.get(number, before), other.written.get(number, before), before
            for name, view in self._storages[number][1].items():
                if found := difference(name, view, storages, tolerance):
                    return found
        return None

    def _record(self, trial: _Trial) -> None:
        watch = self._watch
        names = (trial.name if number == 1 else f"{trial.name} #{number}" for number in count(1))
        name = next(name for name in names if name not in watch.configs)
        watch.configs[name] = outcome_of(trial.record, OwnVerdict(skip=trial.gated), trial.seconds)


def _tensors_in(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if isinstance(value, tuple | list):
            yield from _tensors_in({f"{name}[{number}]": member for number, member in enumerate(value)})
        elif (tensor := tensor_behind(value)) is not None:
            yield name, tensor
