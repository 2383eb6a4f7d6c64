"""What goes into a code object: the generated source and the compiler's arguments."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import KernelMatrixError, UsageError
from kernelmatrix._base.paths import KERNELS
from kernelmatrix._build.flags import compiler_environment, header_folders, own_macros
from kernelmatrix._build.toolchains import CODE_OBJECT_VERSION, Toolchain, find_hip_toolchain, find_toolchain
from kernelmatrix._build.units import MARKER, Unit, unit_text
from kernelmatrix._model.parts import part_of
from kernelmatrix._model.targets import WAVE_FLAGS, has_two_wave_sizes
from kernelmatrix.operation import Instance, Operation, Sizes, Target

_OWN, _STAND_INS = "kernelmatrix/device.hpp", "hip/hip_runtime.h"
#: By its whole path, since our folder of headers would hide HIP's behind the stand-ins.
_REAL_HIP = str(KERNELS / "include/kernelmatrix/real_hip.hpp")
#: The driver drops -fsanitize for a GPU, so it goes straight to the compiler.
BOUNDS_CHECKS = ("-Xclang", "-fsanitize=array-bounds", "-Xclang", "-fsanitize-trap=array-bounds")
#: A library's templates may take far more of a compiler's memory.
_BATCH, _LIBRARY_BATCH = 48, 16


class CompileError(KernelMatrixError):
    """Holds the compiler's message."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one operation's source is compiled for one target."""

    target: Target
    toolchain: Toolchain
    source: Path
    flags: Sequence[str]
    #: The header that comes before the source.
    prelude: str
    #: The most kernels in one file.
    batch_size: int
    #: Of the kernels that share their names with other functions.
    parameters: Mapping[str, str] | None = None

    @property
    def has_stand_ins(self) -> bool:
        return self.prelude == _STAND_INS

    @property
    def arguments(self) -> list[str]:
        amd = self.target.vendor == "amd"
        arguments = list(self.toolchain.flags)
        if self.prelude != _REAL_HIP:
            arguments += [f"-I{KERNELS / 'include'}"]
        if self.has_stand_ins:
            # HIP lets device code call std::max and its like; nvcc has to be told.
            own_library = ["-nostdinc", f"-isystem{KERNELS / 'include/hip/std'}"]
            arguments += own_library if amd else ["--expt-relaxed-constexpr"]
        arguments += self.flags
        if amd:
            arguments += ["-fhip-kernel-arg-name"]  # for the message on a wrong argument
            # Line tables name files from these folders, so a cached object reads the same in any checkout.
            arguments += [f"-fdebug-prefix-map={folder}/=" for folder in _mapped(self.source, self.flags)]
        return arguments

    @property
    def assembler_arguments(self) -> list[str]:
        """AMD's assembler is a step of its own. Its .include looks where #include does."""
        wave = [WAVE_FLAGS[self.target.wave]] if has_two_wave_sizes(self.target) else []
        folders = (self.source.parent, *header_folders(self.flags))
        return [CODE_OBJECT_VERSION, *wave, *(f"-I{folder}" for folder in folders)]

    def batch_text(self, units: Iterable[Unit]) -> str:
        return f'{self._head}#include "{self.source}"\n{MARKER}' + "".join(
            unit_text(unit, self.parameters) for unit in units
        )

    @property
    def _head(self) -> str:
        """The prelude, read without the user's macros: -DN=128 would break its `template <int N>`."""
        names = own_macros(self.flags)
        hide = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in names)
        restore = "".join(f'#pragma pop_macro("{name}")\n' for name in names)
        return f"{hide}#include <{self.prelude}>\n{restore}"

    def run_compiler(self, units: Iterable[Unit], *mode: str) -> subprocess.CompletedProcess[str]:
        """One step for these units, outside CMake."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "batch.hip").write_text(self.batch_text(units), encoding="utf-8")
            done = subprocess.run(
                [*self.toolchain.compiler, *self.arguments, *mode, "batch.hip"],
                cwd=folder,
                env=compiler_environment(),
                capture_output=True,
                encoding="utf-8",
                errors="surrogateescape",
            )
        if done.returncode:
            raise CompileError(done.stderr.strip() or f"the compiler ended with status {done.returncode}")
        return done

    def assembly(self, units: Iterable[Unit]) -> str:
        """For NVIDIA, PTX."""
        return self.run_compiler(units, "-S" if self.target.vendor == "amd" else "-ptx", "-o", "-").stdout


def _mapped(source: Path, flags: Sequence[str]) -> list[str]:
    return [*(flag[2:] for flag in flags if flag.startswith("-I/")), str(source.parent), str(KERNELS)]


def source_folders(instance: Instance) -> tuple[str, ...]:
    operation = instance.operation
    flags = *operation.instance_flags(instance), *operation.flags
    return folders_of(Path(operation.source).absolute(), flags) if operation.source else ()


def folders_of(source: Path, flags: Sequence[str]) -> tuple[str, ...]:
    """Those from which its line tables name files, the likeliest first."""
    *included, own, shipped = _mapped(source, flags)
    return own, *included, shipped


def recipe_for(operation: Operation[Any], target: Target, instance_flags: Sequence[str] = ()) -> Recipe:
    assert operation.source
    source, flags = Path(operation.source).absolute(), (*instance_flags, *operation.flags)
    recipe = recipe_of(source, target, flags, operation.toolchain)
    return replace(recipe, batch_size=part_of(operation, Sizes).kernels_per_compile or recipe.batch_size)


def recipe_of(
    source: Path, target: Target, flags: Sequence[str] = (), toolchain_name: str | None = None
) -> Recipe:
    if not source.is_file():
        raise UsageError(f"{source}: no such kernel source. Check the path.")
    if re.search(r'["\n\\]', str(source)):
        raise UsageError(f"{source}: #include cannot name a path with a quote, a backslash or a line break.")
    shipped = source.is_relative_to(KERNELS)
    if toolchain_name == "hip" and target.vendor == "amd":
        toolchain, prelude, batch_size = find_hip_toolchain(target), _REAL_HIP, _LIBRARY_BATCH
    else:
        # The shipped kernels use none of HIP's names, and compile faster without them.
        toolchain, prelude, batch_size = find_toolchain(target), _OWN if shipped else _STAND_INS, _BATCH
    return Recipe(
        target=target,
        toolchain=toolchain,
        source=source,
        flags=flags,
        prelude=prelude,
        batch_size=batch_size,
    )
