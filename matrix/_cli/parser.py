"""An argument parser that drops nothing in silence: neither an empty value, nor the first of two."""

import argparse
import sys
from collections.abc import Callable
from typing import Any


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _OneValue)
        self.register("action", "append", _ManyValues)


class _NotEmpty(argparse.Action):
    """An unset variable in CI, as in `--kernel "$KERNEL"`, must not mean the default."""

    def __init__(self, type: Callable[[str], Any] = str, **settings: Any) -> None:
        def convert(text: str) -> Any:
            if not text.replace(",", "").strip():
                raise argparse.ArgumentTypeError("the value is empty. Give one, or leave the option out")
            return type(text)

        convert.__name__ = getattr(type, "__name__", "value")  # argparse's own messages hold it
        super().__init__(type=convert, **settings)


class _OneValue(_NotEmpty):
    def __call__(
        self, parser: Any, options: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        given: dict[str, Any] = vars(options).setdefault("_given", {})
        if given.get(self.dest, value) != value:
            print(
                f"kernelmatrix: {option} is given twice. The last wins: {_text(value)}, not {_text(given[self.dest])}.",
                file=sys.stderr,
            )
        given[self.dest] = value
        setattr(options, self.dest, value)


class _ManyValues(_NotEmpty):
    def __call__(
        self, parser: Any, options: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        setattr(options, self.dest, [*(getattr(options, self.dest) or ()), value])


def _text(value: object) -> str:
    return "/".join(map(str, value)) if isinstance(value, tuple) else str(value)
