"""An operation, and its instances."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import NDArray

from kernelmatrix._model.axes import Axis, Rule, Value
from kernelmatrix._model.launch import CodeObject, Launches
from kernelmatrix._model.parts import Naming, part_of
from kernelmatrix._model.problem import Problem
from kernelmatrix._model.targets import Target, compiled_with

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
    #: HIP source; None with `code_object`. A launch that names no kernel in it runs `NAME<Config>`.
    source: Path | None = None
    #: "hip" compiles it against a HIP installation's headers and device library, and not our stand-ins.
    toolchain: str | None = None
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
    def launch(self, instance: Instance, problem: _P) -> Launches:
        """A Launch, or a list of them to run in order. A grid of 0 launches nothing."""

    @abstractmethod
    def reference(
        self, instance: Instance, problem: _P, inputs: Mapping[str, NDArray[Any]]
    ) -> Mapping[str, "Expected"]:
        """What each output must hold, by name. An output named like an input is updated in place."""

    def constants(self, instance: Instance) -> Mapping[str, Value]:
        """The members of the kernel's `Config`, beside `dtype` and `wave`."""
        return instance.values

    def instance_flags(self, instance: Instance) -> Sequence[str]:
        """Compiler arguments beside `flags`, for a source that is configured by macros."""
        return ()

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

    # The rest is set by whoever loads the operation. No user's operation overrides it.

    #: What --operation takes for it.
    _origin: str | None = None
    #: The user's file that defines it; None for a shipped one.
    _file: Path | None = None
    #: The config beside that file, where the operation came with its folder.
    _config: Path | None = None
    #: What a launch that names no kernel runs, in place of `NAME<Config>`.
    _default_kernel: str | None = None

    def _parse_problem(self, text: str) -> _P:
        return type(self.problems[0]).parse(text)


def make_instance(operation: Operation[Any], target: Target, values: Mapping[str, Value]) -> Instance:
    name = part_of(operation, Naming).instance_name(values)
    target = compiled_with(target, operation.flags)
    return Instance(name=name, target=target, values=values, operation=operation)


def by_operation_and_target(
    instances: Iterable[Instance],
) -> dict[tuple[Operation[Any], Target], list[Instance]]:
    groups: dict[tuple[Operation[Any], Target], list[Instance]] = {}
    for instance in instances:
        groups.setdefault((instance.operation, instance.target), []).append(instance)
    return groups
