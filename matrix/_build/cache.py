"""The content-keyed cache of code objects.

`kernels/RECIPE/` holds each batch as `SHA256.co` and, for each instance, a small entry that points into one.
Files appear by atomic rename and are checked when read, so it needs no lock and a damaged file is a miss.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass

from kernelmatrix._build.recipe import instance_text
from kernelmatrix._build.resources import Resources
from kernelmatrix._model.launch import CodeObject
from kernelmatrix._paths import cache_root, write_atomically
from kernelmatrix.operation import Instance

_LAYOUT = 2


@dataclass(frozen=True)
class Built:
    code: CodeObject
    resources: Resources
    #: Of the machine code.
    digest: str


class KernelCache:
    """The part of the cache that one recipe's digest opens."""

    def __init__(self, digest: str) -> None:
        self._folder = cache_root() / "kernels" / f"{_LAYOUT}-{digest[:32]}"
        self._images: dict[str, bytes] = {}
        with suppress(OSError):  # its time says when it was last used, for pruning
            if self._folder.is_dir():
                self._folder.touch()

    def get(self, instance: Instance) -> Built | None:
        try:
            seal, _, body = (self._folder / self._entry_name(instance)).read_bytes().partition(b"\n")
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
        return Built(CodeObject(self._images[name], entry["symbol"]), entry["resources"], entry["digest"])

    def put(self, image: bytes, members: dict[Instance, Built]) -> None:
        name = _sha(image)
        write_atomically(self._folder / f"{name}.co", image)
        for instance, built in members.items():
            body = json.dumps({"object": name, "symbol": built.code.symbol, "resources": built.resources, "digest": built.digest})
            write_atomically(self._folder / self._entry_name(instance), f"{_sha(body.encode())}\n{body}".encode())

    @staticmethod
    def _entry_name(instance: Instance) -> str:
        return f"{_sha(instance_text(instance).encode())[:32]}.entry"


def _sha(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
