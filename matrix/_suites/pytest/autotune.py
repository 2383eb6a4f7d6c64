"""Autotuning as a matrix: every config runs from the same inputs, and is a case of its own.

The emulator's time says nothing of a GPU's, so the test goes on with the first config that most others agree with.
The arguments keep what the configs leave in them, as after a GPU's timing runs.
"""

import math
import random
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from importlib import import_module
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._device.context import Context
from kernelmatrix._device.emulator.module import Ran
from kernelmatrix._device.record import Record
from kernelmatrix._model.findings import Finding, KernelFault
from kernelmatrix._model.manifest import DEFAULT_SEED
from kernelmatrix._suites.pytest.agreement import Agreement
from kernelmatrix._suites.pytest.names import case_of_config
from kernelmatrix._torch.library import torch
from kernelmatrix._torch.tensors import bytes_of, storages_of, tensors_in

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
        if not any(config is each for each in getattr(tuner, "_km_configs", ())):  # a library's own search
            tuner._km_configs, tuner._km_choice = [config], None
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
        if isinstance(tuner.cache, dict):  # a library's own store may be the user's database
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
        torch.cuda.synchronize()  # as Triton's timing does
        self._storages = storages_of(dict(tensors_in({**tuner.nargs, **meta})))
        #: A copy on the device knows which of its bytes are initialised.
        self._saved = [storage.clone() for storage, _ in self._storages]
        self._before = [_contents(storage) for storage in self._saved]
        #: By the number of a storage, its bytes with the changes of all configs so far.
        self._left: dict[int, NDArray[np.uint8]] = {}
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
            for number, left in self._left.items():
                bytes_of(self._storages[number][0])[:] = left
        finally:
            for trial in self._trials:
                outcome = replace(trial.record.program_outcome(skipped=trial.gated), seconds=trial.seconds)
                self._context.record.add_derived(trial.name, outcome)
        return next((trial for trial in most if not trial.gated), most[0]).config

    def _sample(self, size: int | None) -> Iterator[Any]:
        """It goes on past `size` until a config has fitted."""
        configs = self._tuner._km_configs
        if not size or size >= len(configs):
            yield from configs
            return
        self._context.record.note("--km-configs took a sample of the autotuned configs, not all")
        order = random.Random(DEFAULT_SEED).sample(range(len(configs)), len(configs))
        yield from (configs[number] for number in sorted(order[:size]))
        yield from takewhile(
            lambda _: all(trial.gated for trial in self._trials), (configs[number] for number in order[size:])
        )

    def _changes(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        for number, (storage, _) in enumerate(self._storages):
            if not np.array_equal(data := _contents(storage), self._before[number]):
                yield number, data

    def _try(self, config: Any) -> _Trial:
        __tracebackhide__ = True
        settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
        name = f"{self._kernel}({', '.join(f'{key}={value}' for key, value in settings.items())})"
        for (storage, _), saved in zip(self._storages, self._saved, strict=True):
            storage.copy_(saved)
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

        def look_first(*args: Any, **kwargs: Any) -> None:
            """The tuner's own hook may put an output back as it was."""
            trial.written = dict(self._changes())
            post_hook(*args, **kwargs)

        post_hook, trial.record.spent = self._tuner.post_hook, tests.spent
        self._tuner.do_bench, self._tuner.post_hook, context.record = run_once, look_first, trial.record
        try:
            _bench(self._tuner, *self._args, config=config, **self._meta)
        finally:
            context.record, trial.seconds = tests, round(time.monotonic() - trial.record.started, 5)
            self._tuner.post_hook, tests.spent = post_hook, trial.record.spent
        if trial.record.too_large:
            context.conclude(Ran([trial.record.too_large], False))
        for number, data in self._changes():
            self._left[number] = np.where(data != self._before[number], data, self._left.get(number, data))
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


def _contents(storage: Any) -> NDArray[np.uint8]:
    """What is not initialised reads as NaN."""
    return np.asarray(torch.empty(0, dtype=torch.uint8, device="cuda").set_(storage).cpu())
