"""Turns each outcome into a result, and writes it down at once."""

from collections.abc import Sequence
from dataclasses import replace

from kernelmatrix._errors import OperationError
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import known_reason
from kernelmatrix._model.results import Finding, Outcome, Result, Status, result_of, status_of
from kernelmatrix._report.folder import append_result
from kernelmatrix._run.earlier import Start
from kernelmatrix._run.evidence import Evidence
from kernelmatrix._run.job import Job


class Recorder:
    def __init__(self, job: Job, starts: Sequence[Start], evidence: Evidence) -> None:
        self._job, self._evidence = job, evidence
        self._folders = {
            instance: start.portion.folder for start in starts for instance in start.portion.instances
        }
        self._failed = job.resume and any(result.bad for start in starts for result in start.kept.values())
        #: By id: a case that a known fault ended early, and its outcome so far.
        self._unfinished: dict[str, tuple[Case, Outcome]] = {}
        #: How many cases are still without a result.
        self.left = sum(len(start.to_do) for start in starts)

    @property
    def may_go_on(self) -> bool:
        return not (self._job.fail_fast and self._failed)

    def unfinished(self) -> list[Case]:
        """Each with the inputs that it has yet to run on. A known fault must not hide those."""
        return [case._replace(inputs=tuple(outcome.untried)) for case, outcome in self._unfinished.values()]

    def record(self, case: Case, outcome: Outcome) -> bool:
        """Returns whether that is the case's result."""
        arrays = self._evidence.keep(case, outcome)
        findings = [self._label(case, finding, outcome) for finding in outcome.findings]
        if so_far := self._unfinished.pop(case.id, None):
            case, before = so_far
            findings = [*before.findings, *findings]
            if outcome.status is Status.UNSUPPORTED:
                findings.append(Finding(input=before.untried[0], check="worker", reason=outcome.reason or ""))
            outcome = replace(
                outcome,
                warnings=[*before.warnings, *outcome.warnings],
                launches=before.launches + outcome.launches,
                seconds=before.seconds + outcome.seconds,
            )
        if findings:
            outcome = replace(outcome, findings=findings, status=status_of(findings))
        if outcome.status is Status.XFAILED and outcome.untried:
            self._unfinished[case.id] = case, outcome
            return False
        result = self._result(case, outcome)
        append_result(self._folders[case.instance], replace(result, arrays=arrays) if arrays else result)
        self._failed |= result.bad
        self.left -= 1
        return True

    def _label(self, case: Case, finding: Finding, outcome: Outcome) -> Finding:
        known = known_reason(self._job.known_faults, case.instance.identifier, str(case.problem), finding)
        return replace(finding, known=known, repro=self._job.repro(case, finding.input, outcome.device))

    def _result(self, case: Case, outcome: Outcome) -> Result:
        names = {
            "instance": case.instance.name,
            "target": case.instance.target.name,
            "problem": str(case.problem),
            "derived": case.derived,
            "inputs": case.inputs,
        }
        result = result_of(outcome, names, lambda name: self._job.repro(case, name, outcome.device))
        return replace(result, facts=_facts(case)) if outcome.findings else result


def _facts(case: Case) -> list[str]:
    try:
        return list(case.instance.operation.facts(case.instance, case.problem))
    except OperationError as error:  # the failure matters more than its description
        return [f"no facts, as {error}"]
