"""What run.json says of a run: enough to repeat it, resume it and merge it. docs/formats.md has the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernelmatrix._model.axes import Value
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.known import KnownFault

DEFAULT_SEED = 42
#: The `sample` of a run whose plan holds only the failures of an earlier one, as after `pytest --lf`.
FAILURES_ONLY = "failed"


@dataclass(frozen=True, kw_only=True)
class Selected:
    """The whole selection for one target, of which a shard or a cell runs a part."""

    digest: str
    instances: int
    cases: int


@dataclass(frozen=True, kw_only=True)
class Tested:
    """One operation."""

    #: Of its Python files, its kernel source and the headers that this can reach, on any target.
    digest: str
    #: Where the operation and its kernel came from, in words.
    origin: str
    kernel: str


@dataclass(frozen=True, kw_only=True)
class GateSummary:
    operation: str
    target: str
    combinations: int
    rejected: int
    #: By rule.
    rejections: Mapping[str, int]
    #: By cell and tile.
    gated: Mapping[str, Mapping[str, int]]
    selected: Mapping[str, Mapping[str, int]]
    #: Lanes, as the operation's flags set them.
    wave: int
    #: By cell and tile, why: for each rule that rejects some of them, the place of its reason in `sentences`.
    reasons: Mapping[str, Mapping[str, Sequence[int]]] = field(default_factory=dict)
    sentences: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class InstanceEntry:
    cell: str
    tile: str
    values: Mapping[str, Value]
    #: Empty until it is built.
    resources: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Shrunk:
    """The smallest problem that was found to fail as a larger one did."""

    problem: str
    reason: str
    window: Sequence[Sequence[str]]
    repro: str
    out_of_time: bool = False
    #: How the larger case was built for waves of 64, if it failed with 32 and then passed.
    with_64_lanes: str = ""


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """The call of nox that a cell's folder belongs to."""

    #: In nanoseconds since 1970.
    started: int
    targets: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Part:
    """One run within a merge. The merge's run.json lists them, so that it can be merged again."""

    folder: str
    #: Of the whole selection, which the shard is cut from.
    targets: Sequence[str]
    shard: Sequence[int]
    cell: str | None
    #: All cells of its shard.
    cells: Sequence[str]
    #: How many of its planned cases have no result.
    missing: int = 0
    #: What is wrong with its folder, in sentences.
    gaps: Sequence[str] = ()

    @property
    def name(self) -> str:
        return part_name(self.targets, self.shard, self.cell)


def part_name(targets: Sequence[str], shard: Sequence[int], cell: str | None = None) -> str:
    words = [f"cell {cell}"] if cell else []
    if shard[1] > 1 or not cell:
        words.append("shard {}/{}".format(*shard))
    return " of ".join([*words, ", ".join(targets)])


@dataclass(frozen=True, kw_only=True)
class Manifest:
    #: The release that wrote it.
    kernelmatrix: str
    #: "operations", "commands" (of --suite), "ctest", "program" or "pytest".
    suite: str
    #: As they were given. `--resume` and `--failed` take them again.
    options: Mapping[str, Any]
    seed: int = DEFAULT_SEED
    sanitize: bool
    strict: bool = False
    #: An instance need not launch a kernel, as long as some do on each target.
    may_idle: bool = False
    sample: str | None = None
    #: Nothing but the choice of targets narrowed the suite.
    whole: bool
    known_faults: Sequence[KnownFault]
    #: By target.
    selection: Mapping[str, Selected]
    #: By name.
    operations: Mapping[str, Tested] = field(default_factory=dict)
    #: By OPERATION@TARGET and any flags of an instance's own, a digest of all that the compiler read.
    sources: Mapping[str, str] = field(default_factory=dict)
    #: By instance, a digest of its machine code.
    code: Mapping[str, str] = field(default_factory=dict)
    #: By target.
    devices: Mapping[str, str]
    device_kinds: Mapping[str, str]
    shard: Sequence[int] = (1, 1)
    cell: str | None = None
    #: All cells of its shard.
    cells: Sequence[str]
    #: None until the run ends.
    exit: int | None = None
    #: What is worth knowing and fails nothing, in sentences.
    notes: Sequence[str] = ()
    #: The cases whose failure `--failed` has taken out of the results, to run them again.
    to_rerun: Sequence[str] = ()
    invocation: Invocation | None = None
    #: By the `repro` of a finding.
    shrunk: Mapping[str, Shrunk] = field(default_factory=dict)
    #: By each "file:line" of a finding, the lines around it as they were then, each with its number.
    excerpts: Mapping[str, Sequence[tuple[int, str]]] = field(default_factory=dict)
    gate: Sequence[GateSummary] = ()
    instances: Mapping[str, InstanceEntry]
    #: None unless this is a merge.
    parts: Sequence[Part] | None = None

    @property
    def noun(self) -> str:
        """What reports call one of its `instances`."""
        return "instance" if self.suite in ("operations", "commands") else "test"

    @property
    def checks(self) -> Checks:
        return Checks(sanitize=self.sanitize, strict=self.strict, known_faults=tuple(self.known_faults))

    def disagreement(self, other: "Manifest") -> str | None:
        """What keeps the results of two runs apart, if anything, as in "from another ..."."""
        subjects = {
            "config or selection": _differ(self.selection, other.selection),
            "seed": self.seed != other.seed,
            "kernel source or operation": _differ(self._operation_digests, other._operation_digests),
            "kernel source or compiler": _differ(self.sources, other.sources),
            "build of the machine code": _differ(self.code, other.code),
            "kind of device": _differ(self.device_kinds, other.device_kinds),
            "choice of sanitizers": self.sanitize != other.sanitize,
            "choice of --strict": self.strict != other.strict,
            "known-faults file": list(self.known_faults) != list(other.known_faults),
            "version of kernelmatrix": self.kernelmatrix != other.kernelmatrix,
        }
        return next((subject for subject, differs in subjects.items() if differs), None)

    @property
    def _operation_digests(self) -> dict[str, str]:
        return {name: tested.digest for name, tested in self.operations.items()}


def _differ(ours: Mapping[str, object], theirs: Mapping[str, object]) -> bool:
    """Where both have an entry: shards and targets each know only their own."""
    return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())
