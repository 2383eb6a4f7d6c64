"""One run of `kernelmatrix test`, as its options ask for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmatrix._model.checks import Checks
from kernelmatrix._model.manifest import Invocation
from kernelmatrix._model.request import Request

#: A failure's repeat command must not write over the results that it came from.
REPRO_FOLDER = "kernelmatrix-repro"


@dataclass(frozen=True, kw_only=True)
class Slice:
    """`--shard`, `--durations` and `--cell`. The shard is cut from the whole selection, the cell from it."""

    shard: tuple[int, int] = (1, 1)
    durations: str | None = None
    cell: str | None = None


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
    checks: Checks
    out: Path
    jobs: int
    seed: int
    device: str
    save_failures: bool = False
    remotes: Sequence[str] = ()
    reuse: str | None = None
    resume: bool = False
    failed: bool = False
    #: With `--failed`, a narrower selection. It chooses among the failures, and leaves the plan as it was.
    rerun_only: tuple[Request, Slice] | None = None
    fail_fast: bool = False
    #: The options as they were given, which `--resume` and `--failed` take again.
    options: Mapping[str, Any]
    nox: NoxCells | None = None
