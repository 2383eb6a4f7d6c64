"""The socket that a program's processes talk to. emulator/hip/channel.h is their end of it.

The device is in each process. This side reads code objects for it, and is told what happens.
"""

import ctypes
import os
import select
import socket
import struct
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import BinaryIO, Self

from kernelmatrix._emulator import BadCodeObject, LaunchProfile, native
from kernelmatrix._emulator.bundles import NoCodeForTarget, Reader, code_object_for
from kernelmatrix._emulator.elf import kernel_info
from kernelmatrix._emulator.image import Image
from kernelmatrix._errors import describe_exception
from kernelmatrix._native import hip_runtime
from kernelmatrix._programs.record import LoadedKernel, Record

#: Holds the socket's name in a program's environment.
ADDRESS_VARIABLE = "_KERNELMATRIX_SERVER"

_HEADER = struct.Struct("=II")
_ANSWER = struct.Struct("=QQ")
_LIMITS = struct.Struct(f"={len(native.LIMITS)}I")
#: Of hipError_t.
_INVALID_IMAGE, _NO_BINARY_FOR_GPU = 200, 209


class _Topic(IntEnum):
    #: Gives the flags of every launch, and the target.
    HELLO = 0
    #: Takes where a bundle lies, its most bytes and the module's address. Gives a hipError_t, and if that is 0
    #: the module's number, its km_image, its segments and its memory.
    LOAD = 1
    #: Takes where a bundle lies, in a process that ends with no launch.
    SURVEY = 2
    #: Takes a module and a name. Gives the offset and size, or nothing.
    SYMBOL = 3
    #: Takes a module and a name. Gives its km_kernel, Function::Facts and parameters, or nothing.
    KERNEL = 4
    #: Takes a kernel's number, and with --coverage its km_wave_limits and each km_step. It gets no answer.
    LAUNCHED = 5
    #: Takes a km_report, a kernel's number or -1, and three calls: this, the allocation's and the free's.
    REPORT = 6
    #: The program has asked for the time between events. It gets no answer.
    TIMED = 7


class Server:
    """Serves from `start` until the `with` ends, and then until each process that has connected has gone."""

    def __init__(self, record: Record, *, sanitize: bool = True) -> None:
        self._record = record
        self._flags = (
            native.GO_ON | (native.SANITIZE if sanitize else 0) | (native.REVERSED if record.strict else 0)
        )
        self._flags |= native.PROFILE if record.profile else 0
        self._libraries = hip_runtime()
        self._name = f"kernelmatrix-{os.urandom(16).hex()}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self._name}")
        self._listener.listen(socket.SOMAXCONN)
        self._closing, self._close = socket.socketpair()
        self._opened: list[int] = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._clients: dict[threading.Thread, socket.socket] = {}
        self._lock = threading.Lock()
        self._images: list[Image] = []
        self._kernels: list[LoadedKernel] = []

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        preloaded = [given.get("LD_PRELOAD", ""), *map(self._preloadable, self._libraries)]
        return {**given, "LD_PRELOAD": " ".join(preloaded).strip(), ADDRESS_VARIABLE: self._name}

    def start(self) -> None:
        self._acceptor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop_accepting()
        if failure:
            self.hang_up()
        for thread in self._clients:
            thread.join()
        for descriptor in self._opened:
            os.close(descriptor)

    def wait(self, deadline: float) -> bool:
        """Whether each process that has connected has gone by then, on the clock of `time.monotonic`."""
        self._stop_accepting()
        for thread in self._clients:
            thread.join(deadline - time.monotonic())
        return not any(thread.is_alive() for thread in self._clients)

    def hang_up(self) -> None:
        """Each process that is still there ends at its next launch."""
        for connection in list(self._clients.values()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _stop_accepting(self) -> None:
        self._close.close()
        if self._acceptor.ident:
            self._acceptor.join()
        self._listener.close()
        self._closing.close()

    def _preloadable(self, library: Path) -> str:
        """LD_PRELOAD has no way to write a space or a colon."""
        if " " not in str(library) and ":" not in str(library):
            return str(library)
        self._opened.append(os.open(library, os.O_RDONLY))
        return f"/proc/{os.getpid()}/fd/{self._opened[-1]}"

    def _accept(self) -> None:
        waiting = select.poll()
        for each in self._listener, self._closing:
            waiting.register(each, select.POLLIN)
        while self._listener.fileno() in dict(waiting.poll()):
            connection, _ = self._listener.accept()
            _, user, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            # Any user can reach a socket that is not a file.
            if os.getuid() not in (user, 0):
                connection.close()
                continue
            thread = threading.Thread(target=self._serve, args=[connection], daemon=True)
            self._clients = {old: c for old, c in self._clients.items() if old.is_alive()} | {
                thread: connection
            }
            thread.start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as incoming:
            try:
                while len(header := incoming.read(_HEADER.size)) == _HEADER.size:
                    topic, size = _HEADER.unpack(header)
                    if len(question := incoming.read(size)) < size:
                        break
                    with self._lock:
                        answer = self._answer(_Topic(topic), question, _Memory(connection, incoming))
                    if answer is not None:
                        connection.sendall(_ANSWER.pack(0, len(answer)) + answer)
            except ConnectionError:  # the process was killed, which its status will say
                pass
            except Exception as error:  # the process ends too, but its parent may not care
                self._record.add_error("exception", describe_exception(error))

    def _answer(self, topic: _Topic, question: bytes, memory: "_Memory") -> bytes | None:
        record = self._record
        match topic:
            case _Topic.HELLO:
                return struct.pack("=I32s", self._flags, record.target.encode())
            case _Topic.LOAD:
                start, size, address = struct.unpack("=3Q", question)
                return self._load(memory.reader(start, size), address)
            case _Topic.SURVEY:
                self._survey(memory.reader(struct.unpack("=Q", question)[0], 2**64))
                return b""
            case _Topic.SYMBOL:
                image, name = self._image_and_name(question)
                symbol = image.symbols.get(name)
                return struct.pack("=2Q", symbol.address, symbol.size) if symbol else b""
            case _Topic.KERNEL:
                return self._describe(*self._image_and_name(question))
            case _Topic.LAUNCHED:
                kernel = self._kernels[struct.unpack_from("=i", question)[0]]
                record.add_launch(kernel.symbol, kernel.info)
                if record.profile and question[4 + _LIMITS.size :]:
                    launch = LaunchProfile(question[4 + _LIMITS.size :], _LIMITS.unpack_from(question, 4))
                    record.profile.add(kernel.image.elf.image, kernel.symbol, launch)
                return None
            case _Topic.REPORT:
                report, rest = (
                    native.Report.from_buffer_copy(question),
                    question[ctypes.sizeof(native.Report) :],
                )
                [number] = struct.unpack_from("=i", rest)
                calls = os.fsdecode(rest[4:]).split("\0")[:3]
                record.add_report(report, self._kernels[number] if number >= 0 else None, calls)
                return b""
            case _Topic.TIMED:
                record.add_note("the times of HIP events count emulated instructions: they are not GPU time")
                return None

    def _load(self, read: Reader, address: int) -> bytes:
        try:
            image = Image(code_object_for(self._record.target, read), address)
        except NoCodeForTarget as error:
            self._record.add_error("no-code", self._no_code(error))
            return struct.pack("=i", _NO_BINARY_FOR_GPU)
        except BadCodeObject as error:
            self._record.add_error("bad-code-object", str(error))
            return struct.pack("=i", _INVALID_IMAGE)
        self._images.append(image)
        header = struct.pack("=iI", 0, len(self._images) - 1)
        return b"".join([header, image.packed(), image.segments, image.memory])

    def _survey(self, read: Reader) -> None:
        try:
            code_object_for(self._record.target, read)
        except NoCodeForTarget as error:
            self._record.why_idle = self._no_code(error)
        except BadCodeObject as error:
            self._record.why_idle = str(error)

    def _no_code(self, error: NoCodeForTarget) -> str:
        target, others = self._record.target, ", ".join(error.others) or "the host"
        return (
            f"the program has no code for {target}, only for {others}. "
            f"Give another --target, or compile with --offload-arch={target}"
        )

    def _image_and_name(self, question: bytes) -> tuple[Image, str]:
        return self._images[struct.unpack_from("=I", question)[0]], question[4:].decode(errors="replace")

    def _describe(self, image: Image, name: str) -> bytes:
        if name not in image.metadata:
            return b""
        try:
            kernel, info = image.kernel(name, module=0), kernel_info(image.metadata[name])
        except BadCodeObject as error:
            self._record.add_error("bad-code-object", str(error))
            return b""
        self._kernels.append(LoadedKernel(symbol=name, image=image, info=info))
        whole = bool(image.metadata[name].get(".uniform_work_group_size"))
        lanes = image.wave_of(name)
        facts = struct.pack("=i5I", len(self._kernels) - 1, info.vgprs, info.lds, info.scratch, lanes, whole)
        return b"".join([kernel.packed, facts, *(struct.pack("=2I", *each) for each in kernel.parameters)])


class _Memory:
    """Of the process that waits for an answer."""

    def __init__(self, connection: socket.socket, incoming: BinaryIO) -> None:
        self._connection, self._incoming = connection, incoming

    def reader(self, start: int, available: int) -> Reader:
        def read(offset: int, size: int) -> bytes:
            size = min(size, available - offset, 2**63 - start - offset)
            if size <= 0:
                return b""
            self._connection.sendall(_ANSWER.pack(start + offset, size))
            if len(data := self._incoming.read(size)) < size:
                raise ConnectionResetError
            return data

        return read
