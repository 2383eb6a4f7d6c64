"""Which known faults the results leave unmatched, and whether those had a chance to show."""

from collections.abc import Mapping
from typing import Any

from kernelmatrix._model.check_table import Kind, check_named
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import EMULATOR, Result


class KnownFaultWatch:
    def __init__(self, manifest: Manifest) -> None:
        self._checks = manifest.checks
        self._unmatched = list(manifest.known_faults)
        self._without_chance = set(manifest.known_faults)
        #: By instance. Matching every entry's globs for each of a million results would be slow.
        self._covering: dict[str, list[KnownFault]] = {}

    @property
    def stale(self) -> list[KnownFault]:
        return [fault for fault in self._unmatched if fault not in self._without_chance]

    @property
    def not_applicable(self) -> list[KnownFault]:
        return [fault for fault in self._unmatched if fault in self._without_chance]

    def saw_findings(self, result: Result) -> None:
        self._unmatched = [
            fault
            for fault in self._unmatched
            if not any(
                fault.expects(result.identifier, result.problem, finding)
                for finding in (*result.findings, *result.warnings)
            )
        ]

    def saw_launch(self, identifier: str, record: Mapping[str, Any]) -> None:
        """`record` is a line of results.jsonl."""
        if not self._without_chance:
            return
        if identifier not in self._covering:
            self._covering[identifier] = [fault for fault in self._without_chance if fault.covers(identifier)]
        # A launch that did not end kept the other checks from that input, and a fault kept the reference from it.
        cut_short = [
            f["input"]
            for f in record.get("findings", ())
            if check_named(f["check"]).kind is not Kind.FAULT or ("at" in f and "known" not in f)
        ]
        inputs = set(record.get("inputs", ())).difference(cut_short, record.get("untried", ()))
        for fault in self._without_chance.intersection(self._covering[identifier]):
            shows = fault.would_show(
                emulated=record["device"] == EMULATOR,
                sanitize=self._checks.sanitize,
                strict=self._checks.strict,
            )
            if fault.source or fault.kernel:
                kernels = record.get("kernels", ())
                shows = shows and any(
                    fault.covers_kernel(each["name"], each.get("sources", ()), each.get("lines", ()))
                    for each in kernels
                )
            if shows and fault.covers_case(record["problem"], inputs):
                self._without_chance.remove(fault)
