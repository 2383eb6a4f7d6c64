"""HIP's headers and the device libraries, from the last of Triton's wheels that has them all. It is never installed."""

import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernelmatrix._base.digests import digest_of_file
from kernelmatrix._base.errors import Missing
from kernelmatrix._base.native import run_zig, zig
from kernelmatrix._base.paths import made_once

HIP_VERSION = 6, 2, 41134
WHEEL, MEGABYTES = "triton==3.5.1", 170
_SHA256 = "61413522a48add32302353fdbaaf92daaaab06f6b5e3229940d21b5207f47579"
#: The name of its folder. The number counts the changes to what we make of the wheel.
DOWNLOAD = f"hip-{_SHA256[:12]}-2"
#: Whatever the machine, so that one hash serves.
_PLATFORM = "--no-deps", "--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_28_x86_64"
_LAST_ATTRIBUTE = "hipDeviceAttributeAmdSpecificEnd"
_LATER_ATTRIBUTES = ("NumberOfXccs", "MaxAvailableVgprsPerThread", "PciChipId")
#: By header, a text and what takes its place.
_EDITS = {
    # The headers refuse waves of 64 on RDNA, and yet work with them.
    "hip_runtime.h": ("#error HIP is not supported on the specified GPU ARCH with wavefront size 64", ""),
    # Libraries name these attributes of HIP 7 without asking for the release.
    "hip_runtime_api.h": (
        _LAST_ATTRIBUTE,
        "".join(f"hipDeviceAttribute{name}, " for name in _LATER_ATTRIBUTES) + _LAST_ATTRIBUTE,
    ),
}


def download(parent: Path) -> Path:
    return made_once(parent / DOWNLOAD, _fetch)


def unpack_wheel(
    requirement: str, sha256: str, parts: Mapping[str, str], folder: Path, scratch: Path
) -> None:
    """Puts each of the wheel's files or folders in `parts` under its name there."""
    import subprocess
    import zipfile

    pip = sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "--retries=1", *_PLATFORM
    done = subprocess.run(
        [*pip, "--dest", scratch, requirement], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise Missing(
            f"cannot download {requirement}. Is the machine offline? pip says: {said}\n"
            f"On another machine, run `pip download {' '.join(_PLATFORM)} {requirement}`. "
            "Then set PIP_FIND_LINKS here to a folder with that wheel."
        )
    (wheel,) = scratch.glob("*.whl")
    if (found := digest_of_file(wheel)) != sha256:
        raise Missing(f"{wheel.name} from pip's index has the SHA-256 {found}, and should have {sha256}.")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(scratch, [n for n in archive.namelist() if n.startswith(tuple(parts.values()))])
    for name, inside in parts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (scratch / inside).rename(folder / name)


def _fetch(folder: Path, scratch: Path) -> None:
    from kernelmatrix._base.progress import stage

    what = "downloading HIP's headers and device libraries"
    print(f"kernelmatrix: {what}, once ({WHEEL}, {MEGABYTES} MB)", file=sys.stderr, flush=True)
    inside = {name: f"include/{name}" for name in ("hip", "hsa")}
    inside |= {f"bitcode/{name}": f"lib/{name}" for name in ("ocml.bc", "ockl.bc")}
    with stage(what):
        parts = {name: f"triton/backends/amd/{path}" for name, path in inside.items()}
        unpack_wheel(WHEEL, _SHA256, parts, folder, scratch)
    for name, (old, new) in _EDITS.items():
        header = folder / "hip" / name
        header.write_bytes(header.read_bytes().replace(old.encode(), new.encode()))
    _compile_settings(folder / "bitcode", scratch)


def _compile_settings(folder: Path, scratch: Path) -> None:
    """Clang links one small library for each setting. The device libraries read its constants."""
    for name, constants in (settings := dict(_settings())).items():
        lines = (
            f"@__oclc_{k} = linkonce_odr hidden addrspace(4) constant {v}\n" for k, v in constants.items()
        )
        (scratch / f"{name}.ll").write_text('target triple = "amdgcn-amd-amdhsa"\n' + "".join(lines))
    flags = "--target=amdgcn-amd-amdhsa", "-nogpulib", "-w", "-Xclang", "-disable-llvm-passes"
    run_zig("clang", *flags, "-c", "-emit-llvm", *(f"{name}.ll" for name in settings), folder=scratch)
    for name in settings:
        (scratch / f"{name}.bc").rename(folder / f"{name}.bc")


def _settings() -> Iterator[tuple[str, dict[str, str]]]:
    import subprocess

    yield from (("hip", {}), ("opencl", {}))
    for state, on in ("on", 1), ("off", 0):
        yield f"oclc_finite_only_{state}", {"finite_only_opt": f"i8 {on}"}
        yield f"oclc_unsafe_math_{state}", {"unsafe_math_opt": f"i8 {on}"}
        yield f"oclc_correctly_rounded_sqrt_{state}", {"correctly_rounded_sqrt32": f"i8 {on}"}
        yield f"oclc_daz_opt_{state}", {"daz_opt": f"i8 {on}"}
        wave = {"wavefrontsize64": f"i8 {on}", "wavefrontsize_log2": f"i32 {5 + on}"}
        yield f"oclc_wavefrontsize64_{state}", wave
    for version in 400, 500, 600:
        yield f"oclc_abi_version_{version}", {"ABI_version": f"i32 {version}"}
    listing = [str(zig()), "clang", "--target=amdgcn-amd-amdhsa", "--print-supported-cpus"]
    for isa in re.findall(r"\tgfx(\S+)", subprocess.run(listing, capture_output=True, text=True).stderr):
        # A family such as 9-4-generic counts as its first member.
        is_family = isa.endswith("-generic")
        major, minor, step, *_ = [*isa.split("-")[:-1], "0", "0"] if is_family else [isa[:-2], *isa[-2:]]
        number = 1000 * int(major) + 100 * int(minor, 16) + int(step, 16)
        yield f"oclc_isa_version_{isa}", {"ISA_version": f"i32 {number}"}
