"""The pooling nodes of an ONNX model."""

from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelmatrix._base.errors import Missing, UsageError, not_one_of
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers.axis import Axis, problem_of

if TYPE_CHECKING:
    from onnx import GraphProto, NodeProto

_POOLS = {"MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"}
_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")

#: A tensor's sizes: a number, or the name of one that is not fixed.
_Shape = list[int | str]


def read_model(path: Path) -> Iterator[PoolProblem]:
    for node, shape in _pooling_nodes(_load(path), ChainMap()):
        try:
            yield _problem(node, shape)
        except ValueError as error:
            name = node.name or next(iter(node.output), "")
            raise UsageError(f'{path}: {node.op_type} node "{name}": {error}') from None


def _load(path: Path) -> "GraphProto":
    """The model's graph, with functions inlined, a dynamic batch set to 1, and shapes inferred."""
    try:
        import onnx
        import onnx.inliner
    except ImportError:
        raise Missing(f"{path}: reading ONNX needs an extra: pip install 'kernelmatrix[onnx]'") from None
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        for value in model.graph.input:
            for batch in value.type.tensor_type.shape.dim[:1]:
                if not batch.HasField("dim_value") or batch.dim_value < 0:
                    batch.dim_value = 1
        return onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
    except Exception as error:  # protobuf's and ONNX's errors have no closer common base
        raise UsageError(
            f"{path}: is not a valid ONNX model ({str(error).strip()[:200]}). "
            "Is it cut short, or a Git LFS pointer?"
        ) from None


def _pooling_nodes(
    graph: "GraphProto", outer: ChainMap[str, _Shape]
) -> Iterator[tuple["NodeProto", _Shape | None]]:
    """Each pooling node with its input's shape, in the branches of If and Loop too."""
    shapes = outer.new_child({tensor.name: list(tensor.dims) for tensor in graph.initializer})
    for value in (*graph.input, *graph.value_info, *graph.output):
        if dims := value.type.tensor_type.shape.dim:
            shapes[value.name] = [
                d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or "?"
                for d in dims
            ]
    for node in graph.node:
        if node.op_type in _POOLS and node.domain in ("", "ai.onnx"):
            yield node, shapes.get(next(iter(node.input), ""))
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _pooling_nodes(attribute.g, shapes)


def _problem(node: "NodeProto", shape: _Shape | None) -> PoolProblem:
    if shape is None:
        raise ValueError("the shape of its input cannot be inferred. Export the model with fixed sizes.")
    if not 3 <= len(shape) <= 5:
        raise ValueError(f"its input has the shape {shape}, but pooling takes 1 to 3 spatial axes.")
    fixed = [size for size in shape[1:] if isinstance(size, int)]
    if len(fixed) < len(shape) - 1:
        raise ValueError(f"its input has the shape {shape}. Export the model with all but the batch fixed.")
    n = shape[0] if isinstance(shape[0], int) else 1
    c, *sizes = fixed
    if node.op_type.startswith("Global"):
        return problem_of(n, c, [Axis(size=size, window=size) for size in sizes])

    given: dict[str, Any] = {attribute.name: attribute for attribute in node.attribute}
    dims = len(sizes)

    def numbers(name: str, count: int, default: list[int]) -> list[int]:
        values = list(given[name].ints) if name in given else default * count
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} values, but {dims} spatial axes need {count}.")
        return values

    def flag(name: str) -> bool:
        return name in given and bool(given[name].i)

    auto_pad = (given["auto_pad"].s.decode(errors="replace") if "auto_pad" in given else "") or "NOTSET"
    if auto_pad not in _AUTO_PADS:
        raise ValueError(f"auto_pad {not_one_of(auto_pad[:40], _AUTO_PADS)}")
    window = numbers("kernel_shape", dims, [])
    stride, dilation = numbers("strides", dims, [1]), numbers("dilations", dims, [1])
    pads = numbers("pads", 2 * dims, [0]) if auto_pad == "NOTSET" else [0] * 2 * dims
    axes = [
        Axis(size=size, window=k, stride=s, dilation=d, left=left, right=right)
        for size, k, s, d, left, right in zip(
            sizes, window, stride, dilation, pads[:dims], pads[dims:], strict=True
        )
    ]
    same = auto_pad.startswith("SAME")
    return problem_of(
        n,
        c,
        [axis.padded_same(odd_pad_left=auto_pad == "SAME_LOWER") for axis in axes] if same else axes,
        ceil_mode=flag("ceil_mode") and not same,
        count_include_pad=node.op_type != "AveragePool" or flag("count_include_pad"),
    )
