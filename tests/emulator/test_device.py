"""What lasts from one launch to the next, launches that go on, and what HIP refuses to launch."""

import gc
import struct

import numpy as np
import pytest

from support.cdna import Code, Fault, assemble, compile_hip, launch, transform

KERNELS = """KERNEL fill(int* y, int n) { if (TID < n) y[TID] = TID; }
KERNEL twice(const int* x, int* y) { y[TID] = 2 * x[TID]; }
KERNEL uniform(const int* x, int* y) { y[TID] = x[40]; }
DEVICE int calls;
KERNEL count(int* y) { y[0] = ++calls; y[1] = long(&calls) >> 20; }
KERNEL three_faults(const int* x, int* y) {
  SHARED int shared[128];
  shared[TID % 64] = TID;
  y[TID] = shared[TID % 64 + 64] + shared[x[0]];
  y[TID + 128] = shared[TID % 64 + 64 + x[0]] * 3;
}
KERNEL lost(const int* x, int* y) {
  SHARED int shared[64];
  if (x[0]) shared[x[1]] = 1;
  y[TID] = x[shared[TID] * 4096];
}
KERNEL hidden(const int*, int* y) { y[0] = ((const short*)__builtin_amdgcn_implicitarg_ptr())[32]; }
KERNEL nothing() {}
__attribute__((amdgpu_flat_work_group_size(1, 128))) KERNEL bounded() {}
"""
ONE, WAVE = (1, 1, 1), (64, 1, 1)


@pytest.fixture
def code():
    return Code(compile_hip(KERNELS))


class Memory:
    """The device's memory calls, as the HIP runtime makes them."""

    def __init__(self, device):
        self.device = device

    def allocate(self, size, name):
        return self.device.lib.km_allocate(self.device.handle, size, self.device.tag(name), True)

    def free(self, address, by="free()"):
        self.call("km_free", address, self.device.tag(by))

    def write(self, address, data):
        self.call("km_write", address, data, len(data))

    def read(self, address, size):
        self.call("km_read", data := self.device.ffi.new("uint8_t[]", size), address, size)
        return bytes(data)

    def copy(self, to, source, size):
        self.call("km_copy", to, source, size)

    def fill(self, address, pattern, size):
        self.call("km_fill", address, pattern, len(pattern), size)

    def count_uninitialised(self, address, size):
        return self.device.lib.km_count_uninitialised(self.device.handle, address, size)

    def call(self, function, *arguments):
        if getattr(self.device.lib, function)(self.device.handle, *arguments):
            raise Fault(self.device.finding(next(self.device.reports())))


@pytest.fixture
def device(code):
    return Memory(code.device)


def run(code, kernel, *words, **options):
    return code.launch(kernel, ONE, WAVE, struct.pack(f"<{len(words)}Q", *words), **options)


def ints(device, address, count=64):
    return np.frombuffer(device.read(address, 4 * count), np.int32).tolist()


def ints_array(count):
    return np.zeros(count, np.int32)


@pytest.mark.parametrize("sanitize", [True, False])
def test_one_launch_reads_what_another_wrote(code, device, sanitize):
    x, y = device.allocate(256, "x"), device.allocate(256, "y")
    run(code, "fill", x, 64, sanitize=sanitize)
    run(code, "twice", x, y)
    assert ints(device, y) == list(range(0, 128, 2))


@pytest.mark.parametrize(("kernel", "lane"), [("twice", 40), ("uniform", 0)])
def test_what_an_earlier_launch_left_out_is_uninitialised(code, device, kernel, lane):
    x, y = device.allocate(256, "x"), device.allocate(256, "y")
    run(code, "fill", x, 40)
    assert device.count_uninitialised(x, 256) == 96
    warnings = []
    run(code, kernel, x, y, warn=warnings.append)
    assert [(warning.check, warning.lane) for warning in warnings] == [("uninitialised-copy", lane)]
    assert device.count_uninitialised(y, 256) == 4 * (64 - lane)


def test_copies_carry_what_is_initialised(device):
    a, b = device.allocate(100, "a"), device.allocate(100, "b")
    device.write(a + 10, b"abc")
    device.fill(b, b"xy", 99)
    device.copy(b + 50, a + 8, 6)
    assert [device.count_uninitialised(b + at, 1) for at in range(49, 57)] == [0, 1, 1, 0, 0, 0, 1, 0]
    assert (device.read(b + 52, 3), device.read(b + 96, 3)) == (b"abc", b"xyx")
    device.copy(a + 11, a + 10, 5)
    assert (device.read(a + 10, 4), device.count_uninitialised(a, 100)) == (b"aabc", 96)


def test_a_copy_past_the_end_moves_nothing(device):
    a = device.allocate(8, "the table")
    with pytest.raises(
        Fault, match=r"(?s)out-of-bounds: the 5-byte destination.*byte 4 of the table \(8 bytes\)"
    ):
        device.write(a + 4, b"12345")
    assert device.count_uninitialised(a, 8) == 8


def test_freed_memory_is_remembered(code, device):
    x = device.allocate(256, "x")
    device.free(x, "the cleanup")
    assert device.allocate(256, "later") != x
    with pytest.raises(Fault, match=r"(?s)use-after-free.*k.hip:1.*of x \(256 bytes\), freed by the cleanup"):
        run(code, "fill", x, 64)
    with pytest.raises(Fault, match="use-after-free"):
        device.read(x, 4)
    with pytest.raises(Fault, match="bad-free: this memory is already free"):
        device.free(x)


def test_only_an_allocation_can_be_freed(code, device):
    for address in device.allocate(256, "x") + 4, code.module.address:
        with pytest.raises(Fault, match="bad-free: no allocation starts"):
            device.free(address)


def test_an_allocation_larger_than_32_bits_costs_only_what_is_touched(code, device):
    size = 5 << 30
    x = device.allocate(size, "x")
    run(code, "fill", x + size - 256, 64)
    assert ints(device, x + size - 256) == list(range(64))
    with pytest.raises(Fault, match="out-of-bounds") as caught:
        run(code, "fill", x + size - 252, 64)
    assert caught.value.lane == 63
    device.free(x)


def test_each_code_object_has_its_own_address_and_variables(code, device):
    other, y = Code(compile_hip(KERNELS)), device.allocate(8, "y")
    seen = []
    for which in code, other, code:
        which.launch("count", ONE, ONE, struct.pack("<Q", y))
        seen.append(ints(device, y, 2))
    assert [calls for calls, _ in seen] == [1, 1, 2]
    assert seen[0][1] == seen[2][1] != seen[1][1]


def test_an_unused_code_object_gives_up_its_place():
    gc.collect()
    assert len({Code(assemble("")).module.address for _ in range(5)}) == 1


def test_a_launch_goes_on_and_gives_each_cause_once():
    arguments = compile_hip(KERNELS), ints_array(1), ints_array(300)
    with pytest.raises(Fault) as caught:
        transform(*arguments, kernel="three_faults", threads=128)
    faults = [caught.value, *caught.value.later]
    assert caught.value.finished
    assert {fault.check for fault in faults} == {"lds-race", "uninitialised", "output-unwritten"}
    causes = [(fault.check, fault.at, fault.other) for fault in faults]
    assert len(set(causes)) == len(causes) < 8


def test_where_an_uninitialised_address_leads_is_not_a_second_fault():
    with pytest.raises(Fault, match="uninitialised: an address") as caught:
        transform(compile_hip(KERNELS), ints_array(64), kernel="lost")
    assert not caught.value.finished and not caught.value.later


def test_hip_always_says_three_axes():
    assert transform(compile_hip(KERNELS), ints_array(1), kernel="hidden", threads=1)[0] == 3


@pytest.mark.parametrize(
    ("grid", "block", "options", "message"),
    [
        ((0, 1, 1), WAVE, {}, r"a grid of \(0, 1, 1\) threads"),
        ((1, 1, -1), WAVE, {}, r"a grid of \(64, 1, -1\) threads"),
        ((1 << 26, 1, 1), WAVE, {}, r"each axis takes 1 to 2\*\*32 - 1"),
        ((1 << 80, 1, 1), WAVE, {}, "each axis takes"),
        (ONE, (0, 1, 1), {}, "a workgroup of"),
        (ONE, (129, 1, 1), {}, "the kernel takes 1 to 128"),
        (ONE, WAVE, {"lds": 65537}, "the target has 65536"),
        ((304 * 32 + 1, 1, 1), WAVE, {"cooperative": True}, "9728 can be resident"),
    ],
)
def test_what_hip_refuses(code, grid, block, options, message):
    with pytest.raises(Fault, match=f"bad-launch: .*{message}"):
        code.launch("bounded", grid, block, b"", **options)


def test_a_kernel_without_listed_arguments_takes_none(code):
    assert code.launch("nothing", ONE, WAVE, b"") == 1
    unlisted = assemble("").replace(b"\xa5.args", b"\xa5.argz")
    with pytest.raises(Fault, match=r"takes 0, since its metadata lists no \.args"):
        launch(unlisted, 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("threads", "lds", "expected"), [(64, 0, 32), (1024, 0, 2), (64, 20_000, 3), (64, 1 << 17, 0)]
)
def test_occupancy(code, threads, lds, expected):
    assert code.lib.km_occupancy(code.device.handle, code.module.kernel("nothing"), threads, lds) == expected


@pytest.mark.parametrize(("target", "units"), [("gfx90a", 110), ("gfx942", 304), ("gfx950", 256)])
def test_the_hardware_ids_tell_the_compute_units_apart(target, units):
    die = "s_mov_b32 s21, 0" if target == "gfx90a" else "s_getreg_b32 s21, hwreg(HW_REG_XCC_ID, 0, 4)"
    body = f"""s_getreg_b32 s20, hwreg(HW_REG_HW_ID, 8, 8)\n {die}\n s_pack_ll_b32_b16 s20, s20, s21
        v_mov_b32 v2, s20\n v_lshlrev_b32_e64 v1, 2, s2\n global_store_dword v1, v2, s[6:7]"""
    places = transform(assemble(body, target), ints_array(1000), groups=1000, threads=1)
    assert len(set(places)) == units
