"""What kernels are judged against: right results and number formats, in NumPy alone."""

from kernelmatrix.reference._compare import Expected
from kernelmatrix.reference._fill import fill_uniform
from kernelmatrix.reference._formats import numpy_dtype, round_to
from kernelmatrix.reference._pool import pool
from kernelmatrix.reference._sparse import smfmac

__all__ = ["Expected", "fill_uniform", "numpy_dtype", "pool", "round_to", "smfmac"]
