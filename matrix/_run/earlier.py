"""What `--resume` and `--failed` keep of the run that is already in a folder, and what is left to do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelmatrix._build.builder import Build
from kernelmatrix._build.recipe import CompileError
from kernelmatrix._errors import NothingSelected, UsageError
from kernelmatrix._model.case import Case
from kernelmatrix._model.manifest import FAILURES_ONLY, Manifest
from kernelmatrix._model.results import Result
from kernelmatrix._ops import select
from kernelmatrix._report.folder import RUN, read_manifest, read_planned, read_results
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import Plan, Portion
from kernelmatrix._words import count
from kernelmatrix.operation import Instance


@dataclass(frozen=True, kw_only=True)
class Start:
    """How a folder begins. A case that is neither kept nor to do stays planned, and not run."""

    portion: Portion
    to_do: Sequence[Case]
    #: The run that it goes on from, if any.
    earlier: Manifest | None = None
    #: By id, the earlier results that still stand.
    kept: Mapping[str, Result] = field(default_factory=dict)
    #: The earlier failures that have no result now.
    to_rerun: Collection[str] = ()


def find_starts(job: Job, plan: Plan) -> list[Start]:
    """By all that is known before the build."""
    if job.failed:
        return _rerun_failures(job, plan)
    return [_resume(job, p) if job.resume else Start(portion=p, to_do=p.cases) for p in plan.portions]


def last_failures(folder: Path, manifest: Manifest) -> set[str]:
    """With those that a rerun has taken out, and did not get to."""
    results = list(read_results(folder))
    old_rerun = manifest.sample == FAILURES_ONLY
    taken_out = set(read_planned(folder) if old_rerun else manifest.to_rerun)
    return taken_out.difference(result.id for result in results) | {
        result.id for result in results if result.bad
    }


def _resume(job: Job, portion: Portion) -> Start:
    if not (portion.folder / RUN).exists():
        return Start(portion=portion, to_do=portion.cases)
    earlier = read_manifest(portion.folder)
    if subject := _other_part(portion, earlier) or portion.manifest.disagreement(earlier):
        if _is_left_over(job, earlier):
            return Start(portion=portion, to_do=portion.cases)
        raise _refusal(portion, subject)
    kept = _results_of(portion)
    to_do = [case for case in portion.cases if case.id not in kept]
    return Start(
        portion=portion, to_do=to_do, earlier=earlier, kept=kept, to_rerun=set(earlier.to_rerun) - kept.keys()
    )


def _rerun_failures(job: Job, plan: Plan) -> list[Start]:
    wanted = _narrowed(job)
    starts, changes = [], []
    for portion in plan.portions:
        earlier = read_manifest(portion.folder)
        change = portion.manifest.disagreement(earlier)
        if not change and not earlier.operations:
            change = "release of kernelmatrix"
        if not change and _other_part(portion, earlier):
            raise UsageError(
                f"--failed: {portion.folder} holds other instances than its shard has now. Did --durations change?"
            )
        failures = last_failures(portion.folder, earlier)
        to_do = [
            case for case in portion.cases if case.id in failures and (wanted is None or case.id in wanted)
        ]
        # After a change, the earlier results say nothing of what is there now.
        kept = {} if change else _results_of(portion)
        for case in to_do:
            kept.pop(case.id, None)
        changes.append(change)
        if change:
            earlier = replace(earlier, code={})
        starts.append(
            Start(portion=portion, to_do=to_do, earlier=earlier, kept=kept, to_rerun=failures - kept.keys())
        )
    if not any(start.to_do for start in starts):
        raise NothingSelected(f"--failed: no selected case failed in {job.out}.")
    if subject := next(filter(None, changes), None):
        print(f"the last run had another {subject}, so its passes now count as not run")
    return starts


def _narrowed(job: Job) -> set[str] | None:
    if not job.rerun_only:
        return None
    request, part = job.rerun_only
    selection = select(request)
    return {case.id for instance in part.pick(part.cells(selection)) for case in selection.cases(instance)}


def _results_of(portion: Portion) -> dict[str, Result]:
    """A case with two results has none, as either may be the wrong one."""
    planned = {case.id for case in portion.cases}
    found: dict[str, Result] = {}
    for result in read_results(portion.folder):
        if found.pop(result.id, None):
            planned.discard(result.id)
        elif result.id in planned:
            found[result.id] = result
    return found


def _other_part(portion: Portion, earlier: Manifest) -> str | None:
    now = portion.manifest
    if not earlier.operations:
        return "release of kernelmatrix, which kept no digest of the operation"
    if (now.shard, now.cell, now.selection.keys()) != (earlier.shard, earlier.cell, earlier.selection.keys()):
        return "shard, cell or target"
    if now.selection == earlier.selection and not earlier.instances.keys() <= now.instances.keys():
        return "split into shards"
    return None


def _is_left_over(job: Job, earlier: Manifest) -> bool:
    """From a nox call before the one that is resumed. That call would have replaced it."""
    return bool(job.nox and earlier.invocation and earlier.invocation != job.nox.invocation)


def _refusal(portion: Portion, subject: str) -> UsageError:
    return UsageError(f"--resume: {portion.folder} holds a run with another {subject}. Give another --out.")


def drop_other_code(job: Job, start: Start, built: Build, opaque: Collection[Instance]) -> Start:
    """Without the results of machine code that is not what was just built.

    For an `opaque` instance that is a change of its source. Another may only have been in another batch.
    """
    if not (earlier := start.earlier) or not start.kept:
        return start
    before = earlier.code
    for instance, message in built.failed.items():
        if instance.identifier in before and instance.identifier in start.portion.manifest.instances:
            raise CompileError(
                f"{instance.identifier} no longer builds, so {start.portion.folder} stays as it is:\n{message}"
            )
    changed = {i.identifier for i, entry in built.built.items() if before.get(i.identifier) != entry.digest}
    rebuilt = any(i.identifier in changed and i.identifier in before for i in opaque)
    if job.resume and rebuilt and not _is_left_over(job, earlier):
        raise _refusal(start.portion, "build of the machine code")
    dropped = {name: result for name, result in start.kept.items() if result.identifier in changed}
    if dropped:
        print(
            f"{count(len(dropped), 'result')} in {start.portion.folder} no longer count: their machine code is another"
        )
    again = [case for case in start.portion.cases if job.resume and case.id in dropped]
    return replace(
        start,
        to_do=[*start.to_do, *again],
        kept={name: result for name, result in start.kept.items() if name not in dropped},
        to_rerun={*start.to_rerun, *(name for name, result in dropped.items() if result.bad)},
    )
