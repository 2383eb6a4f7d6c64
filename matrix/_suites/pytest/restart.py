"""The loader takes the HIP runtime only as a process starts, so pytest starts once more with a run's variables."""

import ctypes
import os
import subprocess
import sys

import pytest

from kernelmatrix._device.hip.server import Libraries


def has_runtime() -> bool:
    return hasattr(ctypes.CDLL(None), "km_embed")


def restart(config: pytest.Config, arguments: list[str], target: str) -> None:
    """It returns only to a program that has called `pytest.main`, which then gets the status of a child."""
    environment = Libraries(target, owner="self").environment(os.environ)
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    sys.stdout.flush()
    main = vars(sys.modules["__main__"])
    if pytest.console_main in main.values() or main.get("__package__") == "pytest":
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    command = [sys.executable, "-m", "pytest", *map(str, config.invocation_params.args)]
    status = subprocess.run(command, env=environment, close_fds=False).returncode
    arguments.clear()
    config.known_args_namespace.noconftest = True
    config.pluginmanager.register(_Finished(status))


class _Finished:
    def __init__(self, status: int) -> None:
        self._status = status

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self) -> int:
        return self._status
