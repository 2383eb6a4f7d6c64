"""What goes into a code object: the generated source and the compiler's arguments."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelmatrix._build.flags import compiler_environment, header_folders, own_macros
from kernelmatrix._build.toolchains import CODE_OBJECT_VERSION, Toolchain, find_hip_toolchain, find_toolchain
from kernelmatrix._errors import KernelMatrixError, UsageError
from kernelmatrix._model.axes import Value
from kernelmatrix._paths import KERNELS
from kernelmatrix.operation import Instance, Operation, Target

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_STAND_INS = "hip/hip_runtime.h"


class CompileError(KernelMatrixError):
    """Holds the compiler's message."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How one operation's source is compiled for one target."""

    target: Target
    toolchain: Toolchain
    source: Path
    flags: Sequence[str]
    #: What is included before the source: None where the source brings HIP's real headers and `km` itself.
    prelude: str | None

    @property
    def batch_size(self) -> int:
        """The most instances in one file. CK's templates cost as much as ten instances in each."""
        return 48 if self.prelude else 128

    @property
    def arguments(self) -> list[str]:
        amd = self.target.vendor == "amd"
        arguments = list(self.toolchain.flags)
        if self.prelude:
            arguments += [f"-I{KERNELS / 'include'}"]
        if self.prelude == _STAND_INS:
            # HIP lets device code call std::max and its like; nvcc has to be told.
            own_library = ["-nostdinc", f"-isystem{KERNELS / 'include/hip/std'}"]
            arguments += own_library if amd else ["--expt-relaxed-constexpr"]
        arguments += self.flags
        if amd:
            # Line tables name files from these folders, so a cached object reads the same in any checkout.
            included = (flag[2:] for flag in self.flags if flag.startswith("-I/"))
            arguments += [f"-fdebug-prefix-map={f}/=" for f in (*included, self.source.parent, KERNELS)]
        return arguments

    @property
    def assembler_arguments(self) -> list[str]:
        """AMD's assembler is a step of its own. Its .include looks where #include does."""
        return [CODE_OBJECT_VERSION, *(f"-I{folder}" for folder in (self.source.parent, *header_folders(self.flags)))]

    def batch_text(self, instances: Iterable[Instance]) -> str:
        return f'{self._head}#include "{self.source}"\n' + "".join(map(instance_text, instances))

    @property
    def _head(self) -> str:
        """The prelude, read without the user's macros: -DN=128 would break its `template <int N>`."""
        if not self.prelude:
            return ""
        names = own_macros(self.flags)
        hide = "".join(f'#pragma push_macro("{name}")\n#undef {name}\n' for name in names)
        restore = "".join(f'#pragma pop_macro("{name}")\n' for name in names)
        return f"{hide}#include <{self.prelude}>\n{restore}"

    def run_compiler(self, instances: Iterable[Instance], *mode: str) -> subprocess.CompletedProcess[str]:
        """One step for these instances, outside CMake."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "batch.hip").write_text(self.batch_text(instances), encoding="utf-8")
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

    def assembly(self, instances: Iterable[Instance]) -> str:
        """For NVIDIA, PTX."""
        return self.run_compiler(instances, "-S" if self.target.vendor == "amd" else "-ptx", "-o", "-").stdout


def recipe_for(operation: Operation[Any], target: Target) -> Recipe:
    assert operation.source
    source = Path(operation.source).absolute()
    if not source.is_file():
        raise UsageError(f"{source}: no such kernel source. Check the path.")
    if re.search(r'["\n\\]', str(source)):
        raise UsageError(f"{source}: #include cannot name a path with a quote, a backslash or a line break.")
    if operation._needs_hip:
        toolchain, prelude = find_hip_toolchain(target), None
    else:
        # The shipped kernels use none of HIP's names, and compile faster without them.
        shipped = source.is_relative_to(KERNELS)
        toolchain, prelude = find_toolchain(target), "kernelmatrix/device.hpp" if shipped else _STAND_INS
    return Recipe(target=target, toolchain=toolchain, source=source, flags=operation.flags, prelude=prelude)


def instance_text(instance: Instance) -> str:
    """A Config named after the instance. Taking the kernel's address makes the compiler emit it."""
    operation = instance.operation
    constants = {**operation.constants(instance), "wave": instance.target.wave}
    constants.pop("dtype", None)
    for name in (instance.name, instance.number_format, *constants):
        if not _IDENTIFIER.fullmatch(name):
            raise UsageError(f'{instance.name}: "{name}" cannot be a name in C++. Use letters, digits and _.')
    members = "".join(f"  static constexpr {_member(name, value)};\n" for name, value in constants.items())
    return (
        f"\nstruct {instance.name} {{\n  using dtype = km::{instance.number_format};\n{members}}};\n"
        f"void* use_{instance.name} = reinterpret_cast<void*>(&{operation.name}<{instance.name}>);\n"
    )


def _member(name: str, value: Value) -> str:
    if isinstance(value, bool):
        return f"bool {name} = {str(value).lower()}"
    if isinstance(value, str):
        return f"km::Name {name}{{{json.dumps(value, ensure_ascii=False)}}}"
    return f"int {name}{{{value:d}}}"
