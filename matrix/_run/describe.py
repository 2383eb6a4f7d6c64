"""The manifest of a run that is about to start."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kernelmatrix._build.builder import Fingerprints
from kernelmatrix._build.fingerprint import Fingerprint
from kernelmatrix._devices.base import Device
from kernelmatrix._model.manifest import GateSummary, InstanceEntry, Manifest, Selected, Tested
from kernelmatrix._model.parts import cell_and_tile
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._ops.identity import operation_digest
from kernelmatrix._paths import KERNELS
from kernelmatrix._run.job import Job
from kernelmatrix._space.gate import Gated, verdicts
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import Instance, Operation

#: Past this many rejected combinations, only their count by rule is kept.
_MAX_MAPPED = 100_000


def describe_run(
    job: Job,
    selection: Selection,
    cells: Sequence[str],
    operations: Mapping[str, Tested],
    fingerprints: Fingerprints,
    devices: Mapping[str, Device],
) -> Manifest:
    """Without its instances, which each folder adds."""
    return Manifest(
        kernelmatrix=version("kernelmatrix"),
        options=job.options,
        seed=job.seed,
        sanitize=job.sanitize,
        strict=job.strict,
        sample=job.request.sample,
        whole=job.request.whole,
        known_faults=list(job.known_faults),
        selection=_describe_selection(selection),
        operations=operations,
        sources={
            str(key): fingerprint.digest
            for key, fingerprint in fingerprints.items()
            if isinstance(fingerprint, Fingerprint)
        },
        devices={target: device.name for target, device in devices.items()},
        device_kinds={target: device_kind(device.name) for target, device in devices.items()},
        shard=list(job.slice.shard),
        cell=None,
        cells=cells,
        exit=None,
        notes=selection.notes,
        invocation=job.nox.invocation if job.nox else None,
        shrunk={},
        gate=[
            _describe_gate(space, selection.instances) for space in selection.spaces if not job.request.ctest
        ],
        instances={},
    )


def device_kind(name: str) -> str:
    return EMULATOR if name == EMULATOR else "gpu"


def describe_operations(selection: Selection) -> dict[str, Tested]:
    request = selection.request
    return {
        operation.name: Tested(
            digest=operation_digest(operation),
            origin=request.ctest or (str(operation._origin) if operation._file else "shipped"),
            kernel=_kernel_in_words(operation, request),
        )
        for operation in dict.fromkeys(instance.operation for instance in selection.instances)
    }


def _kernel_in_words(operation: Operation[Any], request: Request) -> str:
    if request.ctest:
        return "their own kernels"
    if request.ck_include:
        return f"Composable Kernel's kernel from {request.ck_include}"
    if not operation.source:
        return "the kernels that its code_object() gives"
    source = Path(operation.source)
    if source.is_relative_to(KERNELS):
        return f"the shipped kernel {source.name}"
    return f"the kernel {source.relative_to(Path.cwd()) if source.is_relative_to(Path.cwd()) else source}"


def describe_instances(instances: Iterable[Instance]) -> dict[str, InstanceEntry]:
    return {
        instance.identifier: InstanceEntry(cell=cell, tile=tile, values=instance.values)
        for instance in instances
        for cell, tile in [cell_and_tile(instance)]
    }


def _describe_selection(selection: Selection) -> dict[str, Selected]:
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for instance in selection.instances:
        cases, operation = selection.cases(instance), instance.operation
        words = [instance.name, *(f"{case.problem} {','.join(case.inputs)}" for case in cases), ""]
        if operation._file and operation.source:
            # These may come from the environment or a data file, which no other digest of a shard would show.
            words += [repr(operation.constants(instance)), *operation.instance_flags(instance)]
        digests[instance.target.name].update("\n".join(words).encode())
        sizes[instance.target.name].update(instances=1, cases=len(cases))
    return {
        target: Selected(digest=digest.hexdigest(), **sizes[target]) for target, digest in digests.items()
    }


def _describe_gate(space: Gated, selected: Iterable[Instance]) -> GateSummary:
    own = (i for i in selected if i.operation is space.operation and i.target is space.target)
    mapped = list(space.rejected()) if space.rejected_count <= _MAX_MAPPED else []
    reasons, sentences = _reasons(mapped)
    return GateSummary(
        operation=space.operation.name,
        target=space.target.name,
        combinations=space.combinations,
        rejected=space.rejected_count,
        rejections=space.rejections,
        gated=_by_cell_and_tile(mapped),
        selected=_by_cell_and_tile(own),
        wave=space.target.wave,
        reasons=reasons,
        sentences=sentences,
    )


def _reasons(rejected: Sequence[Instance]) -> tuple[dict[str, dict[str, list[int]]], list[str]]:
    """As GateSummary has them. A rule's reason is the one for the first combination that it rejects."""
    numbers: dict[str, int] = {}
    by_square: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for instance in rejected:
        by_rule = by_square[cell_and_tile(instance)]
        for rule, reason in verdicts(instance):
            if reason and rule.name not in by_rule:
                by_rule[rule.name] = numbers.setdefault(f"{rule.name}: {reason}", len(numbers))
    reasons: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for (cell, tile), by_rule in by_square.items():
        reasons[cell][tile] = list(by_rule.values())
    return reasons, list(numbers)


def _by_cell_and_tile(instances: Iterable[Instance]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, tile in map(cell_and_tile, instances):
        counts[cell][tile] += 1
    return counts
