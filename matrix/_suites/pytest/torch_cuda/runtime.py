"""`torch.cuda` for the one emulated card. A launch has ended when it returns, so streams and events never wait."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NoReturn, Self

from kernelmatrix._device.context import Context
from kernelmatrix._suites.pytest.torch_cuda.mode import GPU, names_gpu, switch_on, within_mode
from kernelmatrix._suites.pytest.torch_cuda.storages import state_of, torch

_HIP_VERSION = "6.4.0"


class Event:
    def __init__(self, *_: Any, **__: Any) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        """Benchmarks size their loops by it, so it is the host's true time."""
        if Context.active:
            Context.active.record.note("the times of events are those of emulating: they are not GPU time")
        return (end._time - self._time) * 1000

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        pass

    synchronize = wait


class Stream:
    current: "Stream"
    device, device_index, cuda_stream, priority = GPU, 0, 0, 0

    def __init__(self, *_: Any, **__: Any) -> None:
        self._outer: list[Stream] = []

    def __enter__(self) -> Self:
        self._outer.append(Stream.current)
        Stream.current = self
        return self

    def __exit__(self, *_: object) -> None:
        Stream.current = self._outer.pop()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def synchronize(self, *_: Any, **__: Any) -> None:
        pass

    wait_stream = wait_event = synchronize


_DEFAULT_STREAM = Stream.current = Stream()


@contextmanager
def _on_stream(stream: Stream | None) -> Iterator[None]:
    with stream or Stream.current:
        yield


class _OnDevice:
    def __init__(self, device: Any) -> None:
        names_gpu(device if device != -1 else None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass


_HostGenerator = torch.Generator


class _AnyGenerator(type(_HostGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _HostGenerator)


class Generator(_HostGenerator, metaclass=_AnyGenerator):  # type: ignore[misc, valid-type]
    def __new__(cls, device: Any = "cpu") -> Self:
        generator: Self = super().__new__(cls, "cpu" if names_gpu(device) else device)
        generator._device = GPU if names_gpu(device) else torch.device(device)
        return generator

    @property
    def device(self) -> Any:
        return self._device


def _no_graphs(*_: Any, **__: Any) -> NoReturn:
    import pytest

    pytest.skip("the emulator has no CUDA graphs")


def _uncompiled(function: Any = None, **_: Any) -> Any:
    if Context.active:
        Context.active.record.note(
            "torch.compile left its functions as they are, so their graphs are not tested"
        )
    return _uncompiled if function is None else function


def _saved_location(storage: Any) -> str | None:
    return str(GPU) if state_of(storage).on_gpu else None


def _loaded_storage(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    state_of(storage).on_gpu = True
    return storage


def _constant(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def threads_of(card: Any) -> int:
    """Of a compute unit."""
    return int(card.simds * card.waves_per_simd * card.wave_lanes)


def registers_of(card: Any) -> int:
    """Of a compute unit, which has four SIMDs."""
    return int(4 * card.wave_lanes * card.registers_per_simd)


def _properties(target: str, card: Any) -> SimpleNamespace:
    return SimpleNamespace(
        name=f"kernelmatrix emulator ({target})",
        gcnArchName=target,
        major=card.major,
        minor=card.minor,
        total_memory=card.memory_bytes,
        multi_processor_count=card.compute_units,
        warp_size=card.wave_lanes,
        L2_cache_size=card.l2_bytes,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=threads_of(card),
        regs_per_multiprocessor=registers_of(card),
        shared_memory_per_block=card.lds_bytes,
        shared_memory_per_block_optin=card.lds_bytes,
        shared_memory_per_multiprocessor=card.lds_bytes,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def install(target: str, card: Any) -> None:
    """From now on PyTorch passes for a ROCm build with this km_card."""
    properties = _properties(target, card)
    answers: dict[str, object] = {
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), True),
        **dict.fromkeys(("is_current_stream_capturing", "is_tf32_supported"), False),
        **dict.fromkeys(
            ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0
        ),
        **dict.fromkeys(("init", "_lazy_init", "_sleep", "synchronize", "empty_cache", "ipc_collect"), None),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated"), None),
        "device_count": 1,
        "current_device": 0,
        "default_stream": _DEFAULT_STREAM,
        "get_arch_list": [target],
        "get_device_capability": (card.major, card.minor),
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "mem_get_info": (card.memory_bytes, card.memory_bytes),
    }
    # One generator serves both devices.
    seed = torch.default_generator.manual_seed
    members = {name: _constant(value) for name, value in answers.items()} | {
        **dict.fromkeys(("device", "set_device"), _OnDevice),
        **dict.fromkeys(("Stream", "ExternalStream"), Stream),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), lambda number: seed(int(number))),
        "Event": Event,
        "stream": _on_stream,
        "device_of": lambda tensor: _OnDevice(None),
        "current_stream": lambda device=None: Stream.current,
        "set_stream": lambda stream: setattr(Stream, "current", stream),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state_all": lambda states: torch.set_rng_state(states[0]),
        "default_generators": (torch.default_generator,),
    }
    vars(torch.cuda).update(members)
    vars(torch.cuda.nvtx).update(dict.fromkeys(("range_push", "range_pop", "mark"), _constant(None)))
    torch.cuda.CUDAGraph.__new__ = _no_graphs
    shared = ("is_available", "device_count", "synchronize", "current_stream", "set_stream", "empty_cache")
    vars(torch.accelerator).update(
        {name: members[name] for name in shared},
        current_accelerator=_constant(torch.device("cuda")),
        current_device_index=_constant(0),
    )
    torch.version.hip, torch.version.cuda, torch.Generator = _HIP_VERSION, None, Generator
    torch.compile = _uncompiled
    torch.serialization.register_package(1, _saved_location, _loaded_storage)
    _autocast_on_the_host()
    _custom_operators_on_the_host()
    switch_on()


def _autocast_on_the_host() -> None:
    """PyTorch casts by where a tensor really is."""

    def for_host(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda device_type="cuda": function("cpu" if device_type == "cuda" else device_type)

    initialise = torch.autocast.__init__

    def initialise_for_host(
        self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        initialise(self, device_type, dtype, *args, **kwargs)

    torch.autocast.__init__ = initialise_for_host
    torch.is_autocast_enabled = for_host(torch.is_autocast_enabled)
    torch.get_autocast_dtype = for_host(torch.get_autocast_dtype)
    torch.get_autocast_gpu_dtype = torch.get_autocast_dtype


def _custom_operators_on_the_host() -> None:
    """PyTorch dispatches by where a tensor really is, so a library's function for CUDA stands in for the CPU's."""
    register, for_gpu = torch.library.Library.impl, set()

    def register_for_host(
        library: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any
    ) -> None:
        key, operator = dispatch_key or library.dispatch_key, (library.ns, name)
        is_pytorchs = library.ns.startswith(("aten", "prim", "_", "c10", "quantized"))
        if not is_pytorchs and key in ("CPU", "CUDA", "CompositeExplicitAutograd"):
            if key == "CPU" and operator in for_gpu:
                return
            function = within_mode(function)
            if key == "CUDA":
                for_gpu.add(operator)
                dispatch_key, options = "CPU", options | {"allow_override": True}
        register(library, name, function, dispatch_key, **options)

    torch.library.Library.impl = register_for_host
