"""Named kernels, several launches and `kernelmatrix.compile` on a real GPU."""

import subprocess

import numpy as np
import pytest

import kernelmatrix
from kernelmatrix import reference
from kernelmatrix._code.files import find_kernel, images_for
from kernelmatrix.operation import CodeObject
from support import cli
from support.shared import ROOT

LIBRARY = ROOT / "tests/operations/library.hip"


def test_the_examples_pass(gpu, tmp_path):
    examples = (
        f"--operation={ROOT / 'examples' / name}" for name in ("nchw_pool", "pool_backward", "softmax")
    )
    cli.kernelmatrix("test", *examples, "--target", gpu.card.arch, "-j", 4, "--out", tmp_path, cwd=tmp_path)
    assert {(row["status"], row["device"]) for row in cli.results(tmp_path)} == {("passed", gpu.name)}


def test_compile(gpu):
    module = kernelmatrix.compile(LIBRARY, target=gpu.card.arch)
    x, y = np.arange(12, dtype="f4").reshape(3, 4), np.full((4, 5), -1, "f4")
    module["lib::bump<float, 2>"][1, 64](x, 12)
    module["lib::twice_2d"][4, 64](x.T, y[:, :3], 1, 4, 5, 3)
    assert module.device == gpu.name
    assert y.tolist() == [[2 * column + 4, 2 * column + 12, 2 * column + 20, -1, -1] for column in range(4)]
    with pytest.raises(kernelmatrix.KernelFault, match="outside argument 1"):
        module["lib::bump<float, 2>"][1, 64](x, 13)
    with pytest.raises(TypeError, match=r"parameter 2 \(int"):
        module["lib::bump<float, 2>"][1, 64](x, 0.5)


@pytest.mark.parametrize("form", ["-cubin", "-fatbin", "-c", "-shared"])
def test_the_files_that_nvcc_makes(gpu, tmp_path, form):
    if gpu.card.arch != "sm_90":
        pytest.skip("needs an NVIDIA GPU")
    options = "-x", "cu", "-std=c++20", "-arch=sm_90", "-Xcompiler=-fPIC", f"-I{ROOT}/kernels/include", form
    subprocess.run(["nvcc", *options, LIBRARY, "-o", tmp_path / "built"], check=True)
    code = CodeObject.from_file(tmp_path / "built", "lib::bump<float, 3>")
    assert find_kernel(images_for("sm_90", code.image), code.symbol)[1] == "_ZN3lib4bumpIfLi3EEEvPT_i"


@pytest.mark.parametrize(("op", "index"), [("avg", False), ("max", True)])
def test_one_large_image_under_torch_compile(op, index):
    torch = pytest.importorskip("torch")
    x = reference.round_to(np.random.default_rng(0).integers(0, 2, (1, 512, 512, 32)), "fp16")
    options = {"window": 512, "return_index": index}
    got = torch.compile(lambda x: kernelmatrix.pool(x + 0, op, **options), fullgraph=True)(
        torch.tensor(x).cuda()
    )
    expected = reference.pool(x, op, **options)
    for ours, right in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours.cpu().numpy(), right)
