"""One run's options, and the part of the selection that they give it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kernelmatrix._build.builder import source_digest
from kernelmatrix._devices.base import EMULATOR, Device
from kernelmatrix._errors import NothingSelected, suggest
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix._model.request import Request
from kernelmatrix._report.folder import Run, read_durations
from kernelmatrix._report.manifest import describe_gate, describe_instances, describe_selection
from kernelmatrix._space.select import Selection
from kernelmatrix._space.shard import cell_of, take_shard
from kernelmatrix.operation import Instance


@dataclass(frozen=True, kw_only=True)
class Slice:
    """`--shard`, `--durations` and `--cell`. The shard is cut from the whole selection, the cell from it."""

    shard: tuple[int, int] = (1, 1)
    durations: str | None = None
    cell: str | None = None

    def cells(self, selection: Selection) -> dict[str, list[Instance]]:
        """Every cell of the shard that has an instance."""
        durations = read_durations(Path(self.durations)) if self.durations else {}
        cells: dict[str, list[Instance]] = {}
        for instance in take_shard(selection, self.shard, durations):
            cells.setdefault(cell_of(instance), []).append(instance)
        return cells

    def pick(self, cells: Mapping[str, list[Instance]]) -> list[Instance]:
        if self.cell and self.cell not in cells:
            raise NothingSelected(
                f"nothing is selected: no cell {self.cell} here.{suggest(self.cell, cells)}"
            )
        return [instance for name, cell in cells.items() if self.cell in (None, name) for instance in cell]


@dataclass(frozen=True, kw_only=True)
class Job:
    request: Request
    slice: Slice
    out: Path
    jobs: int
    seed: int
    device: str
    sanitize: bool
    known_faults: Sequence[KnownFault]
    remotes: Sequence[str]
    resume: bool
    failed: bool
    fail_fast: bool
    #: The options as they were given, which `--resume` and `--failed` take up again.
    options: Mapping[str, Any]

    def repro(self, case: Case, input_name: str, device: str) -> str:
        """The command that runs one input of one case again."""
        instance = case.instance
        operation = self.request.operation or (
            None if instance.operation.name == "pool" else instance.operation.name
        )
        request = Request(
            **{name: getattr(self.request, name) for name in ("config", "kernel", "ck_include", "cflag")},
            operation=operation,
            target=[instance.target.name],
            dtype=[instance["dtype"]] if self.request.dtype else [],
            only=[instance.name],
            problem=[str(case.problem)],
            inputs=input_name,
        )
        choice = {EMULATOR: EMULATOR, "none": self.device}.get(device, "gpu")
        return request.command(
            "--seed", str(self.seed), "--device", choice, *["--no-sanitize"] * (not self.sanitize)
        )

    def manifest(
        self, selection: Selection, cells: Mapping[str, list[Instance]], devices: Mapping[str, Device]
    ) -> Run:
        instances = self.slice.pick(cells)
        run = {
            "kernelmatrix": version("kernelmatrix"),
            "options": self.options,
            "seed": self.seed,
            "sanitize": self.sanitize,
            "sample": self.request.sample,
            "whole": self.request.whole,
            "known_faults": [asdict(fault) for fault in self.known_faults],
            "selection": describe_selection(selection),
            "sources": {
                f"{operation.name}@{target.name}": source_digest(operation, target)
                for operation, target in by_operation_and_target(instances)
            },
            "devices": {target: device.name for target, device in devices.items()},
            "device_kinds": {target: device_kind(device.name) for target, device in devices.items()},
            "shard": self.slice.shard,
            "cell": self.slice.cell,
            "cells": list(cells),
            "exit": None,
            "shrunk": {},
            "gate": [describe_gate(space, selection.instances) for space in selection.spaces],
            "instances": describe_instances(instances),
        }
        return dict(json.loads(json.dumps(run)))  # as it reads back, so that it compares with an earlier one


def device_kind(name: str) -> str:
    return EMULATOR if name == EMULATOR else "gpu"
