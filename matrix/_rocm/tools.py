"""The folder's programs. Each is a script that starts this module with the folder and its own name."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kernelmatrix._base.cards import CARDS, TARGET_ROWS
from kernelmatrix._base.errors import KernelMatrixError, UsageError, not_one_of
from kernelmatrix._rocm.compiler import clang_command, default_target, hipcc_arguments
from kernelmatrix._rocm.download import HIP_VERSION, download
from kernelmatrix._rocm.folder import own_rocm

_VERSION = ".".join(map(str, HIP_VERSION)) + "-0"


def _clang(folder: Path, arguments: list[str], *, for_cpp: bool = True) -> None:
    download(folder.parent)
    # Clang starts itself for some steps, by the name that it has here. zig would not know their options.
    program, *words = clang_command(folder, ["-no-canonical-prefixes", *arguments], for_cpp=for_cpp)
    os.execv(program, [f"{folder}/llvm/bin/clang", *words])


def _hipcc(folder: Path, arguments: list[str]) -> None:
    if "--version" in arguments:
        print(f"HIP version: {_VERSION}", flush=True)
    _clang(folder, hipcc_arguments(arguments))


def _hipconfig(folder: Path, arguments: list[str]) -> None:
    download(folder.parent)  # its caller is about to use the headers
    answers = {
        ("--version", "-v"): _VERSION,
        ("--path", "-p"): folder,
        ("--rocmpath", "-R"): folder,
        ("--hipclangpath", "-l"): folder / "llvm/bin",
        ("--platform", "-P"): "amd",
        ("--compiler", "-c"): "clang",
        ("--runtime", "-r"): "rocclr",
        ("--cpp_config", "-C"): f" -D__HIP_PLATFORM_AMD__= -I{folder}/include",
    }
    by_option = {option: answer for options, answer in answers.items() for option in options}
    for option in arguments or ["--full"]:
        if option in ("--full", "-f"):
            print(
                f"HIP version: {_VERSION}",
                *(f"{name[2:]}: {a}" for (name, _), a in answers.items()),
                sep="\n",
            )
        elif option in ("--newline", "-n"):
            print()
        elif option in by_option:
            print(by_option[option], end="")
        else:
            raise UsageError(not_one_of(option, [name for name, _ in answers]))


def _rocminfo(folder: Path, arguments: list[str]) -> None:
    target = default_target()
    card, lanes = CARDS[target], TARGET_ROWS[target]["wave"]
    facts = {
        "Name": target,
        "Marketing Name": f"kernelmatrix emulator for {target}",
        "Vendor Name": "AMD",
        "Device Type": "GPU",
        # HIP counts RDNA's workgroup processors, and each has two of these.
        "Compute Unit": card.compute_units * card.lds_kib_per_unit // card.lds_kib,
        "Wavefront Size": f"{lanes}({lanes:#x})",
        "Workgroup Max Size": "1024(0x400)",
    }
    print("HSA Agents", "*******", "Agent 1", "*******", sep="\n")
    print(*(f"  {name + ':':25}{value}" for name, value in facts.items()), sep="\n")
    print(
        "  ISA Info:", "    ISA 1", f"      {'Name:':25}amdgcn-amd-amdhsa--{target}", "*** Done ***", sep="\n"
    )


def _name_target(folder: Path, arguments: list[str]) -> None:
    print(default_target())


def _scan_for_modules(folder: Path, arguments: list[str]) -> None:
    """CMake asks which modules of C++20 a source has. ziglang cannot tell, so one that has any will not build."""
    command = arguments[arguments.index("--") + 1 :]
    output, target, dependencies = (command[command.index(option) + 1] for option in ("-o", "-MT", "-MF"))
    Path(dependencies).write_text(f"{target}:\n")
    print(json.dumps({"version": 1, "revision": 0, "rules": [{"primary-output": output}]}))


def _bundler(folder: Path, arguments: list[str]) -> None:
    from kernelmatrix._rocm.bundler import run_bundler

    run_bundler(arguments)


def _hiprtc(folder: Path, arguments: list[str]) -> None:
    from kernelmatrix._rocm.hiprtc import serve

    serve(folder)


_PROGRAMS: dict[str, Callable[[Path, list[str]], None]] = {
    **dict.fromkeys(("clang", "amdclang"), partial(_clang, for_cpp=False)),
    **dict.fromkeys(("clang++", "amdclang++"), _clang),
    **dict.fromkeys(("rocm_agent_enumerator", "amdgpu-arch", "offload-arch"), _name_target),
    "hipcc": _hipcc,
    "hipconfig": _hipconfig,
    "rocminfo": _rocminfo,
    "clang-offload-bundler": _bundler,
    "clang-scan-deps": _scan_for_modules,
    "hiprtc": _hiprtc,
}


def main() -> int:
    folder, name, *arguments = sys.argv[1:]
    try:
        # A build tree may name the folder of an earlier release.
        _PROGRAMS[name](own_rocm(Path(folder).parent), arguments)
    except (KernelMatrixError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return error.exit if isinstance(error, KernelMatrixError) else 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
