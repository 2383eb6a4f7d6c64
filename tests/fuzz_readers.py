"""Feed a reader damaged copies of good files. It must accept each, or refuse it with its own error.

    python tests/fuzz_readers.py problems --seconds 600 --seed 1

A seed gives the same files in the same order. After a crash or a hang, the file that caused it stays on disk.
"""

import argparse
import faulthandler
import itertools
import random
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kernelmatrix._base.errors import UsageError
from kernelmatrix._base.paths import CONFIGS
from kernelmatrix._build.builder import build_one
from kernelmatrix._code.elf import BadCodeObject
from kernelmatrix._device.context import Context
from kernelmatrix._model import targets as _targets
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.findings import KernelFault
from kernelmatrix._model.launch import Kernel, Tensor
from kernelmatrix._model.operation import make_instance
from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers import read_problems
from kernelmatrix._space.config import load_config
from kernelmatrix.operation import Instance
from support.sample_files import CONFIG, ONNX_MODEL, PROBLEM_FILES, onnx_bytes

HANG_SECONDS = 60  # the emulator takes seconds to call a loop endless
NUMBERS = [
    0,
    1,
    2,
    3,
    64,
    -1,
    2**31,
    2**32 + 15,
    2**63,
    10**18 - 1,
    "1e400",
    "2.0",
    "0.5",
    "9" * 5000,
    "٣",
    "",
]
WORDS = [*"\n\\#\"'{}[],:=_x- \0\ufeff", "\\\n", "null", "true", "NaN", "\\ud800", "[" * 3000]


@dataclass(frozen=True, kw_only=True)
class Target:
    suffix: str
    samples: Callable[[], list[bytes]]
    damage: Callable[[random.Random, bytes], bytes]
    read: Callable[[Path], object]
    refusals: tuple[type[Exception], ...] = (UsageError,)


def damage_bytes(rng: random.Random, data: bytes) -> bytes:
    """Mostly in place, so that offsets and lengths still lead somewhere."""
    at = rng.randrange(len(data) + 1)
    kind = rng.randrange(20)
    if kind == 0:
        return data[:at]
    if kind == 1:
        return data[:at] + rng.randbytes(rng.randrange(4)) + data[at + rng.randrange(8) :]
    width = rng.choice([1, 1, 1, 2, 4, 8])
    old = int.from_bytes(data[at : at + width], "little")
    top = 1 << 8 * width
    new = rng.choice(
        [0, 1, top - 1, top // 2, old + 1, old - 1, old ^ 1 << rng.randrange(8), rng.randrange(top)]
    )
    return data[:at] + (new % top).to_bytes(width, "little") + data[at + width :]


def damage_text(rng: random.Random, data: bytes) -> bytes:
    """Mostly a token at a time, so that the file gets past its syntax."""
    tokens = re.findall(rb'"[^"\n]*"|\d+|[A-Za-z_]+|.', data, re.DOTALL) or [b""]
    at, kind = rng.randrange(len(tokens)), rng.randrange(10)
    if kind == 0:
        return damage_bytes(rng, data)
    if kind == 1:
        tokens[at : at + rng.randrange(2)] = [rng.choice(WORDS).encode()]
    elif kind == 2:
        tokens[at : at + 6] *= rng.choice([0, 0, 2, 300])
    elif kind == 3:
        lines = data.splitlines(keepends=True) or [b""]
        lines[at % len(lines)] = rng.choice([b"", rng.choice(lines)])
        return b"".join(lines)
    elif kind < 7:
        words = [i for i, token in enumerate(tokens) if len(token) > 1 or token.isalnum()] or [at]
        tokens[rng.choice(words)] = tokens[rng.choice(words)]
    else:
        numbers = [i for i, token in enumerate(tokens) if token.isdigit()] or [at]
        tokens[rng.choice(numbers)] = str(rng.choice(NUMBERS)).encode()
    return b"".join(tokens)


def read_and_print_problems(path: Path) -> None:
    for problem in read_problems(path):
        assert PoolProblem.parse(str(problem)) == problem and min(problem.out) >= 1, problem


def damage_code_object(rng: random.Random, data: bytes) -> bytes:
    """Most of a code object is debug information, so aim more often at the tables and code before it."""
    end = rng.choice([512, 4096, 16384, len(data)])
    return damage_bytes(rng, data[:end]) + data[end:]


@cache
def built_kernel() -> tuple[Instance, Kernel]:
    """One that uses LDS, barriers and cross-lane operations."""
    values = Pool().parse_name("pool_fp16_2d_max_idx_nan_64x32_2x2_32x16_4x2")
    instance = make_instance(Pool(), _targets.TARGETS["gfx942"], values)
    Context("gfx942").prepare()
    return instance, build_one(instance).kernels[0]


def load_and_launch(path: Path) -> None:
    instance, code = built_kernel()
    image, problem = path.read_bytes(), PoolProblem.parse("n1_c4_i3x3_k2")
    tensors = {
        "x": Tensor(np.ones(problem.input_shape, np.float16), "read"),
        "y": Tensor(np.zeros(problem.output_shape, np.float16), "write"),
        "index": Tensor(np.zeros(problem.output_shape, np.int32), "write"),
    }
    # A damaged loop may count to 2**64.
    Context("gfx942", Checks(timeout=2)).run(
        [code._replace(image=image)], Pool().launch(instance, problem), tensors
    )


TARGETS = {
    "problems": Target(
        suffix=".txt",
        samples=lambda: [text.encode() for text in PROBLEM_FILES],
        damage=damage_text,
        read=read_and_print_problems,
    ),
    "onnx": Target(
        suffix=".onnx",
        samples=lambda: [onnx_bytes(ONNX_MODEL)],
        damage=damage_bytes,
        read=read_and_print_problems,
    ),
    "config": Target(
        suffix=".json",
        samples=lambda: [CONFIG.encode(), (CONFIGS / "smoke.json").read_bytes()],
        damage=damage_text,
        read=lambda path: load_config(path, Pool()),
    ),
    "code-object": Target(
        suffix=".hsaco",
        samples=lambda: [built_kernel()[1].image],
        damage=damage_code_object,
        read=load_and_launch,
        refusals=(BadCodeObject, KernelFault),
    ),
}


def fuzz(target: Target, seed: int, folder: Path) -> Iterator[str]:
    """Try one file a step, without end, and say whether it was "accepted" or "refused"."""
    rng, samples, path = random.Random(seed), target.samples(), folder / f"damaged{target.suffix}"
    while True:
        data = rng.choice(samples)
        for _ in range(rng.choice([1, 1, 2, 3, 6])):
            data = target.damage(rng, data)
        path.write_bytes(data)
        try:
            target.read(path)
        except target.refusals:
            yield "refused"
        else:
            yield "accepted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    print(f"the file being read is in {folder}", flush=True)
    faulthandler.enable()
    outcomes: Counter[str] = Counter()
    end = time.monotonic() + options.seconds
    steps = fuzz(TARGETS[options.target], options.seed, folder)
    for outcome in itertools.takewhile(lambda _: time.monotonic() < end, steps):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        outcomes[outcome] += 1
    faulthandler.cancel_dump_traceback_later()
    shutil.rmtree(folder)
    print(f"{outcomes['accepted']:,} accepted, {outcomes['refused']:,} refused, no crash or hang")


if __name__ == "__main__":
    main()
