"""The interface that an operation implements: pooling, SMFMAC and yours alike."""

from kernelmatrix._model.axes import Axis, Rule, rule
from kernelmatrix._model.launch import CodeObject, Launch, Pointer
from kernelmatrix._model.operation import Instance, Operation
from kernelmatrix._model.problem import Problem
from kernelmatrix._model.targets import Target

__all__ = [
    "Axis",
    "CodeObject",
    "Instance",
    "Launch",
    "Operation",
    "Pointer",
    "Problem",
    "Rule",
    "Target",
    "rule",
]
