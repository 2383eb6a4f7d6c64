"""What the user asked for: the selection options of every command."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from kernelmatrix._base.options import option_words
from kernelmatrix._model.targets import find_target

PAIRWISE = "pairwise"


def words_of(options: Sequence[str]) -> list[str]:
    """Each option may be a list with commas."""
    return [word.strip() for option in options for word in option.split(",") if word.strip()]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the option of the same name. Paths are kept as they were typed."""

    config: str | None = None
    operation: Sequence[str] = ()
    kernel: str | None = None
    ck_include: str | None = None
    ctest: str | None = None
    suite: str | None = None
    cflag: Sequence[str] = ()
    target: Sequence[str] = ()
    dtype: Sequence[str] = ()
    only: Sequence[str] = ()
    problems: Sequence[str] = ()
    problem: Sequence[str] = ()
    shrink_batch: bool = False
    inputs: Sequence[str] = ()
    no_derived: bool = False
    #: PAIRWISE, or a number.
    sample: str | None = None
    round: str | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        given = {field.name: value for field in fields(cls) if (value := options.get(field.name))}
        if given.keys().isdisjoint(("config", "ctest", "suite")) and (
            config := os.environ.get("KERNELMATRIX_CONFIG")
        ):
            given["config"] = config
        return cls(**given)

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(find_target(word).name for word in words_of(self.target)))

    @property
    def programs(self) -> str | None:
        """The option with which the cases are the user's own programs, if they are."""
        return "--ctest" if self.ctest else "--suite" if self.suite else None

    @property
    def sample_name(self) -> str | None:
        """As in "a pairwise sample"."""
        if self.sample in (None, PAIRWISE):
            return self.sample
        return f"{self.sample}-instance, round-{self.round or 1}"

    @property
    def whole(self) -> bool:
        """Nothing narrows the config but the choice of targets."""
        narrowing = (
            self.dtype,
            self.only,
            self.problems,
            self.problem,
            self.inputs,
            self.no_derived,
            self.sample,
        )
        return not any(narrowing)

    def arguments(self) -> list[str]:
        """The options that give this request again."""
        return option_words(asdict(self))

    def command(self, *more: str) -> str:
        return shlex.join(["kernelmatrix", "test", *self.arguments(), *more])
