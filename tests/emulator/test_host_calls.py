"""printf, assert and malloc, from our stand-in headers and from ROCm's own headers and device library."""

from itertools import product

import numpy as np
import pytest

from kernelmatrix._base.paths import KERNELS as KERNEL_FOLDER
from support.cdna import Fault, compile_hip, transform
from support.programs import built, hipcc

SOURCE = r"""#include <hip/hip_runtime.h>
#include <cassert>
#define KERNEL extern "C" __attribute__((global)) void
KERNEL formats(const int* x, int* y) {
  y[0] = printf("%d %u %5x|%-4c|%lld %hhd %%\n", x[0] - 1, x[0] - 1, 255, 'q', -(1ll << 40), 257);
  printf("%.2f %e %s|%*d|%.*s|%s|\n", 1.5f, 1e300, "eight ch", -4, 7, 3, "abcdef", x[0] ? "a" : "");
}
KERNEL lanes(const int*, int* y) {
  const int n = blockIdx.x * blockDim.x + threadIdx.x;
  if (n % 3 == 0) printf("thread %d of a line that takes over one packet to send: %s\n", n, n % 2 ? "odd" : "even");
  y[n] = n;
}
KERNEL checked(const int* x, int* y) {
  assert(x[threadIdx.x] < 60);
  y[threadIdx.x] = 1;
}
KERNEL heap(const int* x, int* y) {
  volatile int* own = (int*)malloc(4 * (threadIdx.x + 1));
  for (int i = 0; i <= threadIdx.x; ++i) own[i] = i;
  y[threadIdx.x] = own[threadIdx.x + x[0]];
  free((void*)own);
  if (x[1]) y[threadIdx.x] = own[0];
  if (x[2]) free((void*)own);
}
"""


def stand_in(target):
    include = KERNEL_FOLDER / "include"
    source = "#undef KERNEL\n#line 1\n" + SOURCE
    return compile_hip(source, target, "-nostdinc", f"-I{include}", f"-isystem{include / 'hip/std'}")


def rocm(target):
    options = "-O2", "--cuda-device-only", "--no-gpu-bundle-output", "-c", "-x", "hip", "-"
    return built("calls.co", [*hipcc(target), *options], text=SOURCE).read_bytes()


@pytest.fixture(
    params=list(product((stand_in, rocm), ("gfx90a", "gfx942", "gfx1100", "gfx1201"))),
    ids=lambda p: f"{p[0].__name__}-{p[1]}",
)
def image(request):
    build, target = request.param
    return build(target)


def ints(count=64):
    return np.zeros(count, np.int32)


def test_conversions(image, capfd):
    [written] = transform(image, ints(1), kernel="formats", threads=1)
    first = "-1 4294967295    ff|q   |-1099511627776 1 %\n"
    assert capfd.readouterr().out == first + "1.50 1.000000e+300 eight ch|7   |abc||\n"
    assert written == len(first)


def test_each_lane_prints_its_own_line(image, capfd):
    transform(image, ints(300), kernel="lanes", groups=3, threads=100)
    lines = [line.split() for line in capfd.readouterr().out.splitlines()]
    assert sorted((int(words[1]), words[-1]) for words in lines) == [
        (n, ("even", "odd")[n % 2]) for n in range(0, 300, 3)
    ]


def test_a_failed_assert_gives_its_text(image):
    assert transform(image, ints(), kernel="checked").all()
    with pytest.raises(Fault, match=r"trap: .*:14: .*x\[threadIdx.x\] < 60"):
        transform(image, np.arange(64, dtype=np.int32), kernel="checked")
    assert transform(image, ints(), kernel="checked").all()


def test_malloc(image):
    assert transform(image, ints(), kernel="heap").tolist() == list(range(64))


@pytest.mark.parametrize(("flag", "kind"), [(0, "out-of-bounds"), (1, "use-after-free"), (2, "bad-free")])
def test_each_block_from_the_stand_in_malloc_is_watched(flag, kind):
    with pytest.raises(Fault, match=rf"(?s){kind}.*memory from malloc\(\)"):
        transform(stand_in("gfx942"), np.int32(np.arange(64) == flag), kernel="heap")
