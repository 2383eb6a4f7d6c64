"""Running one pooling instance in this process: on the emulator, or for sm90 on a GPU if there is one."""

import numpy as np
import pytest

from kernelmatrix._build.builder import build
from kernelmatrix._device.context import Context
from kernelmatrix._device.gpus.gpu import find_gpu
from kernelmatrix._model.launch import DEFAULT_KERNEL, Tensor, is_empty
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops.pool.heuristic import candidates
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._space.gate import reasons
from kernelmatrix.reference._compare import find_mismatch, poison

POOL = Pool()


def device_for(target):
    if TARGETS[target].vendor == "amd":
        return Context(target)
    return Context(target, gpu=find_gpu(TARGETS[target]) or pytest.skip("sm90 needs a Hopper GPU"))


def named(name, target="gfx942"):
    return make_instance(POOL, TARGETS[target], POOL.parse_name(name))


def chosen(problem, target="gfx942", dtype="fp16", op="max", index=False, nan=True):
    """The heuristic's candidates."""
    traits = {"dtype": dtype, "reduce_op": op, "output_index": index, "propagate_nan": nan}
    found = candidates(problem, target=TARGETS[target], **traits)
    return [make_instance(POOL, TARGETS[target], values) for values in found]


def kernels_of(instance):
    return ("pool_merge<Config>", "pool_parts<Config>") if "_w" in instance["variant"] else (DEFAULT_KERNEL,)


def compiled(instances):
    assert not [reason for instance in instances for reason in reasons(instance)]
    result = build({instance: kernels_of(instance) for instance in instances}, jobs=1)
    assert not result.failed, next(iter(result.failed.values()))
    return {instance: built.kernels for instance, built in result.built.items()}


def execute(instance, code, problem, x, outputs, device=None):
    assert POOL.applies(instance, problem)
    launch = POOL.launch(instance, problem)
    if is_empty(launch):
        return
    tensors = {"x": Tensor(x, "read")} | {name: Tensor(array, "write") for name, array in outputs.items()}
    (device or device_for(instance.target.name)).run(code, launch, tensors)


def check(instance, code, problem, x, device=None):
    """Compares with the reference."""
    expected = POOL.reference(instance, problem, {"x": x})
    outputs = {name: poison(values) for name, values in expected.items()}
    execute(instance, code, problem, np.ascontiguousarray(x), outputs, device)
    for name, got in outputs.items():
        assert find_mismatch(got, expected[name]) is None, (instance.identifier, str(problem), name)
