"""The operations: the only code that knows what is being computed."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmatrix._build.flags import anchored
from kernelmatrix._errors import NothingSelected, UsageError, suggest
from kernelmatrix._model.request import Request
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.smfmac.operation import Smfmac
from kernelmatrix._ops.user import load_operation_file
from kernelmatrix._space.select import Selection, require_instances, survey
from kernelmatrix.operation import Operation

SHIPPED: dict[str, type[Operation[Any]]] = {"pool": Pool, "smfmac": Smfmac}


def select(request: Request) -> Selection:
    """What the request means. It holds at least one instance."""
    return require_instances(survey(request, load_operations(request)))


def load_operations(request: Request) -> list[Operation[Any]]:
    """Every shipped operation, unless the request names one or gives something that only one can take."""
    if request.ctest:
        return [_load_tests(Path(request.ctest), request)]
    if request.ck_include and request.kernel != "ck":
        raise UsageError("--ck-include goes with --kernel ck.")
    about_one = request.operation, request.config, request.kernel, request.problems, request.problem
    operations = [
        _load(name, request) for name in ([request.operation or "pool"] if any(about_one) else SHIPPED)
    ]
    for operation in operations:
        operation.flags = (*operation.flags, *anchored(request.cflag, Path.cwd()))
    return operations


def _load_tests(build: Path, request: Request) -> Operation[Any]:
    others = replace(request, ctest=None, target=(), only=()).arguments()
    if others:
        raise UsageError(
            f"{others[0].partition('=')[0]} does not go with --ctest, whose tests --only selects."
        )
    from kernelmatrix._ops.ctest.operation import CTest  # with the whole of the HIP runtime's server

    suite = CTest(build)
    if not suite.axes[0].default:
        raise NothingSelected(f"nothing is selected: ctest finds no test in {build} that is not disabled.")
    return suite


def _load(name: str, request: Request) -> Operation[Any]:
    if name.lower() in SHIPPED:
        operation = SHIPPED[name.lower()]()
    elif name.endswith(".py"):
        operation = load_operation_file(Path(name))
    else:
        raise UsageError(
            f'--operation: "{name}" is not {", ".join(SHIPPED)} or a .py file.{suggest(name, SHIPPED)}'
        )
    return operation._with_kernel(request.kernel, request.ck_include) if request.kernel else operation
