"""Our pooling problems, hostile inputs and reference, for an operation of yours to derive from."""

from kernelmatrix._ops.pool.base import Pooling
from kernelmatrix._ops.pool.problem import PoolProblem

__all__ = ["PoolProblem", "Pooling"]
