"""The axes of a matrix, and the rules that gate their combinations."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Value = int | bool | str


@dataclass(frozen=True)
class Axis:
    """One dimension of the matrix. Its values have the type of `default`'s.

    A config gives `dtype` under `datatypes`, a `tile` axis under `tile_config` and any other under
    `trait_config`. `choices` or the regular expression `pattern` limits what it may give.
    """

    name: str
    default: Sequence[Value]
    choices: Sequence[Value] | None = None
    pattern: str | None = None
    tile: bool = False


@dataclass(frozen=True)
class Rule:
    """A gate rule: `check` takes the values of `axes` and returns why they are rejected, or None.

    `target` counts as an axis. A rule runs once for each combination of its own axes, not for each instance.
    """

    name: str
    axes: Sequence[str]
    check: Callable[..., str | None]


def rule(check: Callable[..., str | None]) -> Rule:
    """Make a rule of a function whose parameters are named after axes."""
    return Rule(check.__name__.replace("_", "-"), tuple(inspect.signature(check).parameters), check)
