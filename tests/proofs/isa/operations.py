"""The tables of vector opcodes as objects, and their results as register bits."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
from proofs.bench import Loose
from proofs.isa.float_ops import FLOAT_OPS
from proofs.isa.integer_ops import INTEGER_OPS
from proofs.values import bits_of, dtype_of


class Operation(NamedTuple):
    name: str
    result: str
    sources: list[str]
    function: Callable
    accumulates: bool
    saturates: bool
    approximate: bool

    def bits(self, values, clamp=False):
        """The result in the low bits of 64, and how many bits it takes."""
        result = self.function(*values)
        fields = [
            encode(part, self.result, clamp) for part in (result if type(result) is tuple else [result])
        ]
        if self.approximate:
            size = bits_of(abs(np.ma.getdata(result).astype(dtype_of(self.result))))
            infinity = bits_of(np.array(np.inf, dtype_of(self.result)))
            fields[0] = fields[0]._replace(slack=((size > 0) & (size < infinity)).astype(np.uint64))
        width = 8 * dtype_of(self.result).itemsize
        return pack(fields, width), width * len(fields)


def seeded(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def on_integers(function):
    return lambda *columns: np.frompyfunc(function, len(columns), 1)(
        *(part.astype(object) for part in columns)
    )


def encode(values, kind, clamp=False):
    """A NaN may be any quiet NaN. None and masked values are left open."""
    dtype, open_ = dtype_of(kind), np.ma.getmaskarray(values)
    values, every = np.ma.getdata(values), (1 << 8 * dtype.itemsize) - 1
    care = np.full(values.shape, every, np.uint64)
    if "f" in kind:
        values = values.astype(dtype)
        if clamp:
            values = np.clip(np.nan_to_num(values.astype(np.float64)), 0, 1).astype(dtype)
            care[values == 0] = every >> 1
        quiet = bits_of(np.array(np.inf, dtype)) | 1 << ml_dtypes.finfo(dtype).nmant - 1
        care[np.isnan(values)] = quiet
        bits = np.where(np.isnan(values), quiet, bits_of(values))
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if values.dtype.kind == "f":
            values = np.clip(np.nan_to_num(values.astype(np.float64)), low, high).astype(np.int64)
        open_ = open_ | np.equal(values, None)
        values = np.where(open_, 0, values).astype(object)
        bits = (np.clip(values, low, high) if clamp else values) & every
    care[open_] = 0
    return Loose(bits.astype(np.uint64), care, np.zeros_like(care))


def pack(fields, width):
    return Loose(
        *(sum(part << n * width for n, part in enumerate(same)) for same in zip(*fields, strict=True))
    )


def written(result, width, old, low=0, keep=False, active=True):
    """The register after `result` goes in at bit `low` of the active lanes. Other bits are kept, or zeroed."""
    every = ~old.dtype.type(0)
    outside = every ^ old.dtype.type((1 << width) - 1 << low)
    bits, care, slack = (part.astype(old.dtype) << low for part in result)
    bits |= old & outside if keep else 0
    return Loose(np.where(active, bits, old), np.where(active, care | outside, every), slack * active)


def _operations():
    tables = FLOAT_OPS | {key: on_integers(function) for key, function in INTEGER_OPS.items()}
    for key, function in tables.items():
        names, types = key.split(":")
        result, *sources = (word.rstrip("D!~") for word in types.split())
        for name in names.split():
            yield Operation(name, result, sources, function, *(sign in types for sign in "D!~"))


OPERATIONS = {operation.name: operation for operation in _operations()}
