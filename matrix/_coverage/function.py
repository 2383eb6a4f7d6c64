"""What the counts of a function's instructions prove about its source, in spite of the optimiser."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from kernelmatrix._code.source import Place, Stack


class Purpose(IntEnum):
    """As km_purpose."""

    WORK, FILLER, BRANCH, MASK, SKIP, JUMP, END = range(7)


_DECIDE = (Purpose.BRANCH, Purpose.MASK)
_MAY_JUMP = (Purpose.BRANCH, Purpose.SKIP, Purpose.JUMP)
_NEVER_GO_ON = (Purpose.JUMP, Purpose.END)
#: How many instructions of each way of a branch are looked at, to tell the two apart.
_LOOK_AHEAD = 60


class Instruction(NamedTuple):
    purpose: int
    #: The indices of the instruction that it branches to, and of the comparison that decides that.
    target: int | None
    comparison: int | None
    #: Empty if it has no line of its own.
    stack: Stack
    #: With a lane enabled.
    runs: int
    went_on: int
    left: int


def proven_runs(code: Sequence[Instruction]) -> dict[Place, int]:
    """How often each place ran. One that the machine code says nothing about is left out."""
    stacks: dict[Stack, int] = dict.fromkeys(_never_run(code), 0)
    for each in code:
        if each.purpose == Purpose.WORK and each.runs > stacks.get(each.stack, 0):
            stacks[each.stack] = each.runs
    runs: dict[Place, int] = {}
    for stack, times in stacks.items():
        for place in stack:
            runs[place] = max(times, runs.get(place, 0))
    return runs


def _never_run(code: Sequence[Instruction]) -> Iterator[Stack]:
    """The optimiser sinks a computation into the branch that uses it. Its line stands before that branch, and ran."""
    frontier: list[tuple[Stack, int]] = [] if any(each.runs for each in code) else [((), 0)]
    # Where a branch has no condition of its own, an earlier one that went only one way has decided for it.
    decision: Stack = ()
    earliest: Stack = ()
    for at, each in enumerate(code):
        if each.runs and each.purpose in _DECIDE:
            decision = _condition(code, at)
            if decision and not (each.went_on and each.left):
                earliest = min(decision, earliest or decision)
        elif each.purpose == Purpose.WORK:
            decision = ()
        if each.runs:
            frontier += [(decision or earliest, to) for to in _following(code, at) if not code[to].runs]
    seen = set()
    for decision, start in sorted(frontier):
        waiting = [start]
        while waiting:
            if (at := waiting.pop()) not in seen and not code[at].runs:
                seen.add(at)
                waiting += _following(code, at)
                if code[at].purpose == Purpose.WORK and code[at].stack > decision:
                    yield code[at].stack


def _condition(code: Sequence[Instruction], at: int) -> Stack:
    """Where in the source a branch is decided. Its own line is often just that of the instruction before it."""
    branch = code[at]
    if branch.comparison is None:
        return ()
    comparison = code[branch.comparison]
    before = next((each for each in code[max(0, at - 8) : at][::-1] if each.purpose == Purpose.WORK), None)
    own = () if before and before.stack == branch.stack else branch.stack
    # One comparison may serve several lines, or come to a branch that other ways lead to as well.
    if own and (not comparison.stack or comparison.stack[-1].line != own[-1].line):
        return own
    return comparison.stack if own or comparison.runs == branch.runs else ()


def _following(code: Sequence[Instruction], at: int) -> list[int]:
    purpose, target = code[at][:2]
    ways = [at + 1] if purpose not in _NEVER_GO_ON and at + 1 < len(code) else []
    return [*ways, target] if purpose in _MAY_JUMP and target is not None else ways


def branches(code: Sequence[Instruction]) -> Iterator[tuple[Place, int, int]]:
    """Each branch's place, and how often it went each way.

    The compiler inverts conditions as it likes, so the two ways are told apart by where in the source they lead.
    """
    for at, each in enumerate(code):
        if each.purpose not in _DECIDE or not (condition := _condition(code, at)):
            continue
        on, away = (_first_after(code, start, condition) for start in (at + 1, _other_way(code, at)))
        if on == away:
            continue
        inverted = not on or (away and away < on)
        yield condition[-1], *((each.left, each.went_on) if inverted else (each.went_on, each.left))


def _other_way(code: Sequence[Instruction], at: int) -> int | None:
    """Lanes that are disabled go on where the wave would, if none were left."""
    if code[at].purpose == Purpose.BRANCH:
        return code[at].target
    for each in code[at + 1 : at + 6]:
        if each.purpose == Purpose.SKIP:
            return each.target
    return None


def _first_after(code: Sequence[Instruction], at: int | None, branch: Stack) -> Stack:
    """The earliest place after the branch, in the first stretch of code that has one."""
    found = []
    for _ in range(_LOOK_AHEAD):
        if at is None or at >= len(code):
            break
        each = code[at]
        if each.purpose == Purpose.WORK and each.stack > branch:
            found.append(each.stack)
        if each.purpose == Purpose.END or (each.purpose in (*_DECIDE, Purpose.SKIP) and found):
            break
        at = each.target if each.purpose == Purpose.JUMP else at + 1
    return min(found, default=())
