"""The kernels of an operation that has no source: they come from its `code_object`."""

import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from kernelmatrix._base.digests import digest_of
from kernelmatrix._build.cache import Built, built_from
from kernelmatrix._build.recipe import CompileError
from kernelmatrix._build.resources import read_resources
from kernelmatrix._build.toolchains import find_toolchain
from kernelmatrix._code.elf import Elf
from kernelmatrix._code.files import find_kernel, images_for, is_compiled_file
from kernelmatrix._code.names import demangled, signature_of
from kernelmatrix._code.tables import image_digest
from kernelmatrix._model.launch import Kernel
from kernelmatrix.operation import CodeObject, Instance, Target


class Prebuilt:
    """Many instances may share one large image, so it keeps what it has worked out."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._digest, self._resources, self._link = cache(image_digest), cache(read_resources), cache(_link)

    def take(self, instance: Instance, names: Sequence[str]) -> Built:
        code = instance.operation.code_object(instance)
        kernels = [self._kernel(code, name) for name in names]
        return built_from(
            kernels,
            [self._resources(self._target, kernel.image).get(kernel.symbol, {}) for kernel in kernels],
            [digest_of(self._digest(kernel.image), kernel.symbol) for kernel in kernels],
        )

    def _kernel(self, code: CodeObject, name: str) -> Kernel:
        if self._target.vendor == "nvidia" and not is_compiled_file(code.image):  # CUDA loads PTX too
            return Kernel(name, code.image, name or code.symbol)
        image, symbol = find_kernel(images_for(self._target.arch, code.image), name or code.symbol)
        linked = self._target.vendor == "nvidia" or Elf(image.data).is_linked
        data = image.data if linked else self._link(tuple(find_toolchain(self._target).linker), image.data)
        return Kernel(name, data, symbol, signature_of(demangled(symbol)).types)


def _link(linker: Sequence[str], image: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.o").write_bytes(image)
        command = [*linker, "-shared", "kernels.o", "-o", "kernels.co"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise CompileError(f"the object file cannot be linked: {done.stderr.strip()}")
        return Path(folder, "kernels.co").read_bytes()
