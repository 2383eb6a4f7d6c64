"""An operation, and its instances."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import NDArray

from kernelmatrix._model.axes import Axis, Rule, Value
from kernelmatrix._model.launch import CodeObject, Launch
from kernelmatrix._model.problem import Problem
from kernelmatrix._model.targets import Target

if TYPE_CHECKING:
    from kernelmatrix.reference import Expected

_P = TypeVar("_P", bound=Problem)


@dataclass(frozen=True, kw_only=True, slots=True)
class Instance:
    """One combination of axis values for one target. `instance["block_m"]` reads an axis."""

    name: str
    target: Target
    values: Mapping[str, Value] = field(compare=False)
    operation: "Operation[Any]" = field(compare=False, repr=False)

    def __getitem__(self, axis: str) -> Any:
        return self.values[axis]

    @property
    def identifier(self) -> str:
        return f"{self.name}@{self.target.name}"

    @property
    def number_format(self) -> str:
        """The dtype in full, as `kernelmatrix.reference` and the device headers name it."""
        return self.target.number_format(self["dtype"])


class Operation(ABC, Generic[_P]):
    """What is tested. A subclass sets the attributes and writes the three abstract methods."""

    name: str
    #: One of them is `dtype`. Instances are listed with the last axis changing fastest.
    axes: Sequence[Axis]
    rules: Sequence[Rule] = ()
    #: The problems of a config that gives none. All are of one class.
    problems: Sequence[_P]
    #: The names that `make_inputs` knows, the plainest first.
    inputs: Sequence[str] = ("uniform",)
    #: HIP source that defines `template <class Config> __global__ void NAME(...)`; None with `code_object`.
    source: Path | None = None
    #: More compiler arguments.
    flags: Sequence[str] = ()
    #: The axes that inputs and reference depend on; None means all. Instances that agree on them share both.
    reference_axes: Sequence[str] | None = None

    @abstractmethod
    def make_inputs(
        self, name: str, instance: Instance, problem: _P, seed: int
    ) -> Mapping[str, NDArray[Any]]:
        """The input tensors by name. They depend on nothing but the arguments."""

    @abstractmethod
    def launch(self, instance: Instance, problem: _P) -> Launch:
        """The launch shape and the kernel's arguments. A grid of 0 launches nothing."""

    @abstractmethod
    def reference(
        self, instance: Instance, problem: _P, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, "Expected"]:
        """What each output must hold, by name. An output named like an input is updated in place."""

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        """The members of the kernel's `Config`, beside `dtype` and `wave`."""
        return instance.values

    def code_object(self, instance: Instance) -> CodeObject:
        """The kernel built elsewhere, for an operation without `source`."""
        raise NotImplementedError(f"the operation {self.name} needs `source` or `code_object`")

    def derived_problems(self, instance: Instance) -> Sequence[_P]:
        """Small problems at the edges of this instance's tile."""
        return ()

    def applies(self, instance: Instance, problem: _P) -> bool:
        """Whether the pair is a case at all."""
        return True

    def unsupported(self, instance: Instance, problem: _P) -> str | None:
        """Why a case cannot run. It is counted, and never passed."""
        return None

    def facts(self, instance: Instance, problem: _P) -> Iterable[str]:
        """What is unusual about a case, such as "C not a multiple of 4". Failures are grouped by these."""
        return ()

    # The rest is private: the shipped operations override it to speak CK's names and formats.

    #: The user's file that defines it; None for a shipped one.
    _file: Path | None = None
    #: Compile against a real HIP installation's headers, not freestanding.
    _needs_hip = False
    #: The config that runs when none is given; None means the axes' defaults.
    _default_config: Path | None = None
    #: JSON Schemas for more keys of a config's `test_params`, each an array that `_read_entry` reads.
    _problem_keys: Mapping[str, Any] = {}
    #: What a run should say about what it leaves out, in sentences.
    _notes: Sequence[str] = ()

    def _with_kernel(self, kernel: str, ck_include: str | None) -> "Operation[_P]":
        """This operation under `--kernel`."""
        self.source = Path(kernel).absolute()
        return self

    def _instance_name(self, values: Mapping[str, Value]) -> str:
        words = [
            (axis.name if value else f"no{axis.name}") if isinstance(value, bool) else str(value)
            for axis in self.axes
            if not axis.tile
            for value in [values[axis.name]]
        ]
        return "_".join(filter(None, [self.name, *words, self._tile_name(values)]))

    def _parse_name(self, name: str) -> Mapping[str, Value] | None:
        """The axis values that a name spells out, so that it can be explained without its config."""
        return None

    def _tile_name(self, values: Mapping[str, Value]) -> str:
        return "x".join(str(values[axis.name]) for axis in self.axes if axis.tile)

    def _cell_name(self, values: Mapping[str, Value]) -> str:
        return f"{self.name}-{values['dtype']}"

    def _aliases(self, instance: Instance, config_name: str) -> Iterable[str]:
        """Other names that `--only` takes for an instance."""
        return ()

    def _parse_problem(self, text: str) -> _P:
        return type(self.problems[0]).parse(text)

    def _read_entry(self, key: str, entry: Mapping[str, Any]) -> _P:
        raise NotImplementedError

    def _read_problems(self, path: Path) -> Sequence[_P] | None:
        """The problems of another tool's file; None to read it as one problem text a line."""
        return None

    def _shrink_batch(self, problem: _P) -> _P:
        return problem

    def _default_inputs(self, *, derived: bool) -> Sequence[str]:
        return self.inputs

    def _case_key(self, instance: Instance) -> Hashable:
        """Instances with equal keys get the same problems at the same cost, which are then worked out once."""
        return instance

    def _is_sparse(self, problem: _P) -> bool:
        """Whether its inputs are vast, and take memory only in the few places that a right kernel reads."""
        return False

    def _probes(self, instances: Sequence[Instance]) -> Iterable[tuple[Instance, _P, str]]:
        """Cases that a whole selection runs once, each with its input."""
        return ()

    def _footprint(self, instance: Instance, problem: _P) -> tuple[int, int]:
        """The bytes of a case's tensors and the element operations it takes, without allocating them."""
        return 0, 0

    def _cost(self, instance: Instance, problem: _P) -> float:
        """Roughly the emulator's seconds for one launch. Only shards are balanced by it."""
        return 0.001

    def _window(
        self, problem: _P, inputs: Mapping[str, NDArray[Any]], coordinates: Sequence[int]
    ) -> list[list[str]]:
        """The inputs behind one output element, as rows of text."""
        return []

    def _layout(self, instance: Instance, problem: _P) -> Mapping[str, tuple[tuple[int, ...], str]]:
        """Each tensor's shape and number format. The dispatcher holds a caller's tensors to these."""
        return {}

    def _program_digest(self, instance: Instance) -> str | None:
        """For an instance that is a whole program, built elsewhere. It changes with that program."""
        return None

    def _rivals(self, instance: Instance, problem: _P) -> Sequence[Mapping[str, Value]]:
        """The axis values of instances that compute what this one does and suit the problem, best first."""
        return ()


def make_instance(operation: Operation[Any], target: Target, values: Mapping[str, Value]) -> Instance:
    return Instance(name=operation._instance_name(values), target=target, values=values, operation=operation)


def by_operation_and_target(
    instances: Iterable[Instance],
) -> dict[tuple[Operation[Any], Target], list[Instance]]:
    groups: dict[tuple[Operation[Any], Target], list[Instance]] = {}
    for instance in instances:
        groups.setdefault((instance.operation, instance.target), []).append(instance)
    return groups
