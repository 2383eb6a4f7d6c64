"""Sentences for the parts of a request that select nothing, while the rest of it selects something."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from kernelmatrix._base.words import count, some_of
from kernelmatrix._model.parts import case_key
from kernelmatrix._space.cases import CaseMaker
from kernelmatrix._space.config import Config
from kernelmatrix._space.gate import Gated
from kernelmatrix.operation import Instance, Operation


def targets(spaces: Sequence[Gated], instances: Sequence[Instance]) -> Iterator[str]:
    used = {instance.target.name for instance in instances}
    for target in dict.fromkeys(space.target.name for space in spaces):
        if target not in used:
            yield f"the target {target} has no instance, so nothing runs for it."


def dtypes(asked: Sequence[str], instances: Sequence[Instance]) -> Iterator[str]:
    for dtype in asked:
        if not any(instance["dtype"] == dtype for instance in instances):
            yield f"--dtype {dtype} selects no instance."


def globs(matchers: Mapping[str, Callable[[Instance], bool]], instances: Sequence[Instance]) -> Iterator[str]:
    names = {name for instance in instances if matchers for name in (instance.name, instance.identifier)}
    for glob, matches in matchers.items():
        if glob not in names and not any(map(matches, instances)):
            yield f"--only {glob} selects no instance."


def problems(
    configs: Mapping[Operation[Any], Config],
    makers: Mapping[Operation[Any], CaseMaker],
    instances: Sequence[Instance],
) -> Iterator[str]:
    for operation, config in configs.items():
        left = dict.fromkeys(config.problems)
        alike = {case_key(i): i for i in instances if i.operation is operation}
        for instance in alike.values():
            for case in makers[operation](instance) if left else ():
                left.pop(case.problem, None)
        if left:
            yield f"left out, as no selected instance applies: {count(len(left), 'problem')}, {some_of(list(left))}."


def inputs(asked: Sequence[str], instances: Sequence[Instance]) -> Iterator[str]:
    operations = {instance.operation for instance in instances}
    for name in asked:
        if not any(name in operation.inputs for operation in operations):
            yield f"--inputs {name} is an input of no selected instance."
