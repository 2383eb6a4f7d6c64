"""Find the fastest instance for each problem on this GPU, for kernelmatrix.pool and the Dispatcher.

It verifies and times the selected instances, and the built-in heuristic's candidates that compute the same.

examples:
  kernelmatrix tune --target sm90 --only 'pool_fp16_2d_max_noidx_nan_*' --problem n64_c64_i112x112_k3_s2_p1
  kernelmatrix tune --config my.json --problems model.onnx
"""

import argparse

from kernelmatrix._base.errors import Exit, Missing
from kernelmatrix._base.words import count
from kernelmatrix._bench.charts import contests
from kernelmatrix._cli import options as shared
from kernelmatrix._cli.bench import conclude, profile
from kernelmatrix._device.context import Context
from kernelmatrix._device.gpus.gpu import find_gpu
from kernelmatrix._dispatch.tuning import TuningTable
from kernelmatrix._ops import select


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_jobs(parser)


def run(options: argparse.Namespace) -> Exit:
    selection = select(shared.request_of(options))
    devices: dict[str, Context] = {}
    for target in dict.fromkeys(instance.target for instance in selection.instances):
        if not (gpu := find_gpu(target)):
            raise Missing(
                f"tuning needs a {target.name} GPU, and none was found; --target names another. "
                "The emulator's counts are not times, but `kernelmatrix bench` shows them."
            )
        devices[target.name] = Context(target.name, gpu=gpu)
    table = TuningTable()
    table.read()  # a damaged table is refused before the work, not after
    measurements = profile(selection, devices, jobs=options.jobs, with_rivals=True)
    timed = contests(each for each in measurements if each.seconds)
    table.store(
        (contest[0].device, contest[0].case.problem, [each.case.instance for each in contest])
        for contest in timed
    )
    return conclude(measurements, f"{count(len(timed), 'winner')} stored in {table.path}")
