"""NumPy's answer for each row of stand_ins.hip."""

from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np

from kernelmatrix.operation import Axis, Launch, Operation, Pointer, Problem
from kernelmatrix.reference import Expected

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 1e-9, -1e-5, 80.0, np.inf, -np.inf, np.nan]


@dataclass(frozen=True, kw_only=True)
class Pairs(Problem):
    count: int


def exact_rows(a, b, wave):
    i, bits = np.arange(256), a.view(np.uint32).tolist()
    low, high, brain = a.astype(np.float16), b.astype(np.float16), a.astype(ml_dtypes.bfloat16)

    def by_wave(reduce, values):
        return reduce(values.reshape(-1, wave), axis=1).repeat(wave)

    return [
        *(a[i ^ 127], np.arange(128).reshape(-1, 4).sum(axis=0)[i % 4], i % wave),
        *(a[i // 16 * 16 + 3], a[i ^ 5], a[i & ~8], a[i - 2 * (i % 16 >= 2)], a[i + 3 * (i % 16 < 13)]),
        *(by_wave(np.sum, a > 0), by_wave(np.any, i == 70), by_wave(np.all, i != 70)),
        *(by_wave(np.all, i != 70), np.full(256, 2 * wave)),
        *zip(
            *((n.bit_count(), 32 - n.bit_length(), (n & -n).bit_length(), n * n >> 32) for n in bits),
            strict=True,
        ),
        *(np.fmax(a, b), np.fmin(a, b), np.fmax(a, b), abs(a), np.floor(a)),
        *(np.copysign(np.floor(abs(a.astype(float)) + 0.5), a), np.isnan(a) + 2 * np.isinf(a)),
        *(low, high * high, low + high, np.fmax(low, high), np.minimum(low, high), brain * brain, b, a, a),
    ]


def rounded_rows(a, b):
    """Each with its relative error: a few last places, or for __expf what it makes of its argument's rounding."""
    floats = (
        np.exp(a),
        np.log(a),
        np.sqrt(a),
        1 / np.sqrt(a),
        np.exp2(a),
        np.tanh(a),
        np.expm1(a),
        np.log1p(a),
    )
    return [
        *((row, 2.0**-22) for row in floats),
        (np.power(a, b), 2.0**-22),
        (np.exp(a), 2.0**-16),
        *((row, 2.0**-51) for row in (np.exp(a), np.log(a), np.sqrt(a))),
    ]


class StandIns(Operation):
    name = "stand_ins"
    source = Path("stand_ins.hip")
    axes = (Axis("dtype", ["fp32"]),)
    problems = (Pairs(count=256),)

    def make_inputs(self, name, instance, problem, seed):
        x = np.random.default_rng(seed).uniform(-8, 8, (2, 256)).astype(np.float32)
        small = [value for value in SPECIAL if value != 80]  # as a power it would leave float's range
        x[:, : len(small) ** 2] = np.reshape(np.meshgrid(small, small), (2, -1))
        x[:, 200:213] = SPECIAL, np.ones(13)
        return {"x": x, "totals": np.array([0, 5, 0, 1070], np.int32), "sum": np.ones(1, np.float32)}

    def launch(self, instance, problem):
        args = Pointer("x"), Pointer("rows"), Pointer("totals"), Pointer("sum")
        return Launch(grid=(1, 2), block=(16, 4, 2), args=args, lds=512)

    def reference(self, instance, problem, inputs):
        a, b = inputs["x"]
        with np.errstate(all="ignore"):
            pairs = [(row, 0) for row in exact_rows(a, b, instance.target.wave)]
            pairs += rounded_rows(a.astype(float), b.astype(float))
            rows = np.array([np.asarray(row).astype(float) for row, _ in pairs])
            tolerance = np.nan_to_num(abs(rows), posinf=0) * [[error] for _, error in pairs]
        bits = a.view(np.int32)
        totals = [bits.max(), 5 + sum(range(256)), np.bitwise_xor.reduce(bits), -70]
        return {
            "rows": Expected(rows, tolerance),
            "totals": Expected(np.array(totals, np.int32)),
            "sum": Expected(np.float32([1 + sum(range(256)) / 2])),
        }


operation = StandIns()
