"""Verify every case, then measure the instances that failed none."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._build.builder import Build
from kernelmatrix._checks.check import Checker
from kernelmatrix._devices.base import Device, Tensor
from kernelmatrix._devices.gpu import BoundKernel, Gpu
from kernelmatrix._dispatch.timer import open_timer
from kernelmatrix._dispatch.tuning import rivals, traits
from kernelmatrix._emulator import Counts
from kernelmatrix._report import terminal
from kernelmatrix._report.results import Status
from kernelmatrix._space.cases import Case
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import CodeObject, Launch


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A case with `seconds` from a GPU, `counts` from the emulator, or the `reason` that it has neither."""

    case: Case
    device: str
    status: Status
    reason: str = ""
    #: What a launch must move at least: every input and output once.
    nbytes: int = 0
    seconds: float | None = None
    floor: float | None = None
    counts: Counts | None = None

    @property
    def cost(self) -> float:
        return self.counts.instructions if self.counts else self.seconds or float("inf")


@dataclass
class _Witness:
    """A device that notes a case's first launch. Of each tensor it keeps the shape, not the data."""

    device: Device
    name: str
    tensors: dict[str, Tensor] = field(default_factory=dict)
    counts: object = None

    def prepare(self) -> None:
        self.device.prepare()

    def too_large(self, nbytes: int, work: int) -> str | None:
        return self.device.too_large(nbytes, work)

    def run(self, code: CodeObject, launch: Launch, tensors: Mapping[str, Tensor]) -> None:
        counts = self.device.run(code, launch, tensors)
        if not self.tensors:
            self.counts = counts
            for name, tensor in tensors.items():
                hollow = np.broadcast_to(np.zeros((), tensor.array.dtype), tensor.array.shape)
                self.tensors[name] = replace(tensor, array=hollow)


def race_of(case: Case) -> tuple[str, str, str, str]:
    """Cases of one race compute the same thing, so their times compare."""
    return case.instance.operation.name, case.instance.target.name, traits(case.instance), str(case.problem)


def plan_cases(selection: Selection, *, with_rivals: bool) -> list[Case]:
    """Race by race, so that each reference is computed once."""
    races: dict[object, dict[str, Case]] = {}
    for case in (case for instance in selection.instances for case in selection.cases(instance)):
        race = races.setdefault((race_of(case), case.derived), {})
        if with_rivals and not race and not case.derived:
            race |= {
                rival.name: case._replace(instance=rival) for rival in rivals(case.instance, case.problem)
            }
        race[case.instance.name] = case
    return [case for race in races.values() for case in race.values()]


def measure(
    cases: Sequence[Case], built: Build, devices: Mapping[str, Device], seed: int
) -> list[Measurement]:
    """One for each case that is not derived, and for each derived one that failed."""
    checker = Checker(seed)
    verified = list(_verify(cases, built, devices, checker))
    faulty = {m.case.instance: m.case for m, _ in verified if m.status in (Status.FAILED, Status.ERROR)}
    results = []
    with ExitStack() as stack, terminal.progress("measuring", len(verified)) as advance:
        timer_of = cache(lambda gpu: stack.enter_context(open_timer(gpu)))
        floor_of = cache(lambda gpu, nbytes: timer_of(gpu).copy(nbytes))
        inputs_of = lru_cache(maxsize=1)(lambda race: _plainest_inputs(firsts[race], seed))
        firsts = {race_of(case): case for case in reversed(cases) if not case.derived}
        for result, witness in verified:
            advance(1)
            case, instance, device = result.case, result.case.instance, witness.device
            if result.status is not Status.PASSED:
                results += [result] * (not case.derived or result.status is not Status.UNSUPPORTED)
            elif case.derived:
                continue
            elif instance in faulty:
                reason = f"not measured: the instance fails {faulty[instance].problem}"
                results.append(replace(result, status=Status.FAILED, reason=reason))
            elif checker.device_lost:
                results.append(replace(result, status=Status.ERROR, reason=_LOST))
            elif not witness.tensors:
                results.append(replace(result, status=Status.UNSUPPORTED, reason="it launches nothing"))
            elif isinstance(device, Gpu):
                inputs = inputs_of(race_of(case))
                tensors = {k: replace(t, array=inputs.get(k, t.array)) for k, t in witness.tensors.items()}
                floor = floor_of(device, result.nbytes)
                launch = instance.operation.launch(instance, case.problem)
                kernel = BoundKernel(device, built.built[instance].code, launch)
                with device.holding(launch, {k: _writable(t) for k, t in tensors.items()}) as addresses:
                    seconds = timer_of(device).time(partial(kernel, addresses))
                results.append(replace(result, seconds=seconds, floor=floor))
            else:
                assert isinstance(witness.counts, Counts)
                results.append(replace(result, counts=witness.counts))
    return results


_LOST = "not run: an earlier case cost this process its GPU"


def _verify(
    cases: Sequence[Case], built: Build, devices: Mapping[str, Device], checker: Checker
) -> Iterator[tuple[Measurement, _Witness]]:
    with terminal.progress("verifying", len(cases)) as advance:
        for case in cases:
            device = devices[case.instance.target.name]
            witness = _Witness(device, device.name)
            if checker.device_lost or case.instance in built.failed:
                status, reason = Status.ERROR, built.failed.get(case.instance, _LOST)
            else:
                outcome = checker.check(case, built.built[case.instance].code, witness)
                status = outcome.status
                reason = next((f"on {f.input}: {f.reason}" for f in outcome.findings), outcome.reason or "")
            nbytes = sum(t.array.nbytes * (1 + (t.access == "readwrite")) for t in witness.tensors.values())
            yield (
                Measurement(case=case, device=device.name, status=status, reason=reason, nbytes=nbytes),
                witness,
            )
            advance(1)


def _plainest_inputs(case: Case, seed: int) -> Mapping[str, NDArray[Any]]:
    return case.instance.operation.make_inputs(case.inputs[0], case.instance, case.problem, seed)


def _writable(tensor: Tensor) -> Tensor:
    return replace(tensor, array=np.array(tensor.array, order="C", copy=tensor.access != "read" or None))
