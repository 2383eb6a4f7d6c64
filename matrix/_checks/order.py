"""All that a worker needs, in one message. It holds the code objects, so a remote worker needs no files."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgpack

from kernelmatrix._digests import digest_of_files
from kernelmatrix._errors import KernelMatrixError, Missing
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import KnownFault
from kernelmatrix._model.launch import Kernel, Kernels, kernels_in
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.request import Request
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops import load_operations
from kernelmatrix.operation import CodeObject, Instance


@dataclass(frozen=True, kw_only=True)
class Settings:
    seed: int
    device: str
    sanitize: bool
    strict: bool = False
    coverage: bool = False
    save_failures: bool = False
    timeout: float | None
    known_faults: Sequence[KnownFault]


@dataclass(frozen=True, kw_only=True)
class Order:
    request: Request
    settings: Settings
    cases: Sequence[Case]
    code: Mapping[Instance, CodeObject]
    #: With --strict, the builds that check the bounds of arrays.
    bounded: Mapping[Instance, CodeObject] = field(default_factory=dict)
    #: The digest of each Python file of the user's, as the results will name them.
    files: Mapping[str, str]


def pack(order: Order) -> bytes:
    instances = {
        instance: n for n, instance in enumerate(dict.fromkeys(case.instance for case in order.cases))
    }
    images: dict[bytes, int] = {}

    def flat(code: CodeObject | None) -> list[object] | None:
        if code is None:
            return None
        return [
            (k.name, images.setdefault(k.image, len(images)), k.symbol, k.types) for k in kernels_in(code)
        ]

    rows = [
        (i.operation.name, i.target.name, i.values, flat(order.code[i]), flat(order.bounded.get(i)))
        for i in instances
    ]
    input_lists = {inputs: n for n, inputs in enumerate(dict.fromkeys(case.inputs for case in order.cases))}
    operations = dict.fromkeys(instance.operation for instance in instances)
    message = {
        "version": version("kernelmatrix"),
        "request": asdict(replace(order.request, operation=[str(each._origin) for each in operations])),
        "operation_files": {each._origin: each._file.read_bytes() for each in operations if each._file},
        "settings": asdict(order.settings),
        "files": order.files,
        "images": list(images),
        "input_lists": list(input_lists),
        "instances": rows,
        "cases": [(instances[c.instance], str(c.problem), input_lists[c.inputs]) for c in order.cases],
    }
    return bytes(msgpack.packb(message))


def unpack(data: bytes, *, remote: bool) -> Order:
    message = msgpack.unpackb(data, use_list=False)
    if message["version"] != (ours := version("kernelmatrix")):
        raise Missing(f"{os.uname().nodename} has kernelmatrix {ours}. Install {message['version']} there.")
    for path, digest in message["files"].items():
        if not remote and digest_of_files([Path(path)]) != digest:
            raise KernelMatrixError(f"{path} changed during the run. Run again.")
    request = Request(**message["request"])
    with tempfile.TemporaryDirectory() as folder:
        if remote:
            names = [_arrived(name, message["operation_files"], Path(folder)) for name in request.operation]
            request = replace(request, operation=names)
        operations = {operation.name: operation for operation in load_operations(request)}

    def whole(kernels: Sequence[Any]) -> CodeObject:
        return Kernels.of([Kernel(name, message["images"][image], *rest) for name, image, *rest in kernels])

    code, bounded = {}, {}
    for operation, target, values, own, checked in message["instances"]:
        instance = make_instance(operations[operation], TARGETS[target], values)
        code[instance] = whole(own)
        if checked:
            bounded[instance] = whole(checked)
    instances = list(code)
    wanted = {(instances[n].operation, text) for n, text, _ in message["cases"]}
    problems = {(operation, text): operation._parse_problem(text) for operation, text in wanted}
    cases = [
        Case(instances[n], problems[instances[n].operation, text], message["input_lists"][inputs])
        for n, text, inputs in message["cases"]
    ]
    known_faults = [KnownFault(**fault) for fault in message["settings"]["known_faults"]]
    settings = Settings(**message["settings"] | {"known_faults": known_faults})
    return Order(
        request=request, settings=settings, cases=cases, code=code, bounded=bounded, files=message["files"]
    )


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
