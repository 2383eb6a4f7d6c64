"""Time kernelmatrix.pool on a Hopper GPU beside PyTorch, torch.compile, cuDNN and a device copy.

Everything is checked against PyTorch in fp32, on inputs with NaNs, before it is timed. Needs PyTorch for
CUDA, nvcc and the `cuda` extra.
"""

import argparse
import ctypes
import math
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import kernelmatrix
from kernelmatrix._bench.timer import open_timer
from kernelmatrix._build.builder import build
from kernelmatrix._build.launched import launched_in
from kernelmatrix._device.gpus.gpu import BoundKernel, Gpu, find_gpu
from kernelmatrix._device.steps import steps_of
from kernelmatrix._model.case import Case
from kernelmatrix._model.launch import Kernel, workspaces
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.targets import TARGETS
from kernelmatrix._ops.pool.heuristic import candidates
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.variants import is_global
from kernelmatrix.operation import Instance

torch: Any = import_module("torch")
Call = Callable[[], Any]

#: Name, operation, dtype and problem. "index" is max with indices.
PROBLEMS = """
resnet_stem      max    fp16  n256_c64_i112x112_k3_s2_p1
resnet_stem_idx  index  fp16  n256_c64_i112x112_k3_s2_p1
resnet_stem_f32  max    fp32  n128_c64_i112x112_k3_s2_p1
vgg_pool1        max    fp16  n64_c64_i224x224_k2_s2
inception_avg    avg    fp16  n256_c288_i35x35_k3_p1
yolo_sppf        max    fp16  n512_c512_i20x20_k5_p2
densenet_avg     avg    fp16  n256_c128_i56x56_k2_s2
global_7x7       avg    fp16  n1024_c2048_i7x7_k7
global_64x64     avg    fp16  n64_c256_i64x64_k64
rgb_c3           max    fp16  n64_c3_i640x640_k2_s2
c3d_pool2        max    fp16  n16_c128_i16x56x56_k2_s2
i3d_mixed        max    fp16  n32_c192_i16x28x28_k3_p1
unet3d_idx       index  fp16  n2_c32_i128x128x128_k2_s2
"""
#: PyTorch's name and cuDNN's number for each.
DTYPES = {"fp16": ("float16", 2), "bf16": ("bfloat16", 9), "fp32": ("float32", 0)}
PEERS = ("eager", "mean", "compile", "cuDNN")
POOL, TARGET = Pool(), TARGETS["sm90"]


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    dtype: str
    problem: PoolProblem

    @property
    def op(self) -> str:
        return "max" if self.kind == "index" else self.kind

    def instances(self) -> list[Instance]:
        traits: dict[str, Any] = {"reduce_op": self.op, "output_index": self.kind == "index"}
        found = candidates(self.problem, dtype=self.dtype, target=TARGET, propagate_nan=True, **traits)
        return [make_instance(POOL, TARGET, values) for values in found]

    def make_input(self) -> Any:
        x = torch.randn(self.problem.input_shape, device="cuda").to(getattr(torch, DTYPES[self.dtype][0]))
        x.view(-1)[::1_000_003] = math.nan
        return x

    def in_kernelmatrix(self, x: Any) -> Call:
        names = ("window", "stride", "dilation", "pads", "ceil_mode")
        geometry = {name: getattr(self.problem, name) for name in names}
        return partial(kernelmatrix.pool, x, self.op, **geometry, return_index=self.kind == "index")

    def in_torch(self, x: Any, *, index: bool) -> Any:
        """`x` has PyTorch's order of axes."""
        p = self.problem
        pool = getattr(torch.nn.functional, f"{self.op}_pool{len(p.size)}d")
        more = {"dilation": p.dilation, "return_indices": index} if self.op == "max" else {}
        return pool(x, p.window, p.stride, [left for left, _ in p.pads], ceil_mode=p.ceil_mode, **more)


@dataclass(frozen=True)
class Row:
    """Microseconds by contender, "floor" included."""

    job: Job
    times: dict[str, float]
    winner: str

    @property
    def peer(self) -> float:
        return min(self.times[peer] for peer in PEERS if peer in self.times)


class Answer:
    """PyTorch's result in fp32, channels last, with offsets into the whole input for indices."""

    def __init__(self, job: Job, x: Any) -> None:
        p, self._job = job.problem, job
        result = job.in_torch(x.float().movedim(-1, 1), index=True)
        self._y = (result[0] if job.op == "max" else result).movedim(1, -1)
        if job.kind == "index":
            first_pixel = torch.arange(p.n, device="cuda").view(-1, *[1] * (x.ndim - 1)) * math.prod(p.size)
            self._index = (first_pixel + result[1].movedim(1, -1)) * p.c + torch.arange(p.c, device="cuda")

    def check(self, who: str, y: Any, index: Any = None) -> None:
        rounding = {"rtol": torch.finfo(y.dtype).eps, "atol": 1e-5}
        tolerance = rounding if self._job.op == "avg" else {"rtol": 0, "atol": 0}
        if not torch.allclose(y.float(), self._y, equal_nan=True, **tolerance):
            raise SystemExit(f"{self._job.name}: {who} gives wrong values")
        if index is not None and not torch.equal(index.long(), self._index):
            raise SystemExit(f"{self._job.name}: {who} gives wrong indices")


def in_cudnn(job: Job, x: Any) -> Call:
    """cudnnPoolingForward, from the library that PyTorch brings."""
    library = ctypes.CDLL(f"libcudnn.so.{torch.backends.cudnn.version() // 10000}")
    p, y = job.problem, x.new_empty(job.problem.output_shape)

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(library, f"cudnn{name}")(*arguments):
            raise SystemExit(f"{job.name}: cudnn{name} returns {status}")

    def create(kind: str) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        call(f"Create{kind}", ctypes.byref(made))
        return made

    def ints(values: Sequence[int]) -> Any:
        return (ctypes.c_int * len(values))(*values)

    def described(tensor: Any) -> tuple[ctypes.c_void_p, ctypes.c_void_p]:
        view, made = tensor.movedim(-1, 1), create("TensorDescriptor")
        call(
            "SetTensorNdDescriptor",
            made,
            DTYPES[job.dtype][1],
            view.ndim,
            ints(view.shape),
            ints(view.stride()),
        )
        return made, ctypes.c_void_p(tensor.data_ptr())

    pooling, mode, propagate_nan = create("PoolingDescriptor"), int(job.op == "avg"), 1
    geometry = ints(p.window), ints([left for left, _ in p.pads]), ints(p.stride)
    call("SetPoolingNdDescriptor", pooling, mode, propagate_nan, len(p.size), *geometry)
    one, zero = (ctypes.byref(ctypes.c_float(factor)) for factor in (1, 0))
    arguments = create(""), pooling, one, *described(x), zero, *described(y)

    def forward() -> Any:
        call("PoolingForward", *arguments)
        return y.movedim(-1, 1)

    return forward


def peers_of(job: Job, x: Any) -> dict[str, Call]:
    """Each gives PyTorch's order of axes, in channels-last memory."""
    view, index = x.movedim(-1, 1), job.kind == "index"
    torch.compiler.reset()
    compiled = torch.compile(lambda x: job.in_torch(x, index=index), dynamic=False)
    peers: dict[str, Call] = {
        "eager": partial(job.in_torch, view, index=index),
        "compile": partial(compiled, view),
    }
    if job.op == "avg" and is_global(job.problem):
        peers["mean"] = partial(torch.mean, view, tuple(range(2, x.ndim)), keepdim=True)
    if not index and max(job.problem.dilation) == 1 and not job.problem.ceil_mode:
        peers["cuDNN"] = in_cudnn(job, x)
    return peers


def back_to_back(call: Call) -> float:
    """The median of 5 x 10 launches, or 5 x 1 slow ones. The GPU spins first, so it never waits for the host."""
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    launches = 10 if time.perf_counter() - start < 0.05 else 1
    events = [torch.cuda.Event(enable_timing=True) for _ in range(6)]
    torch.cuda._sleep(20_000_000)
    for event in events:
        for _ in range(launches):
            call()
        event.record()
    torch.cuda.synchronize()
    return float(median(events[i].elapsed_time(events[i + 1]) for i in range(5)) * 1000 / launches)


def host_time(call: Call) -> float:
    """Of one call among 100. They are too few to fill the GPU's queue, so none waits."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(100):
        call()
    return (time.perf_counter() - start) * 1e4


def contenders(
    job: Job, gpu: Gpu, codes: dict[Instance, tuple[Kernel, ...]], *, with_peers: bool
) -> tuple[dict[str, Call], dict[str, Call], int]:
    """Checked calls of kernelmatrix.pool and the peers; those of the candidates; and the bytes to move."""
    p, x, has_index = job.problem, job.make_input(), job.kind == "index"
    answer, untuned = Answer(job, x), job.in_kernelmatrix(x)
    outputs = untuned() if has_index else (untuned(),)
    answer.check("kernelmatrix.pool", *outputs)

    def launch(kernel: BoundKernel, tensors: dict[str, Any]) -> None:
        kernel({name: tensor.data_ptr() for name, tensor in tensors.items()})

    rivals: dict[str, Call] = {}
    for instance in job.instances():
        launches = POOL.launch(instance, p)
        tensors = {"x": x, "y": outputs[0], "index": outputs[-1]}
        tensors |= {name: x.new_empty(size, dtype=torch.uint8) for name, size in workspaces(launches).items()}
        rivals[instance.name] = partial(
            launch, BoundKernel(gpu, steps_of(codes[instance], launches)), tensors
        )
        for output in outputs:
            output.fill_(-77)
        rivals[instance.name]()
        answer.check(instance.name, *outputs)

    peers = peers_of(job, x) if with_peers else {}
    for name, peer in peers.items():
        answer.check(name, (peer()[0] if has_index else peer()).movedim(1, -1))
    return {"untuned": untuned, **peers}, rivals, x.nbytes + sum(output.nbytes for output in outputs)


def report(title: str, rows: Sequence[Row]) -> None:
    columns = ("floor", "untuned", "tuned", *PEERS)
    print(f"\n{title}\n\n| problem | {' | '.join(columns)} | untuned / floor | tuned variant |")
    print("|---|" + "--:|" * (len(columns) + 1) + "---|")
    for row in rows:
        cells = [f"{row.times[name]:.1f}" if name in row.times else "" for name in columns]
        ratio = row.times["untuned"] / row.times["floor"]
        variant = row.winner.split("_", 10)[10:] or ["plain"]
        print(f"| {row.job.name} | {' | '.join(cells)} | {ratio:.2f} | {variant[0]} |")
    print()
    for ours in ("untuned", "tuned"):
        floors = [row.times[ours] / row.times["floor"] for row in rows]
        print(
            f"{ours}: {geometric_mean(floors):.3f} x the floor (geometric mean), at worst {max(floors):.2f}"
        )
        if "eager" in rows[0].times:
            gains = [row.peer / row.times[ours] for row in rows]
            print(
                f"{ours}: {geometric_mean(gains):.2f} x as fast as the fastest peers, at worst {min(gains):.3f}"
            )
    gap = geometric_mean(row.times["untuned"] / row.times["tuned"] for row in rows)
    print(f"untuned / tuned: {gap:.3f} (geometric mean)")


def report_host_times(jobs: Sequence[Job]) -> None:
    """Beside PyTorch's own. A host's speed drifts far more than a GPU's, so the calls take turns for 25 rounds."""
    calls: dict[str, list[Call]] = defaultdict(list)
    for job in jobs:
        x = job.make_input()
        calls["kernelmatrix.pool, PyTorch tensor"].append(job.in_kernelmatrix(x))
        if find_spec("cupy") and job.dtype != "bf16":
            calls["kernelmatrix.pool, CuPy array"].append(
                job.in_kernelmatrix(import_module("cupy").asarray(x))
            )
        # One image, or the GPU would take minutes over its calls.
        calls["PyTorch eager"].append(partial(job.in_torch, x[:1].movedim(-1, 1), index=job.kind == "index"))
    rounds: dict[Call, list[float]] = {call: [] for each in calls.values() for call in each}
    for call in rounds:
        call()
    for _ in range(25):
        for call, times in rounds.items():
            times.append(host_time(call))
    print("\nThe host's time for a repeated call.\n\n| | median problem | slowest problem |\n|---|--:|--:|")
    for name, each in calls.items():
        times = [median(rounds[call]) for call in each]
        print(f"| {name} | {median(times):.1f} | {max(times):.1f} |")


def run(jobs: Sequence[Job], gpu: Gpu, *, with_peers: bool) -> None:
    built = build(
        launched_in(Case(instance, job.problem, ()) for job in jobs for instance in job.instances())
    )
    if built.failed:
        raise SystemExit(next(iter(built.failed.values())))
    codes = {instance: each.kernels for instance, each in built.built.items()}
    source = torch.randn(1 << 28, device="cuda")
    rate = 2 * source.nbytes / back_to_back(partial(torch.empty_like(source).copy_, source))
    print(f"{gpu.name}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
    print(f"a device copy moves {rate / 1e6:.2f} TB/s; times are microseconds")

    streaming: list[Row] = []
    cold: list[Row] = []
    with open_timer(gpu) as timer:
        for job in jobs:
            calls, rivals, nbytes = contenders(job, gpu, codes, with_peers=with_peers)
            # As `kernelmatrix tune` chooses. The winner is timed afresh, so that its luck does not count.
            _, winner = min((timer.time(call), name) for name, call in rivals.items())
            calls["tuned"] = rivals[winner]
            times = {name: back_to_back(call) for name, call in calls.items()}
            streaming.append(Row(job, times | {"floor": nbytes / rate}, winner))
            times = {name: timer.time(call) * 1e6 for name, call in calls.items()}
            cold.append(Row(job, times | {"floor": timer.copy(nbytes) * 1e6}, winner))
    report("Back to back. The floor is the bytes of the input and the outputs at the copy's rate.", streaming)
    report("Single launches with a cold L2. The floor is a copy of as many bytes, timed likewise.", cold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=Path, help="a file of lines like those of PROBLEMS in this script")
    parser.add_argument("--no-peers", action="store_true", help="time only kernelmatrix and the copy")
    parser.add_argument("--once", action="store_true", help="launch each untuned kernel once, for a profiler")
    options = parser.parse_args()
    lines = (options.problems.read_text() if options.problems else PROBLEMS).strip().splitlines()
    jobs = [
        Job(name, kind, dtype, PoolProblem.parse(text)) for name, kind, dtype, text in map(str.split, lines)
    ]
    if not (gpu := find_gpu(TARGET)):
        raise SystemExit("this benchmark needs a Hopper GPU")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as cache:  # without a tuning table
        os.environ["KERNELMATRIX_CACHE"] = cache
        if options.once:
            for job in jobs:
                job.in_kernelmatrix(job.make_input())()
            torch.cuda.synchronize()
        else:
            run(jobs, gpu, with_peers=not options.no_peers)
            if not options.problems:  # its thousands of calls would take a slow peer hours
                report_host_times(jobs)


if __name__ == "__main__":
    main()
