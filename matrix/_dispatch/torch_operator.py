"""`torch.ops.kernelmatrix.pool`, which importing this module registers. torch.compile sees it as one node."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from kernelmatrix.reference._pool import check_arguments
from kernelmatrix.reference._windows import output_shape

torch: Any = import_module("torch")

#: `pads` has the left and the right pad of each axis. The result is y, or y and the index.
_SCHEMA = (
    "(Tensor x, str op, int[] window, int[] stride, int[] dilation, int[] pads, bool ceil_mode, "
    "bool count_include_pad, bool propagate_nan, bool return_index, str? target) -> Tensor[]"
)
_NAMES = (
    *("op", "window", "stride", "dilation", "pads"),
    *("ceil_mode", "count_include_pad", "propagate_nan", "return_index", "target"),
)


def traced_pool(x: Any, op: str, window: Any, stride: Any, dilation: Any, pads: Any, *rest: Any) -> Any:
    """`kernelmatrix.pool`, in Python that torch.compile can follow."""

    def each(value: Any, count: int = x.dim() - 2) -> list[Any]:
        return list(value) if isinstance(value, list | tuple) else [value] * count

    sides = [side for pad in each(pads) for side in each(pad, 2)]
    stride = window if stride is None else stride
    outputs = torch.ops.kernelmatrix.pool(x, op, each(window), each(stride), each(dilation), sides, *rest)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _named(arguments: Sequence[Any]) -> dict[str, Any]:
    named = dict(zip(_NAMES, arguments, strict=True))
    return named | {"pads": list(zip(named["pads"][::2], named["pads"][1::2], strict=True))}


def _run(x: Any, *arguments: Any) -> list[Any]:
    from kernelmatrix._dispatch.pool import pool

    result = pool(x, **_named(arguments))
    return list(result) if isinstance(result, tuple) else [result]


def _shapes(x: Any, *arguments: Any) -> list[Any]:
    """N and C may stay symbolic."""
    named = _named(arguments)
    geometry = {
        name: named[name] for name in ("window", "stride", "dilation", "pads", "ceil_mode", "return_index")
    }
    axes = check_arguments((1, *map(int, x.shape[1:-1]), 1), np.dtype(np.float32), named["op"], **geometry)
    shape = (x.shape[0], *output_shape(axes)[1:-1], x.shape[-1])
    return [x.new_empty(shape), *([x.new_empty(shape, dtype=torch.int32)] if named["return_index"] else [])]


torch.library.custom_op("kernelmatrix::pool", _run, mutates_args=(), schema=_SCHEMA).register_fake(_shapes)
