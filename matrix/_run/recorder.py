"""Turns each outcome into a result, and writes it down at once."""

from collections.abc import Iterable
from dataclasses import replace

from kernelmatrix._model.case import Case
from kernelmatrix._model.results import Finding, Outcome, Result, Status
from kernelmatrix._report.folder import Journal
from kernelmatrix._report.verdict import Tally
from kernelmatrix._run.job import Job


class Recorder:
    def __init__(self, job: Job, journal: Journal, kept: Iterable[Result]) -> None:
        self._job, self._journal = job, journal
        self.tally = Tally()
        for result in kept:
            self.tally.add(result)

    @property
    def may_go_on(self) -> bool:
        return not (self._job.fail_fast and self.tally.bad)

    def record(self, case: Case, outcome: Outcome) -> None:
        result = self._result(case, outcome)
        self._journal.append(result)
        self.tally.add(result)

    def _result(self, case: Case, outcome: Outcome) -> Result:
        instance = case.instance
        result = Result(
            id=case.id,
            instance=instance.name,
            target=instance.target.name,
            problem=str(case.problem),
            derived=case.derived,
            inputs=case.inputs,
            status=outcome.status,
            device=outcome.device,
            launches=outcome.launches,
            seconds=outcome.seconds,
        )
        if outcome.status is Status.PASSED:
            return result
        if not outcome.findings:
            repro = self._job.repro(case, case.inputs[0], outcome.device)
            return replace(result, input=case.inputs[0], reason=outcome.reason, repro=repro)
        findings = [self._label(case, finding, outcome) for finding in outcome.findings]
        first = next((finding for finding in findings if not finding.known), findings[0])
        return replace(
            result,
            status=Status.XFAILED if first.known else outcome.status,
            findings=findings,
            input=first.input,
            reason=f"{first.reason} (known: {first.known})" if first.known else first.reason,
            repro=first.repro,
            facts=list(instance.operation.facts(instance, case.problem)),
        )

    def _label(self, case: Case, finding: Finding, outcome: Outcome) -> Finding:
        # An error is no verdict on the kernel, so no entry can expect one.
        faults = self._job.known_faults if outcome.status is Status.FAILED else ()
        expected = (
            f.reason for f in faults if f.expects(case.instance.identifier, str(case.problem), finding)
        )
        return replace(
            finding, known=next(expected, None), repro=self._job.repro(case, finding.input, outcome.device)
        )
