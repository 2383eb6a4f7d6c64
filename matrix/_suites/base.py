"""What `kernelmatrix test` asks of a suite, and what every way in says of its run."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import Finding
from kernelmatrix._model.job import Job, Slice
from kernelmatrix._model.manifest import InstanceEntry, Manifest, Selected, Shrunk
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import EMULATOR, Outcome, Planned, Result, device_kind
from kernelmatrix._results.folder import read_durations
from kernelmatrix._space.shard import Load, cell_of, split, weighed

#: Returns whether to go on.
Receiver = Callable[[Planned, Outcome], bool]


class Code(NamedTuple):
    """An instance's machine code, as it is now."""

    digest: str = ""
    resources: Mapping[str, int] = {}
    #: No digest of a source stands for it. Each shard and cell then digests all such instances: otherwise no two
    #: would have a digest in common, and a merge could not tell that one of them tested an older build.
    opaque: bool = False
    #: A program that an earlier result names is no longer what it was.
    outdated: bool = False
    #: Why there is none.
    failure: str = ""


class Suite(Protocol):
    """A selection of cases that can be listed, split and run. An instance goes by its identifier, NAME@TARGET."""

    instances: Mapping[str, InstanceEntry]
    #: What is worth knowing and fails nothing, in sentences. `run` may add some.
    notes: Sequence[str]

    #: What the files in its results are named from.
    root: Path

    def cases(self, instance: str) -> Sequence[Planned]: ...

    def loads(self) -> Sequence[Load]:
        """An estimate for each instance."""

    def describe(self, job: Job, instances: Sequence[str]) -> Manifest:
        """The run of these instances, by all that is known before the build. It comes before the methods below."""

    def digest(self, kept: Sequence[Result], to_do: Sequence[Planned]) -> Mapping[str, Code]:
        """By instance. It builds what these need."""

    def basis(self, case: Planned) -> Sequence[str]:
        """Digests, each of all that the suite brings to the case. There may be more once it is built.

        The first also covers the source's line numbers, which a warning names.
        """

    def run(self, cases: Sequence[Planned], receive: Receiver) -> None: ...

    def repeat(self, case: Planned, input_name: str, device: str) -> str:
        """The command that runs one input of a case again."""

    def shrink(self, failures: Sequence[tuple[Result, Finding]]) -> Mapping[str, Shrunk]:
        """By the `repro` of a finding, a smaller case that has it too."""


def open_suite(request: Request) -> Suite:
    """It holds at least one instance."""
    if request.ctest:
        from kernelmatrix._suites.ctest.suite import CTest

        return CTest(request)
    if request.suite:
        from kernelmatrix._suites.commands.suite import Commands

        return Commands(request)
    from kernelmatrix._suites.operations.suite import Operations

    return Operations(request)


def cells_of(suite: Suite, part: Slice) -> dict[str, list[str]]:
    """The instances of each cell of a shard."""
    (index, count), durations = part.shard, read_durations(part.durations)
    members: Iterable[str] = suite.instances
    if count > 1:
        members = (
            load.identifier for load in split(weighed(suite.loads(), durations), count)[index - 1].loads
        )
    cells: dict[str, list[str]] = {}
    for instance in members:
        cells.setdefault(cell_of(suite.instances[instance]), []).append(instance)
    return cells


def selected(instances: Iterable[tuple[str, Sequence[Planned], Sequence[str]]]) -> dict[str, Selected]:
    """By target. Each instance comes with its cases, and with whatever else its digest should cover."""
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for identifier, cases, more in instances:
        name, _, target = identifier.partition("@")
        words = [name, *(f"{case.problem} {','.join(case.inputs)}" for case in cases), "", *more]
        digests[target].update("\n".join(words).encode(errors="surrogateescape"))
        sizes[target].update(instances=1, cases=len(cases))
    return {
        target: Selected(digest=digest.hexdigest(), **sizes[target]) for target, digest in digests.items()
    }


def new_manifest(
    suite: str,
    checks: Checks,
    selection: Mapping[str, Selected],
    devices: Mapping[str, str] | None = None,
    **more: Any,
) -> Manifest:
    """Unless `devices` are given, all runs on the emulator."""
    devices = dict.fromkeys(selection, EMULATOR) if devices is None else devices
    fields: dict[str, Any] = {"options": {}, "whole": True, "instances": {}} | more
    return Manifest(
        kernelmatrix=version("kernelmatrix"),
        suite=suite,
        sanitize=checks.sanitize,
        strict=checks.strict,
        known_faults=checks.known_faults,
        selection=selection,
        devices=devices,
        device_kinds={target: device_kind(name) for target, name in devices.items()},
        cells=list(dict.fromkeys(entry.cell for entry in fields["instances"].values())),
        **fields,
    )
