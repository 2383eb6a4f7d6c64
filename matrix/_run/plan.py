"""What a run is to do: its cases, the folders that they go into, and the devices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelmatrix._build.builder import Fingerprints, take_fingerprints
from kernelmatrix._devices import open_device
from kernelmatrix._devices.base import Device
from kernelmatrix._digests import digest_of_files
from kernelmatrix._model.case import Case
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._ops import select
from kernelmatrix._ops.identity import python_files
from kernelmatrix._report.terminal import print_gate
from kernelmatrix._run.describe import describe_instances, describe_operations, describe_run
from kernelmatrix._run.job import Job
from kernelmatrix._space.select import Selection
from kernelmatrix._words import count, sample_note
from kernelmatrix.operation import Instance


@dataclass(frozen=True, kw_only=True)
class Portion:
    """The part of a run that one folder holds: all of it, or a nox cell."""

    folder: Path
    manifest: Manifest
    instances: Sequence[Instance]
    cases: Sequence[Case]


@dataclass(frozen=True, kw_only=True)
class Plan:
    selection: Selection
    portions: Sequence[Portion]
    #: By target. Empty with remote workers, which choose their own.
    devices: Mapping[str, Device]
    fingerprints: Fingerprints
    #: The digest of each of the user's Python files. A worker that finds another refuses to start.
    python_files: Mapping[str, str]


def make_plan(job: Job) -> Plan:
    selection = select(job.request)
    cells = job.slice.cells(selection)
    folders = job.nox.folders if job.nox else {job.slice.cell: job.out}
    members = {cell: replace(job.slice, cell=cell).pick(cells) for cell in folders}
    cases = {cell: [case for i in members[cell] for case in selection.cases(i)] for cell in folders}
    instances = [instance for cell in folders for instance in members[cell]]
    operations = describe_operations(selection)
    users = {instance.operation for instance in instances if instance.operation._file}
    files = {str(path): digest_of_files([path]) for operation in users for path in python_files(operation)}

    print_gate(selection)
    for name, tested in operations.items():
        print(f"testing the operation {name} ({tested.origin}), with {tested.kernel}")
    _print_size(job, selection, len(cells), instances, [case for cell in folders for case in cases[cell]])
    devices = _open_devices(job, instances)

    fingerprints = take_fingerprints(instances)
    shared = describe_run(job, selection, list(cells), operations, fingerprints, devices)
    portions = [
        Portion(
            folder=folder,
            manifest=replace(
                shared,
                cell=cell,
                options={**shared.options, "cell": cell},
                instances=describe_instances(members[cell]),
            ),
            instances=members[cell],
            cases=cases[cell],
        )
        for cell, folder in folders.items()
    ]
    return Plan(
        selection=selection, portions=portions, devices=devices, fingerprints=fingerprints, python_files=files
    )


def _print_size(
    job: Job, selection: Selection, cells: int, instances: Sequence[Instance], cases: Sequence[Case]
) -> None:
    where = []
    if job.slice.shard[1] > 1:
        where.append("shard {}/{}".format(*job.slice.shard))
    if job.nox and instances:
        where.append(f"{len(job.nox.folders):,} of {count(cells, 'cell')}")
    elif job.slice.cell:
        where.append(job.slice.cell)
    derived = sum(case.derived for case in cases)
    print(
        f"{', '.join(where) or 'selected'}: {count(len(instances), 'instance')}, "
        f"{count(len(cases) - derived, 'case')} and {derived:,} derived{sample_note(job.request.sample)}",
        flush=True,
    )
    if not instances:
        print(f"this shard is empty: the selection has only {count(len(selection.instances), 'instance')}")


def _open_devices(job: Job, instances: Sequence[Instance]) -> dict[str, Device]:
    targets = dict.fromkeys(instance.target for instance in instances if not job.remotes)
    devices = {target.name: open_device(target, job.device, sanitize=job.sanitize) for target in targets}
    for target, device in devices.items():
        print(f"device for {target}: {device.name}", flush=True)
    return devices
