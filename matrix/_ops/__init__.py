"""The operations: the only code that knows what is being computed."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmatrix._base.documents import read_bytes
from kernelmatrix._base.errors import UsageError, suggest
from kernelmatrix._base.words import some_of
from kernelmatrix._build.flags import anchored
from kernelmatrix._model.request import Request
from kernelmatrix._ops.folder import load_folder
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.smfmac.operation import Smfmac
from kernelmatrix._ops.user import load_operation_file
from kernelmatrix._space.select import Selection, require_instances, survey
from kernelmatrix.operation import Operation


def select(request: Request) -> Selection:
    """What the request means. It holds at least one instance."""
    return require_instances(survey(request, load_operations(request)))


def load_operations(request: Request) -> list[Operation[Any]]:
    """Pooling and SMFMAC, unless the request names others or gives something that only one can take."""
    if request.config and not request.operation and _is_for_gemm(Path(request.config)):
        request = replace(request, operation=["gemm"])
    if request.ck_include and request.kernel != "ck" and "gemm" not in request.operation:
        raise UsageError("--ck-include goes with --kernel ck.")
    about_one = {
        "--config": request.config,
        "--kernel": request.kernel,
        "--problems": request.problems,
        "--problem": request.problem,
    }
    given = [option for option, value in about_one.items() if value]
    names = request.operation or (["pool"] if given else ["pool", "smfmac"])
    if request.kernel == "ck" and set(names) <= {"pool", "gemm"}:
        given.remove("--kernel")
    operations = _distinct([each for name in dict.fromkeys(names) for each in _load(name, request)])
    if given and len(operations) > 1:
        raise UsageError(
            f"{given[0]} is about one operation, and there are {len(operations)}: "
            f"{some_of([str(each._origin) for each in operations])}. Name one with --operation."
        )
    for operation in operations:
        operation.flags = (*operation.flags, *anchored(request.cflag, Path.cwd()))
    return operations


def _is_for_gemm(config: Path) -> bool:
    """Only CK's GEMM has this axis. Whatever is wrong with the file shows when it is read as a config."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return "warp_tile_k" in json.loads(read_bytes(config))["tile_config"]
    return False


def _load(name: str, request: Request) -> list[Operation[Any]]:
    if name.lower() in _SHIPPED:
        operations = [_SHIPPED[name.lower()](request)]
        operations[0]._origin = name.lower()
        return operations
    if Path(name).is_dir():
        operations = load_folder(Path(name))
    elif name.endswith(".py"):
        operations = [load_operation_file(Path(name))]
    else:
        raise UsageError(
            f'--operation: "{name}" is not {", ".join(_SHIPPED)}, a .py file or a folder.{suggest(name, _SHIPPED)}'
        )
    return [_with_kernel(operation, request) for operation in operations]


def _distinct(operations: Sequence[Operation[Any]]) -> list[Operation[Any]]:
    """A file may be named twice, as by itself and with its folder. Two of one name would share their results."""
    by_name: dict[str, Operation[Any]] = {}
    for operation in operations:
        first = by_name.setdefault(operation.name, operation)
        if (first._file and first._file.resolve()) != (operation._file and operation._file.resolve()):
            raise UsageError(
                f'{first._origin} and {operation._origin} are both named "{first.name}". Rename one.'
            )
        first._config = first._config or operation._config
    return list(by_name.values())


def _with_kernel(operation: Operation[Any], request: Request) -> Operation[Any]:
    if request.kernel:
        operation.source = Path(request.kernel).absolute()
    return operation


def _pool(request: Request) -> Operation[Any]:
    if request.kernel != "ck":
        return Pool(Path(request.kernel).absolute() if request.kernel else None)
    from kernelmatrix._ops.pool.ck.operation import CkPool

    return CkPool(request.ck_include)


def _gemm(request: Request) -> Operation[Any]:
    if request.kernel not in (None, "ck"):
        raise UsageError("--operation gemm tests Composable Kernel's GEMM, so --kernel can only be ck.")
    from kernelmatrix._ops.gemm.operation import CkGemm

    return CkGemm(request.ck_include)


_SHIPPED: Mapping[str, Callable[[Request], Operation[Any]]] = {
    "pool": _pool,
    "smfmac": lambda request: _with_kernel(Smfmac(), request),
    "gemm": _gemm,
}
