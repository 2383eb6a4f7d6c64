"""Compiled kernels give NumPy's results on every target, with the sanitizers silent."""

import ml_dtypes
import numpy as np
import pytest

from kernelmatrix._code.amdgpu import Image
from kernelmatrix._device.emulator.module import Region
from support.cdna import FIRST_ADDRESS, TARGETS, Code, assemble, compile_hip, launch, transform

KERNELS = """
KERNEL scale(const float* x, float* y, int n) {
  int i = GROUP * __builtin_amdgcn_workgroup_size_x() + TID;
  if (i < n) y[i] = x[i] * 2 + 1;
}
KERNEL geometry(const int*, int* y) {
  int x = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + TID;
  int row = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  int z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
  y[(z * __builtin_amdgcn_grid_size_y() + row) * __builtin_amdgcn_grid_size_x() + x] = z * 10000 + row * 100 + x;
}
KERNEL tree(const int* x, int* y) {
  extern SHARED int part[];
  part[TID] = x[GROUP * 256 + TID];
  for (int step = 128; step; step /= 2) {
    sync();
    if (TID < step) part[TID] += part[TID + step];
  }
  if (TID == 0) y[GROUP] = part[0];
}
KERNEL collatz(const int* x, int* y) {
  int steps = 0;
  for (long n = x[TID]; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
  y[TID] = steps;
}
KERNEL on_stack(const int* x, int* y) {
  int table[300];
  for (int i = 0; i < 300; ++i) table[(i * 7 + TID) % 300] = i;
  y[TID] = table[x[TID]];
}
KERNEL in_registers(const int* x, int* y, int n) {
  Vector<int, 32> table = x[TID];
  for (int i = 0; i < n; ++i) table[i * 5 % 32] += i;
  y[TID] = table[n];
}
DEVICE __attribute__((noinline)) int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
DEVICE int negate(int n) { return -n; }
DEVICE int (*functions[])(int) = {fibonacci, negate};
KERNEL calls(const int* x, int* y) { y[TID] = functions[TID % 2](x[TID]); }
DEVICE __attribute__((noinline)) void bump(int* anywhere) { *anywhere += 1; }
KERNEL flat(const int* x, int* y) {
  SHARED int shared[64];
  int own = shared[TID] = y[TID] = x[TID];
  bump(TID % 3 == 0 ? &own : TID % 3 == 1 ? &shared[TID] : &y[TID]);
  y[TID] = y[TID] + 10 * shared[TID] + 100 * own;
}
KERNEL histogram(const int* x, float* y) {
  SHARED int bins[8];
  if (TID < 8) bins[TID] = 0;
  sync();
  __atomic_fetch_add(&bins[x[GROUP * 128 + TID]], 1, __ATOMIC_RELAXED);
  sync();
  if (TID < 8) __atomic_fetch_add(&y[TID], float(bins[TID]), __ATOMIC_RELAXED);
}
DEVICE int launches;
KERNEL counter(const int*, int* y) { y[0] = ++launches; }
template <class T> DEVICE void divide(const T* x, T* y) { int i = GROUP * 64 + TID; y[i] = x[2 * i] / x[2 * i + 1]; }
KERNEL divide16(const _Float16* x, _Float16* y) { divide(x, y); }
KERNEL divide32(const float* x, float* y) { divide(x, y); }
KERNEL divide64(const double* x, double* y) { divide(x, y); }
KERNEL ranged(const int* x, Vector<unsigned, 4>* y, int bytes) {
  auto buffer = __builtin_amdgcn_make_buffer_rsrc((void*)x, 0, bytes, 0x20000);
  y[TID] = __builtin_amdgcn_raw_buffer_load_b128(buffer, 16 * TID, 0, 0);
}
KERNEL product(const _Float16* x, float* y) {
  Vector<_Float16, 4> a, b;
  for (int i = 0; i < 4; ++i) a[i] = x[TID % 32 * 8 + TID / 32 * 4 + i];
  for (int i = 0; i < 4; ++i) b[i] = x[256 + (TID / 32 * 4 + i) * 32 + TID % 32];
  Vector<float, 16> d = __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, Vector<float, 16>(1), 0, 0, 0);
  for (int r = 0; r < 16; ++r) y[(r / 4 * 8 + TID / 32 * 4 + r % 4) * 32 + TID % 32] = d[r];
}
"""


@pytest.fixture(params=TARGETS)
def image(request):
    return compile_hip(KERNELS, request.param)


def ints(*shape):
    return np.zeros(shape, np.int32)


@pytest.mark.parametrize("sanitize", [True, False])
def test_partial_waves_and_workgroups(image, sanitize):
    x = np.arange(250, dtype=np.float32)
    y = transform(image, x, None, 250, kernel="scale", groups=3, threads=100, sanitize=sanitize)
    assert np.array_equal(y, x * 2 + 1)


def test_three_axes_and_hidden_arguments(image):
    y = transform(image, ints(1), ints(8, 9, 10), kernel="geometry", groups=(2, 3, 2), threads=(5, 3, 4))
    z, row, x = np.indices(y.shape)
    assert np.array_equal(y, z * 10000 + row * 100 + x)


def test_barriers_and_dynamic_lds(image):
    x = np.arange(512, dtype=np.int32) ** 2
    y = transform(image, x, ints(2), kernel="tree", groups=2, threads=256, lds=1024)
    assert np.array_equal(y, x.reshape(2, -1).sum(axis=1))


def test_divergent_loops(image):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    y = transform(image, np.arange(1, 65, dtype=np.int32), kernel="collatz")
    assert y.tolist() == [steps(n) for n in range(1, 65)]


def test_scratch(image):
    assert Image(image).kernels["on_stack"].resources["scratch"] >= 1200
    x = np.arange(128, dtype=np.int32) * 2
    y = transform(image, x, kernel="on_stack", threads=128)
    assert np.array_equal((y * 7 + np.arange(128)) % 300, x)


def test_indexed_registers(image):
    x = np.arange(64, dtype=np.int32)
    assert np.array_equal(transform(image, x, None, 20, kernel="in_registers"), x + 4)


def test_recursion_and_function_pointers(image):
    x = np.arange(64, dtype=np.int32) % 9
    fibonacci = np.array([0, 1, 1, 2, 3, 5, 8, 13, 21])
    assert np.array_equal(transform(image, x, kernel="calls"), np.where(np.arange(64) % 2, -x, fibonacci[x]))


def test_flat_addresses_reach_each_space(image):
    x = np.arange(64, dtype=np.int32)
    assert np.array_equal(transform(image, x, kernel="flat"), 111 * x + np.array([100, 10, 1])[x % 3])


def test_atomics(image):
    x, y = np.random.default_rng(1).integers(0, 8, 384, np.int32), np.zeros(8, np.float32)
    launch(image, (x, "read"), (y, "readwrite"), kernel="histogram", groups=3, threads=128)
    assert np.array_equal(y, np.bincount(x))


def test_device_variables_last_as_long_as_the_code_object(image):
    y = ints(1)
    regions = [Region("y", FIRST_ADDRESS, y.view(np.uint8), "write")]
    for _ in range(2):
        code = Code(image)
        for count in (1, 2):
            code.launch("counter", (1, 1, 1), (1, 1, 1), FIRST_ADDRESS.to_bytes(8, "little") * 2, regions)
            assert y[0] == count


@pytest.mark.parametrize("width", [16, 32, 64])
def test_division_rounds_correctly_over_the_whole_range(image, width):
    count = 1 << 17
    x = np.frombuffer(np.random.default_rng(width).bytes(count * width // 4), f"f{width // 8}")
    y = transform(image, x, np.zeros(count, x.dtype), kernel=f"divide{width}", groups=count // 64)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(y, x[::2] / x[1::2])


def test_a_buffer_load_past_its_range_gives_zeros(image):
    x = np.arange(1, 102, dtype=np.int32)
    y = transform(image, x, ints(256), x.nbytes, kernel="ranged")
    assert np.array_equal(y, np.pad(x, (0, 155)))


def test_matrix_product(image):
    x = np.random.default_rng(2).integers(-8, 8, 512).astype(np.float16)
    y = transform(image, x, np.zeros((32, 32), np.float32), kernel="product")
    assert np.array_equal(y, x[:256].reshape(32, 8) @ x[256:].reshape(8, 32) + 1)


def test_unoptimised_code():
    x = np.arange(64, dtype=np.int32)
    y = transform(compile_hip(KERNELS, "gfx90a", "-O0"), x, kernel="flat")
    assert np.array_equal(y, 111 * x + np.array([100, 10, 1])[x % 3])


def test_preloaded_arguments():
    image = compile_hip(
        KERNELS.split("KERNEL geometry")[0], "gfx942", "-mllvm", "-amdgpu-kernarg-preload-count=16"
    )
    x = np.arange(64, dtype=np.float32)
    assert np.array_equal(transform(image, x, None, 64, kernel="scale"), x * 2 + 1)


COPY = "global_load_dword v2, v1, s[4:5]\n s_waitcnt vmcnt(0)\n {}\n global_store_dword v1, v2, s[6:7]"


@pytest.mark.parametrize(
    ("mode", "expected"), [(3, [2, 1 << 22]), (2, [0, 1 << 22]), (1, [0, 0]), (0, [0, 0])]
)
def test_denormal_modes(mode, expected):
    body = COPY.format(f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {mode}\n v_mul_f32 v2, 0.5, v2")
    assert transform(assemble(body), np.array([4, 1 << 23], np.uint32), threads=2).tolist() == expected


def test_a_kernel_can_change_its_rounding():
    body = COPY.format("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3\n v_cvt_f32_u32 v2, v2")
    y = transform(assemble(body), np.uint32([2**32 - 1]), np.zeros(1, np.float32), threads=1)
    assert y[0] == 2**32 - 256


@pytest.mark.parametrize(("target", "expected"), [("gfx942", 0x22220000), ("gfx942:sramecc-", 0x22221111)])
def test_a_d16_load_keeps_the_other_half_only_without_ecc(target, expected):
    body = COPY.format("global_load_short_d16_hi v2, v1, s[4:5] offset:4\n s_waitcnt vmcnt(0)")
    x = np.array([0x1111, 0x2222], np.int32)
    assert transform(assemble(body, target), x, ints(1), threads=1)[0] == expected


def test_executed_lists_only_what_was_reached():
    code = Code(assemble("s_branch 1\n s_sleep 1"))
    code.launch("k", (1, 1, 1), (1, 1, 1), bytes(16), [])
    assert list(code.executed())[-2:] == ["s_branch 1", "s_endpgm"]


TILE = """
KERNEL k(const Vector<ELEMENT, 4>* factors, Vector<float, 16>* sums) {
  sums[TID] = MULTIPLY(factors[TID], factors[64 + TID], sums[TID], 0, 0, 0);
}
"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "element", "name"), [(np.float16, "_Float16", "f16"), (ml_dtypes.bfloat16, "short", "bf16_1k")]
)
def test_one_extreme_factor_changes_no_other_column_of_a_product(dtype, element, name, target):
    """Tiles of moderate numbers take a shorter way, which must round as the long one does."""
    multiply = f"-DMULTIPLY=__builtin_amdgcn_mfma_f32_32x32x8{name}"
    image, rng = compile_hip(TILE, target, f"-DELEMENT={element}", multiply), np.random.default_rng(0)
    for spread in range(40):
        factors = (rng.normal(size=(128, 4)) * 2.0 ** rng.uniform(-spread / 3, spread / 4, (128, 4))).astype(
            dtype
        )
        factors[rng.random((128, 4)) < 0.1] = 0
        short = (rng.normal(size=(64, 16)) * 2.0 ** rng.uniform(-spread, spread, (64, 16))).astype(np.float32)
        long = short.copy()
        launch(image, (factors, "read"), (short, "readwrite"))
        factors[64, 0] = np.inf
        launch(image, (factors, "read"), (long, "readwrite"))
        assert not np.isfinite(long[::32]).any()
        short[::32] = long[::32] = 0
        assert short.tobytes() == long.tobytes()


def test_scaling_a_double_rounds_once():
    code = compile_hip("""
KERNEL k(const double* x, double* y, const int* power) {
  const int i = GROUP * 64 + TID;
  y[i] = __builtin_amdgcn_ldexp(x[i], power[i]);
}""")
    rng, count = np.random.default_rng(7), 1 << 16
    x = rng.integers(0, 2**64, count, np.uint64).view(np.float64)
    x[::8], x[1::8] = rng.integers(1, 2**52, count // 8).view(np.float64), 1.5
    x[np.isnan(x)] = np.inf
    # Half of them land among the denormals, where a second rounding would show.
    to_denormals = rng.integers(-1080, -1018, count) - np.frexp(x)[1]
    power = np.where(rng.random(count) < 0.5, to_denormals, rng.integers(-3200, 3200, count)).astype(np.int32)
    power[:16] = [-(2**31), 2**31 - 1] * 8
    got = np.zeros_like(x)
    launch(code, (x, "read"), (got, "write"), (power, "read"), groups=count // 64)
    with np.errstate(over="ignore"):
        assert got.tobytes() == np.ldexp(x, power).tobytes()
