"""`kernelmatrix ck-builder`, called as Composable Kernel's CMake calls its own builder."""

import json
import subprocess

import pytest

from support.ck import ck_include, ck_toolchain
from support.shared import shared_folder

NAME, TILE, TRAITS = (
    "pool_fp16_2d_max_idx_nonan_128x1_1x1_128x1_2x1",
    "128x1_1x1_128x1_2x1",
    "max_true_false_2d",
)

#: Uses each name that CK's test takes from the two headers.
USER = """
#include <vector>
struct PoolTestParams2D { int n, h, w, c, window[2], stride[2], dilation[2], pads[4]; };
#include "test_params.hpp"
static_assert(POOLING_DIM == 2 && std::string_view(KERNEL_NAME) == "%s");
static_assert(SelectedKernel::kOutputIndex && !SelectedKernel::Problem::kPropagateNan);
static_assert(SelectedKernel::Shape::Block_M == 128 && SelectedKernel::Shape::ThreadTile_M == 2);
static_assert(std::is_same_v<std::tuple<InDataType, OutDataType, ComputeDataType, IndexDataType, ReduceOpType>,
                             std::tuple<_Float16, _Float16, float, int, ck_tile::ReduceOp::Max>>);
float run(ck_tile::PoolHostArgs<TensorShape, WindowShape>& args) {
  return CONFIG_TEST_PARAMS[0].n * SelectedKernel::launch(args, ck_tile::stream_config{});
}
"""


@pytest.fixture
def builder(cli, tmp_path):
    def run(*arguments, config=None, expect=0):
        given = ("--config_json", shared_folder("ck") / f"{config}.json") if config else ()
        return cli(
            "ck-builder",
            "--working_path",
            tmp_path / "w",
            "--datatype",
            "fp16",
            *given,
            *arguments,
            expect=expect,
        )

    return run


def test_the_kernel_list_is_cks(builder, tmp_path):
    builder("--list_kernels", config="comprehensive_coverage_config")
    theirs = (shared_folder("ck") / "comprehensive_fp16_kernel_list.txt").read_bytes()
    assert (tmp_path / "w/pool_kernel_list.txt").read_bytes() == theirs
    assert (tmp_path / "w/pool_kernel_count.txt").read_text() == "504"


def test_each_line_of_the_list_gives_the_header_that_gen_individual_wrote(builder, tmp_path):
    builder("--list_kernels", "--gen_individual", "--num_workers", 4)
    lines = (tmp_path / "w/pool_kernel_list.txt").read_text().splitlines()
    assert len(lines) == len({path.read_text() for path in tmp_path.glob("w/*.hpp")}) == 160
    for name, tile, traits in (line.split("|") for line in lines[::7]):
        header = tmp_path / f"w/pooling_single_{name}.hpp"
        text = header.read_text()
        header.unlink()
        builder("--gen_single", "--kernel_name", name, "--tile_config", tile, "--trait_combo", traits)
        assert header.read_text() == text


def test_an_unchanged_file_keeps_its_time(builder, tmp_path):
    times = []
    for _ in range(2):
        builder("--gen_single", "--tile_config", TILE, "--trait_combo", TRAITS)
        times.append((tmp_path / f"w/pooling_single_{NAME}.hpp").stat().st_mtime_ns)
    assert times[0] == times[1]


def test_problems_are_written_in_the_order_of_cks_structs(builder, tmp_path):
    problems = [
        "n1_c2_i30x40_k5x6_s7x8_d3x4_p9:10x11:12",
        "n1_c2_i3x4x5_k1x2x3_p6:7x8:9x10:11",
        "n1_c1_i5x5_k2_s2_ceil",
    ]
    (tmp_path / "my.json").write_text(json.dumps({"test_params": {"problems": problems}}))
    assert "cannot express it: n1_c1_i5x5_k2x2_s2x2_ceil" in builder(
        "--config_json", tmp_path / "my.json", "--test_params"
    )
    flat, deep, either = ((tmp_path / f"w/test_params{end}.hpp").read_text() for end in ("_2d", "_3d", ""))
    assert flat.endswith(
        "2D> CONFIG_TEST_PARAMS = {\n    {1, 30, 40, 2, 5, 6, 7, 8, 3, 4, 9, 10, 11, 12},\n};\n"
    )
    assert "{1, 3, 4, 5, 2, 1, 2, 3, 1, 1, 1, 1, 1, 1, 6, 7, 8, 9, 10, 11}" in deep
    assert all(table.partition("\n")[2] in either for table in (flat, deep))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to write"),
        (("--list_kernels", "--config_json", "absent.json"), "absent.json"),
        (("--gen_single", "--tile_config", TILE), "needs --tile_config and --trait_combo"),
        (("--gen_single", "--tile_config", "128x1", "--trait_combo", TRAITS), '"128x1" is not'),
        (("--gen_single", "--tile_config", TILE, "--trait_combo", "max_yes_no_2d"), '"max_yes_no_2d" is not'),
        (("--gen_single", "--tile_config", TILE, "--trait_combo", "avg_true_true_2d"), "needs reduce_op max"),
        (
            ("--gen_single", "--tile_config", TILE, "--trait_combo", TRAITS, "--kernel_name", "../x"),
            f"give {NAME}",
        ),
    ],
)
def test_a_mistake_gets_a_sentence_and_no_file(builder, tmp_path, arguments, message):
    assert message in builder(*arguments, expect=2)
    assert not (tmp_path / "w").exists()


def test_a_generated_header_compiles_against_cks_headers(builder, tmp_path):
    include, toolchain = ck_include(), ck_toolchain()
    builder("--gen_individual", "--test_params", config="simple_test_config")
    (tmp_path / "w/user.hip").write_text(USER % NAME)
    arguments = (
        *toolchain.flags,
        f"-I{include}",
        "-include",
        f"pooling_single_{NAME}.hpp",
        "-S",
        "user.hip",
        "-o-",
    )
    done = subprocess.run(
        [*toolchain.compiler, *arguments], cwd=tmp_path / "w", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert ".amdhsa_kernel _ZN7ck_tile6kentry" in done.stdout
