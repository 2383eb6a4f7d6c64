"""All that a worker needs, in one message. It holds the code objects, so a remote worker needs no files."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

import msgpack

from kernelmatrix._digests import digest_of_files
from kernelmatrix._errors import KernelMatrixError, Missing
from kernelmatrix._model.case import Case
from kernelmatrix._model.known import KnownFault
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
    bounded = {n: order.bounded[instance] for instance, n in instances.items() if instance in order.bounded}
    objects = [*(order.code[instance] for instance in instances), *bounded.values()]
    images = {image: n for n, image in enumerate(dict.fromkeys(code.image for code in objects))}
    input_lists = {inputs: n for n, inputs in enumerate(dict.fromkeys(case.inputs for case in order.cases))}
    operation = order.request.operation or ""
    message = {
        "version": version("kernelmatrix"),
        "request": asdict(order.request),
        "operation_file": Path(operation).read_bytes() if operation.endswith(".py") else None,
        "settings": asdict(order.settings),
        "files": order.files,
        "images": list(images),
        "input_lists": list(input_lists),
        "instances": [
            (i.operation.name, i.target.name, i.values, images[order.code[i].image], order.code[i].symbol)
            for i in instances
        ],
        "bounded": [(n, images[code.image], code.symbol) for n, code in bounded.items()],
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
        if remote and request.operation and message["operation_file"]:
            copy = Path(folder, Path(request.operation).name)
            copy.write_bytes(message["operation_file"])
            request = replace(request, operation=str(copy))
        operations = {operation.name: operation for operation in load_operations(request)}
    code = {
        make_instance(operations[operation], TARGETS[target], values): CodeObject(
            message["images"][image], symbol
        )
        for operation, target, values, image, symbol in message["instances"]
    }
    instances = list(code)
    bounded = {
        instances[n]: CodeObject(message["images"][image], symbol) for n, image, symbol in message["bounded"]
    }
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


def set_environment(settings: Mapping[str, str | None]) -> None:
    for name, value in settings.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
