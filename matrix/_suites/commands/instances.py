"""The instances of a suite's file, by its axes or by its command to list them."""

import itertools
import math
import re
import tempfile
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kernelmatrix._base.errors import UsageError
from kernelmatrix._model.axes import Value
from kernelmatrix._model.manifest import InstanceEntry
from kernelmatrix._suites.commands.building import CommandFailed, call
from kernelmatrix._suites.commands.description import MAX_INSTANCES, Description, filled, text_of


class Instance(NamedTuple):
    name: str
    target: str
    values: Mapping[str, Value]

    @property
    def entry(self) -> InstanceEntry:
        """The last axis goes across the heat map. Up to two before it make a cell of nox."""
        *firsts, last = [_word(value) for value in self.values.values()] or [""]
        suite = self.name.removesuffix("_".join(["", *firsts, last])) if self.values else self.name
        return InstanceEntry(cell="-".join([suite, *firsts[:2]]), tile=last, values=self.values)


def instances_of(suite: Description, target: str) -> tuple[list[Instance], list[Instance]]:
    """Those that it takes, and those that it excludes."""
    by_name: dict[str, Instance] = {}
    for values in _listed(suite, target) if suite.listing else _combined(suite):
        name = "_".join([suite.name, *map(_word, values.values())])
        if (other := by_name.setdefault(name, Instance(name, target, values))).values != values:
            raise UsageError(
                f"{suite.path}: two instances are named {name}: {other.values} and {values}. Rename a value."
            )
    kinds: tuple[list[Instance], list[Instance]] = [], []
    entries = [{name: set(map(text_of, values)) for name, values in entry.items()} for entry in suite.exclude]
    for instance in by_name.values():
        own = {"target": target, **instance.values}
        kinds[any(all(text_of(own[name]) in entry[name] for name in entry) for entry in entries)].append(
            instance
        )
    return kinds


def _word(value: Value) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text_of(value))


def _combined(suite: Description) -> Iterable[dict[str, Value]]:
    if (size := math.prod(map(len, suite.axes.values()))) > MAX_INSTANCES:
        raise UsageError(
            f"{suite.path}: its axes give {size:,} instances, over the limit of {MAX_INSTANCES:,}."
        )
    return (dict(zip(suite.axes, values, strict=True)) for values in itertools.product(*suite.axes.values()))


def _listed(suite: Description, target: str) -> Iterable[dict[str, Value]]:
    with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as out:
        try:
            printed = call(
                filled(suite.listing, {**suite.settings, "target": target, "out": out}), suite.folder, target
            )
        except CommandFailed as error:
            raise UsageError(f"{suite.path}: list: {error}") from None
    found: list[dict[str, Value]] = [
        dict(each.groupdict("")) for each in suite.patterns["pattern"].finditer(printed)
    ]
    if printed.strip() and not found:
        raise UsageError(
            f"{suite.path}: pattern: it matches nothing that the list prints: {printed.strip():.200}"
        )
    return found
