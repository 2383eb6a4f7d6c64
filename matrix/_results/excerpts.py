"""The source around each line that a finding names. It is stored with a run, as a merge may have no sources."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from kernelmatrix._base.paths import find_source, read_source
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Outcome

_CONTEXT, _MAX_PLACES, _MAX_WIDTH = 3, 5_000, 400


class Excerpts:
    def __init__(self) -> None:
        self._found: dict[str, Sequence[tuple[int, str]]] = {}
        self._lines = lru_cache(maxsize=64)(_lines_of)

    def add(self, outcome: Outcome) -> None:
        places = {line for finding in (*outcome.findings, *outcome.warnings) for line in finding.lines}
        for place in sorted(places) if len(self._found) < _MAX_PLACES else ():
            name, _, line = place.rpartition(":")
            if line.isdecimal():
                around = range(int(line) - _CONTEXT, int(line) + _CONTEXT + 1)
                lines = self._lines(name, tuple(outcome.folders))
                excerpt = [(at, lines[at]) for at in around if at in lines]
                if self._found.setdefault(place, excerpt) != excerpt:
                    self._found[place] = []  # two files have this name, and the wrong one must not be shown

    def put_into(self, manifest: Manifest) -> Manifest:
        return replace(manifest, excerpts={**manifest.excerpts, **self._found})


def _lines_of(name: str, folders: Sequence[str]) -> Mapping[int, str]:
    path = find_source(name, folders)
    lines = read_source(path).removesuffix("\n").split("\n") if path else []
    return {at: line[:_MAX_WIDTH] for at, line in enumerate(lines, 1)}
