"""SHA-256 digests, in hexadecimal."""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path


def digest_of(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def digest_of_file(path: Path) -> str:
    """Of its content alone, which may be larger than memory. Empty if it cannot be read."""
    try:
        status = path.stat()
        return _digest_of_file(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:
        return ""


@lru_cache(maxsize=1 << 12)
def _digest_of_file(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def named_digests(paths: Iterable[Path], root: Path) -> dict[str, str]:
    """A file below `root` is named from there, so that checkouts and builds in other places agree."""
    return {os.fspath(p.relative_to(root) if p.is_relative_to(root) else p): digest_of_file(p) for p in paths}


def digest_of_files(paths: Iterable[Path]) -> str:
    """By name and content, not by folder. A file that is absent counts as that."""
    return digest_of(*(digest_of(path.name, path.read_bytes()) if path.is_file() else "" for path in paths))
