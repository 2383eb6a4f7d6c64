"""One run's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from typing import Any

from kernelmatrix._errors import NothingSelected, suggest
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.manifest import Invocation
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._report.folder import read_durations
from kernelmatrix._space.select import Selection
from kernelmatrix._space.shard import cell_of, take_shard
from kernelmatrix.operation import Instance

#: A failure's repeat command must not write over the results that it came from.
REPRO_FOLDER = "kernelmatrix-repro"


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
class NoxCells:
    """The part of a nox call that one process runs: cells of one target, each into a folder of its own."""

    #: By cell. None stands for an empty shard, which is recorded too.
    folders: Mapping[str | None, Path]
    invocation: Invocation
    #: The folders that this call has filled so far. The verdict covers them too.
    done: Sequence[Path] = ()
    more_to_come: bool = False


@dataclass(frozen=True, kw_only=True)
class Job:
    request: Request
    slice: Slice
    out: Path
    jobs: int
    seed: int
    device: str
    sanitize: bool
    strict: bool = False
    coverage: bool = False
    save_failures: bool = False
    known_faults: Sequence[KnownFault]
    timeout: float | None = None
    remotes: Sequence[str] = ()
    resume: bool = False
    failed: bool = False
    #: With `--failed`, a narrower selection. It chooses among the failures, and leaves the plan as it was.
    rerun_only: tuple[Request, Slice] | None = None
    fail_fast: bool = False
    #: The options as they were given, which `--resume` and `--failed` take again.
    options: Mapping[str, Any]
    nox: NoxCells | None = None

    def repro(self, case: Case, input_name: str, device: str) -> str:
        """The command that runs one input of one case again."""
        instance = case.instance
        if self.request.ctest:
            request = Request(
                ctest=self.request.ctest, target=[instance.target.name], only=[escape(instance.name)]
            )
            return request.command(*self._checking(), "--out", REPRO_FOLDER)
        operation = instance.operation
        is_default = not self.request.operation and operation.name == "pool"
        request = Request(
            **{name: getattr(self.request, name) for name in ("kernel", "ck_include", "cflag")},
            config=self.request.config or (str(operation._config) if operation._config else None),
            operation=[] if is_default else [str(operation._origin)],
            target=[instance.target.name],
            dtype=[instance["dtype"]] if self.request.dtype else [],
            only=[instance.name],
            problem=[str(case.problem)],
            inputs=[input_name],
        )
        device = {EMULATOR: EMULATOR, "none": self.device}.get(device, "gpu")
        return request.command("--seed", str(self.seed), "--device", device, *self._checking())

    def _checking(self) -> list[str]:
        words = ["--strict"] if self.strict else [] if self.sanitize else ["--no-sanitize"]
        return [*words, "--timeout", f"{self.timeout:g}"] if self.timeout else words
