"""All that a worker needs, in one message. It holds the code objects, so a remote worker needs no files."""

import os
import pickle
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from kernelmatrix._base.digests import digest_of_files
from kernelmatrix._base.errors import KernelMatrixError, Missing
from kernelmatrix._model.case import Case
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.launch import Kernel
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops import load_operations, reads
from kernelmatrix.operation import Instance


@dataclass(frozen=True, kw_only=True)
class Assignment:
    request: Request
    checks: Checks
    seed: int
    device: str
    save_failures: bool
    cases: Sequence[Case]
    code: Mapping[Instance, Sequence[Kernel]]
    #: The digest of each Python file of the user's, as the results will name them.
    files: Mapping[str, str]


def bundles_of(cases: Sequence[Case], size: int) -> list[Sequence[Case]]:
    return [cases[first : first + size] for first in range(0, len(cases), size)]


def pack(assignment: Assignment) -> bytes:
    """An operation cannot travel, so instances and problems go by their values and their text."""
    instances = {i: n for n, i in enumerate(dict.fromkeys(case.instance for case in assignment.cases))}
    operations = dict.fromkeys(instance.operation for instance in instances)
    request = replace(assignment.request, operation=[str(each._origin) for each in operations])
    message = (
        replace(assignment, request=request, cases=(), code={}),
        {each._origin: each._file.read_bytes() for each in operations if each._file},
        [(i.operation.name, i.target.name, dict(i.values), assignment.code[i]) for i in instances],
        [(instances[case.instance], str(case.problem), case.inputs) for case in assignment.cases],
    )
    return f"{version('kernelmatrix')}\n".encode() + pickle.dumps(message)


def unpack(data: bytes, *, remote: bool) -> Assignment:
    theirs, _, message = data.partition(b"\n")
    if theirs.decode() != (ours := version("kernelmatrix")):
        raise Missing(f"{os.uname().nodename} has kernelmatrix {ours}. Install {theirs.decode()} there.")
    assignment, operation_files, rows, listed = pickle.loads(message)
    for path, digest in assignment.files.items():
        if not remote and digest_of_files([Path(path)]) != digest:
            raise KernelMatrixError(f"{path} changed during the run. Run again.")
    request = assignment.request
    reads.start_afresh()
    with tempfile.TemporaryDirectory() as folder:
        if remote:
            names = [_arrived(name, operation_files, Path(folder)) for name in request.operation]
            request = replace(request, operation=names)
        operations = {operation.name: operation for operation in load_operations(request)}
    code = {
        make_instance(operations[name], TARGETS[target], values): own for name, target, values, own in rows
    }
    instances = list(code)
    wanted = {(instances[n].operation, text) for n, text, _ in listed}
    problems = {(operation, text): operation._parse_problem(text) for operation, text in wanted}
    cases = [Case(instances[n], problems[instances[n].operation, text], inputs) for n, text, inputs in listed]
    return Assignment(**vars(assignment) | {"request": request, "cases": cases, "code": code})


def _arrived(origin: str, files: Mapping[str, bytes], folder: Path) -> str:
    """What --operation takes for it on a remote machine."""
    if origin not in files:
        return origin
    copy = Path(tempfile.mkdtemp(dir=folder), Path(origin).name)
    copy.write_bytes(files[origin])
    return str(copy)


def set_environment(settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
