"""The headers and libraries that an extension finds in a ROCm build of PyTorch, and that other builds lack."""

import io
import os
import shutil
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from kernelmatrix._base.paths import made_once
from kernelmatrix._rocm.folder import complete_rocm, installed_rocm
from kernelmatrix._torch.library import folder_for

#: PyTorch's own hipify makes their counterparts.
_CUDA_FOLDERS = ("c10/cuda", "ATen/cuda", "ATen/native/cuda", "THC")
#: What PyTorch's headers need of ROCm's libraries.
_FOR_LIBRARIES = Path(__file__).with_name("include")


def offer_files(package: Path) -> None:
    """Through the variables that every compiler reads, as libraries bring their own ways to build."""
    libraries = folder_for(package)
    headers = made_once(libraries / "headers", partial(_make_headers, package))
    includes = [headers, *([] if installed_rocm() else [_FOR_LIBRARIES])]
    for name, folders in ("CPLUS_INCLUDE_PATH", includes), ("LIBRARY_PATH", [libraries]):
        entries = filter(None, [*os.environ.get(name, "").split(os.pathsep), *map(str, folders)])
        os.environ[name] = os.pathsep.join(dict.fromkeys(entries))


def adapt(module: Any) -> None:
    """Of `torch.utils.cpp_extension`. The host's compiler needs HIP's headers before hipcc has fetched them."""
    flags_for = module._get_rocm_arch_flags

    def fetch_first(*args: Any, **kwargs: Any) -> Any:
        if not installed_rocm():
            complete_rocm()
        return flags_for(*args, **kwargs)

    module._get_rocm_arch_flags = fetch_first


def _make_headers(package: Path, folder: Path, scratch: Path) -> None:
    for name in _CUDA_FOLDERS:
        if (package / "include" / name).is_dir():
            shutil.copytree(package / "include" / name, folder / name)
    # CMake writes this one for a GPU's build.
    (folder / "c10/cuda/impl/cuda_cmake_macros.h").write_text(
        "#pragma once\n#define C10_CUDA_BUILD_SHARED_LIBS\n"
    )
    hipify: Any = import_module("torch.utils.hipify.hipify_python")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        hipify.hipify(str(folder), output_directory=str(folder), hip_clang_launch=True, show_progress=False)
