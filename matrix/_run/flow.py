"""The run, a line for each stage."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from kernelmatrix._build.builder import Build, build
from kernelmatrix._checks.check import Checker, why_unsupported
from kernelmatrix._checks.controller import run_order
from kernelmatrix._checks.order import Order, Settings
from kernelmatrix._checks.shrink import can_shrink, shrink
from kernelmatrix._devices import open_device
from kernelmatrix._devices.base import Device
from kernelmatrix._errors import Exit, UsageError
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import KnownFault, unmatched
from kernelmatrix._model.results import Finding, Outcome, Status
from kernelmatrix._ops import select
from kernelmatrix._report import terminal
from kernelmatrix._report.folder import Journal, Run, write_run
from kernelmatrix._report.groups import Group, group_failures
from kernelmatrix._report.merge import remove_reports, write_reports
from kernelmatrix._report.terminal import count
from kernelmatrix._report.verdict import Tally, judge
from kernelmatrix._run.earlier import take_up
from kernelmatrix._run.job import Job, device_kind
from kernelmatrix._run.recorder import Recorder
from kernelmatrix._space.select import Selection
from kernelmatrix._space.shard import cell_of
from kernelmatrix.operation import Instance

Devices = Mapping[str, Device]


def run_tests(job: Job) -> Exit:
    selection = select(job.request)
    cells = job.slice.cells(selection)
    instances = job.slice.pick(cells)
    cases: Sequence[Case] = [case for instance in instances for case in selection.cases(instance)]
    _print_plan(job, selection, instances, cases)
    devices = _open_devices(job, instances)
    run = job.manifest(selection, cells, devices)
    with _lock(job.out):
        cases, kept = take_up(job, run, cases)
        remove_reports(job.out)
        with Journal(job.out, run, (case.id for case in cases), kept) as journal:
            recorder = Recorder(job, journal, kept)
            done = {result.id for result in kept}
            runnable = _set_aside_unsupported([c for c in cases if c.id not in done], devices, recorder)
            built = build_with_progress(dict.fromkeys(case.instance for case in runnable), job.jobs)
            _note_resources(job, run, built)
            _check(job, _set_aside_unbuilt(runnable, built, recorder), built, devices, recorder)
        tally = recorder.tally
        groups = group_failures(tally.with_findings, {k: v["values"] for k, v in run["instances"].items()})
        run["shrunk"].update(_shrink_groups(job, groups, cases, built, devices))
        answered = instances if run["sample"] == job.request.sample else {case.instance for case in cases}
        verdict = judge(
            tally, len(cases), (i.identifier for i in answered), _stale(job, run, selection, tally)
        )
        run["devices"] = run["devices"] or dict.fromkeys(run["selection"], " and ".join(tally.devices))
        run["device_kinds"] = run["device_kinds"] or _kinds_seen(run, tally)
        write_run(job.out, run | {"exit": verdict.exit})
        page = write_reports(job.out)
    terminal.print_groups(groups, run["shrunk"])
    terminal.print_verdict(verdict, f"{terminal.sample_note(run['sample'])}; results in {page or job.out}")
    return verdict.exit


def build_with_progress(instances: Iterable[Instance], jobs: int) -> Build:
    instances = list(instances)
    with terminal.progress("compiling", len(instances)) as advance:
        built = build(instances, jobs=jobs, advance=advance)
    failed = f", {len(built.failed):,} failed" if built.failed else ""
    print(
        f"build: {built.compiled:,} compiled, {len(built.built) - built.compiled:,} cached{failed}",
        flush=True,
    )
    return built


def _print_plan(job: Job, selection: Selection, instances: Sequence[Instance], cases: Sequence[Case]) -> None:
    terminal.print_gate(selection.spaces)
    derived = sum(case.derived for case in cases)
    where = ["shard {}/{}".format(*job.slice.shard)] * (job.slice.shard[1] > 1) + [job.slice.cell or ""]
    print(
        f"{', '.join(filter(None, where)) or 'selected'}: {count(len(instances), 'instance')}, "
        f"{count(len(cases) - derived, 'case')} and {derived:,} derived{terminal.sample_note(job.request.sample)}",
        flush=True,
    )
    if not instances:
        print(f"this shard is empty: the selection has only {count(len(selection.instances), 'instance')}")


def _open_devices(job: Job, instances: Sequence[Instance]) -> Devices:
    """Remote workers choose their own."""
    targets = dict.fromkeys(instance.target for instance in instances if not job.remotes)
    devices = {target.name: open_device(target, job.device, sanitize=job.sanitize) for target in targets}
    for target, device in devices.items():
        print(f"device for {target}: {device.name}", flush=True)
    return devices


def _lock(out: Path) -> FileLock:
    """Two runs into one folder take turns."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UsageError(f"--out {out}: {error.strerror}. Give a folder that can be written.") from None
    return FileLock(out / ".lock")


def _set_aside_unsupported(cases: Sequence[Case], devices: Devices, recorder: Recorder) -> list[Case]:
    rest = []
    for case in cases:
        device = devices.get(case.instance.target.name)
        if reason := why_unsupported(case, device):
            name = device.name if device else "none"
            recorder.record(case, Outcome(status=Status.UNSUPPORTED, device=name, reason=reason))
        else:
            rest.append(case)
    return rest


def _set_aside_unbuilt(cases: Sequence[Case], built: Build, recorder: Recorder) -> list[Case]:
    for case in cases:
        if message := built.failed.get(case.instance):
            finding = Finding(input=case.inputs[0], check="compile", reason=message)
            recorder.record(case, Outcome(status=Status.ERROR, findings=[finding]))
    for instance in list(built.failed)[:50]:
        print(f"  does not compile: {instance.identifier}")
    return [case for case in cases if case.instance in built.built]


def _note_resources(job: Job, run: Run, built: Build) -> None:
    for instance, entry in built.built.items():
        run["instances"][instance.identifier]["resources"] = entry.resources
    write_run(job.out, run)


def _check(job: Job, cases: list[Case], built: Build, devices: Devices, recorder: Recorder) -> None:
    if not cases or not recorder.may_go_on:
        return
    for device in devices.values():
        device.prepare()
    settings = Settings(
        seed=job.seed, device=job.device, sanitize=job.sanitize, keep_going=bool(job.known_faults)
    )
    code = {instance: entry.code for instance, entry in built.built.items()}
    with terminal.progress("checking", len(cases)) as advance:

        def receive(case: Case, outcome: Outcome) -> bool:
            recorder.record(case, outcome)
            advance(1)
            return recorder.may_go_on

        order = Order(request=job.request, settings=settings, cases=_in_reference_order(cases), code=code)
        run_order(order, receive, jobs=job.jobs, remotes=job.remotes)


def _in_reference_order(cases: Sequence[Case]) -> list[Case]:
    """The cases that share inputs and references side by side, so that a worker computes them once."""
    runs: dict[tuple[str, str], dict[object, list[Case]]] = {}
    for case in cases:
        runs.setdefault((case.instance.target.name, case.instance["dtype"]), {}).setdefault(
            case.problem, []
        ).append(case)
    return [
        case
        for by_problem in runs.values()
        for alike in by_problem.values()
        for case in sorted(alike, key=lambda case: case.instance.name)
    ]


def _shrink_groups(
    job: Job, groups: Sequence[Group], cases: Sequence[Case], built: Build, devices: Devices
) -> Iterator[tuple[str, dict[str, Any]]]:
    """For the first failure of each group that is shown: its `repro`, and the smallest problem like it."""
    checker = Checker(job.seed)
    for group in groups[: terminal.SHOWN_GROUPS]:
        result, finding = group.members[0]
        device = devices.get(result.target)
        if not device or result.status is not Status.FAILED or not can_shrink(finding, device):
            continue
        case = next(case for case in cases if case.instance.name == result.instance and case.id == result.id)
        if entry := built.built.get(case.instance):
            case, smallest = shrink(case, finding, entry.code, device, checker)
            repro = job.repro(case, finding.input, device.name)
            yield (
                finding.repro,
                {
                    "problem": str(case.problem),
                    "reason": smallest.reason,
                    "window": smallest.window,
                    "repro": repro,
                },
            )


def _stale(job: Job, run: Run, selection: Selection, tally: Tally) -> list[KnownFault]:
    """A cell can tell only for the entries that cover no instance of another cell. A merge tells the rest."""
    if not job.known_faults or not run["whole"] or job.slice.shard[1] > 1:
        return []
    elsewhere = [i.identifier for i in selection.instances if job.slice.cell not in (None, cell_of(i))]
    return [f for f in unmatched(job.known_faults, tally.with_findings) if not any(map(f.covers, elsewhere))]


def _kinds_seen(run: Run, tally: Tally) -> dict[str, str]:
    kinds = " and ".join(sorted({device_kind(name) for name in tally.devices}))
    return dict.fromkeys(run["selection"], kinds) if kinds else {}
