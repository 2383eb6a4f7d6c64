"""`kernelmatrix.pool`: the reference's arguments, answered by a real kernel."""

import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.errors import Missing, one_of
from kernelmatrix._build.builder import build_one
from kernelmatrix._device.context import Context, open_context
from kernelmatrix._device.gpus.gpu import VENDORS, BoundKernel, gpus_of
from kernelmatrix._device.steps import steps_of
from kernelmatrix._dispatch.tensors import Library, View, library_of
from kernelmatrix._dispatch.tuning import TuningTable
from kernelmatrix._model.case import Case
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.launch import Kernel, Launches, Tensor, kernel_names, workspaces
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS, Target, find_target
from kernelmatrix._ops.pool.heuristic import candidates
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.tile import ELEMENT_BYTES, MAX_VECTOR_BYTES
from kernelmatrix._space.gate import reasons
from kernelmatrix._suites.operations.check import why_unsupported
from kernelmatrix.operation import Instance
from kernelmatrix.reference import numpy_dtype
from kernelmatrix.reference._pool import check_arguments
from kernelmatrix.reference._windows import Pads, PerAxis, output_shape

_T = TypeVar("_T")
_POOL = Pool()
_MAX_CHOICES = 4096


@dataclass(frozen=True, kw_only=True)
class _Choice:
    """All that a call works out before it launches. An empty output needs no kernel."""

    shape: tuple[int, ...]
    kernel: tuple[Context, Sequence[Kernel], Launches] | None = None


#: Pools a GPU tensor, given its address and stream.
_Call = Callable[[Any, int, int], Any]

_choices: dict[object, _Choice] = {}
_calls: dict[object, _Call] = {}

if sys.modules.get("torch"):  # so that a saved graph finds its operator
    import_module("kernelmatrix._dispatch.torch_operator")


def pool(
    x: Any,
    op: str = "max",
    *,
    window: PerAxis,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    pads: Pads = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    propagate_nan: bool = True,
    return_index: bool = False,
    target: str | None = None,
) -> Any:
    """Pool a channels-last tensor as `kernelmatrix.reference.pool` does, with a compiled kernel.

    A tensor on a GPU stays there: the kernel is enqueued on the caller's stream, and the result is of the
    caller's kind. An array on the host runs on a GPU of `target`, else on the emulator. Without `target`,
    it is that of the first GPU found. The first call for a problem may compile its kernel.
    """
    arguments = op, window, stride, dilation, pads, ceil_mode, count_include_pad, propagate_nan, return_index
    if (torch := sys.modules.get("torch")) and torch.compiler.is_compiling():
        from kernelmatrix._dispatch.torch_operator import traced_pool

        return traced_pool(x, *arguments, target)
    tensor_type: type = type(x)
    library = library_of(tensor_type)
    # Pickling is the quickest way to a key that takes lists, and that tells 2.0 from 2.
    asked = pickle.dumps(arguments)
    if found := library.find(x, may_copy=True):
        address, stream, kind, _ = found
        key: object = asked, target, tensor_type, kind, address % MAX_VECTOR_BYTES
        if not (call := _calls.get(key)):
            choice = _choose(View.of(found), target, *arguments)
            call = _keep(_calls, key, _bind(choice, library, x, return_index))
        return call(x, address, stream)

    array = library.to_numpy(x)
    key = asked, target, array.shape, array.dtype
    choice = _choices.get(key) or _keep(_choices, key, _choose(array, target, *arguments))
    outputs = [library.from_numpy(output) for output in _pool_array(choice, array, return_index)]
    return tuple(outputs) if return_index else outputs[0]


def _keep(kept: dict[object, _T], key: object, value: _T) -> _T:
    if len(kept) >= _MAX_CHOICES:
        kept.clear()
    kept[key] = value
    return value


def _bind(choice: _Choice, library: Library, like: Any, return_index: bool) -> _Call:
    """Does now all that can be done once, so that a repeated call only allocates and launches."""
    new_y = library.allocator(like, choice.shape)
    new_index = library.allocator(like, choice.shape, int32=True)
    launch = wait = new_partials = None
    if choice.kernel:
        context, code, shape = choice.kernel
        gpu = context.gpu
        assert gpu
        launch, wait = BoundKernel(gpu, steps_of(code, shape)), None if library.has_stream else gpu.wait
        if nbytes := workspaces(shape).get("partials"):
            new_partials = library.allocator(like, (nbytes // 4,), int32=True)

    def call(x: Any, address: int, stream: int) -> Any:
        y, y_address = new_y(x)
        index, index_address = new_index(x) if return_index else (None, 0)
        # The library hands a freed tensor out again only in the order of its stream.
        _partials, partials_address = new_partials(x) if new_partials else (None, 0)
        if launch:
            launch(
                {"x": address, "y": y_address, "index": index_address, "partials": partials_address}, stream
            )
        if wait:
            wait(stream)
        return (y, index) if return_index else y

    return call


def _pool_array(choice: _Choice, x: NDArray[Any], return_index: bool) -> list[NDArray[Any]]:
    dtypes: Mapping[str, Any] = {"y": x.dtype, "index": np.int32} if return_index else {"y": x.dtype}
    outputs = {name: Tensor(np.empty(choice.shape, dtype), "write") for name, dtype in dtypes.items()}
    if choice.kernel:
        device, code, launch = choice.kernel
        device.run(code, launch, {"x": Tensor(np.ascontiguousarray(x), "read"), **outputs})
    return [tensor.array for tensor in outputs.values()]


def _choose(
    x: NDArray[Any] | View,
    target_name: str | None,
    op: str,
    window: PerAxis,
    stride: PerAxis | None,
    dilation: PerAxis,
    pads: Pads,
    ceil_mode: bool,
    count_include_pad: bool,
    propagate_nan: bool,
    return_index: bool,
) -> _Choice:
    shape = tuple(x.shape)
    geometry: dict[str, Any] = {"window": window, "stride": stride, "dilation": dilation, "pads": pads}
    axes = check_arguments(shape, x.dtype, op, **geometry, ceil_mode=ceil_mode, return_index=return_index)
    if len(shape) > 5:
        raise ValueError(f"x has shape {shape}; the kernels pool 1, 2 or 3 spatial axes")
    target, dtype = _choose_target(x, target_name)
    choice = _Choice(shape=output_shape(axes))
    if not prod(choice.shape):
        return choice

    # One spatial axis is two, the first of size 1. Flags that cannot matter are set alike, to share kernels.
    rows = [
        (size, axis.window, axis.stride, axis.dilation, (axis.left, axis.padded_end - size))
        for size, axis in zip(shape[1:-1], axes[1:-1], strict=True)
    ]
    columns = zip(*[(1, 1, 1, 1, (0, 0))] * (len(rows) == 1), *rows, strict=True)
    fields: dict[str, Any] = dict(zip(("size", *geometry), columns, strict=True))
    problem = PoolProblem(
        n=shape[0],
        c=shape[-1],
        **fields,
        ceil_mode=bool(ceil_mode),
        count_include_pad=bool(count_include_pad) or op != "avg",
        misalign=(x.address % MAX_VECTOR_BYTES // x.dtype.itemsize if isinstance(x, View) else 0, 0),
    )
    device = (
        Context(target.name, gpu=x.gpu)
        if isinstance(x, View)
        else open_context(target, checks=Checks(sanitize=False))
    )
    nan = bool(propagate_nan) or op in ("avg", "sum")
    choices = candidates(
        problem, dtype=dtype, target=target, reduce_op=op, output_index=bool(return_index), propagate_nan=nan
    )
    instance = _tuned(make_instance(_POOL, target, choices[0]), problem, device)
    if reason := why_unsupported(Case(instance, problem, ()), None if device.gpu else device):
        raise ValueError(f"{problem} cannot run on the {device.name}: {reason.message}")
    launches = _POOL.launch(instance, problem)
    return replace(choice, kernel=(device, _code(instance, kernel_names(launches)), launches))


def _choose_target(x: NDArray[Any] | View, name: str | None) -> tuple[Target, str]:
    """The target, and a config's name for the dtype there."""
    if isinstance(x, View):
        if (own := x.gpu.card.target_name) not in TARGETS:
            raise Missing(f"x is on a {own} GPU, and the kernels are for {one_of(TARGETS)}.")
        if name and find_target(name).name != own:
            raise ValueError(f"x is on a {own} GPU, so the target cannot be {name}")
        names = [own]
    elif name:
        names = [name]
    else:
        present = [gpu.card.target_name for vendor in VENDORS for gpu in gpus_of(vendor)]
        emulated = [target.name for target in TARGETS.values() if target.vendor == "amd"]
        names = [name for name in (*present, DEFAULT_TARGET, *emulated) if name in TARGETS]
    targets = dict.fromkeys(map(find_target, names))
    formats = [(target, dtype, target.number_format(dtype)) for target in targets for dtype in ELEMENT_BYTES]
    for target, dtype, number_format in formats:
        if numpy_dtype(number_format) == x.dtype:
            return target, dtype
    known = one_of(dict.fromkeys(number_format for _, _, number_format in formats))
    raise ValueError(f"x is {x.dtype}, and the kernels for {one_of(t.name for t in targets)} take {known}")


def _tuned(untuned: Instance, problem: PoolProblem, device: Context) -> Instance:
    for name in _table().ranking(device.name, untuned, problem):
        if values := _POOL.parse_name(name):
            instance = make_instance(_POOL, untuned.target, values)
            if not reasons(instance) and _POOL.applies(instance, problem):
                return instance
    return untuned


_table = lru_cache(maxsize=1)(TuningTable)


@lru_cache(maxsize=_MAX_CHOICES)
def _code(instance: Instance, kernels: tuple[str, ...]) -> Sequence[Kernel]:
    return build_one(instance, kernels).kernels
