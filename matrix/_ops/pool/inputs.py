"""Input tensors: uniform noise, and patterns aimed at the faults that pooling kernels have."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from kernelmatrix._base.errors import UsageError, not_one_of
from kernelmatrix._ops.pool.problem import PoolProblem, span_of
from kernelmatrix.reference import fill_uniform, numpy_dtype
from kernelmatrix.reference._formats import Array, Format, format_of

_SLAB = 1 << 18  # elements drawn at a time, which bounds the temporaries


@dataclass(frozen=True, kw_only=True)
class _Canvas:
    """Some planes of the input, one for each pair of batch and channel, as (plane, position) arrays.

    Windows that overlap cannot each hold a pattern of their own. So a plane is cut into cells, each around
    one window, and patterns are laid out by cell; the windows in between see a blend.
    """

    rng: np.random.Generator
    number: Format
    taps: int
    plane: Array  # counts the planes
    cell: Array  # counts the cells, on through the planes
    tap: Array  # which tap of its cell's window an element is, or -1

    def noise(self, low: float = -5.0, high: float = 5.0) -> Array:
        return self.rng.uniform(low, high, self.cell.shape)

    def pick(self, *values: float) -> Array:
        return np.array(values)[self.rng.integers(len(values), size=self.cell.shape)]

    def roving_tap(self, shift: int = 0) -> Array:
        """Marks one tap of each cell, and every tap in turn. It leaps, so a few cells sample them widely."""
        leap = next(step for step in count(self.taps * 5 // 8) if math.gcd(step, self.taps) == 1)
        return np.asarray(self.tap == (self.cell * leap + shift - 1) % self.taps)

    @property
    def infinity(self) -> float:
        return np.inf if self.number.has_inf else self.number.highest


def _in_turn(counter: Array, *kinds: Any) -> Array:
    """Each round starts one kind later, so that no kind keeps to one column or one tap."""
    return np.asarray(np.choose((counter + counter // len(kinds)) % len(kinds), kinds))


def _negative(canvas: _Canvas) -> Array:
    """Below zero, so that padding or a start value of zero or just above wins a max."""
    return canvas.noise(-5.0, -0.5)


def _ties(canvas: _Canvas) -> Array:
    """Equal winners, zeros of both signs, and neighbours whose average is a tie for the rounding."""
    after_one = 1 + 2.0 ** (1 - canvas.number.precision)
    zeros = (canvas.pick(-0.0, 0.0, -1.0), canvas.pick(-0.0, 0.0, 1.0))
    return _in_turn(canvas.cell, canvas.pick(1.0, after_one), *zeros, 3.0, canvas.pick(-2.0, -3.0))


def _nan(canvas: _Canvas) -> Array:
    """One NaN a window, at each tap in turn."""
    return np.where(canvas.roving_tap(), canvas.pick(np.nan, -np.nan), canvas.noise())


def _many_nans(canvas: _Canvas) -> Array:
    """Several NaNs a window, nothing but NaNs, and NaNs beside infinities."""
    others = _in_turn(canvas.cell, canvas.noise(), np.nan, -canvas.infinity, canvas.noise(), canvas.infinity)
    return np.where(canvas.pick(True, False), canvas.pick(np.nan, -np.nan), others)


def _inf(canvas: _Canvas) -> Array:
    """Whole windows of each infinity, one of either, and one of each. Else the extreme finite values."""
    inf, noise = canvas.infinity, canvas.noise()
    above, below = (np.where(canvas.roving_tap(), value, noise) for value in (inf, -inf))
    return _in_turn(canvas.cell, -inf, inf, above, below, np.where(canvas.roving_tap(1), -inf, above))


def _denormal(canvas: _Canvas) -> Array:
    """Denormals of every size, which a kernel may flush to zero."""
    units = 2.0 ** canvas.noise(0, canvas.number.precision - 1)
    return np.asarray(np.floor(units) * canvas.pick(-1.0, 1.0) * canvas.number.smallest)


def _overflow(canvas: _Canvas) -> Array:
    """Sums past the type's range, and large ones within it.

    A plane keeps to one sign: with both, overflow in fp32 would depend on the order of the additions.
    """
    top = canvas.number.highest
    large = canvas.noise(0.6, 1.0) * top
    return _in_turn(canvas.plane, large, -top, large / (2 * canvas.taps), top, -large)


def _stall(canvas: _Canvas) -> Array:
    """Ones, and one value so large that adding 1 to it in the input's own type changes nothing."""
    large = _in_turn(canvas.cell, canvas.tap == 0, canvas.roving_tap())
    return np.where(large, 2.0**canvas.number.precision, 1.0)


def _winner(canvas: _Canvas) -> Array:
    """One clear maximum and one clear minimum a window, at each tap in turn."""
    marks = [canvas.roving_tap(), canvas.roving_tap(canvas.taps // 2)]
    return np.select(marks, [canvas.noise(64, 128), canvas.noise(-48, -32)], canvas.noise(-1, 1))


_Pattern = Callable[[_Canvas], Array]
# An odd number of them, so that in "mixed" each meets every lane of a vector.
_HOSTILE: dict[str, _Pattern] = {
    "winner": _winner,
    "negative": _negative,
    "ties": _ties,
    "nan": _nan,
    "many_nans": _many_nans,
    "inf": _inf,
    "denormal": _denormal,
    "overflow": _overflow,
    "stall": _stall,
}
INPUTS = ("uniform", "mixed", *_HOSTILE)


def make_input(name: str, problem: PoolProblem, number_format: str, seed: int) -> Array:
    """The input tensor called `name`. It depends on nothing but the arguments."""
    if name not in INPUTS:
        raise UsageError(f"the input {not_one_of(name, INPUTS)}")
    entropy = int.from_bytes(hashlib.sha256(f"{seed} {name} {problem}".encode()).digest()[:8])
    if name == "uniform" or not problem.n:
        noise = fill_uniform(math.prod(problem.input_shape), number_format, seed=entropy, threads=1)
        return noise.reshape(problem.input_shape)
    patterns = list(_HOSTILE.values()) if name == "mixed" else [_HOSTILE[name]]
    return _paint(patterns, problem, format_of(numpy_dtype(number_format)), np.random.default_rng(entropy))


def _paint(
    patterns: Sequence[_Pattern], problem: PoolProblem, number: Format, rng: np.random.Generator
) -> Array:
    """Give the planes to the patterns in turn."""
    positions = math.prod(problem.size)
    x = np.empty((problem.n, positions, problem.c), number.dtype)
    for at in range(0, positions, _SLAB):
        cells, cell, tap = _cells(problem, np.arange(at, min(at + _SLAB, positions)))
        for first, pattern in enumerate(patterns):
            planes = range(first, problem.n * problem.c, len(patterns))
            for start in range(0, len(planes), slab := _SLAB // cell.size):
                plane = np.arange(start, min(start + slab, len(planes)))[:, np.newaxis]
                batch, channel = np.divmod(first + plane.ravel() * len(patterns), problem.c)
                canvas = _Canvas(
                    rng=rng, number=number, taps=problem.taps, plane=plane, cell=plane * cells + cell, tap=tap
                )
                x[batch, at : at + _SLAB, channel] = number.round(pattern(canvas))
    return x.reshape(problem.input_shape)


def _cells(problem: PoolProblem, positions: Array) -> tuple[int, Array, Array]:
    """How many cells a plane has. For each position: its cell, and which tap of the cell's window it is."""
    cells, cell, tap = 1, np.zeros_like(positions), np.zeros_like(positions)
    on_grid = np.ones(positions.size, bool)
    for i, coordinate in enumerate(np.unravel_index(positions, problem.size)):
        left, step = problem.pads[i][0], -(-span_of(problem)[i] // problem.stride[i])
        period = step * problem.stride[i]
        # Cells wholly in the padding are not counted, and the last takes the tail that no window starts in.
        last = min((problem.out[i] - 1) // step, (left + problem.size[i] - 1) // period)
        first = min(left // period, last)
        which = np.minimum((left + coordinate) // period, last)
        own_tap, between = np.divmod(left + coordinate - which * period, problem.dilation[i])
        cells *= last - first + 1
        cell = cell * (last - first + 1) + which - first
        tap = tap * problem.window[i] + own_tap
        on_grid &= (between == 0) & (own_tap < problem.window[i])
    return cells, cell, np.where(on_grid, tap, -1)
