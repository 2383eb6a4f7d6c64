"""What users bring to `--operation gemm`, short of compiling: configs, names and other tools' lines."""

import json

import pytest

from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.gemm.operation import CkGemm
from kernelmatrix._space.config import load_problems
from support.cli import kernelmatrix

NAME = "fp16_rcr_{}compv3_cshuffle_intrawave_False_False_False_False_64x64x64_2x2x1_16x16x16"


def problems_in(folder, text):
    (folder / "log.txt").write_bytes(text.encode())
    return list(map(str, load_problems(folder / "log.txt", CkGemm(None))))


def test_the_lines_of_three_tools_are_problems(tmp_path):
    text = (
        "\ufeff$ ./bin/ckProfiler gemm 1 1 1 1 0 5 3840 4096 1024 -1 -1 -1\r\n"
        "ckProfiler gemm_universal 1 0 1 1 0 1 16 32 64 -1 -1 -1 4\n"
        "ckProfiler conv_fwd 1 1 1\n"
        "Best Perf: 1.19 ms\n"
        "# rocblas-bench -f gemm -m 9\n"
        "./rocblas-bench -f gemm_ex --transposeA N -m 1 \\\n  -n 2 -k 3 --alpha 1\n"
        "./rocblas-bench -f axpy -n 7\n"
        "hipblaslt-bench --api_method c --sizem 5 --sizek=6\n"
    )
    assert problems_in(tmp_path, text) == [
        "m=3840,n=4096,k=1024",
        "m=16,n=32,k=64,split_k=4",
        "m=1,n=2,k=3",
        "m=5,n=128,k=6",
    ]
    assert problems_in(tmp_path, "m=1,n=2,k=3") == ["m=1,n=2,k=3"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ckProfiler gemm 1 1", "takes 13 arguments"),
        ("rocblas-bench -f gemm -m $M", 'm is "\\$M", and not a number'),
        ("hipblaslt-bench -m 0", "m is 0"),
        ("hipblaslt-bench --yaml sizes.yaml", "in another file"),
    ],
)
def test_a_line_without_its_sizes_is_refused(tmp_path, line, words):
    with pytest.raises(UsageError, match=f"line 2: .*{words}"):
        problems_in(tmp_path, f"\n{line}")


def test_the_names_of_cks_targets_spell_an_instance_out():
    values = CkGemm(None).parse_name(f"gemm_{NAME.format('')}")
    for alias in f"benchmark_gemm_{NAME.format('')}", f"test_gemm_tile_engine_{NAME.format('small_config_')}":
        assert values and CkGemm(None).parse_name(alias) == values


def test_a_large_config_is_recognised_and_each_cell_has_its_own_rejections(tmp_path):
    config = {"tile_config": {"warp_tile_k": {"values": [16, 32]}}}
    (tmp_path / "gemm.json").write_text(json.dumps(config))
    listed = kernelmatrix("_cells", '["--config", "gemm.json"]', "[]", "[]", cwd=tmp_path).stdout
    summaries = [cell["summary"].replace(",", "").split() for cell in json.loads(listed)["gfx942"]["cells"]]
    assert len({int(words[2]) + int(words[4]) for words in summaries}) == 1  # each has as many combinations
    assert len({words[4] for words in summaries}) > 1 and int(summaries[0][4]) > 20_000
