"""The results folder of a door whose cases are not ours to make: `kernelmatrix run`, and pytest."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from kernelmatrix._coverage.files import require_room_for_coverage, write_coverage
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._digests import digest_of, digest_of_file
from kernelmatrix._model.case import DEFAULT_SEED
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Selected, Tested
from kernelmatrix._model.results import EMULATOR, Outcome, Result, result_of
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._programs.names import instance_name
from kernelmatrix._programs.record import PROGRAM_INPUT, PROGRAM_PROBLEM, Record
from kernelmatrix._report.claim import claim_for_run
from kernelmatrix._report.files import write_reports
from kernelmatrix._report.folder import StoredRun, append_result, remove_reports, start_folder, write_manifest
from kernelmatrix._report.report import report_of
from kernelmatrix._report.verdict import Scope, judge

_OPERATION = "program"


@contextmanager
def results_folder(
    folder: Path, command: Sequence[str], record: Record, *, coverage: bool
) -> Iterator[Callable[[Outcome], list[str]]]:
    """For `kernelmatrix run`: plans its one case, and gives the function that stores the outcome.

    That returns what there is to say about the coverage.
    """
    target, strict = TARGETS[record.target], record.strict
    name, path = instance_name(Path(command[0]).name), shutil.which(command[0])
    tested = Tested(
        digest=digest_of_file(Path(path)) if path else "",
        origin=shlex.join(command),
        kernel="its own kernels",
    )
    manifest = replace(
        manifest_of(
            _OPERATION, tested, target.name, {name: InstanceEntry(cell=_OPERATION, tile="", values={})}
        ),
        options={"program": list(command), "target": [target.name]},
        selection={target.name: Selected(digest=digest_of(name, *command[1:]), instances=1, cases=1)},
        strict=strict,
    )
    repro = shlex.join(
        ["kernelmatrix", "run", "--target", target.name, *["--strict"] * strict, "--", *command]
    )

    def store(outcome: Outcome) -> list[str]:
        append_result(folder, program_result(outcome, name, target.name, PROGRAM_PROBLEM, repro))
        said = []
        if record.profile:
            from kernelmatrix._coverage.sources import coverage_of  # pyelftools is slow to import

            write_coverage(folder, found := coverage_of(record.profile))
            said = list(coverage_in_words(found))
        conclude(folder, replace(manifest, notes=record.notes))
        return said

    with claim_for_run(folder):
        if coverage:
            from kernelmatrix._coverage.profile import Profile  # and so is NumPy

            require_room_for_coverage(folder)
            record.profile = Profile()
        remove_reports(folder)
        start_folder(folder, manifest, [f"{name}@{target.name}:{PROGRAM_PROBLEM}"], [])
        yield store


def program_result(outcome: Outcome, instance: str, target: str, problem: str, repro: str) -> Result:
    outcome = replace(outcome, findings=[replace(finding, repro=repro) for finding in outcome.findings])
    case = {"instance": instance, "target": target, "problem": problem, "inputs": [PROGRAM_INPUT]}
    return result_of(outcome, case, lambda _: repro)


def conclude(folder: Path, manifest: Manifest) -> None:
    verdict = judge([StoredRun(folder, manifest)], Scope.FOLDERS)
    write_reports(report_of(verdict, [folder]), folder)
    write_manifest(folder, replace(manifest, exit=verdict.exit))


def manifest_of(
    operation: str, tested: Tested, target: str, instances: Mapping[str, InstanceEntry]
) -> Manifest:
    """The caller adds its options, and what it has selected."""
    return Manifest(
        kernelmatrix=version("kernelmatrix"),
        options={},
        seed=DEFAULT_SEED,
        sanitize=True,
        sample=None,
        whole=True,
        known_faults=[],
        selection={},
        operations={operation: tested},
        sources={},
        devices={target: EMULATOR},
        device_kinds={target: EMULATOR},
        shard=[1, 1],
        cell=None,
        cells=list(dict.fromkeys(entry.cell for entry in instances.values())),
        exit=None,
        shrunk={},
        gate=[],
        instances={f"{name}@{target}": entry for name, entry in instances.items()},
    )
