"""The host's memory: how much there is, and a limit that turns too much into MemoryError."""

import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def free_host_memory() -> float:
    """What Linux can give without swapping, within the container's limit."""
    return min(
        _read("/proc/meminfo", r"MemAvailable:\s*(\d+)") * 1024, _read("/sys/fs/cgroup/memory.max", r"\d+")
    )


def share_of_memory() -> float:
    """What one case may hold. Every worker may have such a case, and a launch needs as much again."""
    return free_host_memory() / 2 / int(os.environ.get("PYTEST_XDIST_WORKER_COUNT") or 1)


@contextmanager
def at_most(nbytes: float) -> Iterator[None]:
    """Meanwhile, an allocation fails that would grow this process by more. Linux would grant it, and kill later."""
    before, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    limit = _read("/proc/self/status", r"VmData:\s*(\d+)") * 1024 + nbytes
    if limit < (math.inf if before == resource.RLIM_INFINITY else before):
        resource.setrlimit(resource.RLIMIT_DATA, (int(limit), ceiling))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (before, ceiling))


def _read(file: str, pattern: str) -> float:
    """Infinite where the system does not say."""
    with suppress(OSError):
        return min(map(int, re.findall(pattern, Path(file).read_text())), default=math.inf)
    return math.inf
