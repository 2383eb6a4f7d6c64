"""From a request to the instances and cases that it means."""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import NothingSelected, UsageError, not_one_of, one_of, suggest
from kernelmatrix._model.case import Case
from kernelmatrix._model.parts import Advice, part_of
from kernelmatrix._model.request import Request, words_of
from kernelmatrix._model.targets import DEFAULT_TARGET, find_target
from kernelmatrix._space import unused
from kernelmatrix._space.cases import CaseMaker, probes, with_probes
from kernelmatrix._space.config import Block, Config, default_config, load_config, load_problems
from kernelmatrix._space.gate import Gated, gate, reasons
from kernelmatrix._space.sample import sampled
from kernelmatrix.operation import Instance, Naming, Operation, Problem, Reading

#: To find the name of each of several million rejected combinations would take minutes.
QUICKLY_TRIED = 20_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    request: Request
    spaces: Sequence[Gated]
    instances: Sequence[Instance]
    #: Whether `--only` lets an instance through.
    matches: Callable[[Instance], bool]
    cases: Callable[[Instance], list[Case]]
    #: A sentence for each thing that was asked for and selects nothing.
    notes: Sequence[str]

    def rejected(self, most_tried: int | None = None) -> Iterator[Instance]:
        """`most_tried` is for each operation and target."""
        return (
            each
            for space in self.spaces
            for each in islice(space.rejected(), most_tried)
            if self.matches(each)
        )


def require_instances(selection: Selection) -> Selection:
    if not selection.instances:
        raise NothingSelected(f"nothing is selected: {_why_empty(selection)}")
    return selection


def survey(request: Request, operations: Sequence[Operation[Any]]) -> Selection:
    """The gated space and what the filters leave of it, which may be nothing."""
    inputs = _inputs(request, operations)
    dtypes = _dtypes(request, operations)
    configs = {operation: _narrowed_config(request, operation) for operation in operations}
    spaces = [
        gate(operation, _narrow(config, dtypes, operation), target)
        for operation, config in configs.items()
        for target in map(find_target, _targets(request, config))
    ]
    for name in request.targets:
        if not any(space.target.name == name for space in spaces):
            operation, config = next(iter(configs.items()))
            path = request.config or operation._config or config.name
            raise NothingSelected(f"{path} is for {one_of(config.targets)}, not for {name}.")
    makers = {operation: CaseMaker(operation, config, inputs) for operation, config in configs.items()}
    config_names = {operation: config.name for operation, config in configs.items()}
    matches = _matcher(request.only, config_names)
    instances = [instance for space in spaces for instance in space.accepted() if matches(instance)]
    _require_distinct_names(instances)
    own_problems = bool(request.problem or request.problems)
    if own_problems or inputs:
        # A file of 2-D shapes is about the 2-D instances; the others are left out, not failed.
        instances = [instance for instance in instances if makers[instance.operation](instance)]
    notes = [
        *unused.targets(spaces, instances),
        *unused.dtypes(dtypes, instances),
        *unused.globs({glob: _matcher([glob], config_names) for glob in request.only}, instances),
        *(unused.problems(configs, makers, instances) if own_problems else ()),
        *unused.inputs(inputs, instances),
        *(
            note
            for space in spaces
            for note in part_of(space.operation, Advice).notes(space.accepted(), request.config)
        ),
    ]
    instances = sampled(instances, request, lambda each: (each.target.name, each.operation.name))
    extra = probes([i for i in instances if configs[i.operation].derived_problems and not inputs])
    return Selection(
        request=request,
        spaces=spaces,
        instances=instances,
        matches=matches,
        cases=lambda instance: with_probes(makers[instance.operation](instance), extra.get(instance, [])),
        notes=notes,
    )


def _require_distinct_names(instances: Sequence[Instance]) -> None:
    seen: dict[Instance, Instance] = {}
    for instance in instances:
        if (other := seen.setdefault(instance, instance)) is not instance:
            raise UsageError(
                f"two instances are named {instance.name}: {dict(other.values)} and {dict(instance.values)}. "
                "Rename a value, so that their words join differently."
            )


def config_of(request: Request, operation: Operation[Any]) -> Config:
    return load_config(Path(request.config), operation) if request.config else default_config(operation)


def _narrowed_config(request: Request, operation: Operation[Any]) -> Config:
    config = config_of(request, operation)
    if problems := _given_problems(request, operation):
        return replace(config, problems=problems, derived_problems=False)
    if request.shrink_batch:
        config = replace(
            config,
            problems=tuple(dict.fromkeys(map(part_of(operation, Reading).shrink_batch, config.problems))),
        )
    return replace(config, derived_problems=config.derived_problems and not request.no_derived)


def _given_problems(request: Request, operation: Operation[Any]) -> tuple[Problem, ...]:
    problems = [problem for path in request.problems for problem in load_problems(Path(path), operation)]
    for text in request.problem:
        try:
            problems.append(operation._parse_problem(text))
        except ValueError as error:
            raise UsageError(f"--problem: {error}") from None
    return tuple(
        dict.fromkeys(
            map(part_of(operation, Reading).shrink_batch, problems) if request.shrink_batch else problems
        )
    )


def _targets(request: Request, config: Config) -> list[str]:
    if asked := request.targets:
        return [name for name in asked if name in config.targets or not config.targets]
    return list(config.targets) or [DEFAULT_TARGET]


def _known_dtypes(operation: Operation[Any]) -> Sequence[Any]:
    axis = next(axis for axis in operation.axes if axis.name == "dtype")
    return axis.choices or axis.default


def _dtypes(request: Request, operations: Sequence[Operation[Any]]) -> list[str]:
    if not request.dtype:
        return []
    known = dict.fromkeys(dtype for operation in operations for dtype in _known_dtypes(operation))
    return _among("--dtype", words_of(request.dtype), list(known))


def _inputs(request: Request, operations: Sequence[Operation[Any]]) -> list[str]:
    known = dict.fromkeys(name for operation in operations for name in operation.inputs)
    return _among("--inputs", words_of(request.inputs), list(known))


def _among(option: str, words: Sequence[str], known: Sequence[str]) -> list[str]:
    spelled = {name.lower(): name for name in known}
    for word in words:
        if word.lower() not in spelled:
            raise UsageError(f"{option}: {not_one_of(word, known)}")
    return list(dict.fromkeys(spelled[word.lower()] for word in words))


def _narrow(config: Config, dtypes: Sequence[str], operation: Operation[Any]) -> list[Block]:
    if not dtypes:
        return list(config.blocks)
    blocks: list[Block] = []
    for block in config.blocks:
        free = config.any_dtype and block["dtype"] == config.blocks[0]["dtype"]
        if kept := tuple(d for d in (_known_dtypes(operation) if free else block["dtype"]) if d in dtypes):
            blocks.append({**block, "dtype": kept})
    return blocks


def _matcher(globs: Sequence[str], config_names: dict[Operation[Any], str]) -> Callable[[Instance], bool]:
    if not globs:
        return lambda _: True
    match = re.compile("|".join(map(fnmatch.translate, globs))).match

    def matches(instance: Instance) -> bool:
        aliases = part_of(instance.operation, Naming).aliases(instance, config_names[instance.operation])
        return any(map(match, (instance.name, instance.identifier, *aliases)))

    return matches


def _why_empty(selection: Selection) -> str:
    request = selection.request
    accepted = [instance for space in selection.spaces for instance in space.accepted()]
    if any(map(selection.matches, accepted)):
        return "none of the given problems and inputs applies to a selected instance."
    if rejected := list(islice(selection.rejected(QUICKLY_TRIED), 4)):
        lines = [f"  {instance.identifier}: {'; '.join(reasons(instance))}" for instance in rejected[:3]]
        more = ["  `kernelmatrix list --rejected` shows them all."] if rejected[3:] else []
        return "\n".join(["the gate rejects every selected combination.", *lines, *more])
    if not any(space.combinations for space in selection.spaces):
        return f"the config has no dtype {one_of(request.dtype)}. Add it to `datatypes`."
    hint = suggest(request.only[0], (instance.name for instance in accepted[:2000]))
    return f"--only {one_of(request.only)} matches none of the {len(accepted):,} instances.{hint}"
