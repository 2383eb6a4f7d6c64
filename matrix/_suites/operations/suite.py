"""The instances of operations: selected, built, and checked against their references."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_files
from kernelmatrix._base.errors import KernelMatrixError, OperationError
from kernelmatrix._base.progress import stage
from kernelmatrix._build.builder import take_fingerprints
from kernelmatrix._build.fingerprint import Fingerprint
from kernelmatrix._build.launched import launched_by
from kernelmatrix._build.recipe import source_folders
from kernelmatrix._build.units import Unit, recipe_key, unit_text
from kernelmatrix._code.tables import complete_digests
from kernelmatrix._device.context import open_context
from kernelmatrix._device.record import Record
from kernelmatrix._model.case import Case
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.job import Job
from kernelmatrix._model.launch import Kernel
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Shrunk
from kernelmatrix._model.parts import case_key, cell_and_tile, size_of
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import EMULATOR, Outcome, Planned, Result, Status, status_of
from kernelmatrix._ops import select
from kernelmatrix._ops.identity import python_files, reference_digest
from kernelmatrix._space.shard import Load, microseconds
from kernelmatrix._suites.base import Code, Receiver, new_manifest, selected
from kernelmatrix._suites.operations.assignment import Assignment
from kernelmatrix._suites.operations.building import build_and_say, is_opaque, with_bounds_checks
from kernelmatrix._suites.operations.check import why_unsupported, without_running
from kernelmatrix._suites.operations.describe import (
    describe_gate,
    describe_operations,
    print_gate,
    settings_of,
)
from kernelmatrix._suites.operations.shrinking import can_shrink, shrink_failures
from kernelmatrix.operation import Instance

#: Of a case, beside its launches.
_TEST_SECONDS = 0.001
_SHOWN_UNBUILT = 50


def entry_of(instance: Instance) -> InstanceEntry:
    cell, tile = cell_and_tile(instance)
    return InstanceEntry(cell=cell, tile=tile, values=instance.values)


class Operations:
    def __init__(self, request: Request) -> None:
        self.selection = selection = select(request)
        self.notes = selection.notes
        self.by_identifier = {instance.identifier: instance for instance in selection.instances}
        self.instances: Mapping[str, InstanceEntry] = {
            i: entry_of(each) for i, each in self.by_identifier.items()
        }
        self._cases_of = cache(
            lambda name: {str(c.problem): c for c in selection.cases(self.by_identifier[name])}
        )
        self.root = Path.cwd()
        self._bases: dict[str, list[str]] = {}
        self._reference_digest = cache(reference_digest)
        self._code: dict[Instance, Sequence[Kernel]] = {}
        self._preparing = ThreadPoolExecutor(1)

    def cases(self, instance: str) -> list[Planned]:
        return [case.planned for case in self.selection.cases(self.by_identifier[instance])]

    def loads(self) -> list[Load]:
        alike: dict[Hashable, int] = {}
        loads = []
        for identifier, instance in self.by_identifier.items():
            if (key := case_key(instance)) not in alike:
                alike[key] = sum(
                    microseconds(_TEST_SECONDS + len(case.inputs) * size_of(instance, case.problem).seconds)
                    for case in self.selection.cases(instance)
                )
            operation = instance.operation
            shared = [instance.values[axis] for axis in operation.reference_axes or ()]
            kin = operation.name, self.instances[identifier].cell, shared
            loads.append(Load(identifier, instance.target.name, kin, alike[key]))
        return loads

    def describe(self, job: Job, instances: Sequence[str]) -> Manifest:
        selection, own = self.selection, [self.by_identifier[name] for name in instances]
        operations = describe_operations(selection)
        users = {instance.operation for instance in own if instance.operation._file}
        self._job = job
        self._files = {str(p): digest_of_files([p]) for each in users for p in python_files(each)}
        print_gate(selection)
        for name, tested in operations.items():
            print(f"testing the operation {name} ({tested.origin}), with {tested.kernel}")
        # Remote workers choose their own devices.
        targets = dict.fromkeys(instance.target for instance in own if not job.remotes)
        self._contexts = {
            t.name: open_context(t, job.device, replace(job.checks, coverage=False)) for t in targets
        }
        for target, context in self._contexts.items():
            print(f"device for {target}: {context.name}", flush=True)
        self._fingerprints = take_fingerprints(own)
        return new_manifest(
            "operations",
            job.checks,
            selected(
                (name, self.cases(name), settings_of(each)) for name, each in self.by_identifier.items()
            ),
            {target: context.name for target, context in self._contexts.items()},
            operations=operations,
            sources={
                str(k): each.digest for k, each in self._fingerprints.items() if isinstance(each, Fingerprint)
            },
            gate=[describe_gate(space, selection.instances) for space in selection.spaces],
        )

    def digest(self, kept: Sequence[Result], to_do: Sequence[Planned]) -> dict[str, Code]:
        job = self._job
        opaque = dict.fromkeys(i for i in self.selection.instances if is_opaque(i, self._fingerprints))
        answered = (
            self.by_identifier[each.identifier] for each in kept if each.status is not Status.UNSUPPORTED
        )
        needed = opaque | dict.fromkeys(answered)
        for case in map(self._case, to_do):
            if case.instance not in needed and not self._why_skipped(case):
                needed[case.instance] = None
        launched = launched_by(needed, self.selection.cases, job.checks.timeout)
        # The emulator is built beside the kernels, and until the first case. A failure shows when it is needed.
        for context in self._contexts.values() if job.jobs > 1 and to_do else ():
            self._preparing.submit(context.prepare)
        self._build = built = build_and_say(launched, job.jobs, self._fingerprints)
        self._code = {instance: each.kernels for instance, each in built.built.items()}
        self._bases.clear()
        code = {
            i.identifier: Code(each.digest, each.resources, i in opaque) for i, each in built.built.items()
        }
        return code | {
            instance.identifier: Code(failure=message) for instance, message in built.failed.items()
        }

    def basis(self, case: Planned) -> Sequence[str]:
        if case.identifier not in self._bases:
            self._bases[case.identifier] = self._basis_of(self.by_identifier[case.identifier])
        return self._bases[case.identifier]

    def _basis_of(self, instance: Instance) -> list[str]:
        """By its files, by their tokens, and by its machine code, which leaves out the second build of --strict."""
        context, reference = (
            self._contexts.get(instance.target.name),
            self._reference_digest(instance.operation),
        )
        if not context or context.gpu or reference is None:
            return []
        found, fingerprint = [], self._fingerprints.get(recipe_key(instance))
        if isinstance(fingerprint, Fingerprint) and not fingerprint.blind_spot:
            with suppress(KernelMatrixError):  # the build will say so
                unit = unit_text(Unit(instance, ()))
                found = [each + unit for each in (fingerprint.digest, fingerprint.tokens) if each]
        if instance in self._code and not self._job.checks.strict:
            kernels, is_whole = self._code[instance], is_opaque(instance, self._fingerprints)
            codes = [
                digest_of(k.image, k.symbol) if is_whole else complete_digests(k.image)[k.symbol]
                for k in kernels
            ]
            found.append(repr([*codes, *((k.name, k.types) for k in kernels)]))
        return [digest_of(each, reference, repr(dict(instance.values))) for each in found]

    def run(self, cases: Sequence[Planned], receive: Receiver) -> None:
        from kernelmatrix._suites.operations import controller  # with pytest, which `nox -l` does without

        job, rounds = self._job, _Rounds(receive, self._code)
        left = self._runnable(list(map(self._case, cases)), rounds)
        if job.checks.strict:
            launched = self._build.launched({case.instance for case in left})
            self._code |= with_bounds_checks(self._build, launched, job.jobs)
        with stage("preparing the device"):
            self._preparing.shutdown()
            for context in self._contexts.values() if left else ():
                context.prepare()
        while left and rounds.may_go_on:
            assignment = Assignment(
                request=job.request,
                checks=job.checks,
                seed=job.seed,
                device=job.device,
                save_failures=job.save_failures,
                cases=_in_reference_order(left),
                code=self._code,
                files=self._files,
            )
            controller.run_on_workers(assignment, rounds.receive, jobs=job.jobs, remotes=job.remotes)
            left = rounds.unfinished()

    def repeat(self, case: Planned, input_name: str, device: str) -> str:
        job, instance = self._job, self.by_identifier[case.identifier]
        operation = instance.operation
        is_default = not job.request.operation and operation.name == "pool"
        request = Request(
            **{name: getattr(job.request, name) for name in ("kernel", "ck_include", "cflag")},
            config=job.request.config or (str(operation._config) if operation._config else None),
            operation=[] if is_default else [str(operation._origin)],
            target=[case.target],
            dtype=[instance["dtype"]] if job.request.dtype else [],
            only=[case.instance],
            problem=[case.problem],
            inputs=[input_name],
        )
        device = {EMULATOR: EMULATOR, "none": job.device}.get(device, "gpu")
        return request.command("--seed", str(job.seed), "--device", device, *job.checks.arguments())

    def shrink(self, failures: Sequence[tuple[Result, Finding]]) -> dict[str, Shrunk]:
        queue = [
            (case, finding, context)
            for result, finding in failures
            if (context := self._contexts.get(result.target)) and can_shrink(finding, context)
            if (case := self._cases_of(result.identifier)[result.problem]).instance in self._code
        ]
        return shrink_failures(queue, self._code, self._job.seed, self.repeat)

    def _case(self, planned: Planned) -> Case:
        case: Case = self._cases_of(planned.identifier)[planned.problem]
        return case

    def _why_skipped(self, case: Case) -> Finding | None:
        with suppress(OperationError):  # the worker meets it again, and makes it the case's error
            return why_unsupported(case, self._contexts.get(case.instance.target.name))
        return None

    def _runnable(self, cases: Sequence[Case], rounds: "_Rounds") -> list[Case]:
        """The others get their results here."""
        runnable, unbuilt, checks = [], dict[str, None](), self._job.checks
        for case in cases:
            if skip := self._why_skipped(case):
                context = self._contexts.get(case.instance.target.name)
                rounds.receive(
                    case, Record(checks, case.planned).outcome(context.name if context else "none", skip=skip)
                )
            elif case.instance not in self._code:
                # Unless it failed, it was left out for a GPU that has more room now than it had a moment ago.
                why = self._build.failed.get(
                    case.instance, "it was not built, as no case of it fitted the device"
                )
                rounds.receive(case, replace(without_running(case, checks, "compile", why), untried=()))
                unbuilt[case.instance.identifier] = None
            else:
                runnable.append(case)
        for identifier in list(unbuilt)[:_SHOWN_UNBUILT]:
            print(f"  does not compile: {identifier}")
        return runnable


class _Rounds:
    """A known fault may end a case early, and must not hide its other inputs. Those run in a further round."""

    def __init__(self, receive: Receiver, code: Mapping[Instance, Sequence[Kernel]]) -> None:
        self._receive, self._code, self.may_go_on = receive, code, True
        #: By id: such a case, and its outcome so far.
        self._unfinished: dict[str, tuple[Case, Outcome]] = {}

    def unfinished(self) -> list[Case]:
        return [case._replace(inputs=tuple(outcome.untried)) for case, outcome in self._unfinished.values()]

    def receive(self, case: Case, outcome: Outcome) -> bool:
        if self._unfinished and (so_far := self._unfinished.pop(case.id, None)):
            case, outcome = so_far[0], _joined(so_far[1], outcome)
        if outcome.status is Status.XFAILED and outcome.untried:
            self._unfinished[case.id] = case, outcome
            return self.may_go_on
        if outcome.findings or outcome.warnings:
            facts = _facts(case) if outcome.findings else ()
            outcome = replace(outcome, facts=facts, folders=source_folders(case.instance))
        if outcome.counts:
            images = {k.symbol: k.image for k in self._code[case.instance]}
            folders = source_folders(case.instance)
            counts = [each._replace(image=images[each.symbol], folders=folders) for each in outcome.counts]
            outcome = replace(outcome, counts=counts)
        self.may_go_on &= self._receive(case.planned, outcome)
        return self.may_go_on


def _joined(before: Outcome, after: Outcome) -> Outcome:
    findings = [*before.findings, *after.findings]
    if after.status is Status.UNSUPPORTED:
        findings.append(Finding(input=before.untried[0], check="worker", message=after.reason or ""))
    return replace(
        after,
        status=status_of(findings),
        findings=findings,
        warnings=[*before.warnings, *after.warnings],
        counts=[*before.counts, *after.counts],
        launches=before.launches + after.launches,
        seconds=before.seconds + after.seconds,
    )


def _facts(case: Case) -> list[str]:
    try:
        return list(case.instance.operation.facts(case.instance, case.problem))
    except OperationError as error:  # the failure matters more than its description
        return [f"no facts, as {error}"]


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
