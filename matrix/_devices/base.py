"""What every device offers."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._errors import KernelMatrixError
from kernelmatrix._model.launch import CodeObject, Launches
from kernelmatrix._model.results import EMULATOR

#: What a user may ask to run on.
DEVICE_CHOICES = ("auto", "gpu", EMULATOR)
#: In seconds.
DEFAULT_TIMEOUT = 600.0


class Tensor(NamedTuple):
    """A host array behind a Pointer, with the strides that it has. A kernel's writes come back into it."""

    array: NDArray[Any]
    access: Literal["read", "write", "readwrite", "workspace"]
    #: Of an output: the elements that may stay unwritten.
    optional: NDArray[np.bool_] | None = None


class KernelFault(KernelMatrixError):
    """The kernel misbehaved. `check` names what caught it."""

    __module__ = "kernelmatrix"  # as a failing test shows it
    #: This process has no device any more.
    _fatal = False
    #: Of a launch that went on: its other faults, and whether it ran to its end.
    _later: Sequence["KernelFault"] = ()
    _finished = False

    def __init__(self, check: str, reason: str) -> None:
        super().__init__(reason)
        self.check = check


class Device(Protocol):
    #: "emulator", or the GPU's name.
    name: str
    #: The seconds that a case may take, unless the user says.
    default_timeout: float

    def prepare(self) -> None:
        """Do the slow set-up that processes share, so that workers do not each start it."""

    def too_large(self, nbytes: int, work: int) -> str | None:
        """Why a case with tensors of `nbytes` and `work` element operations cannot run here."""

    def run(
        self,
        code: CodeObject,
        launches: Launches,
        tensors: Mapping[str, Tensor],
        time_limit: float | None = None,
    ) -> None:
        """Execute each launch in turn, or raise KernelFault. Without `time_limit`, the device's own limit holds."""
