"""CPU-seconds to compile an instance of CK's PoolKernel: in our batches, and a file each as CK's CMake does.

python benchmarks/ck_compile.py CK_INCLUDE CONFIG [--only GLOB]
"""

import argparse
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from kernelmatrix._build.builder import build
from kernelmatrix._build.toolchains import find_hip_toolchain
from kernelmatrix._build.units import Unit
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from kernelmatrix._ops.pool.ck.files import instance_headers
from kernelmatrix.operation import Instance

SINGLES = 4
LAUNCH = """
float run(ck_tile::PoolHostArgs<TensorShape, WindowShape>& args) {
  return SelectedKernel::launch(args, ck_tile::stream_config{});
}
"""


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compile_alone(instance: Instance, include: str, folder: Path) -> None:
    """Only the device code, without GoogleTest or CK's -mllvm options: less than CK's build does."""
    (header,) = instance_headers([instance]).values()
    (folder / "single.hip").write_text(header + LAUNCH)
    toolchain = find_hip_toolchain(instance.target)
    arguments = f"-I{include}", "-g0", "-w", "-S", folder / "single.hip", "-o", folder / "single.s"
    subprocess.run([*toolchain.compiler, *toolchain.flags, *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ck_include")
    parser.add_argument("config")
    parser.add_argument("--only", action="append", default=[])
    options = parser.parse_args()
    instances = select(Request(kernel="ck", **vars(options))).instances
    singles = instances[:: -(-len(instances) // SINGLES)]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KERNELMATRIX_CACHE"] = folder
        start = cpu_seconds()
        if failed := build(map(Unit, instances), jobs=1).failed:
            raise SystemExit(next(iter(failed.values())))
        middle = cpu_seconds()
        print(f"batches:     {(middle - start) / len(instances):5.2f} s an instance, over {len(instances)}")
        for instance in singles:
            compile_alone(instance, options.ck_include, Path(folder))
        print(
            f"a file each: {(cpu_seconds() - middle) / len(singles):5.2f} s an instance, over {len(singles)}"
        )


if __name__ == "__main__":
    main()
