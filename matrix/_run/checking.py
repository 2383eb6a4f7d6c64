"""The cases of a run, from the build to their results."""

from collections.abc import Sequence

from kernelmatrix._build.builder import Build
from kernelmatrix._checks.controller import run_order
from kernelmatrix._checks.order import Order, Settings
from kernelmatrix._checks.programs import run_programs
from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Finding, Outcome, Status
from kernelmatrix._progress import stage
from kernelmatrix._run.building import build_with_bounds_checks, reason_to_skip
from kernelmatrix._run.earlier import Start
from kernelmatrix._run.evidence import Evidence
from kernelmatrix._run.job import Job
from kernelmatrix._run.plan import Plan
from kernelmatrix._run.recorder import Recorder

_SHOWN_UNBUILT = 50


def check_cases(job: Job, plan: Plan, starts: Sequence[Start], built: Build, evidence: Evidence) -> bool:
    """Returns whether each case to do has its result."""
    recorder = Recorder(job, starts, evidence)
    cases = _runnable(plan, [case for start in starts for case in start.to_do], built, recorder)
    settings = Settings(
        seed=job.seed,
        device=job.device,
        sanitize=job.sanitize,
        strict=job.strict,
        coverage=job.coverage,
        save_failures=job.save_failures,
        timeout=job.timeout,
        known_faults=job.known_faults,
    )
    code = {instance: entry.code for instance, entry in built.built.items()}
    bounded = (
        build_with_bounds_checks(built.units({case.instance for case in cases}), job.jobs)
        if job.strict
        else {}
    )
    if cases:
        with stage("preparing the device"):
            for device in plan.devices.values():
                device.prepare()
    with stage("checking", len(cases)) as progress:

        def receive(case: Case, outcome: Outcome) -> bool:
            if recorder.record(case, outcome):
                progress.advance()
            return recorder.may_go_on

        if job.request.ctest:
            run_programs(cases if recorder.may_go_on else [], settings, receive, jobs=job.jobs)
            return not recorder.left
        while cases and recorder.may_go_on:
            ordered = _in_reference_order(cases)
            order = Order(
                request=job.request,
                settings=settings,
                cases=ordered,
                code=code,
                bounded=bounded,
                files=plan.python_files,
            )
            run_order(order, receive, jobs=job.jobs, remotes=job.remotes)
            cases = recorder.unfinished()
    return not recorder.left


def _runnable(plan: Plan, cases: Sequence[Case], built: Build, recorder: Recorder) -> list[Case]:
    """The others get their results here."""
    runnable, unbuilt = [], []
    for case in cases:
        if reason := reason_to_skip(plan, case):
            device = plan.devices.get(case.instance.target.name)
            recorder.record(
                case,
                Outcome(status=Status.UNSUPPORTED, device=device.name if device else "none", reason=reason),
            )
        elif case.instance not in built.built:
            # Unless it failed, it was left out for a GPU that has more room now than it had a moment ago.
            message = built.failed.get(case.instance, "it was not built, as no case of it fitted the device")
            finding = Finding(input=case.inputs[0], check="compile", reason=message)
            recorder.record(case, Outcome(status=Status.ERROR, findings=[finding]))
            unbuilt.append(case.instance.identifier)
        else:
            runnable.append(case)
    for identifier in list(dict.fromkeys(unbuilt))[:_SHOWN_UNBUILT]:
        print(f"  does not compile: {identifier}")
    return runnable


def _in_reference_order(cases: Sequence[Case]) -> list[Case]:
    """The cases that share inputs and references side by side, so that a worker computes them once."""
    runs: dict[tuple[str, str], dict[object, list[Case]]] = {}
    for case in cases:
        by_problem = runs.setdefault((case.instance.target.name, case.instance["dtype"]), {})
        by_problem.setdefault(case.problem, []).append(case)
    return [
        case
        for by_problem in runs.values()
        for alike in by_problem.values()
        for case in sorted(alike, key=lambda case: case.instance.name)
    ]
