"""Reads what each instruction did out of the emulator, and hands it to whoever asked."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernelmatrix._emulator import native


class LaunchProfile(NamedTuple):
    #: A km_step for each instruction that was reached.
    steps: bytes
    #: In waves a SIMD, in the order of native.LIMITS.
    limits: tuple[int, ...]


Receiver = Callable[[LaunchProfile], object]


class Profiles:
    """Those of one device. The emulator adds each launch to the same profile until that is taken."""

    def __init__(self, library: ctypes.CDLL, handle: int, lock: threading.RLock) -> None:
        self._library, self._handle, self._lock = library, handle, lock
        self._summing = False
        #: Of the profile that has not been taken yet.
        self._kind: object = None
        self._receiver: Receiver | None = None

    def before_launch(self, kind: object, receiver: Receiver) -> None:
        """Launches of an equal `kind` have the same kernel and limits."""
        if kind != self._kind:
            self._hand_over()
            self._kind, self._receiver = kind, receiver

    def after_launch(self) -> None:
        if not self._summing:
            self._hand_over()

    @contextmanager
    def summed(self) -> Iterator[None]:
        """In it, a series of launches of one kind gives one profile, which goes to the first one's receiver.

        Taking each would cost more than counting does, when the launches are small.
        """
        with self._lock:
            self._summing = True
            try:
                yield
            finally:
                self._summing = False
                self._hand_over()

    def _hand_over(self) -> None:
        receiver, self._receiver, self._kind = self._receiver, None, None
        if receiver and (taken := self._library.km_take_profile(self._handle).contents).step_count:
            steps = ctypes.string_at(taken.steps, 8 * len(native.STEP) * taken.step_count)
            receiver(LaunchProfile(steps, tuple(taken.limits)))
