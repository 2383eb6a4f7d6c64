"""The product with a 2:4 sparse matrix. It is a plain dense product: nothing here compresses or indexes."""

import numpy as np
from numpy.typing import ArrayLike

from kernelmatrix.reference._compare import Expected
from kernelmatrix.reference._formats import Array

GROUP = 4
KEPT = 2


def require_sparse(a: Array) -> None:
    """Raise ValueError unless each group of four along a row has at most two non-zeros. NaN is not zero."""
    rows, columns = a.shape
    if columns % GROUP:
        raise ValueError(f"A is not 2:4 sparse: its {columns} columns are not whole groups of {GROUP}")
    counts = np.count_nonzero(a.reshape(rows, columns // GROUP, GROUP) != 0, axis=2)
    if crowded := int(np.count_nonzero(counts > KEPT)):
        row, group = map(int, np.unravel_index(np.argmax(counts > KEPT), counts.shape))
        raise ValueError(
            f"A is not 2:4 sparse: row {row}, group {group} (columns {GROUP * group} to "
            f"{GROUP * group + GROUP - 1}) has {counts[row, group]} non-zeros, over the limit of {KEPT}"
            + (f"; {crowded:,} groups are over it in all" if crowded > 1 else "")
        )


def smfmac(a: ArrayLike, b: ArrayLike, c: ArrayLike = 0.0) -> Array:
    """`a @ b + c` in fp64. `a` is given in full, zeros included, and is refused unless it is 2:4 sparse."""
    a, b, c = (np.asarray(matrix, np.float64) for matrix in (a, b, c))
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"A must be M x K and B must be K x N, not {list(a.shape)} and {list(b.shape)}")
    require_sparse(a)
    return np.asarray(a @ b + np.broadcast_to(c, (a.shape[0], b.shape[1])))


def expected_product(a: Array, b: Array, c: Array) -> Expected:
    """What fp32 accumulation may give for fp16 or bf16 factors, whose products fp32 holds exactly."""
    a, b, c = (matrix.astype(np.float64) for matrix in (a, b, c))
    magnitude = smfmac(abs(a), abs(b), abs(c))
    # Every partial sum of whole numbers is exact below 2**24, in any order and under any rounding.
    whole = all((matrix == np.rint(matrix)).all() for matrix in (a, b, c))
    exact = whole & (magnitude < 2**24)
    # Each addition may lose a whole last place, not half: the instruction's rounding is not assumed.
    additions = np.count_nonzero(a, axis=1, keepdims=True)
    bound = np.expm1(additions * 2.0**-23) * magnitude
    return Expected(smfmac(a, b, c), np.where(exact, 0, bound), np.float32)
