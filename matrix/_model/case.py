"""A case: an instance, a problem, and the inputs that it is run on."""

from typing import NamedTuple

from kernelmatrix._model.operation import Instance
from kernelmatrix._model.problem import Problem

DEFAULT_SEED = 42


class Case(NamedTuple):
    instance: Instance
    problem: Problem
    inputs: tuple[str, ...]
    derived: bool = False

    @property
    def id(self) -> str:
        return f"{self.instance.identifier}:{self.problem}"
