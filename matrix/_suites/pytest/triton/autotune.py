"""Autotuning as a matrix: every config runs from the same inputs, and is a case of its own.

The emulator's time says nothing of a GPU's, so the test goes on with the first config that most others agree with.
"""

import math
import random
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._device.context import Context
from kernelmatrix._device.record import Record
from kernelmatrix._model.findings import Finding, KernelFault
from kernelmatrix._model.manifest import DEFAULT_SEED
from kernelmatrix._suites.pytest.names import case_of_config
from kernelmatrix._suites.pytest.torch_cuda.storages import exposed_storages, state_of, torch
from kernelmatrix._suites.pytest.triton.agreement import Agreement
from kernelmatrix._suites.pytest.triton.arguments import tensor_behind
from kernelmatrix._suites.pytest.triton.memory import storages_of

Autotuner: Any = import_module("triton.runtime.autotuner").Autotuner
#: With these Triton passes over a config.
_DOES_NOT_FIT = (
    import_module("triton.runtime.errors").OutOfResources,
    import_module("triton.compiler.errors").CompileTimeAssertionFailure,
)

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


def install(sample: int | None, uncompared: Sequence[str]) -> None:
    """`sample` is how many configs to run. `uncompared` are globs for kernels whose configs may differ."""

    def time_of(tuner: Any, *args: Any, config: Any, **meta: Any) -> list[float]:
        """Triton asks about each config in turn, and takes the one with the least time."""
        __tracebackhide__ = True
        if tuner._km_choice is None and Context.active:
            compared = not any(fnmatchcase(tuner.base_fn.__name__, glob) for glob in uncompared)
            tuner._km_choice = _Matrix(Context.active, tuner, args, meta, compared=compared).run(sample)
        return [0.0 if config is tuner._km_choice else math.inf] * 3

    Autotuner.prune_configs, Autotuner._bench = _remember_configs, time_of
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


class _Matrix:
    def __init__(
        self, context: Context, tuner: Any, args: Sequence[Any], meta: Mapping[str, Any], *, compared: bool
    ) -> None:
        self._context, self._tuner, self._args, self._meta = context, tuner, args, meta
        self._kernel: str = tuner.base_fn.__name__
        self._compared, self._trials = compared, list[_Trial]()
        with torch._C.DisableTorchFunction():
            tensors = dict(_tensors_in({**tuner.nargs, **meta}))
            exposed = {id(storage): (storage, dict[str, Any]()) for storage in exposed_storages()}
            self._storages = list((exposed | storages_of(tensors)).values())
        self._before = [data.copy() for data in self._memory()]
        self._agreement = Agreement([views for _, views in self._storages], self._before)

    def run(self, sample: int | None) -> Any:
        """Returns the config for the test to go on with."""
        __tracebackhide__ = True
        groups: list[list[_Trial]] = []
        try:
            for config in self._sample(sample):
                trial = self._try(config)
                if not trial.gated and not trial.record.fails:
                    self._join(trial, groups)
            most = max(groups, key=len, default=self._trials)
            for group in (group for group in groups if group is not most):
                self._blame(group, most)
        finally:
            for trial in self._trials:
                outcome = replace(trial.record.program_outcome(skipped=trial.gated), seconds=trial.seconds)
                self._context.record.add_derived(trial.name, outcome)
        return next((trial for trial in most if not trial.gated), most[0]).config

    def _sample(self, size: int | None) -> list[Any]:
        configs = self._tuner._km_configs
        if size and size < len(configs):
            self._context.record.note("--km-configs took a sample of the autotuned configs, not all")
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
        context, tests = self._context, self._context.record
        self._trials.append(
            trial := _Trial(config, name, Record(context.checks, case_of_config(tests.case, name)))
        )

        def run_once(launch: Callable[[], object], **_: object) -> None:
            __tracebackhide__ = True
            try:
                launch()
            except _DOES_NOT_FIT as error:
                trial.gated = f"it does not fit {context.target}: {str(error).strip().splitlines()[-1]}"
            except KernelFault:
                pass  # the record has it

        self._tuner.do_bench, context.record = run_once, trial.record
        try:
            _bench(self._tuner, *self._args, config=config, **self._meta)
        finally:
            context.record, trial.seconds = tests, round(time.monotonic() - trial.record.started, 5)
        for number, (data, before) in enumerate(zip(self._memory(), self._before, strict=True)):
            if not np.array_equal(data, before):
                trial.written[number], data[:] = data.copy(), before
            state_of(self._storages[number][0]).may_be_unwritten = flags[number]
        return trial

    def _join(self, trial: _Trial, groups: list[list[_Trial]]) -> None:
        """A group is compared by its first member, which alone keeps its outputs."""
        for group in groups:
            if not self._compared or not self._agreement.difference(trial.written, group[0].written):
                group.append(trial)
                trial.written = {}
                return
        groups.append([trial])

    def _blame(self, group: Sequence[_Trial], most: Sequence[_Trial]) -> None:
        others = f"{most[0].name}{f' and {len(most) - 1} more' if most[1:] else ''}"
        cure = f"If its configs are meant to differ, give --km-uncompared {self._kernel}"
        message = f"{self._agreement.difference(group[0].written, most[0].written)} with {others}. {cure}"
        for trial in group:
            trial.record.add(
                Finding(check="configs-differ", message=message, kernel=self._kernel, place=self._kernel)
            )


def _tensors_in(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if isinstance(value, tuple | list):
            yield from _tensors_in({f"{name}[{number}]": member for number, member in enumerate(value)})
        elif (tensor := tensor_behind(value)) is not None:
            yield name, tensor
