"""The sizes of a matrix product."""

from dataclasses import dataclass

from kernelmatrix.operation import Problem

MAX_SPLIT = 65535  # a grid's third axis


@dataclass(frozen=True, kw_only=True)
class GemmProblem(Problem):
    """A is m x k and B is k x n. `split_k` workgroups share each tile of C.

    `gap` elements lie after each row of a matrix, or each column if it is stored by columns.
    """

    m: int
    n: int
    k: int
    split_k: int = 1
    gap: int = 0

    def __post_init__(self) -> None:
        for name, size in (("m", self.m), ("n", self.n), ("k", self.k)):
            if size < 1:
                raise ValueError(f"{name} is {size:,}, not 1 or more.")
        if not 1 <= self.split_k <= MAX_SPLIT:
            raise ValueError(f"split_k is {self.split_k:,}, not 1 to {MAX_SPLIT:,}.")

    def __str__(self) -> str:
        return super().__str__().removesuffix(",gap=0").replace(",split_k=1,", ",").removesuffix(",split_k=1")

    def shapes(self) -> dict[str, tuple[int, int]]:
        return {"a": (self.m, self.k), "b": (self.k, self.n), "c": (self.m, self.n)}

    def strides(self, layout: str) -> dict[str, tuple[int, int]]:
        """In elements. `layout` has a letter for each matrix: r if it is stored by rows, and c if by columns."""
        return {
            name: (columns + self.gap, 1) if order == "r" else (1, rows + self.gap)
            for (name, (rows, columns)), order in zip(self.shapes().items(), layout, strict=True)
        }
