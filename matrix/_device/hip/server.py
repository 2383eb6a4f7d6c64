"""The socket that a run's HIP processes talk to, and the environment in which they find it."""

import errno
import os
import resource
import select
import socket
import struct
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from kernelmatrix._base.errors import describe_exception
from kernelmatrix._base.paths import PYTHON_SITE, cache_root
from kernelmatrix._device.context import Context
from kernelmatrix._device.emulator.build import find_hip_runtime
from kernelmatrix._device.emulator.machine import Emulator, emulator
from kernelmatrix._device.hip.conversation import Conversation, Programs
from kernelmatrix._model.findings import Finding
from kernelmatrix._rocm.folder import AUDITOR, READS, own_rocm, rocm_variables

#: Holds the socket's name in a program's environment.
ADDRESS_VARIABLE = "_KERNELMATRIX_SERVER"
#: Descriptors that are left for reading the programs' files.
_SPARE_FILES = 16
#: With LD_AUDIT, glibc sets this room aside before it knows the libraries that need it, such as jemalloc.
_MORE_STATIC_TLS = "glibc.rtld.optional_static_tls=8192"


class Libraries:
    """What gives a process our HIP runtime. `owner` is this process, as those that load the libraries know it."""

    def __init__(self, target: str, owner: int | str) -> None:
        self._target, self._owner, self._opened = target, owner, list[int]()
        with ThreadPoolExecutor(1) as pool:  # each may have to be built
            rocm, runtime = pool.submit(own_rocm), find_hip_runtime(cache_root() / "emulator")
        #: By the loader's variable, the libraries that it must list.
        self.listed = {
            "LD_PRELOAD": [self._listable(path) for path in runtime],
            "LD_AUDIT": [self._listable(rocm.result() / AUDITOR)],
        }

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        added = {name: _joined(given.get(name), *paths) for name, paths in self.listed.items()}
        added["PYTHONPATH"] = _joined(str(PYTHON_SITE), given.get("PYTHONPATH"))
        added["GLIBC_TUNABLES"] = _joined(_MORE_STATIC_TLS, given.get("GLIBC_TUNABLES"))
        return {**given, **added, **rocm_variables(self._target, given)}

    def add_log_of_reads(self) -> None:
        self.listed["LD_PRELOAD"].append(self._listable(own_rocm() / READS))

    def close(self) -> None:
        while self._opened:
            os.close(self._opened.pop())

    def _listable(self, library: Path) -> str:
        """LD_PRELOAD has no way to write a space or a colon, nor has a list of CMake for the others."""
        if set(" :;[]").isdisjoint(str(library)):
            return str(library)
        self._opened.append(os.open(library, os.O_RDONLY))
        os.set_inheritable(self._opened[-1], self._owner == "self")
        return f"/proc/{self._owner}/fd/{self._opened[-1]}"


class Server:
    """It serves from `start` to `close`. `context_of` takes the id of a process's case."""

    def __init__(self, target: str, context_of: Callable[[str], Context], *, digests: bool) -> None:
        self.libraries = Libraries(target, os.getpid())  # first, as it builds the emulator beside the runtime
        self._device, self._context_of, self._digests = emulator(target), context_of, digests
        self._programs: dict[Context, Programs] = {}
        self.name = f"kernelmatrix-{os.urandom(16).hex()}"
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self.name}")
        self._listener.listen(socket.SOMAXCONN)
        self._closing, self._close = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._clients: dict[_Client, tuple[socket.socket, threading.Thread]] = {}
        #: The limit of the host that has kept a process out, in words.
        self.trouble = ""

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        return {**self.libraries.environment(given), ADDRESS_VARIABLE: self.name}

    def start(self) -> None:
        """After the program has started, which keeps the limit on open files that this raises."""
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        if not self._acceptor.ident:
            self._acceptor.start()

    @property
    def connected(self) -> dict[int, str]:
        """By process, its case. A process stays here until all that it said is recorded."""
        return {each.process: each.case for each in list(self._clients)}

    def close(self) -> None:
        """Each process that is still there ends in its next launch, or in the one that it is in."""
        self._close.close()
        if self._acceptor.ident:
            self._acceptor.join()
        self._listener.close()
        self._closing.close()
        for connection, thread in list(self._clients.values()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join()
        self.libraries.close()

    def _accept(self) -> None:
        waiting, (most_files, _) = select.poll(), resource.getrlimit(resource.RLIMIT_NOFILE)
        for each in self._listener, self._closing:
            waiting.register(each, select.POLLIN)
        try:
            while self._listener.fileno() in dict(waiting.poll()):
                connection, _ = self._listener.accept()
                if connection.fileno() + _SPARE_FILES > most_files > 0:
                    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
                self._admit(connection)
        except (OSError, RuntimeError) as error:  # Python raises the second for want of a thread
            limit = (
                f"`ulimit -n {most_files}`" if isinstance(error, OSError) else "`ulimit -u` or `ulimit -v`"
            )
            self.trouble = (
                f"{len(self._clients)} processes use HIP at once, and {limit} allows no more: {error}"
            )
            self._listener.close()

    def _admit(self, connection: socket.socket) -> None:
        process, user, _ = struct.unpack(
            "3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
        if os.getuid() not in (user, 0):  # any user can reach a socket that is not a file
            connection.close()
            return
        client = _Client(self._device, connection, process)

        def serve() -> None:
            with connection:
                client.serve(self._programs_of)
            del self._clients[client]

        self._clients[client] = connection, (thread := threading.Thread(target=serve, daemon=True))
        try:
            thread.start()
        except RuntimeError:
            del self._clients[client]
            raise

    def _programs_of(self, case: str) -> Programs:
        context = self._context_of(case)
        return self._programs.setdefault(context, Programs(context, digests=self._digests))

    def forget(self, context: Context) -> None:
        """A large program's code objects are not kept beyond its case."""
        self._programs.pop(context, None)


class _Client:
    """One process's end of the socket."""

    def __init__(self, device: Emulator, connection: socket.socket, process: int) -> None:
        self._ffi, self._connection, self.process = device.ffi, connection, process
        self._incoming = connection.makefile("rb")
        #: Empty until the process has said it.
        self.case = ""

    def serve(self, programs_of: Callable[[str], Programs]) -> None:
        """Until the process has gone. If it was killed, its status will say so."""
        with self._incoming, suppress(ConnectionError):
            self.case = unquote(self._question()[1])
            conversation = Conversation(programs := programs_of(self.case), self.process, self._read_memory)
            answer: bytes | None = b""
            try:
                while True:
                    if answer is not None:
                        self._connection.sendall(self._header(0, len(answer)) + answer)
                    answer = conversation.answer(*self._question())
            except ConnectionError:
                raise
            except Exception as error:  # the process ends too, but its parent may not care
                programs.context.record.add(Finding.named("exception", describe_exception(error)))
            finally:
                conversation.settle()

    def _question(self) -> tuple[int, bytes]:
        header = self._ffi.from_buffer("km_question*", self._receive(self._ffi.sizeof("km_question")))
        return header.topic, self._receive(header.size)

    def _header(self, address: int, size: int) -> bytes:
        return bytes(self._ffi.buffer(self._ffi.new("km_answer*", (address, size))))

    def _read_memory(self, address: int, size: int) -> bytes:
        self._connection.sendall(self._header(address, size))
        return self._receive(size)

    def _receive(self, size: int) -> bytes:
        if len(data := self._incoming.read(size)) < size:
            raise ConnectionResetError
        return data


def _joined(*lists: str | None) -> str:
    """With each entry once, as runs may nest."""
    return ":".join(dict.fromkeys(entry for each in lists if each for entry in each.split(":")))
