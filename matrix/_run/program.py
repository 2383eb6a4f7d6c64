"""The results folder of `kernelmatrix run`: one instance, with one case."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from kernelmatrix._digests import digest_of, digest_of_file
from kernelmatrix._model.case import DEFAULT_SEED
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Selected, Tested
from kernelmatrix._model.results import EMULATOR, Outcome, result_of
from kernelmatrix._model.targets import Target
from kernelmatrix._programs.names import instance_name
from kernelmatrix._programs.record import PROGRAM_INPUT, PROGRAM_PROBLEM
from kernelmatrix._report.claim import claim_for_run
from kernelmatrix._report.files import write_reports
from kernelmatrix._report.folder import StoredRun, append_result, remove_reports, start_folder, write_manifest
from kernelmatrix._report.report import report_of
from kernelmatrix._report.verdict import Scope, judge

_OPERATION = "program"


@contextmanager
def results_folder(
    folder: Path, command: Sequence[str], target: Target, *, strict: bool
) -> Iterator[Callable[[Outcome, Sequence[str]], None]]:
    """Plans the case, and gives the function that stores its outcome and notes."""
    name = instance_name(Path(command[0]).name)
    manifest = replace(_describe(name, command, target), strict=strict)
    repro = shlex.join(
        ["kernelmatrix", "run", "--target", target.name, *["--strict"] * strict, "--", *command]
    )

    def store(outcome: Outcome, notes: Sequence[str]) -> None:
        outcome = replace(outcome, findings=[replace(finding, repro=repro) for finding in outcome.findings])
        case = {
            "instance": name,
            "target": target.name,
            "problem": PROGRAM_PROBLEM,
            "inputs": [PROGRAM_INPUT],
        }
        append_result(folder, result_of(outcome, case, lambda _: repro))
        finished = replace(manifest, notes=notes)
        verdict = judge([StoredRun(folder, finished)], Scope.FOLDERS)
        write_reports(report_of(verdict, [folder]), folder)
        write_manifest(folder, replace(finished, exit=verdict.exit))

    with claim_for_run(folder):
        remove_reports(folder)
        start_folder(folder, manifest, [f"{name}@{target.name}:{PROGRAM_PROBLEM}"], [])
        yield store


def _describe(name: str, command: Sequence[str], target: Target) -> Manifest:
    path = shutil.which(command[0])
    tested = Tested(
        digest=digest_of_file(Path(path)) if path else "",
        origin=shlex.join(command),
        kernel="its own kernels",
    )
    return Manifest(
        kernelmatrix=version("kernelmatrix"),
        options={"program": list(command), "target": [target.name]},
        seed=DEFAULT_SEED,
        sanitize=True,
        sample=None,
        whole=True,
        known_faults=[],
        selection={target.name: Selected(digest=digest_of(name, *command[1:]), instances=1, cases=1)},
        operations={_OPERATION: tested},
        sources={},
        devices={target.name: EMULATOR},
        device_kinds={target.name: EMULATOR},
        shard=[1, 1],
        cell=None,
        cells=[_OPERATION],
        exit=None,
        shrunk={},
        gate=[],
        instances={f"{name}@{target.name}": InstanceEntry(cell=_OPERATION, tile="", values={})},
    )
