"""The optional parts of an operation. It takes one by deriving from it, and overrides what it needs.

They are classes of their own, so that no method of an operation means anything that its author did not intend.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from numpy.typing import NDArray

from kernelmatrix._model.axes import Axis, Value

if TYPE_CHECKING:
    from kernelmatrix._model.operation import Instance, Operation

_Part = TypeVar("_Part")


class Naming:
    """The words for instances, nox cells and failures. `values` holds a value for each axis."""

    name: str
    axes: Sequence[Axis]

    def instance_name(self, values: Mapping[str, Value]) -> str:
        words = [
            (axis.name if value else f"no{axis.name}") if isinstance(value, bool) else str(value)
            for axis in self.axes
            if not axis.tile
            for value in [values[axis.name]]
        ]
        return "_".join(filter(None, [self.name, *words, self.tile_name(values)]))

    def tile_name(self, values: Mapping[str, Value]) -> str:
        return "x".join(str(values[axis.name]) for axis in self.axes if axis.tile)

    def cell_name(self, values: Mapping[str, Value]) -> str:
        return f"{self.name}-{values['dtype']}"

    def parse_name(self, name: str) -> Mapping[str, Value] | None:
        """The axis values that a name spells out, so that it can be explained without its config."""
        return None

    def aliases(self, instance: "Instance", config_name: str) -> Iterable[str]:
        """Other names that `--only` takes for an instance."""
        return ()

    def inputs_behind(
        self, problem: Any, inputs: Mapping[str, NDArray[Any]], coordinates: Sequence[int]
    ) -> list[list[str]]:
        """The inputs that one wrong element comes from, as rows of text for the report."""
        return []


class Reading:
    """Problems and configs in other tools' formats."""

    #: The config that runs when none is given; None means the axes' defaults.
    default_config: Path | None = None
    #: More keys of a config's `test_params`. Each is an array, and this is the JSON Schema of an entry.
    problem_lists: Mapping[str, Mapping[str, Any]] = {}
    #: The axes for which a config gives one value, at its top level.
    top_level_axes: Sequence[str] = ()

    def read_entry(self, key: str, entry: Any) -> Any:
        """The problem of one entry of `problem_lists[key]`. Raise ValueError to refuse it."""
        raise NotImplementedError

    def read_problems(self, path: Path) -> Sequence[Any] | None:
        """The problems of a `--problems` file; None to read it as one problem text a line."""
        return None

    def shrink_batch(self, problem: Any) -> Any:
        """What `--shrink-batch` makes of a problem."""
        return problem


class Advice:
    """Notes for the user, which fail nothing."""

    #: For a run in which no instance compiles.
    if_none_compiles = ""

    def notes(self, accepted: Iterable["Instance"], config: str | None) -> Iterable[str]:
        """Sentences about the instances that the gate accepts for one target, under that --config."""
        return ()


@dataclass(frozen=True, kw_only=True, slots=True)
class Size:
    """What a case takes, known without making its inputs."""

    #: Of all its tensors.
    nbytes: int = 0
    #: Element operations, such as multiply-adds.
    work: int = 0
    #: Roughly, on the emulator. Only shards are balanced by it.
    seconds: float = 0.001
    #: Its inputs are huge, and take memory only in the few places that a right kernel reads.
    sparse: bool = False


class Sizes:
    """What a large matrix needs in order to stay affordable."""

    inputs: Sequence[str]
    #: The axes that problems, their seconds and the names of the launched kernels depend on; None means all.
    #: These are worked out once for instances that agree on them.
    case_axes: Sequence[str] | None = None
    #: The most kernels that one compiler gets at a time, which bounds its memory. None leaves it to us.
    kernels_per_compile: int | None = None
    #: A new tile counts as so many more, for templates that its instances share.
    #: The axes that come before the tile's are part of it.
    kernels_per_tile: int = 0

    def size(self, instance: "Instance", problem: Any) -> Size:
        return Size()

    def default_inputs(self, *, derived: bool) -> Sequence[str]:
        """The inputs of a config's problem or of a derived one, unless `--inputs` names others."""
        return self.inputs

    def probes(self, instances: Sequence["Instance"]) -> Iterable[tuple["Instance", Any, str]]:
        """Cases that are too dear for every instance. A target's selection runs each once, on the input named."""
        return ()


class TensorType(NamedTuple):
    shape: tuple[int, ...]
    number_format: str
    #: In elements, for a strided pointer. None means packed in C order.
    strides: tuple[int, ...] | None = None


class Dispatch:
    """What the dispatcher, `bench` and `tune` can use."""

    def tensors(self, instance: "Instance", problem: Any) -> Mapping[str, TensorType]:
        """What a caller's tensors are held to."""
        return {}

    def rivals(self, instance: "Instance", problem: Any) -> Sequence[Mapping[str, Value]]:
        """The axis values of instances that compute what this one does and suit the problem, best first."""
        return ()


class _Defaults(Advice, Naming, Reading, Sizes, Dispatch):
    def __init__(self, operation: "Operation[Any]") -> None:
        self.name, self.axes, self.inputs = operation.name, operation.axes, operation.inputs


def part_of(operation: "Operation[Any]", part: type[_Part]) -> _Part:
    """The operation itself if it has the part, else the part's defaults."""
    return operation if isinstance(operation, part) else cast(_Part, _Defaults(operation))


def case_key(instance: "Instance") -> Hashable:
    axes = part_of(instance.operation, Sizes).case_axes
    if axes is None:
        return instance
    return instance.operation, instance.target, *map(instance.values.__getitem__, axes)


def size_of(instance: "Instance", problem: Any) -> Size:
    return part_of(instance.operation, Sizes).size(instance, problem)


def cell_and_tile(instance: "Instance") -> tuple[str, str]:
    naming = part_of(instance.operation, Naming)
    return naming.cell_name(instance.values), naming.tile_name(instance.values)
