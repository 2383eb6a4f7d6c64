"""A CMake and Ninja build tree over generated batches."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelmatrix._base.digests import digest_of
from kernelmatrix._base.errors import Missing, UsageError, describe_ending
from kernelmatrix._base.native import cmake_program
from kernelmatrix._base.paths import KERNELS
from kernelmatrix._build.fingerprint import take_fingerprint
from kernelmatrix._build.flags import compiler_environment
from kernelmatrix._build.recipe import Recipe, recipe_for
from kernelmatrix._build.units import Launched, Unit, by_recipe

Batches = Mapping[str, Sequence[Unit]]

_NOT_FOR_CMAKE = re.compile(r'[;"\\#<>|\n]')


def configure(tree: Path, recipe: Recipe, digest: str, batches: Batches, *, targets: bool = False) -> None:
    """Write the project into `tree`. With `targets`, each instance gets a CMake target of its name."""
    if found := _NOT_FOR_CMAKE.search(str(tree.absolute())):
        raise UsageError(
            f"CMake cannot build in {tree.absolute()}, whose path has {found[0]!r}. "
            f"Give another {'--out' if targets else 'TMPDIR'}."
        )
    tree.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(KERNELS / "CMakeLists.txt", tree / "CMakeLists.txt")
    listing = (" ".join([name, *(unit.name for unit in batches[name] if targets)]) for name in batches)
    files = {
        "compile.args": _response_file(recipe.arguments),
        "assemble.args": _response_file(recipe.assembler_arguments),
        "sources.sha256": f"{digest}\n",
        "batches.cmake": "".join(f"km_batch({words})\n" for words in listing),
        **{f"{name}.hip": recipe.batch_text(units) for name, units in batches.items()},
    }
    for name, text in files.items():
        (tree / name).write_text(text, encoding="utf-8")
    settings = {
        "CMAKE_MAKE_PROGRAM": ninja_program(),
        "KM_VENDOR": recipe.target.vendor,
        "KM_ARCH": recipe.target.arch,
    }
    for role, command in (("COMPILER", recipe.toolchain.compiler), ("LINKER", recipe.toolchain.linker)):
        settings |= zip((f"KM_{role}", f"KM_{role}_VERB"), (*command, "", ""), strict=False)
    defines = [f"-D{name}={value}" for name, value in settings.items()]
    command = [str(cmake_program("cmake")), "--fresh", "-GNinja", "-S.", "-Bbuild", *defines]
    done = subprocess.run(command, cwd=tree, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Missing(
            f"CMake cannot configure {tree}: {describe_ending(done.returncode)}\n{done.stderr}".strip()
        )


def _response_file(arguments: Sequence[str]) -> str:
    """Users' flags and paths go into one, where CMake and the shell never read them."""
    return "".join('"{}"\n'.format(re.sub(r'(["\\])', r"\\\1", argument)) for argument in arguments)


def export_trees(launched: Launched, folder: Path) -> None:
    """A configured tree for each operation, target and set of flags, in which every instance builds by itself."""
    for (operation, target, flags), group in by_recipe(launched).items():
        if operation.source:
            recipe = recipe_for(operation, target, flags)
            batches = {f"{unit.name}-{target.name}": [unit] for unit in group.values()}
            tree = folder / "-".join(
                [operation.name, target.name, *([digest_of(*flags)[:8]] if flags else [])]
            )
            _require_own_tree(tree)
            configure(tree, recipe, take_fingerprint(recipe).digest, batches, targets=True)


def _require_own_tree(tree: Path) -> None:
    project = tree / "CMakeLists.txt"
    ours = project.is_file() and b"project(kernelmatrix " in project.read_bytes()
    if not ours and tree.exists() and (tree.is_file() or any(tree.iterdir())):
        raise UsageError(f"--out: {tree} is not a tree that kernelmatrix wrote. Give another folder.")


def compile_batches(tree: Path, jobs: int) -> Iterator[str]:
    """The names of the batches that compiled, each as soon as it has."""
    command = [ninja_program(), "-C", "build", "-j", str(jobs), "-k", "0"]
    with subprocess.Popen(
        command,
        cwd=tree,
        env=compiler_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as ninja:
        assert ninja.stdout
        try:
            for line in ninja.stdout:
                if (step := re.search(r"Compiled (\w+)$", line)) and (tree / f"{step[1]}.co").exists():
                    yield step[1]
        except BaseException:
            ninja.terminate()
            raise


def ninja_program() -> str:
    """This environment's wheel comes first, whether or not the environment is activated."""
    found = shutil.which("ninja", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if not found:
        raise Missing("ninja is not installed: `pip install ninja`.")
    return found
