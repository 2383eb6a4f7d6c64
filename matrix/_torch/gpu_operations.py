"""Operations, and forms of them, for which PyTorch has a kernel only on a GPU. Here they are made of others."""

import warnings
from collections.abc import Callable
from typing import Any

from kernelmatrix._torch.library import torch

#: They hold the registrations. Those of `torch.library` would keep a library from replacing the same operation.
_libraries: list[Any] = []


def _histc(x: Any, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    wide = x if x.is_floating_point() else x.double()
    return torch.histc(wide, bins, min, max, out=wide.new_empty(bins)).to(x.dtype)


def _wide(x: Any) -> Any:
    """The CPU's softmax would round what lies in between to 16 bits."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _softmax_with(function: Callable[..., Any]) -> Callable[..., Any]:
    def softmax(x: Any, dim: int, half_to_float: bool) -> Any:
        wide = _wide(x)
        return function(wide, dim, False, out=wide.new_empty(x.shape)).to(
            wide.dtype if half_to_float else x.dtype
        )

    return softmax


def _softmax_backward_with(function: Callable[..., Any], result: str) -> Callable[..., Any]:
    def backward(gradient: Any, y: Any, dim: int, dtype: Any) -> Any:
        gradient, y = _wide(gradient), _wide(y)
        return function(gradient, y, dim, y.dtype, **{result: y.new_empty(y.shape)}).to(dtype)

    return backward


def _dropout(x: Any, p: float, train: bool | None) -> tuple[Any, Any]:
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    kept = torch.empty_like(x, dtype=torch.bool).bernoulli_(1 - p)
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


def _widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """A product with `out_dtype`."""

    def product(*args: Any, out: Any = None, **factors: float) -> Any:
        result = function(*(x.float() for x in args[:-1]), **factors).to(args[-1])
        return result if out is None else out.resize_(result.shape).copy_(result)

    return product


def _scaled_mm(
    a: Any,
    b: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    if not (
        scale_a.dtype == scale_b.dtype == torch.float32
        and scale_a.numel() in (1, len(a))
        and scale_b.numel() in (1, b.size(1))
    ):
        raise NotImplementedError(
            "aten::_scaled_mm with scales for blocks is missing from kernelmatrix's device"
        )
    result = (a.float() @ b.float()) * scale_a.view(-1, 1) * scale_b.view(1, -1)
    result = result if bias is None else result + bias
    limits = torch.finfo(dtype := out_dtype or a.dtype)
    return (result.clamp(limits.min, limits.max) if dtype.itemsize == 1 else result).to(dtype)


def _lstm_cell(x: Any, h: Any, c: Any, x_bias: Any = None, h_bias: Any = None) -> tuple[Any, Any, Any]:
    enter, forget, new, leave = (x + h + (0 if x_bias is None else x_bias + h_bias)).chunk(4, 1)
    c = forget.sigmoid() * c + enter.sigmoid() * new.tanh()
    return leave.sigmoid() * c.tanh(), c, x.new_empty(0)


def _gru_cell(x: Any, h: Any, old: Any, x_bias: Any = None, h_bias: Any = None) -> tuple[Any, Any]:
    x, h = (x, h) if x_bias is None else (x + x_bias, h + h_bias)
    (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = x.chunk(3, 1), h.chunk(3, 1)
    new = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
    return new + (x_keep + h_keep).sigmoid() * (old - new), x.new_empty(0)


def _rms_norm(*args: Any) -> Any:
    return torch.ops.aten._fused_rms_norm.default._op_dk(
        torch._C.DispatchKey.CompositeImplicitAutograd, *args
    )


def register() -> None:
    products = {name: _widened(getattr(torch, name)) for name in ("mm", "bmm", "addmm", "baddbmm")}
    kernels = {
        "histc": _histc,
        "_softmax": _softmax_with(torch._softmax),
        "_log_softmax": _softmax_with(torch._log_softmax),
        "_softmax_backward_data": _softmax_backward_with(torch._softmax_backward_data, "grad_input"),
        "_log_softmax_backward_data": _softmax_backward_with(torch._log_softmax_backward_data, "out"),
        "native_dropout": _dropout,
        "_scaled_mm": _scaled_mm,
        **dict.fromkeys(
            (
                "_use_cudnn_ctc_loss",
                "_use_cudnn_ctc_loss.Tensor",
                "_use_miopen_ctc_loss",
                "_use_miopen_ctc_loss.Tensor",
            ),
            lambda *_: False,
        ),
        **{f"{name}.{form}": kernel for name, kernel in products.items() for form in ("dtype", "dtype_out")},
    }
    # Autograd sees the parts of these, as their backward kernels are a GPU's alone too.
    composites = {
        "_thnn_fused_lstm_cell": _lstm_cell,
        "_thnn_fused_gru_cell": _gru_cell,
        "_fused_rms_norm": _rms_norm,
    }
    known = set(torch._C._dispatch_get_all_op_names())
    with warnings.catch_warnings(action="ignore"):  # on replacing a kernel
        for key, functions in ("CUDA", kernels | composites), ("AutogradCUDA", composites):
            _libraries.append(library := torch._C._dispatch_library("IMPL", "aten", key))
            for name in (name for name in functions if f"aten::{name}" in known):
                library.impl(name, key, functions[name], False)
