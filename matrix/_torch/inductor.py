"""Settings of `torch.compile`'s backend, with which each of its kernels runs through Triton's launcher, and once."""

from collections.abc import Callable
from typing import Any


def configure(config: Any) -> None:
    """Of `torch._inductor.config`."""
    config.compile_threads = 1
    config.use_static_cuda_launcher = False  # it is a part of the CUDA build
    # A GPU's choices must not hide configs here, nor ours be stored for a GPU.
    config.autotune_local_cache = False
    config.triton.cudagraph_trees = False  # they need the caching allocator; each graph is captured by itself


def benchmark_once(benchmarking: Any) -> None:
    """Of `torch._inductor.runtime.benchmarking`. The emulator's time says nothing of a GPU's."""

    def run_once(self: object, function: Callable[[], object], *_: object, **options: object) -> Any:
        function()
        return [1.0] if options.get("return_mode") == "all" else 1.0

    for name, each in vars(benchmarking).items():
        if name.endswith("Benchmarker"):
            each.benchmark_gpu = run_once
