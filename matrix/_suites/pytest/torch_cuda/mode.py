"""Every call of PyTorch passes through here: "cuda" becomes "cpu" on the way in, and results are marked."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import wraps
from importlib import import_module
from typing import Any

from kernelmatrix._suites.pytest.torch_cuda.storages import (
    device_address,
    expose,
    extent_of,
    mark_unwritten,
    state_of,
    storage_of,
    torch,
)

_defaults: Any = import_module("torch.utils._device")
Tensor = torch.Tensor
GPU = torch.device("cuda", 0)

#: These may return their argument, or share memory with it.
_MAY_ALIAS = {torch.as_tensor, torch.asarray}
_EMPTY = {torch.empty, torch.empty_like, torch.empty_strided, Tensor.new_empty, Tensor.new_empty_strided}
#: A GPU sums 16-bit floats in fp32 for these. The CPU's kernels lose digits in them, or take minutes.
_SUMS = {
    *(
        getattr(owner, name)
        for owner in (torch, Tensor)
        for name in ("matmul", "mm", "bmm", "addmm", "baddbmm")
    ),
    *(
        getattr(owner, name)
        for owner in (torch, torch.nn.functional)
        for name in ("layer_norm", "group_norm")
    ),
    *(Tensor.__matmul__, torch.nn.functional.linear),
}
#: A launch asks for these, and they make no tensor.
_PLAIN = {
    *(getattr(Tensor, name).__get__ for name in ("dtype", "shape", "ndim", "requires_grad")),
    *(Tensor.stride, Tensor.size, Tensor.numel, Tensor.dim, Tensor.element_size, Tensor.is_contiguous),
}


class _Thread(threading.local):
    #: Autograd makes its gradients out of our sight. During a backward pass from the GPU, they are taken to be there.
    unseen_is_on_gpu = False


_thread = _Thread()


def on_gpu(tensor: Any) -> bool:
    storage = storage_of(tensor)
    return storage is not None and state_of(storage, on_gpu=_thread.unseen_is_on_gpu).on_gpu


def names_gpu(device: Any) -> bool:
    """Raises as PyTorch does for a GPU that is not there."""
    if isinstance(device, int):
        device = torch.device("cuda", device)
    if not isinstance(device, str | torch.device) or (device := torch.device(device)).type != "cuda":
        return False
    if device.index:
        raise RuntimeError(f"HIP error: invalid device ordinal. The emulator has one GPU, and no {device}")
    return True


class CudaMode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        __tracebackhide__ = True
        if not kwargs:
            if func in _PLAIN:
                return func(*args)
            kwargs = {}
        if special := _SPECIAL.get(func):
            return special(*args, **kwargs)
        kwargs = {**kwargs, "pin_memory": False} if kwargs.get("pin_memory") else dict(kwargs)
        device = kwargs.get("device")
        if device is None and func in _defaults._device_constructors():
            device = _defaults.CURRENT_DEVICE
        given = list(_tensors([*args, *kwargs.values()]))
        to_gpu = any([on_gpu(tensor) for tensor in given])  # noqa: C419, as each must have been seen
        if device is not None:
            to_gpu = names_gpu(device)
            kwargs["device"] = "cpu" if to_gpu else device
        result = (_widened if to_gpu and func in _SUMS else _call)(func, args, kwargs)
        if func in _MAY_ALIAS and to_gpu != (bool(given) and on_gpu(given[0])):
            result = result.clone()
        for tensor in _tensors([result]):
            if (storage := storage_of(tensor)) is not None:
                state_of(storage, on_gpu=to_gpu)
                if func in _EMPTY and "out" not in kwargs and tensor.dtype is not torch.bool:
                    mark_unwritten(tensor, on_gpu=to_gpu)
        return result


def _call(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    return func(*args, **kwargs)


def _widened(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """It also serves `out_dtype`, which PyTorch has only for a GPU."""
    __tracebackhide__ = True
    if isinstance(args[-1] if args else None, torch.dtype):
        *args, kwargs["out_dtype"] = args
    if (dtype := kwargs.pop("out_dtype", None)) is None:
        dtypes = {tensor.dtype for tensor in _tensors([*args, *kwargs.values()])}
        if dtypes not in ({torch.float16}, {torch.bfloat16}) or torch.is_autocast_enabled("cpu"):
            return func(*args, **kwargs)
        [dtype] = dtypes

    def wide(value: Any) -> Any:
        return value.float() if isinstance(value, Tensor) else value

    out = kwargs.pop("out", None)
    with torch.autocast("cpu", enabled=False):
        result = func(*map(wide, args), **{name: wide(value) for name, value in kwargs.items()}).to(dtype)
    return (
        result
        if out is None
        else (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
    )


def _tensors(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple) and not (len(value) > 16 and isinstance(value[0], int | float)):
            yield from _tensors(value)


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    was_on_gpu = to_gpu = on_gpu(tensor)
    if other := [kwargs.pop(name) for name in ("other", "tensor") if name in kwargs]:
        args = (*other, *args)
    if args and isinstance(args[0], Tensor):
        to_gpu = on_gpu(args[0])
    elif args and isinstance(args[0], str | int | torch.device):
        to_gpu = names_gpu(args[0])
        args = ("cpu", *args[1:]) if to_gpu else args
    elif kwargs.get("device") is not None and (to_gpu := names_gpu(kwargs["device"])):
        kwargs["device"] = "cpu"
    result = tensor.to(*args, **kwargs)
    if result is tensor and to_gpu != was_on_gpu:
        result = tensor.clone()
    return _marked(result, to_gpu)


def _marked(tensor: Any, is_on_gpu: bool) -> Any:
    if tensor is not None and (storage := storage_of(tensor)) is not None:
        state_of(storage, on_gpu=is_on_gpu)
    return tensor


def _cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(tensor, GPU if device is None else device, **kwargs)


def _data_ptr(tensor: Any) -> int:
    if (storage := storage_of(tensor)) is None:
        return int(tensor.data_ptr())
    # Triton asks for each argument's, only to see how it is aligned.
    if not sys._getframe(2).f_globals.get("__name__", "triton.").startswith("triton."):
        expose(storage, extent_of(tensor) if tensor.numel() else (0, storage.nbytes()))
    return device_address(tensor) if on_gpu(tensor) else int(tensor.data_ptr())


def _backward(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        before = _thread.unseen_is_on_gpu
        _thread.unseen_is_on_gpu = from_gpu = any(map(on_gpu, _tensors([*args, *kwargs.values()])))
        try:
            result = function(*args, **kwargs)
        finally:
            _thread.unseen_is_on_gpu = before
        for gradient in _tensors([result]):
            _marked(gradient, from_gpu)
        return result

    return call


def _type(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    result = tensor.type(*args, **kwargs)
    if isinstance(result, str):
        return result.replace("torch.", "torch.cuda.") if on_gpu(tensor) else result
    return _marked(result, on_gpu(tensor))


_SPECIAL: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: lambda tensor: GPU if on_gpu(tensor) else tensor.device,
    Tensor.is_cuda.__get__: on_gpu,
    Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not on_gpu(tensor),
    Tensor.get_device: lambda tensor: 0 if on_gpu(tensor) else -1,
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda tensor, **kwargs: _to(tensor, "cpu", **kwargs),
    Tensor.type_as: lambda tensor, other: _to(tensor, other),
    Tensor.type: _type,
    Tensor.pin_memory: lambda tensor, device=None: _marked(tensor.clone(), False),
    Tensor.record_stream: lambda tensor, stream: None,
    Tensor.data_ptr: _data_ptr,
    Tensor.untyped_storage: Tensor.untyped_storage,
    torch.device: torch.device,
    torch._C._nn._parse_to: torch._C._nn._parse_to,
    **{each: _backward(each) for each in (Tensor.backward, torch.autograd.backward, torch.autograd.grad)},
}


_MODE = CudaMode()


def within_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that PyTorch calls back while the mode handles a call, and so is switched off. And for threads."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with nullcontext() if _MODE in torch.overrides._get_current_function_mode_stack() else _MODE:
            return function(*args, **kwargs)

    return call


def switch_on() -> None:
    """For this thread, for those that start later, and within backward passes. It lasts as long as the process."""
    _MODE.__enter__()
    start = threading.Thread.start

    def start_within_mode(thread: Any) -> None:
        thread.run = within_mode(thread.run)
        start(thread)

    torch.autograd._engine_run_backward = within_mode(torch.autograd._engine_run_backward)
    threading.Thread.start = start_within_mode  # type: ignore[method-assign, assignment]
    torch.UntypedStorage.data_ptr = _storage_address


def _storage_address(storage: Any) -> int:
    expose(storage, (0, storage.nbytes()))
    return state_of(storage).address(storage)
