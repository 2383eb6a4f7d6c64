"""What a manifest and the terminal say of a selection of operations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kernelmatrix._base.paths import KERNELS, short_path
from kernelmatrix._base.words import count
from kernelmatrix._model.manifest import GateSummary, Tested
from kernelmatrix._model.parts import cell_and_tile
from kernelmatrix._model.request import Request
from kernelmatrix._ops.identity import operation_digest
from kernelmatrix._space.gate import Gated, verdicts
from kernelmatrix._space.select import Selection
from kernelmatrix.operation import Instance, Operation

#: Past this many rejected combinations, only their count by rule is kept.
_MAX_MAPPED = 100_000


def print_gate(selection: Selection) -> None:
    for space in selection.spaces:
        rejected = space.rejected_count
        print(
            f"{space.operation.name} on {space.target.name}: {count(space.combinations, 'combination')}, "
            f"{rejected:,} rejected, {count(space.combinations - rejected, 'instance')}"
        )
        for rule, times in space.rejections.items():
            print(f"  {times:>9,} rejected by {rule}")
    for note in selection.notes:
        print(f"note: {note}")


def describe_operations(selection: Selection) -> dict[str, Tested]:
    request = selection.request
    return {
        operation.name: Tested(
            digest=operation_digest(operation),
            origin=str(operation._origin) if operation._file else "shipped",
            kernel=_kernel_in_words(operation, request),
        )
        for operation in dict.fromkeys(instance.operation for instance in selection.instances)
    }


def _kernel_in_words(operation: Operation[Any], request: Request) -> str:
    if request.ck_include:
        return f"Composable Kernel's kernel from {request.ck_include}"
    if not operation.source:
        return "the kernels that its code_object() gives"
    source = Path(operation.source)
    if source.is_relative_to(KERNELS):
        return f"the shipped kernel {source.name}"
    return f"the kernel {short_path(source)}"


def settings_of(instance: Instance) -> list[str]:
    """These may come from the environment or a data file, which no other digest of a shard would show."""
    operation = instance.operation
    if operation._file and operation.source:
        return [repr(operation.constants(instance)), *operation.instance_flags(instance)]
    return []


def describe_gate(space: Gated, selected: Iterable[Instance]) -> GateSummary:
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
