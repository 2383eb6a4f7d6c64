"""Choosing among a registry's kernels, and running the choice."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelmatrix._base.errors import KernelMatrixError, UsageError, not_one_of, suggest
from kernelmatrix._build.builder import build_one
from kernelmatrix._device.context import DEVICE_CHOICES, Context, open_context
from kernelmatrix._device.gpus.gpu import BoundKernel, find_gpu
from kernelmatrix._device.journal import context_for_call
from kernelmatrix._device.steps import steps_of
from kernelmatrix._dispatch.registry import Registry
from kernelmatrix._dispatch.tensors import View, library_of
from kernelmatrix._dispatch.tuning import TuningTable, rivals, traits
from kernelmatrix._model.axes import Value
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import Kernel, Launches, Tensor, is_empty, kernel_names, pointers, workspaces
from kernelmatrix._model.manifest import DEFAULT_SEED
from kernelmatrix._model.parts import part_of
from kernelmatrix._model.results import EMULATOR, Status
from kernelmatrix._model.targets import find_target
from kernelmatrix._suites.operations.check import Checker, why_unsupported
from kernelmatrix.operation import Dispatch, Instance, Operation, Problem
from kernelmatrix.reference import numpy_dtype
from kernelmatrix.reference._compare import find_mismatch

_Strategy = Literal["first_fit", "tuned"] | Callable[[Any], Iterable[str]]
_Tensors = Mapping[str, NDArray[Any] | View]

_STRATEGIES = ("first_fit", "tuned")
#: No load is wider, so a kernel cannot tell addresses apart that agree up to this.
_WIDEST_ACCESS = 16


class _Seconds(float):
    """A launch's time on `device`. The emulator's says nothing of a GPU's."""

    device: str
    kernel: Instance


class Dispatcher:
    """Chooses a kernel for a problem from a registry: the global one, unless another is given.

    A problem is a text such as "n2_c32_i16x16_k2_s2". Keyword arguments say what must be computed, by the
    axes of a config and `target`: `dtype="fp16", reduce_op="max"`. An axis that is left out may be anything.
    """

    def __init__(
        self,
        registry: Registry | None = None,
        strategy: _Strategy = "first_fit",
        *,
        device: Literal["auto", "gpu", "emulator"] = "auto",
    ) -> None:
        if device not in DEVICE_CHOICES:
            raise UsageError(f"device {not_one_of(device, DEVICE_CHOICES)}")
        self.registry = Registry.instance() if registry is None else registry
        self.strategy = strategy
        self._device = device
        self._table = TuningTable()
        self._code: dict[tuple[Operation[Any], Instance, tuple[str, ...]], Sequence[Kernel]] = {}

    @property
    def strategy(self) -> _Strategy:
        """The way to choose: "first_fit", "tuned", or a function that ranks identifiers for a problem."""
        return self._strategy

    @strategy.setter
    def strategy(self, strategy: _Strategy) -> None:
        if not callable(strategy) and strategy not in _STRATEGIES:
            raise UsageError(f"strategy {not_one_of(strategy, [*_STRATEGIES, 'a function'])}")
        self._strategy = strategy

    def select_kernel(self, problem: str | Problem, /, **axes: Value) -> Instance | None:
        """None if the problem is invalid, or no kernel supports it."""
        return self._choose(problem, axes, {})[0]

    def explain(self, problem: str | Problem, /, **axes: Value) -> dict[str, str]:
        """Why each kernel was or was not chosen, by identifier."""
        return self._choose(problem, axes, {})[1]

    def run(self, problem: str | Problem, tensors: Mapping[str, Any], /, **axes: Value) -> _Seconds:
        """Launch the chosen kernel on the inputs and outputs in `tensors`, by name, and wait for it.

        Returns its seconds, as a float with `device` and `kernel`. Raises LookupError if there is no kernel.
        """
        held = _hold(tensors)
        return self._launch(self._require(problem, axes, held), problem, held)

    def run_explicit(
        self, identifier: str, problem: str | Problem, tensors: Mapping[str, Any], /
    ) -> _Seconds:
        """As `run`, with the kernel given."""
        if (kernel := self.registry.lookup(identifier)) is None:
            hint = suggest(identifier, [known.identifier for known in self.registry][:2000])
            raise LookupError(f"the registry {self.registry.name} has no kernel {identifier}.{hint}")
        held = _hold(tensors)
        if reason := _why_unfit(kernel, problem, {}, held):
            raise UsageError(f"{identifier} cannot run {problem}: {reason}")
        return self._launch(kernel, problem, held)

    def validate(
        self, problem: str | Problem, tensors: Mapping[str, Any] | None = None, /, **axes: Value
    ) -> bool:
        """Whether the outputs in `tensors` are the reference's for the inputs there.

        Without `tensors`: whether the chosen kernel passes the problem on every input of the matrix.
        """
        held = _hold(tensors or {})
        kernel = self._require(problem, axes, held)
        operation, parsed = kernel.operation, _parse(kernel, problem)
        if tensors is None:
            case = Case(kernel, parsed, tuple(operation.inputs))
            code = self._built(kernel, operation.launch(kernel, parsed))
            outcome = Checker(DEFAULT_SEED).check(
                case, code, _fitting(open_context(kernel.target, self._device), case)
            )
            if outcome.status is Status.ERROR:
                raise KernelMatrixError(f"{case.id} could not be checked: {outcome.findings[0].reason}")
            return outcome.status is Status.PASSED
        arrays = {name: each.to_numpy() if isinstance(each, View) else each for name, each in held.items()}
        expected = operation.reference(kernel, parsed, arrays)
        return not any(find_mismatch(arrays[name], right) for name, right in expected.items())

    def _require(self, problem: str | Problem, axes: Mapping[str, Value], tensors: _Tensors) -> Instance:
        chosen, why = self._choose(problem, axes, tensors)
        if chosen is None:
            causes = "; ".join(list(dict.fromkeys(why.values()))[:3]) or "it is empty"
            raise LookupError(f"the registry {self.registry.name} has no kernel for {problem}: {causes}")
        return chosen

    def _choose(
        self, problem: str | Problem, axes: Mapping[str, Value], tensors: _Tensors
    ) -> tuple[Instance | None, dict[str, str]]:
        kernels = list(self.registry)
        known = {"target": None} | {axis: None for kernel in kernels for axis in kernel.values}
        if kernels and (unknown := axes.keys() - known):
            raise UsageError(f"the axis {not_one_of(min(unknown), known)}")
        why = {kernel.identifier: _why_unfit(kernel, problem, axes, tensors) or "" for kernel in kernels}
        fits = {kernel.identifier: kernel for kernel in kernels if not why[kernel.identifier]}
        for identifier, ground in self._preferences(list(fits.values()), problem):
            if identifier in fits:
                why |= dict.fromkeys(fits, f"supports the problem, but {identifier} is {ground}")
                return fits[identifier], why | {identifier: f"chosen: {ground}"}
        return None, why

    def _preferences(self, fits: Sequence[Instance], problem: str | Problem) -> Iterator[tuple[str, str]]:
        """Identifiers, the most wanted first, each with its ground."""
        strategy = self._strategy
        if callable(strategy):
            for parsed in dict.fromkeys(_parse(kernel, problem) for kernel in fits):
                yield from ((name, "the heuristic's first that fits") for name in strategy(parsed) or ())
        elif strategy == "tuned":
            kinds = {(kernel.operation, kernel.target, traits(kernel)): kernel for kernel in fits}.values()
            for kernel in kinds:
                if self._device != EMULATOR and (gpu := find_gpu(kernel.target)):
                    for name in self._table.ranking(gpu.name, kernel, _parse(kernel, problem)):
                        yield f"{name}@{kernel.target.name}", f"the fastest of those tuned on the {gpu.name}"
            for kernel in kinds:
                for rival in rivals(kernel, _parse(kernel, problem)):
                    yield rival.identifier, "the built-in heuristic's first, as none is tuned"
        yield from ((kernel.identifier, "the first fit") for kernel in fits)

    def _built(self, kernel: Instance, launches: Launches) -> Sequence[Kernel]:
        names = kernel_names(launches)
        key = kernel.operation, kernel, names  # a replacement has the same identifier
        if key not in self._code:
            self._code[key] = build_one(kernel, names).kernels
        return self._code[key]

    def _launch(self, kernel: Instance, problem: str | Problem, tensors: _Tensors) -> _Seconds:
        parsed = _parse(kernel, problem)
        types = part_of(kernel.operation, Dispatch).tensors(kernel, parsed)
        for name, tensor in tensors.items():
            if not _has_strides(tensor, types[name].strides if name in types else None):
                raise UsageError(f"the tensor {name} is not contiguous.")
        views = {name: each for name, each in tensors.items() if isinstance(each, View)}
        if views:
            device = Context(kernel.target.name, gpu=next(iter(views.values())).gpu)
        else:
            device = _fitting(context_for_call(kernel.target, self._device), Case(kernel, parsed, ()))
        launch, seconds = kernel.operation.launch(kernel, parsed), 0.0
        if not is_empty(launch):
            seconds = _time(device, self._built(kernel, launch), launch, tensors)
        result = _Seconds(seconds)
        result.device, result.kernel = device.name, kernel
        return result


def _fitting(context: Context, case: Case) -> Context:
    if why := why_unsupported(case, context):
        raise UsageError(f"{case.problem} cannot run: {why.message}")
    return context


def _time(context: Context, code: Sequence[Kernel], launch: Launches, tensors: _Tensors) -> float:
    arrays = {
        name: Tensor(each, "readwrite" if each.flags.writeable else "read")
        for name, each in tensors.items()
        if isinstance(each, np.ndarray)
    }
    if not (device := context.gpu):
        context.prepare()
        started = time.perf_counter()
        context.run(code, launch, arrays)
        return time.perf_counter() - started
    kernel = BoundKernel(device, steps_of(code, launch))
    if arrays:
        with device.holding(launch, arrays) as addresses:
            return device.time(partial(kernel, addresses))[0]
    views = {name: each for name, each in tensors.items() if isinstance(each, View)}
    stream = next(iter(views.values())).stream
    addresses = {name: view.address for name, view in views.items()}
    with ExitStack() as held:
        addresses |= {
            name: held.enter_context(device.allocated(size or 1)) for name, size in workspaces(launch).items()
        }
        return device.time(partial(kernel, addresses, stream), stream)[0]


def _hold(tensors: Mapping[str, Any]) -> _Tensors:
    held = {name: _hold_one(tensor) for name, tensor in tensors.items()}
    if len({isinstance(each, View) and (each.gpu, each.stream) for each in held.values()}) > 1:
        raise UsageError("the tensors must all be on the host, or all on one GPU and stream.")
    return held


def _hold_one(tensor: Any) -> NDArray[Any] | View:
    tensor_type: type = type(tensor)
    library = library_of(tensor_type)
    try:
        found = library.find(tensor)
    except ValueError:
        if len(tensor.shape) != 2 or not (found := library.find(tensor.T)):
            raise
        return View.of(found)._replace(shape=tuple(tensor.shape), transposed=True)
    return View.of(found) if found else library.to_numpy(tensor)


def _has_strides(tensor: NDArray[Any] | View, strides: Sequence[int] | None) -> bool:
    shape = tensor.shape
    strides = strides or [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    axes = zip(shape, tensor.strides, strides, strict=True)
    return 0 in shape or all(size == 1 or has == wanted * tensor.dtype.itemsize for size, has, wanted in axes)


def _parse(kernel: Instance, problem: str | Problem) -> Any:
    return kernel.operation._parse_problem(str(problem))


def _why_unfit(
    kernel: Instance, problem: str | Problem, axes: Mapping[str, Value], tensors: _Tensors
) -> str | None:
    for axis, wanted in axes.items():
        has = kernel.target.name if axis == "target" else kernel.values.get(axis)
        if has != (find_target(str(wanted)).name if axis == "target" else wanted):
            return f"its {axis} is {has}, not {wanted}"
    try:
        parsed = _parse(kernel, problem)
    except ValueError as error:
        return f"the problem is not valid for {kernel.operation.name}: {error}"
    if not kernel.operation.applies(kernel, parsed):
        return "it is specialised for problems of another kind"
    return kernel.operation.unsupported(kernel, parsed) or (
        _misfit(kernel, parsed, tensors) if tensors else None
    )


def _misfit(kernel: Instance, problem: Problem, tensors: _Tensors) -> str | None:
    wanted = pointers(kernel.operation.launch(kernel, problem))
    if wanted.keys() != tensors.keys():
        return f"it takes the tensors {', '.join(wanted)}"
    types = part_of(kernel.operation, Dispatch).tensors(kernel, problem)
    for name, (shape, number_format, strides) in types.items():
        if (tuple(tensors[name].shape), tensors[name].dtype) != (shape, numpy_dtype(number_format)):
            return f"it takes {name} as {number_format} of shape {shape}"
        if strides and not _has_strides(tensors[name], strides):
            return f"it takes {name} with the strides {strides}, in elements"
    for name, view in tensors.items():
        if isinstance(view, View):
            if view.gpu.card.target_name != kernel.target.name:
                return f"the tensors are on a {view.gpu.card.target_name} GPU"
            if (view.address - wanted[name].misalign * view.dtype.itemsize) % _WIDEST_ACCESS:
                off = view.address % _WIDEST_ACCESS // view.dtype.itemsize
                return f"{name} lies {off} elements past an aligned address, and the problem does not say so"
    return None
