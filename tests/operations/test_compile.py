"""`kernelmatrix.compile`, as a plain test uses it."""

from pathlib import Path

import numpy as np
import pytest

import kernelmatrix
from support import hip_cards
from support.ck import ck_toolchain

SOURCE = Path(__file__).with_name("library.hip")


@pytest.fixture(scope="module")
def module():
    return kernelmatrix.compile(SOURCE, target="gfx942", device="emulator")


def line_of(words):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if words in line)


@pytest.mark.parametrize(
    ("name", "dtype", "step"),
    [("lib::bump<float, 3>", "f4", 3), ("lib::bump<int>", "i4", 1), ("::lib::bump< double , 2+3 >", "f8", 5)],
)
def test_an_array_is_changed_in_place(module, name, dtype, step):
    x = np.arange(4, dtype=dtype)
    module[name][1, 64](x, 2)
    assert x.tolist() == [step, 1 + step, 2, 3]
    assert (module.target, module.device) == ("gfx942", "emulator")


def test_a_python_number_takes_its_parameters_type(module):
    y = np.zeros(6)
    module["lib::numbers"][1, 1](y, True, -3, 65535, -(2**40), 2, 0.1)
    assert y.tolist() == [1, -3, 65535, -(2**40), 2, 0.1]


def test_an_int_serves_for_an_enum(module):
    y = np.zeros(1, "i4")
    module["lib::sign"][1, 1](y, -1)
    assert y[0] == -1


def test_an_overload_is_named_with_its_types(module):
    y = np.zeros(2, "i4")
    module["lib::fill(int*, int)"][1, 2](y, 7)
    assert y.tolist() == [7, 7]
    with pytest.raises(
        kernelmatrix.CompileError, match=r"is overloaded(.|\n)*lib::fill\(int\* y, int value\)"
    ):
        module["lib::fill"]


def test_a_kernel_may_be_named_like_the_function_that_it_calls(module):
    y = np.zeros(1, "f4")
    module["namesake"][1, 1](y, 2**40)
    assert y[0] == 2**40


def test_a_c_name_and_a_view_with_an_offset(module):
    y = np.zeros(5, "f4")
    module["plain"][1, 3](y[2:])
    assert y.tolist() == [0, 0, 0, 1, 2]


def test_a_strided_view_keeps_its_strides_and_its_gaps(module):
    x, y = np.arange(12, dtype="f4").reshape(3, 4), np.full((4, 5), -1, "f4")
    module["lib::twice_2d"][4, 64](x.T, y[:, :3], 1, 4, 5, 3)
    assert y.tolist() == [[*row, -1, -1] for row in (2 * x.T).tolist()]
    with pytest.raises(kernelmatrix.KernelFault, match="gap"):
        module["lib::twice_2d"][3, 64](x, y[:, :3], 4, 1, 5, 4)


def test_arrays_that_overlap_do_so_for_the_kernel(module):
    x = np.arange(4, dtype="f4")
    module["lib::twice"][1, 64](x, x, 4)
    assert x.tolist() == [0, 2, 4, 6]


def test_a_fault_names_the_source_line_and_where_it_ran(module):
    with pytest.raises(kernelmatrix.KernelFault, match=f"library.hip:{line_of('the copy')}") as caught:
        module["lib::copy"][1, 64](np.zeros(5, "f4"), np.zeros(4, "f4"), 5)
    assert caught.value.check == "out-of-bounds"
    assert "argument 2" in str(caught.value)
    assert "kernel: lib::copy" in str(caught.value)
    assert "emulator" in caught.value.__notes__[0]


def test_dynamic_lds_and_a_race_in_it(module):
    x = np.arange(128, dtype="f4")
    module["lib::reverse"][1, 128, 512](x, True)
    assert x.tolist() == list(range(127, -1, -1))
    with pytest.raises(kernelmatrix.KernelFault, match="lds"):
        module["lib::reverse"][1, 128, 512](x, False)


def test_a_read_only_array_is_not_written(module):
    x = np.zeros(4, "f4")
    x.flags.writeable = False
    with pytest.raises(kernelmatrix.KernelFault, match="input-written"):
        module["lib::bump<float>"][1, 64](x, 4)
    assert not x.any()


def test_each_module_has_its_own_variables():
    first, second = (kernelmatrix.compile(SOURCE, device="emulator") for _ in range(2))
    y, seen = np.zeros(1, "i4"), []
    for each in (first, first, second):
        each["lib::count"][1, 1](y)
        seen.append(int(y[0]))
    assert seen == [1, 2, 1]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ((np.zeros(4, "f4"),), r"parameter 2 \(int n\) has no argument"),
        ((np.zeros(4, "f4"), 1, 2), "2 is one argument too many"),
        ((np.zeros(4, "f4"), 0.5), r"parameter 2 \(int n\) takes a whole number"),
        ((np.zeros(4, "f4"), 2**31), r"parameter 2 \(int n\) takes a whole number"),
        ((np.zeros(4, "f4"), np.int64(1)), r"parameter 2 \(int n\) takes a number of type int32"),
        ((np.zeros(4, "f4"), np.float32(1)), r"parameter 2 \(int n\) takes a number of type int32"),
        ((4, np.zeros(4, "f4")), r"parameter 1 \(float\* x\) takes a pointer"),
        ((np.zeros(4), 4), r"parameter 1 \(float\* x\) takes an array of float32, and got one of float64"),
        (([1.0], 1), "argument 1 is a list"),
    ],
)
def test_a_wrong_argument_is_named(module, args, words):
    with pytest.raises(TypeError, match=words):
        module["lib::bump<float, 3>"][1, 64](*args)


def test_a_wrong_name_lists_the_kernels(module):
    with pytest.raises(kernelmatrix.CompileError) as caught:
        module["lib::bmup<float>"]
    for words in ('no kernel "lib::bmup<float>"', "lib::bump<class T, int step = 1>", "lib::copy", "plain"):
        assert words in str(caught.value)


def test_a_template_needs_its_arguments(module):
    with pytest.raises(kernelmatrix.CompileError, match="a template needs its arguments"):
        module["lib::bump"]


def test_a_name_is_never_more_than_a_name(module):
    with pytest.raises(ValueError, match="is not the name of a kernel"):
        module["plain; int x"]


def test_flags_reach_the_compiler_and_its_errors_come_back(tmp_path):
    source = tmp_path / "k.hip"
    source.write_text("__global__ void k(int* y) { *y = VALUE; }")
    y = np.zeros(1, "i4")
    kernelmatrix.compile(source, flags=["-DVALUE=5"], device="emulator")["k"][1, 1](y)
    assert y[0] == 5
    with pytest.raises(kernelmatrix.CompileError, match="VALUE"):
        kernelmatrix.compile(source, device="emulator")


def test_host_code_is_told_of_the_hip_toolchain(tmp_path):
    (tmp_path / "k.hip").write_text("__global__ void k() {}\nvoid run() { k<<<1, 1>>>(); }")
    with pytest.raises(kernelmatrix.CompileError, match='toolchain="hip"'):
        kernelmatrix.compile(tmp_path / "k.hip")


def test_the_hip_toolchain_has_the_whole_device_library(tmp_path):
    ck_toolchain()
    source = tmp_path / "k.hip"
    source.write_text(
        "#include <hip/hip_runtime.h>\n__global__ void k(double* x) { *x = lgamma(*x) + j0(0.0 * *x); }"
    )
    x = np.array([4.0])
    kernelmatrix.compile(source, toolchain="hip", device="emulator")["k"][1, 1](x)
    assert x[0] == pytest.approx(np.log(6) + 1, rel=1e-14)


def test_on_a_gpu(monkeypatch):
    with hip_cards.installed(monkeypatch):
        module, x = kernelmatrix.compile(SOURCE), np.zeros(4, "f4")
        module["lib::bump<float, 3>"][1, 64](x, 4)
        assert (module.device, x.tolist()) == (hip_cards.CARD, [3] * 4)
        with pytest.raises(kernelmatrix.KernelFault, match="outside argument 1"):
            module["lib::bump<float, 3>"][1, 64](x, 5)


def test_a_fault_names_each_line_that_warns_once(tmp_path):
    (tmp_path / "k.hip").write_text(
        "__global__ void k(int* x) {\n  x[0] = 1, x[20] = 2;\n  if (blockIdx.x) x[64] = 3;\n}"
    )
    kernel = kernelmatrix.compile(tmp_path / "k.hip", device="emulator")["k"]
    with pytest.raises(kernelmatrix.KernelFault, match="out-of-bounds") as raised:
        kernel[2, 1](np.zeros(64, np.int32))
    assert sum("also has a warning: same-value" in note for note in raised.value.__notes__) == 1
