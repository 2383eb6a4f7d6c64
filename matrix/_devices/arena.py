"""Where a launch's tensors lie in one block of device memory, each between two guard bands."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._devices.base import KernelFault, Tensor
from kernelmatrix._model.launch import Launch, pointers

Bytes = NDArray[np.uint8]

GUARD_BYTES = 4096
_ALIGNMENT = 256
#: An input's guard is a large number in every format, so that reading it spoils a result. An output's
#: differs, so that a kernel that copies one guard to the other is caught.
_INPUT_GUARD, _OUTPUT_GUARD = (np.full(2 * GUARD_BYTES, byte, np.uint8) for byte in (0x7B, 0xA5))


class _Part(NamedTuple):
    start: int
    content: Bytes
    tensor: str
    #: "before" or "after" for a guard, else the tensor's access.
    role: str


class Arena:
    def __init__(self, launch: Launch, tensors: Mapping[str, Tensor]) -> None:
        self.offsets: dict[str, int] = {}
        self.size = 0
        self._parts: list[_Part] = []
        for name, pointer in pointers(launch).items():
            array, access = tensors[name].array, tensors[name].access
            guard = _INPUT_GUARD if access == "read" else _OUTPUT_GUARD
            self._add(guard[: GUARD_BYTES + pointer.misalign * array.itemsize % _ALIGNMENT], name, "before")
            self.offsets[name] = self.size
            self._add(array.reshape(-1).view(np.uint8), name, access)
            self._add(guard[: GUARD_BYTES + -self.size % _ALIGNMENT], name, "after")

    def _add(self, content: Bytes, tensor: str, role: str) -> None:
        self._parts.append(_Part(self.size, content, tensor, role))
        self.size += content.size

    def fill(self, window: Bytes, start: int) -> None:
        """Write the arena's bytes from `start` on into `window`."""
        for _, _, ours, theirs in self._overlaps(window, start):
            theirs[:] = ours

    def take_back(self, window: Bytes, start: int) -> None:
        """Keep what the kernel wrote to its outputs. Any other change is a KernelFault."""
        for part, skipped, ours, theirs in self._overlaps(window, start):
            if part.role in ("write", "readwrite"):
                ours[:] = theirs
            elif ours.tobytes() != theirs.tobytes():
                raise _stray_write(part, skipped + np.flatnonzero(ours != theirs))

    def _overlaps(self, window: Bytes, start: int) -> Iterator[tuple[_Part, int, Bytes, Bytes]]:
        for part in self._parts:
            skipped, at = max(start - part.start, 0), max(part.start - start, 0)
            if (length := min(part.content.size - skipped, window.size - at)) > 0:
                yield part, skipped, part.content[skipped : skipped + length], window[at : at + length]


def _stray_write(part: _Part, changed: NDArray[np.intp]) -> KernelFault:
    if part.role == "read":
        return KernelFault(
            "input-written", f"the kernel wrote to its input {part.tensor}, at byte {changed[0]:,}"
        )
    if part.role == "before":
        nearest, farthest = part.content.size - changed[[-1, 0]]
    else:
        nearest, farthest = changed[[0, -1]] + 1
    return KernelFault(
        "out-of-bounds",
        f"the kernel wrote outside {part.tensor}: bytes {nearest:,} to {farthest:,} {part.role} it changed",
    )
