"""gfx1250's named barriers, clusters, tensor moves and high registers. Each wrong kernel has a right twin."""

import numpy as np
import pytest

from support.cdna import Fault, assemble, compile_hip, launch, reports, transform

TARGET = "gfx1250"
# A wave's script has one word for each step. N is a barrier or a tile of LDS, and M a count of members.
_STEPS = {
    "init": "s_mov_b32 m0, {1} << 16 | {0}\n s_barrier_init m0",
    "join": "s_barrier_join {0}",
    "signal": "s_barrier_signal {0}",
    "recount": "s_mov_b32 m0, {1} << 16 | {0}\n s_barrier_signal m0",
    "wait": "s_barrier_wait 1",
    "leave": "s_barrier_leave",
    "arrive": "s_barrier_signal -1",
    "depart": "s_barrier_wait -1",
    "sync": "s_barrier_signal -1\n s_barrier_wait -1",
    "send": "ds_store_b32 v3, v0 offset:128 * {0}",
    "write": "ds_store_b32 v3, v0 offset:128 * {0}\n s_wait_dscnt 0",
    "fetch": "ds_load_b32 v4, v3 offset:128 * {0}",
    "read": "ds_load_b32 v4, v3 offset:128 * {0}\n s_wait_dscnt 0\n global_store_b32 v1, v4, s[6:7]",
    "drain": "s_wait_dscnt 0",
    "load": "s_mov_b32 s9, 128 * {0}\n tensor_load_to_lds s[8:11], s[12:19]",
    "store": "s_mov_b32 s9, 128 * {0}\n tensor_store_from_lds s[8:11], s[12:19]",
    "tensors": "s_wait_tensorcnt {0}",
    "set": "s_mov_b32 s{0}, {1}",
    "async": "v_add_nc_u32 v5, 128 * {0}, v3\n global_load_async_to_lds_b32 v5, v3, s[4:5]",
    "asyncs": "s_wait_asynccnt {0}",
    "loads": "s_wait_loadcnt_dscnt 0",
    "off": "v_mov_b32 v3, 0x7fffffff",
    "end": "s_endpgm",
}
# One row of 32 dwords, from the first pointer.
_DESCRIPTOR = [1, 0, "s4", "s5", 2 << 16, 32 << 16, 1 << 16, 32 << 16, 1, 32, 0, 0]


def run_scripts(scripts, groups=1):
    """The checks that report, and what each wave has read last."""
    lines = [f"s_mov_b32 s{8 + n}, {word}" for n, word in enumerate(_DESCRIPTOR)]
    lines.append("v_and_b32 v3, 124, v1\n v_readfirstlane_b32 s20, v0")
    for wave, script in enumerate(scripts := scripts.split("|")):
        steps = (word.split(":") for word in script.split())
        lines += [f"s_cmp_lg_u32 s20, {32 * wave}\n s_cbranch_scc1 next{wave}"]
        lines += [*(_STEPS[name].format(*numbers) for name, *numbers in steps), f"s_endpgm\n next{wave}:"]
    x, y = np.arange(1000, 1032, dtype=np.uint32), np.zeros((len(scripts), 32), np.uint32)
    found = reports(
        assemble("\n".join(lines), TARGET), (x, "readwrite"), (y, "readwrite"), threads=y.size, groups=groups
    )
    return sorted({each.check for each in found} - {"skipped-barrier", "uninitialised"}), y


_RELAY = "init:1:1 init:2:1 sync {} | join:1 sync {} | join:2 sync {}"
_PAIR = "init:1:{} sync {} | join:1 sync {}"
_LEAVING = "init:1:{} join:1 sync signal:1 | join:1 sync {} | join:1 sync wait {}"
_STALE = "init:1:1 init:2:1 join:2 sync wait write:0 signal:1 | join:1 sync signal:1 {} signal:2 wait read:0"
_DIAMOND = """init:1:1 init:2:1 init:3:{} init:4:1 join:4 sync write:0 signal:1 wait write:1 signal:2
    | join:1 sync wait signal:3 signal:4 | join:2 sync wait signal:3 | join:3 sync wait read:0 read:1"""
_ROUNDS = (
    "init:1:1 init:2:2 join:2 sync"
    + " write:0 signal:1 wait" * 3
    + " | join:1 sync"
    + " wait read:0 signal:2" * 3
)
_EXIT = "init:1:1 sync arrive write:0 signal:1 depart | join:1 sync {} wait end | sync sync read:0"


@pytest.mark.parametrize(
    ("scripts", "check"),
    [
        (_RELAY.format("write:0 signal:1", "wait signal:2", "wait read:0"), None),
        (_RELAY.format("send:0 signal:1 drain", "wait signal:2", "wait read:0"), "lds-in-flight"),
        (_RELAY.format("write:0 signal:1", "signal:2 wait", "wait read:0"), "lds-race"),
        (_RELAY.format("write:0 signal:1", "wait signal:2", "read:0 wait"), "lds-race"),
        (_RELAY.format("write:0 signal:1", "wait read:0", "signal:2 wait read:0"), "lds-race"),
        (_RELAY.format("fetch:0 drain signal:1", "wait signal:2", "wait write:0"), None),
        (_RELAY.format("fetch:0 signal:1 drain", "wait signal:2", "wait write:0"), "lds-in-flight"),
        (_PAIR.format(2, "write:0 signal:1 write:1 signal:1", "wait read:0 read:1"), None),
        (_PAIR.format(1, "write:0 signal:1 write:1 signal:1", "wait read:0 read:1"), "lds-race"),
        (_PAIR.format(1, "sync write:0 signal:1", "signal:1 join:1 sync wait read:0"), None),
        (_PAIR.format(1, "sync write:0 signal:1", "signal:1 join:0 join:1 sync wait read:0"), None),
        (_PAIR.format(2, "signal:1 init:1:2 write:0 signal:1 signal:1", "wait read:0"), None),
        (_PAIR.format(3, "signal:1 write:0 recount:1:2", "wait read:0"), None),
        (_PAIR.format(2, "write:0 signal:1", "wait read:0"), "endless-loop"),
        (_LEAVING.format(2, "write:0 leave", "read:0"), None),
        (_LEAVING.format(3, "signal:1 write:0 leave", "read:0"), None),
        (_LEAVING.format(3, "signal:1 leave write:0", "read:0"), "lds-race"),
        (_LEAVING.format(2, "fetch:0 drain leave", "write:0"), None),
        (_LEAVING.format(2, "fetch:0 leave drain", "write:0"), "lds-in-flight"),
        (_STALE.format("wait"), None),
        (_STALE.format(""), "lds-race"),
        (_STALE.format("init:1:1"), "lds-race"),
        (_DIAMOND.format(2), None),
        (_DIAMOND.format(1), "lds-race"),
        (_ROUNDS + " | join:1 sync" + " wait read:0 signal:2" * 3, None),
        (_ROUNDS + " | join:1 sync" + " wait signal:2 read:0" * 3, "lds-race"),
        (_EXIT.format(""), "barrier"),  # no race, but one wave passes fewer barriers
        (_EXIT.format("sync"), "lds-race"),
        ("signal:1 | end", "barrier"),
    ],
)
def test_a_named_barrier_orders_the_waves_that_use_it(scripts, check):
    assert run_scripts(scripts)[0] == ([check] if check else [])


@pytest.mark.parametrize(
    ("scripts", "check"),
    [
        ("load:0 tensors:0 read:0", None),
        ("load:0 read:0", "missing-wait"),
        ("load:0 loads asyncs:0 read:0", "missing-wait"),
        ("load:0 tensors:0 sync | sync read:0", None),
        ("load:0 tensors:0 | read:0", "lds-race"),
        ("load:0 sync sync | sync read:0 sync", "missing-wait"),
        ("load:0 load:1 tensors:1 sync sync | sync read:0 sync", None),
        ("load:0 load:1 tensors:1 sync sync | sync read:1 sync", "missing-wait"),
        ("write:0 store:0 tensors:0 sync | sync write:0", None),
        ("write:0 store:0 sync sync | sync write:0 sync", "missing-wait"),
        ("send:0 store:0 tensors:0", "missing-wait"),
        ("write:0 store:0 load:0 tensors:0 read:0", None),
        # A descriptor that is empty, or whose tile is, still takes its turn on the counter.
        ("load:0 set:8:0 load:1 tensors:1 read:0", None),
        ("load:0 set:8:0 load:1 tensors:2 read:0", "missing-wait"),
        ("load:0 set:15:0 load:1 tensors:1 read:0", None),
        ("load:0 set:13:0 store:1 tensors:1 read:0", None),
        ("load:8 tensors:0", "out-of-bounds"),
        ("write:0 off send:0 async:0 drain asyncs:0", None),
        ("async:0 async:1 asyncs:1 read:0", None),
        ("async:0 async:1 asyncs:1 read:1", "missing-wait"),
        ("async:0 loads tensors:0 read:0", "missing-wait"),
    ],
)
def test_tensor_and_asynchronous_moves_have_counters_of_their_own(scripts, check):
    assert run_scripts(scripts)[0] == ([check] if check else [])


def test_a_tile_has_zeros_beyond_its_tensor_and_leaves_its_padding_alone():
    padded = 2 << 16 | 1 << 20 | 2 << 22 | 3 << 25  # four dwords after each eight
    checks, read = run_scripts(f"write:0 set:12:{padded} set:13:{12 << 16} load:0 tensors:0 read:0")
    row = [*range(1000, 1008), *range(8, 12), *range(1008, 1012), 0, 0, 0, 0, *range(20, 24), *[0] * 8]
    assert (checks, read[0].tolist()) == ([], row)


def test_a_tile_of_three_dimensions_goes_to_lds_and_back():
    source = """KERNEL k(const short* x, short* y) {
      SHARED short tile[2 * 3 * 5];
      const auto place = [](const void* p) { return Vector<int, 4>{1, 0, int(long(p)), int(long(p) >> 32)}; };
      const Vector<int, 8> sizes = {1 << 16, 7 << 16, 4 << 16, 5 << 16, 3 | 2 << 16, 7, 28 << 16, 0};
      const Vector<int, 4> depth = {2, 0, 0, 0};
      asm volatile("tensor_load_to_lds %0, %2, %3, %3\\n tensor_store_from_lds %1, %2, %3, %3\\n s_wait_tensorcnt 0"
                   :: "s"(place(x)), "s"(place(y)), "s"(sizes), "s"(depth), "v"(tile));
    }"""
    x = np.arange(56, dtype=np.int16).reshape(2, 4, 7)
    y, expected = np.zeros_like(x), np.zeros_like(x)
    expected[:, :3, :5] = x[:, :3, :5]
    launch(compile_hip(source, TARGET), (x, "read"), (y, "readwrite"), threads=32)
    assert y.tolist() == expected.tolist()


_CLUSTER = """extern "C" __attribute__((global, cluster_dims(2, 2, 1))) void k(int* board, int* y) {
  const int x = __builtin_amdgcn_workgroup_id_x(), row = __builtin_amdgcn_workgroup_id_y(), own = 4 * row + x;
  board[own * 32 + TID] = 100 * __builtin_amdgcn_cluster_id_x() + __builtin_amdgcn_cluster_workgroup_flat_id();
  RELEASE;
  __builtin_amdgcn_s_cluster_barrier();
  ACQUIRE;
  y[own * 32 + TID] = board[(own ^ OTHER) * 32 + TID];
}"""


def run_cluster(other=5, release="cluster", acquire="cluster", groups=(4, 2, 1), **options):
    fences = [
        f'-D{name}=__builtin_amdgcn_fence(__ATOMIC_{name}, "{scope}")'
        for name, scope in (("RELEASE", release), ("ACQUIRE", acquire))
    ]
    board, y = np.zeros((2, 2, 4, 32), np.int32)
    image = compile_hip(_CLUSTER, TARGET, f"-DOTHER={other}", *fences)
    found = reports(image, (board, "readwrite"), (y, "write"), groups=groups, threads=32, **options)
    return [each.check for each in found], y[..., 0].tolist()


@pytest.mark.parametrize("reordered", [False, True])
def test_the_workgroups_of_a_cluster_meet_at_its_barrier(reordered):
    assert run_cluster(reordered=reordered) == ([], [[3, 2, 103, 102], [1, 0, 101, 100]])


def test_a_clusters_barrier_needs_fences_and_orders_no_other_cluster():
    assert run_cluster(release="wavefront")[0] == ["missing-fence"]
    assert run_cluster(acquire="wavefront")[0] == ["missing-fence"]
    assert run_cluster(other=2)[0] == ["global-race"]
    assert run_cluster(groups=(3, 2, 1))[0] == ["bad-launch"]


def test_a_kernel_may_keep_values_in_a_thousand_registers():
    source = """extern "C" __attribute__((global, amdgpu_flat_work_group_size(32, 32))) void k(const int* x, int* y) {
      Vector<int, 4> held[240];
      _Pragma("unroll") for (int i = 0; i < 240; ++i) held[i] = ((const volatile Vector<int, 4>*)x)[32 * i + TID];
      _Pragma("unroll") for (int i = 0; i < 240; ++i)
        ((volatile Vector<int, 4>*)y)[32 * i + TID] = held[239 - i] * 3 + held[i];
    }"""
    x = np.arange(240 * 128, dtype=np.int32).reshape(240, 128)
    assert (transform(compile_hip(source, TARGET), x, threads=32) == 3 * x[::-1] + x).all()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "s_set_vgpr_msb 0xc0\n global_load_b32 v2, v1, s[4:5]\n s_set_vgpr_msb 3\n v_mov_b32 v3, v2",
            "v770 is used while",
        ),
        (
            "global_load_b128 v[254:257], v1, s[4:5]\n s_set_vgpr_msb 1\n v_mov_b32 v3, v1",
            "v257 is used while",
        ),
        ("s_set_vgpr_msb 0xc0\n v_mov_b32 v100, 0", "beyond the 800 VGPRs"),
        ("s_set_vgpr_msb 1\n s_branch on\n on: v_mov_b32 v3, v1", "other banks of registers"),
    ],
)
def test_the_checks_follow_the_banks_of_registers(body, words):
    buffers = [(np.zeros(256, np.int32), "readwrite") for _ in range(2)]
    with pytest.raises(Fault, match=words):
        launch(assemble(body, TARGET, 800), *buffers, threads=32)


_PRODUCT = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0\n"


@pytest.mark.parametrize(
    ("first", "second", "needed"),
    [
        (_PRODUCT, "v_mov_b32 v2, v8", 4),
        (_PRODUCT, "v_mov_b32 v16, 0", 4),
        (_PRODUCT, "v_wmma_f32_16x16x32_f16 v[32:39], v[8:15], v[24:31], 0", 5),
        (_PRODUCT, "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]", 0),
        ("v_exp_f32 v2, v1\n", "v_mov_b32 v3, v2", 1),
    ],
)
def test_other_instructions_do_not_wait_for_a_wmma_or_a_transcendental(first, second, needed):
    buffers = [(np.zeros(256, np.int32), "readwrite") for _ in range(2)]
    for gap in range(max(needed - 1, 0), needed + 1):
        found = reports(assemble(first + "v_nop\n" * gap + second, TARGET), *buffers, threads=32)
        assert [each.check for each in found] == ["wait-states"] * (gap < needed)


def test_a_flat_address_reaches_a_lanes_own_scratch():
    source = """DEVICE __attribute__((noinline)) void fill(int* p, int n) { for (int i = 0; i < 4; ++i) p[i] = n + i; }
    KERNEL k(const int* x, int* y) { int own[4]; fill(own, 10 * TID); y[TID] = own[x[TID]]; }"""
    x = np.arange(64, dtype=np.int32) % 4
    assert transform(compile_hip(source, TARGET), x).tolist() == (10 * np.arange(64) + x).tolist()
