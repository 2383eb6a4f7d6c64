"""The planted faults. Each is a patch of the shipped kernel's source, its assembly or its launch."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from kernelmatrix._ops.pool.launch import launch
from kernelmatrix._ops.pool.problem import PoolProblem, span_of

#: Named slices of the default matrix.
SLICES = {
    "max": "pool_fp32_2d_max_noidx_nonan_128x1_1x1_128x1_2x1",
    "max-nan": "pool_fp16_2d_max_noidx_nan_128x1_1x1_128x1_2x1",
    "max-nan-3d": "pool_fp32_3d_max_noidx_nan_128x1_1x1_128x1_2x1",
    "max-3d": "pool_fp16_3d_max_noidx_nonan_128x1_1x1_128x1_2x1",
    "index": "pool_fp32_2d_max_idx_nonan_128x1_1x1_128x1_2x1",
    "index-nan": "pool_fp32_2d_max_idx_nan_128x1_1x1_128x1_2x1",
    "min": "pool_fp16_2d_min_noidx_nonan_128x1_1x1_128x1_2x1",
    "avg": "pool_fp16_2d_avg_noidx_nonan_128x1_1x1_128x1_2x1",
    "avg-3d": "pool_fp32_3d_avg_noidx_nonan_128x1_1x1_128x1_2x1",
    "avg-bf16": "pool_bf16_2d_avg_noidx_nonan_128x1_1x1_128x1_2x1",
    "avg-fp8": "pool_fp8_2d_avg_noidx_nonan_128x1_1x1_128x1_2x1",
    "wide": "pool_fp16_2d_max_noidx_nonan_512x1_1x1_512x1_8x1",
    "lanes": "pool_fp16_2d_max_noidx_nonan_1x64_1x1_1x64_1x1",
    "warps": "pool_fp32_2d_max_idx_nonan_128x4_1x4_128x1_2x1",
    "lanes-and-warps": "pool_fp32_2d_max_idx_nonan_64x32_2x2_32x16_4x2",
}


@dataclass(frozen=True)
class Mutant:
    fault: str
    slice: str
    #: (file under kernels/pool, text that occurs once, its replacement)
    edits: tuple = ()
    assembly: Callable | None = None
    launch: Callable | None = None


def edit(fault, slice, *words, **more):
    return Mutant(fault, slice, tuple(zip(words[::3], words[1::3], words[2::3], strict=True)), **more)


def with_args(fault, slice, statement, **more):
    """The kernel changes its arguments before it starts."""
    call = "km::pooling::plain<Config>(args);"
    return edit(fault, slice, "pool.hip", call, f"{statement}; {call}", **more)


def drop_waits(text):
    return re.sub(r"\n\s*(s_waitcnt vmcnt\(0\)|s_wait_loadcnt 0x0)(?=\n)", "", text)


def read_one_more(text):
    """Before each load, load the byte after it into the register that the load then overwrites."""
    # By CDNA's and RDNA's names: a load's bytes, and the load of one.
    kinds = {"dword": (4, "ubyte"), "dwordx2": (8, "ubyte"), "b32": (4, "u8"), "b64": (8, "u8")}

    def extra(load):
        register, address = int(load[2]), int(load[3])
        if register in (address, address + 1):
            return load[0]
        size, byte = kinds[load[1]]
        return f"\tglobal_load_{byte} v{register}, v[{address}:{address + 1}], off offset:{size}\n{load[0]}"

    return re.sub(
        rf"\tglobal_load_({'|'.join(kinds)}) v\[?(\d+)(?::\d+\])?, v\[(\d+):\d+\], off\n", extra, text
    )


def with_output_size(rounding):
    """The host works out the output's size by another rule."""

    class Wrong(PoolProblem):
        """It equals no right problem, so no cache takes it for one."""

    def mutated(instance, problem):
        wrong = Wrong(**{field.name: getattr(problem, field.name) for field in fields(problem)})
        axes = zip(problem.size, problem.pads, span_of(problem), problem.stride, strict=True)
        if problem.ceil_mode:
            vars(wrong)["out"] = tuple(
                rounding((n + sum(pads) - span) / step) + 1 for n, pads, span, step in axes
            )
        return launch(instance, wrong)

    return mutated


def never_empty(instance, problem):
    planned = launch(instance, problem)
    return replace(planned, grid=planned.grid or 1)


PROPAGATE = "wins = !(is_max ? tap < value : tap > value);\n        wins &= value == value;"
IGNORE = "wins = is_max ? tap >= value : tap <= value;"
START = "is_max ? -infinity : is_min ? infinity : 0"
ROUND = "data.at[i] = T(partial[i].value / divisor);"
INDEX = "indices.at[i] = partial[i].index < 0 ? -1 : partial[i].index + i;"
ADD = "for (int i = 0; i < N; ++i) partial[i].add(data.at[i], offset);"
DIVISOR_END = "count_include_pad ? axis.in + axis.right : input_end(axis)"
CLIP = "count[a] = end - taps_before(axis, window.start[a], 0);"
LAST = "last[a] = window.start[a] + (end - 1) * axis.dilation;"
LOAD = "return *reinterpret_cast<const Vector<T, N>*>(static_cast<const T*>(args.x) + offset);"
STORE_IF = "if (exists && L::thread_n() == 0)"

# fmt: off
#: One for each kind in tests/data/pooling_cases.json, under the same words.
PUBLIC = [
    edit("NaN never replaces the start value in 3D", "max-nan-3d", "reduce.hpp", PROPAGATE, "wins = tap >= value;"),
    edit("the channel tail drops NaN while the vector body keeps it", "max-nan", "plain.hpp", ADD,
         "for (int i = 0; i < N; ++i) if (N > 1 || data.at[i] == data.at[i]) partial[i].add(data.at[i], offset);"),
    edit("NaN is not ignored when propagation is off", "max", "reduce.hpp", IGNORE, PROPAGATE),
    edit("a window of -inf gets a finite value or no index", "index", "reduce.hpp", START, "-__FLT_MAX__"),
    edit("a later tie wins", "index", "reduce.hpp", IGNORE, "wins = tap > value || (index < 0 && tap == value);"),
    edit("padding takes part in max as zero", "max", "plain.hpp", CLIP,
         CLIP + " if (count[a] < axis.window) for (auto& each : partial) each.add(0, -1);"),
    edit("the start value is the smallest positive float", "max", "reduce.hpp", START, "__FLT_MIN__"),
    edit("a half-precision sum stops growing", "avg", "reduce.hpp", "value += tap;",
         "value += tap; if (value > -65504 && value < 65504) value = fp16(value);"),
    edit("a half-precision sum overflows", "avg", "plain.hpp", ROUND,
         "float sum = partial[i].value; "
         "data.at[i] = T((__builtin_fabsf(sum) > 65519 ? float(T(sum)) : sum) / divisor);"),
    Mutant("ceil mode keeps a window that starts past the input", "max", launch=with_output_size(math.ceil)),
    edit("a clamped window start leaves the dilation grid", "max", "plain.hpp", LAST,
         LAST + " if (window.start[a] < 0) last[a] = (count[a] - 1) * axis.dilation;"),
    edit("a window wholly in padding gets an index out of range", "index", "plain.hpp", INDEX,
         "indices.at[i] = partial[i].index < 0 ? int(window.offset(args, window.start)) : partial[i].index + i;"),
    edit("the divisor uses the wrong end pad", "avg", "window.hpp", DIVISOR_END,
         "count_include_pad ? axis.in + axis.left : input_end(axis)"),
    edit("asymmetric pads are counted although excluded", "avg", "window.hpp", DIVISOR_END,
         "count_include_pad || axis.left != axis.right ? axis.in + axis.right : input_end(axis)"),
    with_args("an empty batch is launched", "max", "args.outputs += !args.outputs", launch=never_empty),
    edit("the index omits the batch offset", "index", "plain.hpp", INDEX,
         INDEX + " if (indices.at[i] > 0) indices.at[i] %= args.axis[1].in * args.axis[2].in * args.channels;"),
    with_args("window height and width are swapped", "max",
              "int h = args.axis[1].window; args.axis[1].window = args.axis[2].window; args.axis[2].window = h"),
    edit("the reduction assumes another wave size", "lanes", "reduce.hpp",
         "Config::wave / Lanes; distance < Config::wave;", "64 / Lanes; distance < 32;"),
]

OTHERS = [
    edit("no barrier between the write to LDS and the read", "warps", "reduce.hpp",
         "partials[thread] = mine;\n    barrier();", "partials[thread] = mine;"),
    edit("no barrier before LDS is used again", "warps", "reduce.hpp", "    }\n    barrier();", "    }"),
    Mutant("a load is used without its wait", "max", assembly=drop_waits),
    Mutant("a read past the end whose value is unused", "max", assembly=read_one_more),
    edit("vectors are used without checking that C aligns them", "wide", "plain.hpp",
         "unsigned(args.channels) % Width | ", ""),
    edit("vectors are used without checking the input's alignment", "wide",
         "plain.hpp", "misalignment<Data>(args.x) | ", "",
         "plain.hpp", LOAD, "return *reinterpret_cast<const Vector<T, N>*>("
                            "uint64(static_cast<const T*>(args.x) + offset) / (N * sizeof(T)) * (N * sizeof(T)));"),
    edit("the last output of a block's tail is unwritten", "max", "plain.hpp", STORE_IF,
         "if (exists && (args.outputs % 2 == 0 || block + place + 1 < args.outputs))"),
    edit("the tail block writes past the output", "max", "plain.hpp", STORE_IF, "if (block + place <= args.outputs)"),
    edit("two workgroups write the same output", "max", "plain.hpp",
         "done < Config::block_m;", "done <= Config::block_m;"),
    edit("the input is written back", "max", "plain.hpp", "add(load<N>(offset), offset);",
         "add(load<N>(offset), offset); *((volatile char*)args.x + offset * sizeof(T)) = "
         "*((volatile char*)args.x + offset * sizeof(T));"),
    edit("a partial is read from LDS that nothing wrote", "warps", "reduce.hpp",
         "partials[thread] = mine;", "if (thread < Threads - apart) partials[thread] = mine;"),
    edit("fp8 is read and written in the format of another target", "avg-fp8", "plain.hpp",
         "struct Outputs {\n  using T = typename Config::dtype;",
         "struct Outputs {\n  using T = Select<is_same<typename Config::dtype, fp8_ocp>, fp8_fnuz, fp8_ocp>;"),
    edit("truncation for rounding", "avg-bf16", "plain.hpp", ROUND,
         "data.at[i].bits = bit_cast<unsigned>(partial[i].value / divisor) >> 16;"),
    edit("denormals are flushed", "max", "plain.hpp", ROUND,
         "data.at[i] = __builtin_fabsf(partial[i].value) < __FLT_MIN__ ? 0 : partial[i].value;"),
    edit("the index is the first NaN's, not the last's", "index-nan", "reduce.hpp", PROPAGATE,
         "wins = tap != tap || tap >= value;"),
    edit("a tie between lanes goes to the lower lane", "lanes-and-warps", "reduce.hpp",
         "other.index >= 0 && (other.index < index || index < 0)", "other.index >= 0 && index < 0"),
    edit("min starts at the largest finite half", "min", "reduce.hpp", START, "65504.0f"),
    edit("an empty window divides by zero", "avg", "window.hpp",
         "max(counted_taps(args.axis[a], start[a], args.count_include_pad), 1)",
         "counted_taps(args.axis[a], start[a], args.count_include_pad)"),
    edit("ceil mode's overhang is counted", "avg", "window.hpp", DIVISOR_END,
         "count_include_pad ? start + axis.window * axis.dilation : input_end(axis)"),
    edit("a negative right pad is read", "max", "window.hpp", "axis.in + min(axis.right, 0)", "axis.in"),
]

IGNORED_FIELDS = [
    edit("N is ignored", "max", "window.hpp", "image = int(output);", "image = 0;"),
    edit("C is ignored in the input's pitch", "max", "plain.hpp", "pitch = unsigned(args.channels);", "pitch = 1;"),
    with_args("count_include_pad is ignored", "avg", "args.count_include_pad = 1"),
    Mutant("ceil_mode is ignored", "max", launch=with_output_size(math.floor)),
    *(
        with_args(f"{name} on {axis} is ignored", ("avg" if field == "right" else "max") + "-3d" * (a == 0),
                  f"auto& axis = args.axis[{a}]; axis.{field} = {plain}")
        for a, axis in enumerate("DHW")
        for name, field, plain in (
            ("the size", "in", "axis.out * axis.stride"),
            ("the window", "window", "2"),
            ("the stride", "stride", "axis.window"),
            ("the dilation", "dilation", "axis.per_dilation = 1"),
            ("the left pad", "left", "0"),
            ("the right pad", "right", "0"),
        )
    ),
]
# fmt: on

MUTANTS = [*PUBLIC, *OTHERS, *IGNORED_FIELDS]
