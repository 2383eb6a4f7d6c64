"""The GPU code in a file that a library's own build made."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.errors import Missing, UsageError
from kernelmatrix._base.paths import cuda_tool
from kernelmatrix._code import bundles
from kernelmatrix._code.amdgpu import BUNDLE_MAGICS, processor_of
from kernelmatrix._code.elf import AMD, NVIDIA, BadCodeObject, Elf, machine_of
from kernelmatrix._code.names import demangled, list_kernels, symbols_named
from kernelmatrix._code.tables import symbols_in

MAX_FILE_BYTES = 4 << 30
_FATBIN = b"\x50\xed\x55\xba"


class Compiled(NamedTuple):
    """One source file's code for one GPU."""

    #: Such as gfx942:xnack- or sm_90.
    processor: str
    data: bytes
    kernels: Sequence[str]


def read_file_with_kernel(path: Path, name: str) -> bytes:
    try:
        status = path.stat()
        if status.st_size > MAX_FILE_BYTES:
            raise UsageError(
                f"it has {status.st_size:,} bytes, over the limit of {MAX_FILE_BYTES >> 30} GiB."
            )
        data = _read(path.absolute(), status.st_mtime_ns, status.st_ctime_ns)
        find_kernel(images_in(data), name)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return data


@lru_cache(maxsize=4)
def _read(path: Path, *times: int) -> bytes:
    """Each instance of an operation may ask for the same large library."""
    return path.read_bytes()


def find_kernel(images: Sequence[Compiled], name: str) -> tuple[Compiled, str]:
    """The first image that has it, and its symbol there."""
    for image in images:
        if len(found := symbols_named(name, image.kernels)) == 1:
            return image, found[0]
        if found:
            overloads = "".join(f"\n  {demangled(symbol)}" for symbol in found)
            raise UsageError(f'"{name}" is overloaded. Name one with the types of its parameters:{overloads}')
    kernels = (demangled(symbol) for image in images for symbol in image.kernels)
    raise UsageError(f'there is no kernel "{name}". {list_kernels(name, kernels)}')


def is_compiled_file(data: bytes) -> bool:
    return bool(machine_of(data)) or data.startswith((*BUNDLE_MAGICS, _FATBIN))


@lru_cache(maxsize=4)
def images_in(data: bytes) -> Sequence[Compiled]:
    if not is_compiled_file(data):
        raise UsageError("this is no code object, cubin, offload bundle, object file or shared library.")
    try:
        images = [
            Compiled(processor, image, [name for name, is_kernel in symbols_in(image).items() if is_kernel])
            for processor, image in _unpack(data)
            if machine_of(image)
        ]
    except BadCodeObject as error:
        raise UsageError(f"it is damaged or cut short: {error}") from None
    if not images:
        raise UsageError(
            "it holds no machine code for a GPU. With -fgpu-rdc or LTO that comes only with the link: "
            "give the library or program."
        )
    return images


def _unpack(data: bytes) -> Iterator[tuple[str, bytes]]:
    machine = machine_of(data)
    if machine == AMD:
        yield processor_of(data), data
    elif machine == NVIDIA:
        yield _cubin_processor(data), data
    elif data.startswith(BUNDLE_MAGICS):
        yield from bundles.all_code_objects(data)
    elif machine and (section := Elf(data).named_sections.get(".hip_fatbin")):
        yield from bundles.all_code_objects(data[section.offset : section.offset + section.size])
    elif not machine or Elf(data).named_sections.get(".nv_fatbin"):
        yield from ((_cubin_processor(cubin), cubin) for cubin in _cubins(data))


def _cubin_processor(cubin: bytes) -> str:
    """From version 8 of its ABI on, the number lies in the second byte of e_flags."""
    return f"sm_{cubin[49] if cubin[8] >= 8 else cubin[48]}"


def _cubins(data: bytes) -> list[bytes]:
    """NVIDIA's container is undocumented, so their own tool opens it."""
    if not (tool := cuda_tool("cuobjdump")):
        raise Missing(
            "the cubins in a file of nvcc's are read by cuobjdump. Put it on the PATH, or give a cubin."
        )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "file").write_bytes(data)
        subprocess.run([tool, "-xelf", "all", "file"], cwd=folder, capture_output=True)
        return [path.read_bytes() for path in sorted(Path(folder).glob("*.cubin"))]


def images_for(arch: str, data: bytes) -> list[Compiled]:
    """Those that run on the GPU, the best fit first."""
    images = images_in(data)
    fitting = [image for image in images if bundles.misfit(image.processor, arch) is not None]
    if not fitting:
        raise UsageError(str(bundles.NoCodeForTarget(arch, list(dict.fromkeys(i.processor for i in images)))))
    return sorted(fitting, key=lambda image: bundles.misfit(image.processor, arch) or 0)
