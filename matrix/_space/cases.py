"""The cases of each instance."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from kernelmatrix._model.case import Case
from kernelmatrix._model.operation import by_operation_and_target
from kernelmatrix._model.parts import case_key, part_of
from kernelmatrix._space.config import Config
from kernelmatrix.operation import Instance, Operation, Sizes


class CaseMaker:
    """Gives an instance the config's problems that apply to it, then its derived ones."""

    def __init__(self, operation: Operation[Any], config: Config, inputs: Sequence[str]) -> None:
        self._config = config
        sizes = part_of(operation, Sizes)
        chosen = tuple(name for name in inputs if name in operation.inputs)
        self._own_inputs = chosen if inputs else tuple(sizes.default_inputs(derived=False))
        self._derived_inputs = chosen if inputs else tuple(sizes.default_inputs(derived=True))
        self._alike: dict[Hashable, list[Case]] = {}

    def __call__(self, instance: Instance) -> list[Case]:
        key = case_key(instance)
        if key not in self._alike:
            self._alike[key] = list(self._make(instance)) if self._own_inputs else []
        return [Case(instance, problem, inputs, derived) for _, problem, inputs, derived in self._alike[key]]

    def _make(self, instance: Instance) -> Iterator[Case]:
        operation = instance.operation
        derived = dict.fromkeys(operation.derived_problems(instance) if self._config.derived_problems else ())
        for problem in self._config.problems:
            if not operation.applies(instance, problem):
                continue
            inputs = self._own_inputs
            if problem in derived:  # it stays the config's, and gets the inputs of both
                del derived[problem]
                inputs = tuple(dict.fromkeys(inputs + self._derived_inputs))
            yield Case(instance, problem, inputs)
        for problem in derived:
            yield Case(instance, problem, self._derived_inputs, derived=True)


def probes(instances: Sequence[Instance]) -> dict[Instance, list[Case]]:
    found = defaultdict(list)
    for (operation, _), group in by_operation_and_target(instances).items():
        for instance, problem, name in part_of(operation, Sizes).probes(group):
            found[instance].append(Case(instance, problem, (name,), derived=True))
    return found


def with_probes(cases: list[Case], extra: Sequence[Case]) -> list[Case]:
    """A probe on a problem that is there already adds its input to that case."""
    if not extra:
        return cases
    by_problem = {case.problem: case for case in cases}
    for probe in extra:
        case = by_problem.get(probe.problem, probe)
        by_problem[probe.problem] = case._replace(inputs=tuple(dict.fromkeys(case.inputs + probe.inputs)))
    return list(by_problem.values())
