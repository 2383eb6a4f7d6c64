"""The sizes of a sparse product, and where its A has non-zeros."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernelmatrix.operation import Problem
from kernelmatrix.reference._sparse import GROUP, KEPT, require_sparse

#: Up to this K, sums of the `exact` input's products stay below 2**24.
MAX_SIZE = 1 << 16

#: Every group that 2:4 allows: the six full patterns, the four with one non-zero, and the empty one.
PATTERNS = tuple(bits for bits in map("".join, product("10", repeat=GROUP)) if bits.count("1") <= KEPT)


@dataclass(frozen=True, kw_only=True)
class _Sizes(Problem):
    m: int
    n: int
    k: int


@dataclass(frozen=True, kw_only=True)
class SparseProblem(_Sizes):
    """A is m x k and B is k x n.

    `mask` marks A's non-zeros with 1, as in `1100.0101/0011.1000`: groups apart by dots and rows by slashes.
    It repeats to fill A. With none, each group draws its own pattern.
    """

    mask: str = ""

    def __post_init__(self) -> None:
        for name, size in (("m", self.m), ("n", self.n), ("k", self.k)):
            if not 1 <= size <= MAX_SIZE:
                raise ValueError(f"{name} is {size:,}, not 1 to {MAX_SIZE:,}.")
        if self.k % GROUP:
            raise ValueError(f"k is {self.k}, not a multiple of {GROUP}: a row of A is whole groups.")
        if not self.mask:
            return
        if not re.fullmatch(r"[01]{4}([./][01]{4})*", self.mask):
            raise ValueError(
                f'"{self.mask}" is not a mask. Write groups of four bits, as in 1100.0101/0011.1000.'
            )
        if len(set(map(len, self.mask.split("/")))) > 1:
            raise ValueError(f'the rows of the mask "{self.mask}" differ in length.')
        require_sparse(self._mask_bits())

    def __str__(self) -> str:
        return super().__str__().removesuffix(",mask=")

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.search(r",\s*mask\s*=([^,]*)", text, re.IGNORECASE)
        try:
            sizes = _Sizes.parse(text.replace(found[0], "", 1) if found else text)
        except ValueError as error:
            raise ValueError(f"{error} A mask may follow, as in mask=1100.0101.") from None
        return cls(m=sizes.m, n=sizes.n, k=sizes.k, mask=found[1].strip() if found else "")

    def smaller(self) -> Iterator[Self]:
        for name, unit in (("m", 1), ("n", 1), ("k", GROUP)):
            units = getattr(self, name) // unit
            for less in sorted({1, units // 2, units - 1} - {0, units}):
                change: dict[str, Any] = {name: less * unit}
                yield replace(self, **change)

    def non_zeros(self, rng: np.random.Generator) -> NDArray[np.bool_]:
        if self.mask:
            bits = self._mask_bits()
            return np.asarray(bits[np.ix_(np.arange(self.m) % len(bits), np.arange(self.k) % bits.shape[1])])
        groups = rng.integers(len(PATTERNS), size=(self.m, self.k // GROUP))
        return np.asarray(_bits(PATTERNS)[groups].reshape(self.m, self.k))

    def _mask_bits(self) -> NDArray[np.bool_]:
        return _bits(tuple(self.mask.replace(".", "").split("/")))


def _bits(rows: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.array([[bit == "1" for bit in row] for row in rows])
