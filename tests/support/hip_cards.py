"""The HIP device on our own HIP runtime, with what one emulated GPU lacks: more cards, little memory, hangs.

Settings for another process: HIP_CARDS lists the cards' architectures; HIP_CARDS_TARGET is the one that
runs their kernels; HIP_CARDS_BROKEN fails the runtime; HIP_CARDS_ABORT aborts on a memory fault, as ROCm does;
HIP_CARDS_LOG names a file for a line a launch.
"""

import ctypes
import os
import tempfile
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kernelmatrix._device.context import Context
from kernelmatrix._device.gpus import gpu, hip
from kernelmatrix._device.gpus.driver import NOT_READY, Card, DriverError
from kernelmatrix._device.hip.server import ADDRESS_VARIABLE, Server
from kernelmatrix._model.checks import Checks

CARD = "Test card"
MI300 = "gfx942:sramecc+:xnack-"
MEMORY = 24 << 20
#: A launch that takes longer counts as one that hangs.
_SECONDS_FOR_A_LAUNCH = 3

#: The sizes of the live allocations by address, and each launch's card, symbol and stream.
memory = {}
launches = []
_context = Context(os.environ.get("HIP_CARDS_TARGET", "gfx942"), Checks(sanitize=False))


@cache
def library():
    server = Server(_context.target, lambda case: _context, digests=False)
    server.start()
    emulator, runtime = map(Path, server.libraries.listed["LD_PRELOAD"])
    ctypes.CDLL(emulator, ctypes.RTLD_GLOBAL)
    # Under its own name, it would be found by every later test that looks for a GPU.
    with tempfile.NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(runtime.read_bytes().replace(b"libamdhip64.so\0", b"libtestcard.so\0"))
        loaded = ctypes.CDLL(copy.name)
    os.environ[ADDRESS_VARIABLE] = server.environment({})[ADDRESS_VARIABLE]
    loaded.hipInit(0)
    del os.environ[ADDRESS_VARIABLE]
    return loaded


class Cards(hip.Hip):
    def __init__(self, architectures):
        self._current, self._hung = 0, False
        super().__init__(library())
        self.real_card = self.cards[0]
        self.cards = [
            Card(ordinal=n, name=CARD, arch=arch) for n, arch in enumerate(architectures.split(","))
        ]

    def enter(self, ordinal):
        previous, self._current = self._current, ordinal
        return previous

    def leave(self, previous):
        self._current = previous

    def free_memory(self):
        return min(super().free_memory(), MEMORY - sum(memory.values()))

    def allocate(self, nbytes):
        address = super().allocate(nbytes if nbytes <= self.free_memory() else 2**60)
        memory[address] = nbytes
        return address

    def free(self, address):
        super().free(address)
        del memory[address]

    def launcher(self, module, symbol, shape, arguments):
        launch = super().launcher(module, symbol, shape, arguments)

        def launch_and_return(stream):
            refusals = []
            _context.record.begin(_context.record.case)
            launches.append((self._current, symbol, stream))
            if log := os.environ.get("HIP_CARDS_LOG"):
                with Path(log).open("a") as file:
                    print(os.getpid(), self._current, file=file)

            def run():
                try:
                    launch(stream)
                except DriverError as error:
                    refusals.append(error)

            (thread := threading.Thread(target=run, daemon=True)).start()
            thread.join(_SECONDS_FOR_A_LAUNCH)
            if refusals:
                raise refusals[0]
            checks = {finding.check for finding in _context.record.findings}
            if "out-of-bounds" in checks and os.environ.get("HIP_CARDS_ABORT"):
                os.abort()
            self._hung = thread.is_alive() or "endless-loop" in checks

        return launch_and_return

    def _call(self, name, *arguments, unless=0):
        if name == "hipGetDeviceCount" and os.environ.get("HIP_CARDS_BROKEN"):
            self._functions[name] = lambda _: 35  # hipErrorInsufficientDriver
        if self._hung:
            return NOT_READY if name == "hipStreamQuery" else 0
        return super()._call(name, *arguments, unless=unless)


def environment(gpus=MI300, **settings):
    """For a process that should see these cards."""
    folders = Path(__file__).with_name("hip_site"), Path(__file__).parents[1]
    return {"PYTHONPATH": os.pathsep.join(map(str, folders)), "HIP_CARDS": gpus} | settings


@contextmanager
def installed(monkeypatch, gpus=MI300):
    """This process sees the cards for a while, and no other GPU. Gives them."""
    monkeypatch.setitem(gpu.VENDORS, "amd", lambda: Cards(gpus))
    monkeypatch.setitem(gpu.VENDORS, "nvidia", lambda: None)
    gpu.gpus_of.cache_clear()
    try:
        yield gpu.gpus_of("amd")
    finally:
        gpu.gpus_of.cache_clear()
        library().hipDeviceReset()
        memory.clear()
        launches.clear()
