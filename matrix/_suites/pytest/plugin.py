"""The plugin's options. Every run of pytest beside kernelmatrix loads this file, so it imports little."""

import pytest

from kernelmatrix._base.options import DEFAULT_TIMEOUT, add_check_options


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelmatrix", "GPU kernels on kernelmatrix's emulator").addoption
    add(
        "--km-target",
        metavar="TARGET",
        help='give the tests a "cuda" device, which is the emulator for this GPU, such as gfx942',
    )
    add("--km-out", metavar="DIR", help="write the results and the report there")
    add_check_options(
        add, prefix="--km-", timeout=f"the time that one launch may take; default: {DEFAULT_TIMEOUT:g}"
    )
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
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """A conftest.py may import a library that asks about the GPU at once."""
    options = early_config.known_args_namespace
    if not (options.help or options.version) and any(
        value is not None and value is not False
        for name, value in vars(options).items()
        if name.startswith("km_")
    ):
        from kernelmatrix._suites.pytest.start import start

        start(early_config, args)
