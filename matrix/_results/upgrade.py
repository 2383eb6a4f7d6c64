"""The one step from what an earlier release stored to what this one does. It changes the JSON in place."""

from typing import Any

from kernelmatrix._model.findings import INLINED
from kernelmatrix._model.manifest import FAILURES_ONLY
from kernelmatrix._model.targets import TARGETS


def upgrade_manifest(record: dict[str, Any], planned: list[str]) -> None:
    """Of one that does not name its suite. `planned` are the ids of its cases."""
    options = record["options"]
    record["suite"] = next(
        (kind for kind in ("ctest", "pytest", "program") if options.get(kind)), "operations"
    )
    for name in ("operation", "problems", "inputs"):  # each could be given only once
        if isinstance(options.get(name), str):
            options[name] = [options[name]]
    for gate in record["gate"]:
        gate["wave"] = gate.get("wave") or TARGETS[gate["target"]].wave
    if not record.get("operations"):
        if record["cell"]:  # nothing told a cell of nox from a run with --cell
            record["invocation"] = {"started": 0, "targets": list(record["selection"])}
        if record["sample"] == FAILURES_ONLY:  # `--failed` left only the failures in the plan
            record["to_rerun"] = planned


def upgrade_result(record: dict[str, Any]) -> None:
    """A finding had only its words, and its place had the calls around the line."""
    for finding in (*record.get("findings", ()), *record.get("warnings", ())):
        if "message" not in finding:
            finding["message"] = finding["reason"].removeprefix(
                f"{finding['check']}: " if "place" in finding else ""
            )
            finding["place"] = finding.get("place", "").partition(INLINED)[0]
