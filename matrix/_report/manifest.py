"""What run.json says of a run before it starts: enough to repeat it, resume it and merge it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from kernelmatrix._report.folder import Run
from kernelmatrix._space.gate import Gated
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import Instance

#: Past this many rejected combinations, only their count by rule is kept.
_MAX_MAPPED = 100_000

#: Results can be put together only where their runs agree on these. Each is named as a refusal names it.
MUST_AGREE = {
    "selection": "config or selection",
    "seed": "seed",
    "sources": "kernel source or compiler",
    "device_kinds": "kind of device",
    "sanitize": "choice of sanitizers",
    "known_faults": "known-faults file",
    "kernelmatrix": "version of kernelmatrix",
}


def describe_selection(selection: Selection) -> dict[str, dict[str, Any]]:
    """For each target, the size of the whole selection and a digest of its cases."""
    operation = selection.request.operation or ""
    start = Path(operation).read_bytes() if operation.endswith(".py") else b""
    digests: dict[str, Any] = defaultdict(lambda: hashlib.sha256(start))
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    for instance in selection.instances:
        cases = selection.cases(instance)
        words = [instance.name, *(f"{case.problem} {','.join(case.inputs)}" for case in cases), ""]
        digests[instance.target.name].update("\n".join(words).encode())
        sizes[instance.target.name].update(instances=1, cases=len(cases))
    return {target: {"digest": digest.hexdigest(), **sizes[target]} for target, digest in digests.items()}


def describe_gate(space: Gated, selected: Iterable[Instance]) -> dict[str, Any]:
    own = (i for i in selected if i.operation is space.operation and i.target is space.target)
    return {
        "operation": space.operation.name,
        "target": space.target.name,
        "combinations": space.combinations,
        "rejected": space.rejected_count,
        "rejections": space.rejections,
        "gated": _by_cell_and_tile(space.rejected() if space.rejected_count <= _MAX_MAPPED else ()),
        "selected": _by_cell_and_tile(own),
    }


def _by_cell_and_tile(instances: Iterable[Instance]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for instance in instances:
        operation = instance.operation
        counts[operation._cell_name(instance.values)][operation._tile_name(instance.values)] += 1
    return counts


def describe_instances(instances: Iterable[Instance]) -> dict[str, dict[str, Any]]:
    return {
        instance.identifier: {
            "cell": instance.operation._cell_name(instance.values),
            "tile": instance.operation._tile_name(instance.values),
            "values": instance.values,
        }
        for instance in instances
    }


def disagreement(run: Run, other: Run) -> str | None:
    """What keeps two runs' results apart, if anything. Tables are compared where both have an entry."""
    for key, subject in MUST_AGREE.items():
        ours, theirs = run[key], other[key]
        if isinstance(ours, Mapping):
            if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
                return subject
        elif ours != theirs:
            return subject
    return None
