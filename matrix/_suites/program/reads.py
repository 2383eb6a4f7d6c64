"""The files that the programs of each case have read. emulator/rocm/reads.cpp writes the log."""

import os
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

from kernelmatrix._base.digests import named_digests
from kernelmatrix._base.paths import cache_root
from kernelmatrix._model.results import UNKNOWN_READS

#: The machine's own. What is in the cache has a digest already.
_NOT_DATA = (
    "/proc/",
    "/sys/",
    "/usr/",
    "/lib/",
    "/lib64/",
    "/bin/",
    "/etc/",
    "/dev/null",
    "/dev/tty",
    f"{sys.base_prefix}/lib/",
    f"{sys.prefix}/lib/",
)
_MOST_FILES = 100
#: Of the environment, what changes the work of a test or of HIP.
_SETTINGS = ("GTEST_", "HIP_", "HSA_", "CK_", "AMD_", "GPU_", "LD_", "OMP_")


def settings_of_programs() -> list[str]:
    return sorted(f"{name}={value}" for name, value in os.environ.items() if name.startswith(_SETTINGS))


class Reads:
    """`root` is what the files are named from."""

    def __init__(self, root: Path) -> None:
        self._log = tempfile.NamedTemporaryFile(prefix="kernelmatrix-")  # noqa: SIM115
        self._root, self._unread, self._started = root, b"", time.time_ns()
        self._paths: dict[str, set[Path]] = defaultdict(set)
        self.variables = {"_KERNELMATRIX_READS": self._log.name}

    def of(self, case: str) -> dict[str, str]:
        """Once its processes have ended."""
        *entries, self._unread = (self._unread + self._log.read()).split(b"\0")
        if len(entries) % 2:
            self._unread = entries.pop() + b"\0" + self._unread
        for name, text in zip(entries[::2], entries[1::2], strict=True):
            self._paths[unquote(name)].add(Path(os.path.normpath(os.fsdecode(text))))
        if not (paths := self._paths.get(case)):
            return {UNKNOWN_READS: "its program does not use the C library"}
        own = sorted(path for path in paths if not str(path).startswith((*_NOT_DATA, f"{cache_root()}/")))
        if len(own) > _MOST_FILES:
            return {UNKNOWN_READS: f"over {_MOST_FILES} files"}
        for path in filter(Path.exists, own):
            if not path.is_file() or path.stat().st_ctime_ns >= self._started:  # we cannot tell what it saw
                return {UNKNOWN_READS: str(path)}
        return named_digests(own, self._root)
