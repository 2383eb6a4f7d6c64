"""The bases of `torch.cuda`'s streams, events and graphs. All three are the HIP runtime's."""

import ctypes
import itertools
import weakref
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_void_p
from typing import Any, Self

from kernelmatrix._torch.library import check, native

#: Of c10::DeviceType.
_CUDA = 1
#: Of hipStreamCaptureMode.
_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}
_numbers = itertools.count(1)
_current = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("km_torch_stream", native))


class _Pool:
    """The memory of captures. It lasts as long as one of the graphs that share it."""

    def __init__(self, handle: tuple[int, int]) -> None:
        self.handle = handle

    def take_memory(self) -> None:
        native.km_torch_take_graph_memory.restype = c_void_p
        memory = c_void_p(native.km_torch_take_graph_memory())
        weakref.finalize(self, native.km_torch_free_graph_memory, memory).atexit = False


_pools = weakref.WeakValueDictionary[tuple[int, int], _Pool]()


class Graph:
    _pool: _Pool | None
    _graph: c_void_p
    _instance: c_void_p

    def __new__(cls, keep_graph: bool = False) -> Self:
        Graph.reset(graph := super().__new__(cls))
        return graph

    def __init__(self, keep_graph: bool = False) -> None:
        pass

    def reset(self) -> None:
        self._pool, self._graph, self._instance = None, c_void_p(), c_void_p()

    def capture_begin(self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global") -> None:
        if self._graph:
            raise RuntimeError(
                "This CUDAGraph instance already owns a captured graph. To capture a new graph, create a new instance."
            )
        if not _current():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        handle = pool or (next(_numbers), 0)
        self._pool = _pools.setdefault(handle, _Pool(handle))
        check(native.hipStreamBeginCapture(c_void_p(_current()), _MODES[capture_error_mode]))
        _capturing[_current()] = self

    def capture_end(self) -> None:
        _capturing.pop(_current(), None)
        error = native.hipStreamEndCapture(c_void_p(_current()), byref(self._graph))
        if self._pool:
            self._pool.take_memory()
        check(error)
        weakref.finalize(self, native.hipGraphDestroy, self._graph).atexit = False

    capture_end_pre = capture_end

    def capture_end_post(self) -> None:
        """PyTorch 2.14 ends a capture in two steps."""

    @property
    def _has_graph_exec(self) -> bool:
        return bool(self._instance)

    def instantiate(self) -> None:
        if not self._graph:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        self._instance = c_void_p()
        check(native.hipGraphInstantiateWithFlags(byref(self._instance), self._graph, ctypes.c_uint64()))
        weakref.finalize(self, native.hipGraphExecDestroy, self._instance).atexit = False

    def replay(self) -> None:
        check(native.hipGraphLaunch(c_void_p(self.raw_cuda_graph_exec()), c_void_p(_current())))

    def pool(self) -> tuple[int, int]:
        if not self._pool:
            raise RuntimeError("Called CUDAGraph::pool() without a preceding successful capture.")
        return self._pool.handle

    def pools(self) -> list[tuple[int, int]]:
        return [Graph.pool(self)]

    def register_generator_state(self, generator: object) -> None:
        """Each replay draws from the generator as it is then."""

    def raw_cuda_graph(self) -> int | None:
        return self._graph.value

    def raw_cuda_graph_exec(self) -> int | None:
        if not self._instance:
            Graph.instantiate(self)
        return self._instance.value


#: By its stream, each graph whose capture has not ended.
_capturing: dict[int, Graph] = {}


def abandon_captures() -> None:
    """Those that a case has left open would refuse the work of the next."""
    for stream, graph in list(_capturing.items()):
        native.km_torch_set_stream(c_void_p(stream))
        with suppress(RuntimeError):
            Graph.capture_end(graph)
        native.km_torch_set_stream(c_void_p())


def classes(module: Any) -> dict[str, type]:
    """For `torch._C`, whose Stream and Event serve any device that has a guard."""

    class Stream(module.Stream):  # type: ignore[misc]
        def __new__(cls, priority: int = 0, *, stream_ptr: int | None = None, **given: int) -> Any:
            if stream_ptr is not None:
                given = {"stream_id": stream_ptr, "device_index": 0, "device_type": _CUDA}
            return super().__new__(cls, **given) if given else super().__new__(cls, "cuda", priority=priority)

        @property
        def cuda_stream(self) -> int:
            return int(self.stream_id)

        @property
        def priority(self) -> int:
            check(native.hipStreamGetPriority(c_void_p(self.stream_id), byref(value := ctypes.c_int())))
            return value.value

        @staticmethod
        def priority_range() -> tuple[int, int]:
            return 0, -1

    class Event(module.Event):  # type: ignore[misc]
        def __new__(cls, enable_timing: bool = False, **_: bool) -> Any:
            return super().__new__(cls, "cuda", enable_timing=enable_timing)

        @property
        def cuda_event(self) -> int:
            return int(self.event_id)

        def elapsed_time(self, end: Any) -> float:
            """The base takes no event of a subclass."""
            events = c_void_p(self.event_id), c_void_p(end.event_id)
            if not all(events):
                raise ValueError("Both events must be recorded before calculating elapsed time.")
            check(native.hipEventElapsedTime(byref(ctypes.c_float()), *events))
            native.km_torch_milliseconds.restype = ctypes.c_double
            return float(native.km_torch_milliseconds(*events))

    return {"_CudaStreamBase": Stream, "_CudaEventBase": Event, "_CUDAGraph": Graph}


def _is_capturing() -> bool:
    check(native.hipStreamIsCapturing(c_void_p(_current()), byref(status := ctypes.c_int())))
    return bool(status.value)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_cuda_getCurrentRawStream": lambda device: _current(),
    "_cuda_getCurrentStream": lambda device: (_current(), 0, _CUDA),
    "_cuda_getDefaultStream": lambda device: (0, 0, _CUDA),
    "_cuda_getStreamFromExternal": lambda handle, device: (handle, 0, _CUDA),
    "_cuda_setStream": lambda stream_id, **_: native.km_torch_set_stream(c_void_p(stream_id)),
    "_cuda_isCurrentStreamCapturing": _is_capturing,
    "_graph_pool_handle": lambda: (0, next(_numbers)),
}
