"""What else a run knows that bears on a group of failures: its warnings, and where the same cases pass."""

from collections.abc import Iterator, Mapping

from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Status
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._results.groups import Group
from kernelmatrix._results.ledger import Row

_SHOWN_WARNINGS = 3


def hints_for(group: Group, manifest: Manifest, rows: Mapping[str, Row]) -> Iterator[str]:
    """Sentences. Each says what was seen, and none is a verdict."""
    if group.known:
        return
    result, _ = group.members[0]
    for warning in result.warnings[:_SHOWN_WARNINGS]:
        where = f" at {warning.place}" if warning.place else ""
        yield f"the first case also has a warning: {warning.check}{where}"
    shrunk = (manifest.shrunk.get(finding.repro) for _, finding in group.members)
    if tried := next((each.with_64_lanes for each in shrunk if each and each.with_64_lanes), None):
        yield f"the first case passes {tried}. Does the kernel take 64 for warpSize, which is 32 here?"
    if wide := _passes_only_with_64_lanes(group, manifest, rows):
        yield f"these cases pass with 64 lanes in a wave ({', '.join(wide)}), and on no target with 32"


def _passes_only_with_64_lanes(group: Group, manifest: Manifest, rows: Mapping[str, Row]) -> list[str]:
    """The targets on which the group's cases pass, if the size of the wave tells them from all the others."""
    waves = _waves(manifest)
    passing = set()
    for result, _ in group.members:
        for target, wave in waves.items():
            row = rows.get(f"{result.instance}@{target}")
            status = row.cases.get(result.problem) if row else None
            if status in (None, Status.UNSUPPORTED):
                continue
            if result.status is not Status.FAILED or wave != (64 if status is Status.PASSED else 32):
                return []
            if status is Status.PASSED:
                passing.add(target)
    return sorted(passing)


def _waves(manifest: Manifest) -> dict[str, int | None]:
    """By target. None where its operations differ in that, or where a later release added the target."""
    waves = {}
    for target in manifest.selection:
        stored = {gate.wave for gate in manifest.gate if gate.target == target}
        sizes = stored or ({TARGETS[target].wave} if target in TARGETS else set())
        waves[target] = sizes.pop() if len(sizes) == 1 else None
    return waves
