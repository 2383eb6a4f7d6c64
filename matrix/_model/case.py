"""A case: an instance, a problem, and the inputs that it is run on."""

from typing import NamedTuple

from kernelmatrix._model.operation import Instance
from kernelmatrix._model.problem import Problem
from kernelmatrix._model.results import Planned


class Case(NamedTuple):
    instance: Instance
    problem: Problem
    inputs: tuple[str, ...]
    derived: bool = False

    @property
    def planned(self) -> Planned:
        instance = self.instance
        return Planned(instance.name, instance.target.name, str(self.problem), self.inputs, self.derived)

    @property
    def id(self) -> str:
        return f"{self.instance.identifier}:{self.problem}"
