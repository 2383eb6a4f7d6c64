"""What `--resume` and `--failed` keep of the run that is already in a folder, and what is left to do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelmatrix._base.errors import KernelMatrixError, NothingSelected, UsageError
from kernelmatrix._base.words import count
from kernelmatrix._model.job import Job
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Result
from kernelmatrix._results.folder import NEXT_RUN, last_begun, read_manifest, read_results
from kernelmatrix._results.writer import Start
from kernelmatrix._space.shard import pick
from kernelmatrix._suites.base import Code, cells_of, open_suite


def go_on_from_earlier(job: Job, starts: Sequence[Start]) -> list[Start]:
    """By all that is known before the build."""
    if job.failed:
        return _rerun_failures(job, starts)
    return [_resume(job, start) if job.resume else start for start in starts]


def last_failures(folder: Path, manifest: Manifest) -> set[str]:
    """With those that a rerun has taken out, and did not get to."""
    results = list(read_results(folder))
    return set(manifest.to_rerun).difference(r.id for r in results) | {r.id for r in results if r.bad}


def _resume(job: Job, start: Start) -> Start:
    if last_begun(start.folder) in (None, NEXT_RUN):
        return start
    earlier = read_manifest(start.folder)
    if subject := _change(start.manifest, earlier) or _other_part(start.manifest, earlier):
        if _is_left_over(job, earlier):
            return start
        raise _refusal(start, subject)
    kept = _results_of(start)
    to_do = [case for case in start.planned if case.id not in kept]
    to_rerun = set(earlier.to_rerun) - kept.keys()
    return replace(start, to_do=to_do, earlier=earlier, kept=kept, to_rerun=to_rerun, keeps_coverage=True)


def _rerun_failures(job: Job, planned: Sequence[Start]) -> list[Start]:
    wanted = _narrowed(job)
    starts, changes = [], []
    for start in planned:
        earlier = read_manifest(start.folder)
        change = _change(start.manifest, earlier)
        if not change and _other_part(start.manifest, earlier):
            raise UsageError(
                f"--failed: {start.folder} holds other instances than its shard has now. Did --durations change?"
            )
        failures = last_failures(start.folder, earlier)
        to_do = [
            case for case in start.planned if case.id in failures and (wanted is None or case.id in wanted)
        ]
        # After a change, the earlier results say nothing of what is there now.
        kept = {} if change else _results_of(start)
        for case in to_do:
            kept.pop(case.id, None)
        changes.append(change)
        starts.append(
            replace(start, to_do=to_do, earlier=earlier, kept=kept, to_rerun=failures - kept.keys())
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
    suite = open_suite(request)
    return {case.id for instance in pick(cells_of(suite, part), part.cell) for case in suite.cases(instance)}


def _results_of(start: Start) -> dict[str, Result]:
    """A case with two results has none, as either may be the wrong one."""
    planned = {case.id for case in start.planned}
    found: dict[str, Result] = {}
    for result in read_results(start.folder):
        if found.pop(result.id, None):
            planned.discard(result.id)
        elif result.id in planned:
            found[result.id] = result
    return found


def _change(now: Manifest, earlier: Manifest) -> str | None:
    if not now.operations.keys() & earlier.operations.keys():
        return "operation, or a release of kernelmatrix that kept no digest of it"
    return now.disagreement(earlier)


def _other_part(now: Manifest, earlier: Manifest) -> str | None:
    if (now.shard, now.cell, now.selection.keys()) != (earlier.shard, earlier.cell, earlier.selection.keys()):
        return "shard, cell or target"
    return None if earlier.instances.keys() <= now.instances.keys() else "split into shards"


def _is_left_over(job: Job, earlier: Manifest) -> bool:
    """From a nox call before the one that is resumed. That call would have replaced it."""
    return bool(job.nox and earlier.invocation and earlier.invocation != job.nox.invocation)


def _refusal(start: Start, subject: str) -> UsageError:
    return UsageError(f"--resume: {start.folder} holds a run with another {subject}. Give another --out.")


def with_code(job: Job, start: Start, code: Mapping[str, Code]) -> Start:
    """With the digests of what was just built, and without the results of other machine code."""
    start = _drop_other_code(job, start, code)
    entries = start.manifest.instances
    repros = {finding.repro for result in start.kept.values() for finding in result.findings}
    manifest = replace(
        start.manifest,
        instances={
            i: replace(e, resources=code[i].resources) if i in code else e for i, e in entries.items()
        },
        code={i: each.digest for i, each in code.items() if each.digest and (each.opaque or i in entries)},
        to_rerun=sorted(start.to_rerun),
        shrunk={r: found for r, found in start.earlier.shrunk.items() if r in repros}
        if start.earlier
        else {},
        excerpts=start.earlier.excerpts if start.earlier and start.kept else {},
    )
    return replace(start, manifest=manifest)


def _drop_other_code(job: Job, start: Start, code: Mapping[str, Code]) -> Start:
    """For an opaque instance, other code is a change of its source. Another may only have been in another batch."""
    if not (earlier := start.earlier) or not start.kept:
        return start
    before = earlier.code
    for instance, each in code.items():
        if each.failure and instance in before and instance in start.manifest.instances:
            raise KernelMatrixError(
                f"{instance} no longer builds, so {start.folder} stays as it is:\n{each.failure}"
            )
    changed = {
        i for i, each in code.items() if each.digest and (each.outdated or before.get(i) != each.digest)
    }
    if (
        job.resume
        and any(code[i].opaque and i in before for i in changed)
        and not _is_left_over(job, earlier)
    ):
        raise _refusal(start, "build of the machine code")
    dropped = {name: result for name, result in start.kept.items() if result.identifier in changed}
    if dropped:
        print(
            f"{count(len(dropped), 'result')} in {start.folder} no longer count: their machine code is another"
        )
    return replace(
        start,
        to_do=[*start.to_do, *(case for case in start.planned if job.resume and case.id in dropped)],
        kept={name: result for name, result in start.kept.items() if name not in dropped},
        to_rerun={*start.to_rerun, *(name for name, result in dropped.items() if result.bad)},
    )
