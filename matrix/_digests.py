"""SHA-256 digests, in hexadecimal."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def digest_of(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def digest_of_file(path: Path) -> str:
    """Of its content alone. It may be larger than memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """By name and content, not by folder. A file that is absent counts as that."""
    return digest_of(*(digest_of(path.name, path.read_bytes()) if path.is_file() else "" for path in paths))
