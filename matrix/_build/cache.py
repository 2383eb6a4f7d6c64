"""The content-keyed cache of code objects.

`kernels/RECIPE/` holds each batch as `SHA256.co` and, for each instance, a small entry that points into one.
Files appear by atomic rename and are checked when read, so it needs no lock and a damaged file is a miss.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from kernelmatrix._base.digests import digest_of
from kernelmatrix._base.paths import cache_root, write_atomically
from kernelmatrix._build.resources import Resources
from kernelmatrix._build.units import Unit, unit_text
from kernelmatrix._model.launch import Kernel

_LAYOUT = 3


@dataclass(frozen=True)
class Built:
    kernels: tuple[Kernel, ...]
    resources: Resources
    #: Of the machine code.
    digest: str
    #: The code object that was compiled for it. Empty if it was built elsewhere.
    image: bytes = b""


def built_from(
    kernels: Sequence[Kernel], resources: Sequence[Resources], digests: Sequence[str], image: bytes = b""
) -> Built:
    """Of an instance's several kernels, the largest figures count."""
    largest = {name: max(each.get(name, 0) for each in resources) for each in resources for name in each}
    return Built(tuple(kernels), largest, digests[0] if len(digests) == 1 else digest_of(*digests), image)


class KernelCache:
    """The part of the cache that one recipe's digest opens."""

    def __init__(self, digest: str) -> None:
        self._folder = cache_root() / "kernels" / f"{_LAYOUT}-{digest[:32]}"
        self._images: dict[str, bytes] = {}
        with suppress(OSError):  # its time says when it was last used, for pruning
            if self._folder.is_dir():
                self._folder.touch()

    def get(self, unit: Unit) -> Built | None:
        try:
            seal, _, body = (self._folder / self._entry_name(unit)).read_bytes().partition(b"\n")
            if seal.decode() != _sha(body):
                return None
            entry = json.loads(body)
            name = entry["object"]
            if name not in self._images:
                image = (self._folder / f"{name}.co").read_bytes()
                if _sha(image) != name:
                    return None
                self._images[name] = image
        except (OSError, ValueError):
            return None
        kernels = [
            Kernel(kernel, self._images[name], symbol, None if types is None else tuple(types))
            for kernel, symbol, types in entry["kernels"]
        ]
        return Built(tuple(kernels), entry["resources"], entry["digest"], self._images[name])

    def put(self, image: bytes, members: Mapping[Unit, Built]) -> None:
        name = _sha(image)
        write_atomically(self._folder / f"{name}.co", image)
        for unit, built in members.items():
            kernels = [(kernel.name, kernel.symbol, kernel.types) for kernel in built.kernels]
            body = json.dumps(
                {"object": name, "kernels": kernels, "resources": built.resources, "digest": built.digest}
            )
            write_atomically(self._folder / self._entry_name(unit), f"{_sha(body.encode())}\n{body}".encode())

    @staticmethod
    def _entry_name(unit: Unit) -> str:
        return f"{_sha(unit_text(unit).encode())[:32]}.entry"


def _sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
