"""The interface that an operation implements: pooling, SMFMAC, GEMM and yours alike."""

from kernelmatrix._model.axes import Axis, Rule, Value, rule
from kernelmatrix._model.launch import CodeObject, Launch, Pointer, Workspace
from kernelmatrix._model.operation import Instance, Operation
from kernelmatrix._model.parts import Advice, Dispatch, Naming, Reading, Size, Sizes, TensorType
from kernelmatrix._model.problem import Problem
from kernelmatrix._model.targets import Target

__all__ = [
    "Advice",
    "Axis",
    "CodeObject",
    "Dispatch",
    "Instance",
    "Launch",
    "Naming",
    "Operation",
    "Pointer",
    "Problem",
    "Reading",
    "Rule",
    "Size",
    "Sizes",
    "Target",
    "TensorType",
    "Value",
    "Workspace",
    "rule",
]
