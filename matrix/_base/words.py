"""Numbers and lists, as sentences hold them."""

from collections.abc import Sequence


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def some_of(items: Sequence[object], shown: int = 3) -> str:
    """`a, b, c and 7 more`."""
    text = ", ".join(map(str, items[:shown]))
    return f"{text} and {len(items) - shown:,} more" if items[shown:] else text


def sample_note(sample: str | None) -> str:
    """Follows every count and verdict of a run that is not the whole selection."""
    if sample == "failed":
        return " (only the last failures, not the whole matrix)"
    return f" (a {sample} sample, not the whole matrix)" if sample else ""
