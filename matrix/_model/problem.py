"""The base of every operation's problems."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The run-time sizes of one launch. It prints to a short text that parses back.

    A frozen dataclass of whole numbers needs nothing more: `rows=4,cols=100`. Raise ValueError from
    `__post_init__` to refuse a problem.
    """

    def __str__(self) -> str:
        return ",".join(f"{field.name}={getattr(self, field.name)}" for field in fields(self))

    @classmethod
    def parse(cls, text: str) -> Self:
        form = ",".join(f"{field.name}=N" for field in fields(cls))
        pairs = [re.fullmatch(r"\s*(\w+)\s*=\s*(\d{1,18})\s*", part) for part in text.split(",")]
        spelled = {field.name.lower(): field.name for field in fields(cls)}
        spelled |= {field.name: field.name for field in fields(cls)}
        keys = [
            (spelled.get(pair[1]) or spelled.get(pair[1].lower(), pair[1]), pair[2]) for pair in pairs if pair
        ]
        values = {key: int(value) for key, value in keys}
        if len(values) != len(pairs):
            raise ValueError(f'"{text}" is not a problem. Write {form}, each key once.')
        try:
            return cls(**values)
        except TypeError:
            raise ValueError(f'"{text}" has an unknown key or lacks one. Write {form}.') from None

    def smaller(self) -> Iterator[Self]:
        """Simpler valid problems, the boldest first. A failure is shrunk along these."""
        for field in fields(self):
            value = getattr(self, field.name)
            for less in sorted({1, value // 2, value - 1}):
                if 0 < less < value:
                    try:
                        yield replace(self, **{field.name: less})
                    except ValueError:
                        continue
