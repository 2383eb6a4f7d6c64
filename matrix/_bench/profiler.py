"""Verify every case, then measure the instances that failed none."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial

from kernelmatrix._base.progress import stage
from kernelmatrix._bench.timer import open_timer
from kernelmatrix._build.builder import Build
from kernelmatrix._build.recipe import source_folders
from kernelmatrix._coverage.lines import Costs, Coverage
from kernelmatrix._coverage.sources import costs_of, coverage_of
from kernelmatrix._device.context import Context
from kernelmatrix._device.gpus.gpu import BoundKernel, Gpu
from kernelmatrix._device.profile import Profile
from kernelmatrix._device.steps import steps_of
from kernelmatrix._dispatch.tuning import rivals, traits
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import Tensor
from kernelmatrix._model.results import Status
from kernelmatrix._model.strides import blank_like, copy_with_strides
from kernelmatrix._space.select import Selection
from kernelmatrix._suites.operations.check import Checker

_LOST = "not run: an earlier case cost this process its GPU"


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
    counts: Costs | None = None
    #: With `counts`: the same by source line, and the occupancy.
    lines: Coverage | None = None

    @property
    def failed(self) -> bool:
        return self.status in (Status.FAILED, Status.ERROR)

    @property
    def cost(self) -> float:
        return self.counts.steps if self.counts else self.seconds or float("inf")


@dataclass
class _FirstInput:
    """What a case's launches did on it. Of each tensor it keeps the layout, not the data."""

    case: Case
    context: Context
    tensors: dict[str, Tensor] = field(default_factory=dict)
    profile: Profile = field(default_factory=Profile)

    def note(self, tensors: Mapping[str, Tensor]) -> None:
        if not self.tensors and self.context.record.launches:
            self.tensors = {
                name: Tensor(blank_like(each.array), each.access) for name, each in tensors.items()
            }
            for counts in () if self.case.derived else self.context.record.outcome(self.context.name).counts:
                self.profile.add(counts._replace(folders=source_folders(self.case.instance)))


def contest_of(case: Case) -> tuple[str, str, str, str]:
    """Cases of one contest compute the same thing, so their times compare."""
    return case.instance.operation.name, case.instance.target.name, traits(case.instance), str(case.problem)


def plan_cases(selection: Selection, *, with_rivals: bool) -> list[Case]:
    """Contest by contest, so that each reference is computed once."""
    contests: dict[object, dict[str, Case]] = {}
    for case in (case for instance in selection.instances for case in selection.cases(instance)):
        contest = contests.setdefault((contest_of(case), case.derived), {})
        if with_rivals and not contest and not case.derived:
            contest |= {
                rival.name: case._replace(instance=rival) for rival in rivals(case.instance, case.problem)
            }
        contest[case.instance.name] = case
    return [case for contest in contests.values() for case in contest.values()]


def measure(
    cases: Sequence[Case], built: Build, devices: Mapping[str, Context], seed: int
) -> list[Measurement]:
    """One for each case that is not derived, and for each derived one that failed."""
    checker = Checker(seed)
    verified = list(_verify(cases, built, devices, checker))
    faulty = {result.case.instance: result.case for result, _ in verified if result.failed}
    shown = [(result, observed) for result, observed in verified if result.failed or not result.case.derived]
    results = []
    with _Stopwatch(built, seed) as stopwatch, stage("measuring", len(shown)) as progress:
        for result, observed in shown:
            if result.status is not Status.PASSED:
                pass
            elif failure := faulty.get(result.case.instance):
                reason = f"not measured: the instance fails {failure.problem}"
                result = replace(result, status=Status.FAILED, reason=reason)
            elif observed.context.is_lost:
                result = replace(result, status=Status.ERROR, reason=_LOST)
            elif not observed.tensors:
                result = replace(result, status=Status.UNSUPPORTED, reason="it launches nothing")
            elif observed.context.gpu:
                result = stopwatch.time(result, observed.context.gpu, observed.tensors)
            else:
                result = _with_counts(result, observed.profile)
            results.append(result)
            progress.advance()
    return results


def _with_counts(result: Measurement, profile: Profile) -> Measurement:
    instance, counts = result.case.instance, Costs()
    for kernels in profile.kernels.values():
        for kernel in kernels.values():
            counts.add(costs_of(kernel.steps(), instance.target.wave))
    return replace(result, counts=counts, lines=coverage_of(profile))


def _verify(
    cases: Sequence[Case], built: Build, devices: Mapping[str, Context], checker: Checker
) -> Iterator[tuple[Measurement, _FirstInput]]:
    with stage("verifying", len(cases)) as progress:
        for case in cases:
            device = devices[case.instance.target.name]
            observed = _FirstInput(case, device)
            checker.watch = observed.note
            if device.is_lost or case.instance in built.failed:
                status, reason = Status.ERROR, built.failed.get(case.instance, _LOST)
            else:
                outcome = checker.check(case, built.built[case.instance].kernels, device)
                status = outcome.status
                reason = next((f"on {f.input}: {f.reason}" for f in outcome.findings), outcome.reason or "")
            nbytes = sum(t.array.nbytes * (1 + (t.access == "readwrite")) for t in observed.tensors.values())
            yield (
                Measurement(case=case, device=device.name, status=status, reason=reason, nbytes=nbytes),
                observed,
            )
            progress.advance()


class _Stopwatch(ExitStack):
    """Times cases on their plainest input. The cases of a contest share their tensors and their floor."""

    def __init__(self, built: Build, seed: int) -> None:
        super().__init__()
        self._built, self._seed = built, seed
        self._timer = cache(lambda gpu: self.enter_context(open_timer(gpu)))
        self._contest: object = None
        self._tensors: dict[str, Tensor] = {}
        self._floor = 0.0

    def time(self, result: Measurement, gpu: Gpu, hollow: Mapping[str, Tensor]) -> Measurement:
        instance, problem, names, _ = result.case
        if self._contest != contest_of(result.case):
            self._contest, self._floor = contest_of(result.case), self._timer(gpu).copy(result.nbytes)
            inputs = instance.operation.make_inputs(names[0], instance, problem, self._seed)
            self._tensors = {
                name: Tensor(copy_with_strides(inputs.get(name, array), array), access)
                for name, (array, access, *_) in hollow.items()
            }
        launch = instance.operation.launch(instance, problem)
        kernel = BoundKernel(gpu, steps_of(self._built.built[instance].kernels, launch))
        with gpu.holding(launch, self._tensors) as addresses:
            seconds = self._timer(gpu).time(partial(kernel, addresses))
        return replace(result, seconds=seconds, floor=self._floor)
