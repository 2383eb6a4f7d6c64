"""The runs under one verdict: whether they belong together, and which are missing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kernelmatrix._base.errors import UsageError
from kernelmatrix._model.manifest import Manifest, Part, part_name
from kernelmatrix._results.folder import StoredRun

_TABLES = ("selection", "operations", "sources", "code", "device_kinds", "instances", "shrunk", "excerpts")
_MAX_NAMED = 256


def parts_of(run: StoredRun) -> Sequence[Part]:
    manifest = run.manifest
    return manifest.parts or [
        Part(
            folder=str(run.folder),
            targets=sorted(manifest.selection),
            shard=manifest.shard,
            cell=manifest.cell,
            cells=manifest.cells,
        )
    ]


def join_manifests(runs: Sequence[StoredRun]) -> Manifest:
    """One for them all. Raises UsageError if two of them disagree."""
    manifests = [run.manifest for run in runs]
    tables: dict[str, Any] = {key: {} for key in _TABLES}
    joined = replace(manifests[0], **tables)  # it sees the tables grow
    for run in runs:
        if subject := joined.disagreement(run.manifest):
            other = next(
                earlier for earlier in runs if earlier.manifest.disagreement(run.manifest) == subject
            )
            raise UsageError(
                f"{run.folder} is from another {subject} than {other.folder}. Merge the parts of one run."
            )
        for key, table in tables.items():
            table.update(getattr(run.manifest, key))
    options = {
        **joined.options,
        "target": list(joined.selection),
        "shard": None,
        "cell": None,
        "durations": None,
    }
    if len({manifest.options.get("device") for manifest in manifests}) > 1:
        options["device"] = None
    return replace(
        joined,
        options=options,
        sample=next((manifest.sample for manifest in manifests if manifest.sample), None),
        whole=all(manifest.whole for manifest in manifests),
        may_idle=all(manifest.may_idle for manifest in manifests),
        shard=[1, 1],
        cell=None,
        cells=list(dict.fromkeys(cell for manifest in manifests for cell in manifest.cells)),
        notes=list(
            dict.fromkeys([*(note for manifest in manifests for note in manifest.notes), *_doubts(runs)])
        ),
        to_rerun=[case for manifest in manifests for case in manifest.to_rerun],
        invocation=None,
        gate=list({(gate.operation, gate.target): gate for m in manifests for gate in m.gate}.values()),
    )


def _doubts(runs: Sequence[StoredRun]) -> Iterator[str]:
    """Differences between targets that may be meant."""
    older = [run for run in runs if not run.manifest.operations]
    if 0 < len(older) < len(runs):
        yield f"{older[0].folder} has no digest of its operation, so it may have tested other code."
    if len({tuple(run.manifest.options.get("cflag") or ()) for run in runs}) > 1:
        yield "these runs were not all given the same --cflag."


def find_gaps(parts: Sequence[Part]) -> list[str]:
    """A sentence for each shard or cell that is missing, repeated or damaged."""
    splits: dict[tuple[tuple[str, ...], int], dict[int, list[Part]]] = defaultdict(lambda: defaultdict(list))
    for part in parts:
        index, count = part.shard
        splits[tuple(part.targets), count][index].append(part)
    gaps = [gap for part in parts for gap in part.gaps]
    for (targets, count), shards in splits.items():
        for index in range(1, count + 1):
            gaps += _shard_gaps(targets, (index, count), shards[index])
    if rest := gaps[_MAX_NAMED:]:
        return [*gaps[:_MAX_NAMED], f"{len(rest):,} more shards or cells are missing, repeated or damaged."]
    return gaps


def _shard_gaps(targets: Sequence[str], shard: tuple[int, int], parts: Sequence[Part]) -> Iterator[str]:
    by_cell: Mapping[Any, list[Part]] = defaultdict(list)
    for part in parts:
        by_cell[part.cell].append(part)
    whole = by_cell.get(None, [])
    if not parts:
        yield f"{part_name(targets, shard)} is missing."
    elif not whole:
        yield from (
            f"{part_name(targets, shard, cell)} is missing." for cell in parts[0].cells if cell not in by_cell
        )
    for cell, same in by_cell.items():
        if len(holders := same + whole if cell else same) > 1:
            yield f"{same[0].name} is repeated: it is in {' and '.join(part.folder for part in holders)}."
