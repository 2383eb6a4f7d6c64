"""The few calls that a GPU vendor's runtime must offer. Addresses and streams are plain integers."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kernelmatrix._base.errors import KernelMatrixError

#: CUDA and HIP give these errors the same numbers.
NO_DEVICE, NOT_READY = 100, 600

#: Launches one kernel on a stream, with whatever its argument buffer holds at that moment. Not thread-safe.
Launcher = Callable[[int], None]


class DriverError(KernelMatrixError):
    """A call of the runtime failed."""


@dataclass(frozen=True, kw_only=True)
class Card:
    ordinal: int
    name: str
    #: As the runtime spells it: `sm_90`, or `gfx942:sramecc+:xnack-`.
    arch: str

    @property
    def target_name(self) -> str:
        return self.arch.partition(":")[0].replace("_", "")


class Driver(Protocol):
    """Every call but `enter` acts on the card that this thread has entered. Each may raise DriverError."""

    #: Such as "CUDA 13.0".
    version: str
    cards: Sequence[Card]

    def enter(self, ordinal: int) -> Any:
        """Make a card current. `leave` takes the result, and restores the caller's card."""

    def leave(self, previous: Any) -> None: ...

    def free_memory(self) -> int: ...

    def allocate(self, nbytes: int) -> int:
        """Device memory on a 256-byte boundary."""

    def free(self, address: int) -> None: ...

    def allocate_pinned(self, nbytes: int) -> int: ...

    def copy(self, to: int, source: int, nbytes: int, stream: int) -> None:
        """Enqueue a copy between any two of device and pinned memory."""

    def idle(self, stream: int) -> bool:
        """Whether the stream has finished. A kernel's fault is raised from here."""

    def load(self, image: bytes) -> Any: ...

    def launcher(self, module: Any, symbol: str, shape: Sequence[int], arguments: "Arguments") -> Launcher:
        """`shape` is three numbers of the grid, three of the block, and the dynamic LDS."""

    def create_event(self) -> Any: ...

    def record(self, event: Any, stream: int) -> None: ...

    def milliseconds(self, start: Any, stop: Any) -> float: ...


class Arguments:
    """A kernel's packed arguments, and the list that hands them to a launch as its `extra`."""

    def __init__(self, packed: bytes) -> None:
        self.words = (ctypes.c_uint64 * (len(packed) // 8 + 2))()
        ctypes.memmove(self.words, packed, len(packed))
        self.size = ctypes.c_size_t(len(packed))

    def fit(self, taken: int) -> None:
        """Match the size that the kernel takes. Only a struct's tail padding may make the difference."""
        if abs(taken - self.size.value) >= 8:
            raise DriverError(f"it takes {taken} bytes of arguments, and launch() gave {self.size.value}")
        self.size.value = taken

    def extra(self, *, end: int) -> ctypes.Array[ctypes.c_void_p]:
        """Both runtimes tag the buffer with 1 and its size with 2, but end the list differently."""
        extra = (ctypes.c_void_p * 5)(1, ctypes.addressof(self.words), 2, ctypes.addressof(self.size), end)
        extra.owner = self  # type: ignore[attr-defined]
        return extra
