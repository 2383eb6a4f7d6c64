"""The command line. A command is a module with `add_arguments(parser)` and `run(options)`.

The module's docstring is its help. It is imported only when it is asked for.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from importlib import import_module

from kernelmatrix._base.errors import Exit, KernelMatrixError
from kernelmatrix._base.progress import show_progress
from kernelmatrix._cli.parser import Parser

#: Name: module, and the line that `--help` gives it.
COMMANDS = {
    "list": ("listing", "the instances, or the rejected combinations with every reason"),
    "explain": ("explain", "one instance: its rules, launch shape, registers and assembly"),
    "build": ("build", "compile the instances"),
    "test": ("test", "compile the instances and check them, on the GPU or the emulator"),
    "run": ("run", "run an unchanged HIP program on the emulator, with every sanitizer on"),
    "rocm": ("rocm", "print a folder that serves as ROCM_PATH, with hipcc; it is made on first use"),
    "plan": ("plan", "split the matrix into CI jobs"),
    "merge": ("merge", "join the results of shards or cells into one verdict, with reports"),
    "bench": ("bench", "verify instances, then time them"),
    "tune": ("tune", "store the fastest instance for each problem"),
    "ck-builder": ("ck_builder", "stand in for Composable Kernel's pooling_instance_builder.py"),
    "init": ("init", "start a matrix in your own repository"),
    "doctor": ("doctor", "show the compilers and devices found"),
    "cache": ("cache", "show or prune the cache"),
    "schema": ("schema", "print the JSON Schema of configs"),
    "_cells": ("cells", None),
    "_run-cells": ("run_cells", None),
}
#: Programs read what these print to `options.stdout`. Whatever else is printed, as by an operation, goes to stderr.
_GIVE_DATA = ("list", "plan", "rocm", "schema", "_cells")

_EXAMPLES = """examples:
  kernelmatrix test --target gfx942
  kernelmatrix test --config my.json --only 'pool_fp16_2d_max_*' --out results
  kernelmatrix run -- ./my_hip_test
  kernelmatrix list --rejected
  kernelmatrix COMMAND --help

exit status: 0 all passed, 1 a case failed or ended in error, 2 bad config or usage,
3 nothing was selected, an instance ran no case or a case was too large,
4 a compiler or device is missing"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status, or minus the signal to end by."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Nothing here multiplies large matrices, and idle BLAS threads spin in every worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a verdict is printed whatever the locale
    try:
        options = _parser(arguments[0] if arguments else None).parse_args(arguments)
        options.stdout = sys.stdout
        progress = nullcontext() if arguments[0] == "run" else show_progress()  # the output is the program's
        with redirect_stdout(sys.stderr if arguments[0] in _GIVE_DATA else sys.stdout), progress:
            status = int(options.run(options))
        sys.stdout.flush()
    except KernelMatrixError as error:
        return _fail(str(error), error.exit)
    except KeyboardInterrupt as stop:
        status = _fail("interrupted.", Exit.INTERRUPTED)
        return -stop.args[0] if stop.args else status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it again at exit
        return Exit.FAILED
    except OSError as error:
        return _fail(f"{error.filename or 'cannot write'}: {error.strerror or error}.", Exit.FAILED)
    return status


def _fail(message: str, status: Exit) -> int:
    sys.stdout.flush()
    print(f"kernelmatrix: {message}", file=sys.stderr)
    return status


def _parser(wanted: str | None) -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = Parser(
        prog="kernelmatrix",
        description="A test matrix for GPU kernels that runs their machine code, with or without the GPU.",
        epilog=_EXAMPLES,
        formatter_class=style,
    )
    if wanted not in COMMANDS:
        from importlib.metadata import version  # slow to import

        parser.add_argument("--version", action="version", version=f"kernelmatrix {version('kernelmatrix')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        if name == wanted:
            module = import_module(f"{__name__}.{module_name}")
            command = commands.add_parser(
                name, description=module.__doc__, formatter_class=style, allow_abbrev=False
            )
            module.add_arguments(command)
            command.set_defaults(run=module.run)
        elif summary:
            commands.add_parser(name, help=summary)
    return parser
