"""The tuning table: for each device and problem, the instances that were timed, the fastest first."""

import json
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from kernelmatrix._base.documents import closed, load_document
from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.paths import cache_root, write_atomically
from kernelmatrix._build.builder import source_digest
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.parts import part_of
from kernelmatrix._space.gate import reasons
from kernelmatrix.operation import Dispatch, Instance, Operation, Problem, Target

_FORMAT = 1
_SOURCE = closed(
    {
        "digest": {"type": "string"},
        "rankings": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": {"type": "string"}},
        },
    },
    "digest",
    "rankings",
)
_SCHEMA = closed(
    {"format": {"enum": [_FORMAT]}, "sources": {"type": "object", "additionalProperties": _SOURCE}},
    "format",
    "sources",
)


def traits(instance: Instance) -> str:
    """What an instance computes, as against how. Instances that agree on it can stand in for each other."""
    operation = instance.operation
    axes = operation.reference_axes
    axes = [axis.name for axis in operation.axes if not axis.tile] if axes is None else axes
    return ",".join(f"{axis}={instance[axis]}" for axis in dict.fromkeys(["dtype", *axes])).lower()


def rivals(instance: Instance, problem: Problem) -> list[Instance]:
    """The built-in heuristic's instances of the same traits, best first."""
    operation = instance.operation
    made = (
        make_instance(operation, instance.target, v)
        for v in part_of(operation, Dispatch).rivals(instance, problem)
    )
    return [rival for rival in made if not reasons(rival)]


class TuningTable:
    """It follows the file as `tune` rewrites it. A kernel's source is read once."""

    def __init__(self) -> None:
        self.path = cache_root() / "tuning.json"
        self._digests: dict[tuple[Operation[Any], Target], str] = {}
        self._seen: tuple[object, dict[str, Any]] = (None, {})

    def ranking(self, device: str, instance: Instance, problem: Problem) -> list[str]:
        """The names timed for the instance's traits; none if the kernel's source has changed since."""
        try:
            source = self.read().get(_source_key(device, instance), {})
        except UsageError as error:
            warnings.warn(f"kernelmatrix goes on untuned: {error}", stacklevel=2)
            return []
        names: list[str] = source.get("rankings", {}).get(f"{traits(instance)} {problem}", [])
        return names if names and source["digest"] == self._digest(instance) else []

    def store(self, rankings: Iterable[tuple[str, Problem, list[Instance]]]) -> None:
        """Each is a device, a problem, and instances of the same traits, the fastest first."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            sources = self._load()
            for device, problem, ranked in rankings:
                key, digest = _source_key(device, ranked[0]), self._digest(ranked[0])
                if sources.get(key, {}).get("digest") != digest:
                    sources[key] = {"digest": digest, "rankings": {}}
                sources[key]["rankings"][f"{traits(ranked[0])} {problem}"] = [each.name for each in ranked]
            write_atomically(
                self.path, json.dumps({"format": _FORMAT, "sources": sources}, indent=1).encode()
            )

    def read(self) -> Mapping[str, Any]:
        status = self.path.stat() if self.path.exists() else None
        stamp = status and (status.st_ino, status.st_mtime_ns, status.st_size)
        if stamp != self._seen[0]:
            self._seen = stamp, self._load()
        return self._seen[1]

    def _load(self) -> dict[str, Any]:
        if not self.path.exists():
            return {}
        try:
            return dict(load_document(self.path, _SCHEMA, lambda _, text: text)["sources"])
        except UsageError as error:
            raise UsageError(f"{error} Or delete this tuning table, and tune again.") from None

    def _digest(self, instance: Instance) -> str:
        key = instance.operation, instance.target
        if key not in self._digests:
            self._digests[key] = source_digest(*key)
        return self._digests[key]


def _source_key(device: str, instance: Instance) -> str:
    """The file's name keeps a user's `--kernel` from evicting the shipped kernel's times."""
    operation = instance.operation
    return f"{operation.name}@{instance.target.name} from {Path(operation.source or 'elsewhere').name} on {device}"
