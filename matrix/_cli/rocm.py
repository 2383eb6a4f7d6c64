"""Print a folder that serves as ROCM_PATH: that of an installed ROCm, or else one that is made on first use.

It has hipcc, HIP's headers, the device libraries and CMake's packages. The first use downloads 170 MB with pip.

examples:
  kernelmatrix rocm
  export PATH=$(kernelmatrix rocm)/bin:$PATH
  hipcc my_test.hip -o my_test && kernelmatrix run -- ./my_test
"""

import argparse

from kernelmatrix._base.errors import Exit
from kernelmatrix._rocm.folder import complete_rocm, installed_rocm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(options: argparse.Namespace) -> Exit:
    print(installed_rocm() or complete_rocm(), file=options.stdout)
    return Exit.PASSED
