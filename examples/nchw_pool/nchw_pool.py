"""An NCHW kernel under our pooling problems, hostile inputs and reference."""

from math import ceil, prod
from pathlib import Path

import numpy as np

from kernelmatrix.operation import Axis, Instance, Launch, Pointer
from kernelmatrix.pooling import Pooling, PoolProblem


class NchwPool(Pooling):
    name = "nchw_pool"
    source = Path("nchw_pool.hip")
    channels_first = True
    axes = (Axis("dtype", ["fp16", "fp32"]), Axis("reduce_op", ["max", "avg"]))

    def launch(self, instance: Instance, p: PoolProblem) -> Launch:
        outputs = prod(p.output_shape)
        h, w = np.column_stack([p.size, p.out, p.window, p.stride, p.dilation, p.pads]).astype(np.int32)
        return Launch(
            kernel=f"pool_nchw<Config::dtype, {int(instance['reduce_op'] == 'avg')}>",
            grid=ceil(outputs / 256),
            block=256,
            args=[*map(Pointer, "xy", p.misalign), outputs, p.count_include_pad, h, w],
        )


operation = NchwPool()
