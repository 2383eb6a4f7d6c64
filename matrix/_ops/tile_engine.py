"""Calls one of CK's GEMM tile engines as CK's CMake does: its builder, and the compiler on its driver.

The shipped suites run this file as a program.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

from kernelmatrix._base.errors import KernelMatrixError, Missing
from kernelmatrix._ops.ck import Checkout


class _Kind(NamedTuple):
    #: The starts of its files' names, the newest first.
    prefixes: Sequence[str]
    dtypes: Sequence[str]
    layouts: Sequence[str]
    options: Sequence[str] = ()


_DTYPES = ("fp16", "bf16", "fp8", "bf8")
_KINDS = {
    "gemm": _Kind(("gemm_universal", "gemm"), _DTYPES, ("rcr", "rrr", "crr", "ccr")),
    "gemm_multi_d": _Kind(
        ("gemm_multi_d",), ("fp16",), ("rcrr", "rrrr", "crrr", "ccrr"), ("--elementwise_function", "mul")
    ),
    "gemm_preshuffle": _Kind(("gemm_preshuffle",), _DTYPES, ("rcr",)),
}
#: Of what CK's CMake gives the compiler, that which changes these kernels. By the start of a target's name.
_FLAGS: Mapping[str, Sequence[str]] = {
    "gfx": ("-std=c++20", "-O3", "-w", "-fno-offload-uniform-block"),
    "gfx9": ("-DCK_TILE_USE_WMMA=0",),
    "gfx94": ("-DCK_USE_GFX94",),
    "gfx950": ("-DCK_USE_GFX94", "-DCK_USE_OCP_FP8", "-DCK_GFX950_SUPPORT"),
    "gfx1": ("-DCK_TILE_USE_WMMA=1",),
    "gfx12": ("-DCK_USE_OCP_FP8",),
}


class Engine:
    """Names are without the engine's prefix, which differs between CK's versions: `fp16_rcr_compv3_...`."""

    def __init__(self, checkout: Checkout, name: str, target: str, config: str | None) -> None:
        self._kind, self._target, self._checkout = _KINDS[name], target, checkout
        folders = [checkout.root / "tile_engine/ops"] if checkout.root else []
        builders = (
            path
            for folder, prefix in product(folders, self._kind.prefixes)
            for path in sorted(folder.rglob(f"{prefix}_instance_builder.py"))
        )
        if not (builder := next(builders, None)):
            raise Missing(f"--ck-include: no tile_engine folder with a builder for {name} lies beside it.")
        self._builder, self._prefix = builder, builder.name.removesuffix("_instance_builder.py")
        # Newer CK has one folder of configs for several engines.
        defaults = (folder / "configs/default_config.json" for folder in builder.parents[:2])
        self._config = config or next((path for path in defaults if path.is_file()), "default_config.json")

    def names(self, types: Sequence[tuple[str, str]] = ()) -> list[str]:
        """Of the instances for each dtype and layout. By default, for all that the engine has."""
        with ThreadPoolExecutor() as pool:
            lists = pool.map(self._list, types or product(self._kind.dtypes, self._kind.layouts))
            return [name for names in lists for name in names]

    def build(self, name: str, out: Path) -> None:
        dtype, layout, *words = name.split("_")
        parts = "--trait_combo", "_".join(words[:-3]), "--tile_config", "_".join(words[-3:])
        self._call(out, dtype, layout, "--gen_single", "--kernel_name", f"{self._prefix}_{name}", *parts)
        [header], folder = out.glob("*.hpp"), self._builder.parent
        flags = [flag for start, flags in _FLAGS.items() if self._target.startswith(start) for flag in flags]
        folders = [*self._checkout.flags, *(f"-I{each}" for each in self._builder.parents[:3])]
        driver = folder / f"{self._prefix}_benchmark_single.cpp"
        _run(
            "hipcc",
            f"--offload-arch={self._target}",
            *flags,
            *folders,
            "-include",
            header,
            driver,
            "-o",
            out / "driver",
        )

    def _list(self, types: tuple[str, str]) -> list[str]:
        with tempfile.TemporaryDirectory(prefix="kernelmatrix-") as out:
            self._call(Path(out), *types, "--list_kernels")
            lines = [
                line for path in Path(out).glob("*_kernel_list.txt") for line in path.read_text().split()
            ]
        return [line.partition("|")[0].removeprefix(f"{self._prefix}_") for line in lines]

    def _call(self, out: Path, dtype: str, layout: str, *more: str) -> None:
        what = "--gpu_target", self._target, "--datatype", dtype, "--layout", layout, *self._kind.options
        _run(
            sys.executable,
            "-B",
            self._builder,
            "--working_path",
            out,
            "--config_json",
            self._config,
            *what,
            *more,
        )


def _run(*words: str | Path) -> None:
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise KernelMatrixError(f"{shlex.join(map(str, words))} failed:\n{done.stderr.strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Lists an engine's instances, or builds one as OUT/driver.")
    parser.add_argument("engine", choices=_KINDS)
    for name in ("include", "config", "target"):
        parser.add_argument(name)
    parser.add_argument("--build", nargs=2, metavar=("INSTANCE", "OUT"))
    given = parser.parse_args()
    try:
        engine = Engine(Checkout(given.include), given.engine, given.target, given.config)
        if given.build:
            engine.build(given.build[0].removeprefix(f"{given.engine}_"), Path(given.build[1]))
        else:
            print(*engine.names(), sep="\n")
    except KernelMatrixError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
