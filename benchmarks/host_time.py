"""The host's time for a repeated kernelmatrix.pool call on a GPU tensor, beside PyTorch's own pooling.

python benchmarks/host_time.py
"""

import statistics
import time
from collections.abc import Callable

import torch

import kernelmatrix

CALLS, ROUNDS = 200, 25


def host_microseconds(call: Callable[[], object]) -> float:
    """A round is too short to fill the GPU's queue, so no call waits for a kernel."""
    rounds = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(CALLS):
            call()
        rounds.append((time.perf_counter() - started) / CALLS * 1e6)
    return statistics.median(rounds)


def main() -> None:
    x = torch.randn(8, 56, 56, 64, dtype=torch.half, device="cuda")
    channels_first = x.permute(0, 3, 1, 2)
    calls: dict[str, Callable[[], object]] = {
        "kernelmatrix.pool": lambda: kernelmatrix.pool(x, window=3, stride=2, pads=1),
        "kernelmatrix.pool, lists and an index": lambda: kernelmatrix.pool(
            x, window=[3, 3], stride=[2, 2], dilation=[1, 1], pads=[(1, 1), (1, 1)], return_index=True
        ),
        "torch max_pool2d": lambda: torch.nn.functional.max_pool2d(channels_first, 3, 2, 1),
    }
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; median of {ROUNDS} rounds of {CALLS} calls"
    )
    for name, call in calls.items():
        print(f"{host_microseconds(call):6.1f} microseconds  {name}")


if __name__ == "__main__":
    main()
