"""Python runs this as it starts, in each process that hip_cards.environment() is given to."""

import os
import sys

if "ziglang" not in sys.orig_argv:
    from kernelmatrix._device.gpus import hip
    from support.hip_cards import Cards

    hip._libraries = lambda: [None]  # any library that loads
    hip.Hip = lambda _: Cards(os.environ["HIP_CARDS"])
