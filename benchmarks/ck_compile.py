"""CPU-seconds to compile an instance of CK's pooling or GEMM: in our batches, and a file each as CK's CMake does.

python benchmarks/ck_compile.py CK_INCLUDE CONFIG [--operation gemm] [--only GLOB]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from kernelmatrix._build.builder import build
from kernelmatrix._build.launched import launched_by
from kernelmatrix._build.toolchains import find_hip_toolchain
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.pool.ck.files import instance_headers
from kernelmatrix.operation import Instance

SINGLES = 4
LAUNCH = "float run({}& args) {{ return SelectedKernel::launch(args, ck_tile::stream_config{{}}); }}\n"


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def single_source(instance: Instance, options: argparse.Namespace, folder: Path) -> str:
    if instance.operation.name == "pool":
        (header,) = instance_headers([instance]).values()
        return header + LAUNCH.format("ck_tile::PoolHostArgs<TensorShape, WindowShape>")
    _, dtype, layout, *words = instance.name.split("_")
    arguments = {
        "working_path": folder,
        "gpu_target": instance.target.name,
        "config_json": options.config,
        "datatype": dtype,
        "layout": layout,
        "kernel_name": instance.name,
        "trait_combo": "_".join(words[:-3]),
        "tile_config": "_".join(words[-3:]),
    }
    builder = Path(options.ck_include).parent / "tile_engine/ops/gemm/gemm_instance_builder.py"
    command = [
        sys.executable,
        builder,
        "--gen_single",
        *(f"--{name}={value}" for name, value in arguments.items()),
    ]
    subprocess.run(command, check=True, capture_output=True)
    header = folder / f"gemm_single_{instance.name.removeprefix('gemm_')}.hpp"
    return header.read_text() + LAUNCH.format("ck_tile::GemmHostArgs")


def compile_alone(instance: Instance, options: argparse.Namespace, folder: Path) -> None:
    """Only the device code, without GoogleTest or CK's -mllvm options: less than CK's build does."""
    (folder / "single.hip").write_text(single_source(instance, options, folder))
    toolchain = find_hip_toolchain(instance.target)
    arguments = f"-I{options.ck_include}", "-g0", "-w", "-S", folder / "single.hip", "-o", folder / "single.s"
    subprocess.run([*toolchain.compiler, *toolchain.flags, *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ck_include")
    parser.add_argument("config")
    parser.add_argument("--operation", action="append", default=[])
    parser.add_argument("--only", action="append", default=[])
    options = parser.parse_args()
    selection = select(Request(kernel="ck", **vars(options)))
    instances = selection.instances
    singles = instances[:: -(-len(instances) // SINGLES) | 1]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KERNELMATRIX_CACHE"] = folder
        start = cpu_seconds()
        if failed := build(launched_by(instances, selection.cases), jobs=1).failed:
            raise SystemExit(next(iter(failed.values())))
        middle, peak = cpu_seconds(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"batches:     {(middle - start) / len(instances):5.2f} s an instance, over {len(instances)}")
        print(f"             the largest compiler took {peak:.2f} GiB")
        for instance in singles:
            compile_alone(instance, options, Path(folder))
        print(
            f"a file each: {(cpu_seconds() - middle) / len(singles):5.2f} s an instance, over {len(singles)}"
        )


if __name__ == "__main__":
    main()
