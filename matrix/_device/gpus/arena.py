"""Where a case's tensors lie in one block of device memory, each between two guard bands."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import Launches, Tensor, pointers, workspaces
from kernelmatrix._model.strides import Bytes, gaps_of, memory_of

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
    #: Of a strided tensor. On the device they hold the guard's bytes.
    gaps: NDArray[np.bool_] | None = None


class Arena:
    def __init__(self, launches: Launches, tensors: Mapping[str, Tensor]) -> None:
        self.offsets: dict[str, int] = {}
        self.size = 0
        self._parts: list[_Part] = []
        misaligned = {name: pointer.misalign for name, pointer in pointers(launches).items()}
        for name in (*misaligned, *workspaces(launches)):
            array, access, *_ = tensors[name]
            memory, first = memory_of(array)
            guard, skew = _guard(access), misaligned.get(name, 0) * array.itemsize - first
            self._add(guard[: GUARD_BYTES + skew % _ALIGNMENT], name, "before")
            self.offsets[name] = self.size + first
            self._add(memory, name, access, gaps_of(array))
            self._add(guard[: GUARD_BYTES + -self.size % _ALIGNMENT], name, "after")

    def _add(self, content: Bytes, tensor: str, role: str, gaps: NDArray[np.bool_] | None = None) -> None:
        self._parts.append(_Part(self.size, content, tensor, role, gaps))
        self.size += content.size

    def fill(self, window: Bytes, start: int) -> None:
        """Write the arena's bytes from `start` on into `window`."""
        for part, span, theirs in self._overlaps(window, start):
            theirs[:] = _as_sent(part, span)

    def take_back(self, window: Bytes, start: int) -> None:
        """Keep what the kernel wrote to its outputs. Any other change is a KernelFault."""
        for part, span, theirs in self._overlaps(window, start):
            if part.role in ("read", "before", "after"):
                if (ours := _as_sent(part, span)).tobytes() != theirs.tobytes():
                    raise _stray_write(part, span.start + np.flatnonzero(ours != theirs))
            elif part.gaps is None:
                part.content[span] = theirs
            elif (changed := np.flatnonzero(part.gaps[span] & (theirs != _guard(part.role)[0]))).size:
                raise _stray_write(part, span.start + changed)
            else:
                np.copyto(part.content[span], theirs, where=~part.gaps[span])

    def _overlaps(self, window: Bytes, start: int) -> Iterator[tuple[_Part, slice, Bytes]]:
        for part in self._parts:
            skipped, at = max(start - part.start, 0), max(part.start - start, 0)
            if (length := min(part.content.size - skipped, window.size - at)) > 0:
                yield part, slice(skipped, skipped + length), window[at : at + length]


def _guard(access: str) -> Bytes:
    return _INPUT_GUARD if access == "read" else _OUTPUT_GUARD


def _as_sent(part: _Part, span: slice) -> Bytes:
    if part.gaps is None:
        return part.content[span]
    return np.where(part.gaps[span], _guard(part.role)[0], part.content[span])


def _stray_write(part: _Part, changed: NDArray[np.intp]) -> KernelFault:
    if part.role == "read":
        return KernelFault(
            "input-written", f"the kernel wrote to its input {part.tensor}, at byte {changed[0]:,}"
        )
    if part.gaps is not None:
        return KernelFault(
            "out-of-bounds",
            f"the kernel wrote to a gap between the elements of {part.tensor}, at byte {changed[0]:,}",
        )
    if part.role == "before":
        nearest, farthest = part.content.size - changed[[-1, 0]]
    else:
        nearest, farthest = changed[[0, -1]] + 1
    return KernelFault(
        "out-of-bounds",
        f"the kernel wrote outside {part.tensor}: bytes {nearest:,} to {farthest:,} {part.role} it changed",
    )
