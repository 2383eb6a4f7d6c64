"""The plugin's options. Every run of pytest beside kernelmatrix loads this file, so it imports nothing else."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelmatrix", "GPU kernels on kernelmatrix's emulator").addoption
    add(
        "--km-target",
        metavar="TARGET",
        help="run Triton's kernels on the emulator for this GPU, such as gfx942",
    )
    add("--km-out", metavar="DIR", help="write the results and the report there")
    add(
        "--km-strict",
        action="store_true",
        help="fail on warnings, and hold a kernel to the bounds of each view",
    )
    add(
        "--km-coverage",
        action="store_true",
        help="count which lines of the kernels run; --km-out defaults to kernelmatrix-results",
    )
    add("--km-timeout", type=float, metavar="SECONDS", help="the time that one launch may take; default: 600")
    add(
        "--km-configs", type=int, metavar="N", help="run a sample of N of an autotuner's configs, and not all"
    )
    add(
        "--km-uncompared",
        action="append",
        metavar="KERNEL",
        help="an autotuned kernel whose configs are meant to give different results; a glob, and it repeats",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import a library that asks about the GPU at once."""
    options = early_config.known_args_namespace
    if not (options.help or options.version) and any(
        value is not None and value is not False
        for name, value in vars(options).items()
        if name.startswith("km_")
    ):
        from kernelmatrix._pytest.start import start

        start(early_config)
