import math
import re

import numpy as np
import pytest

from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.pool import readers
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers import read_problems, text
from kernelmatrix.reference import pool
from support.naive_pool import pool_arguments
from support.shared import shared_folder

LOG = """\
Epoch 1: loss 2.31
MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 8 -c 3 -H 224 -W 224 -k 64
MIOpen(HIP): Command [Pooling_logging_cmd] ./bin/MIOpenDriver poolfp16 -M 0 \
--input 8x64x112x96,688128x10752x96x1 -y 3 -x 2 -p 1 -q 0 -v 2 -u 4 -m max -F 1 -t 1
n1 = 5, d2 = 7
[rank 0] MIOpen(HIP): Command [Pooling_logging_cmd] ./bin/MIOpenDriver poolfp16 -M 0 \
--input 8x64x112x96,688128x10752x96x1 -y 3 -x 2 -p 1 -q 0 -v 2 -u 4 -m max -F 0 -t 1
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "shapes").write_bytes(content if isinstance(content, bytes) else content.encode())
        return [str(problem) for problem in read_problems(tmp_path / "shapes")]

    return read


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("ic3ih8kh2", "n2_c3_i8x8_k2x2"),
        ("mb1ic3_iw8kw2sw2", "n1_c3_i1x8_k1x2_s1x2"),
        ("ic3_id8kd2dd1pd1", "n2_c3_i8x8x8_k2x2x2_d2x2x2_p1x1x1"),
        ("kw3iw9_kh2ih4_ic1_ic5_iw7", "n2_c5_i4x7_k2x3"),
        ('ic1ih4kh2_n"mb9 # sh2*3" # the name ends the shape', "n2_c1_i4x4_k2x2"),
        ("ic1iw8kw3sw2", "n2_c1_i1x8_k1x3_s1x2_p0x0:-1"),
        ("ic1iw8ow5kw4sw2", "n2_c1_i1x8_k1x4_s1x2_p0x2"),
        ("ic1iw8ow8kw4", "n2_c1_i1x8_k1x4_p0x1:2"),
        # Both divisions truncate towards zero.
        ("ic1iw8ow3kw3sw2", "n2_c1_i1x8_k1x3_s1x2_p0x0:-1"),
        ("ic1iw2kw3sw2", "n2_c1_i1x2_k1x3_s1x2_p0x0:1"),
        ("./benchdnn --pool -v1 --dt=f32, \\\n f16 --mb=7 --alg=avg_np ic3ih8kh2", "n7_c3_i8x8_k2x2_nopad"),
    ],
)
def test_benchdnn_shapes(read, line, problem):
    assert read(line) == [problem]


def test_benchdnn_options_last_through_included_files(read, tmp_path):
    (tmp_path / "inner").write_text("ic1iw4kw2\n--mb=5\n")
    assert read("--mb=0,3 --batch=inner --alg=max,avg_np ic2iw4kw2\n--reset ic3iw4kw2") == [
        "n2_c1_i1x4_k1x2",
        "n3_c1_i1x4_k1x2",
        "n5_c2_i1x4_k1x2",
        "n5_c2_i1x4_k1x2_nopad",
        "n2_c3_i1x4_k1x2",
    ]


def test_every_shared_shape_has_the_output_that_its_line_states(tmp_path):
    stated = 0
    for path in shared_folder("benchdnn").glob("shapes_*"):
        lines = [line for line in path.read_text().splitlines() if line and not line.startswith("#")]
        problems = []
        for line in lines:
            (tmp_path / "line").write_text(line)
            problems += read_problems(tmp_path / "line")
            for axis, out in dict(re.findall(r"o([dhw])(\d+)", line.partition("n")[0])).items():
                assert problems[-1].out["dhw".index(axis) - 3] == int(out), line
                stated += 1
        assert read_problems(path) == list(dict.fromkeys(problems))
    assert stated > 100


def test_huge_shapes_parse():
    problems = read_problems(shared_folder("benchdnn") / "shapes_large_pool")
    assert [math.prod(problem.input_shape) > 2**32 for problem in problems] == [True] * 5


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("pool", "n100_c3_i32x32_k3x3"),
        ("pool -n 2 -c 5 -H 9 -W 8 -y 3 -x 2 -p 1 -q 0 -v 2 -u 3 -m avg", "n2_c5_i9x8_k3x2_s2x3_p1x0_nopad"),
        ("pool -d 3 -n 1 -D 6 -H 7 -W 8 -Z 2 -s 2 -o 1 -m avg_in", "n1_c3_i6x7x8_k2x3x3_s2x1x1_p1x0x0"),
        ("poolfp16 --input 1x2x6x7x8,NDHWC --win_d 1 --pool_stride_w 2", "n1_c2_i6x7x8_k1x3x3_s1x1x2"),
        ("pool -W 1x2x4x5 -H 1x2x2x3 -D 1x2x4x5", "n1_c2_i4x5_k3x3"),
        ("??? -M 1 --input 1x2x4x5,40x20x5x1", "n1_c2_i4x5_k3x3"),
        ("pool --input '1x2x8x7' \\\n  -v 2 -u 2 -z same 2>&1 | tee log", "n1_c2_i8x7_k3x3_s2x2_p0:1x1"),
        ("pool --input 1x2x8x7 -p 1 -z valid # no padding", "n1_c2_i8x7_k3x3"),
        ("pool -n 1 -H 2 -W 2 -y 3 -x 3", "n1_c3_i2x2_k3x3_p0:1x0:1"),
        ("pool -n 1 -H 2 -W 9 -y 7 -p 1 -v 2 -m avg", "n1_c3_i2x9_k7x3_s2x1_p1:4x0_nopad"),
    ],
)
def test_miopen_commands(read, command, problem):
    assert read(f"$ /opt/rocm/bin/MIOpenDriver {command}\n") == [problem]


@pytest.mark.parametrize(("mode", "average"), [("avg", 10 / 4), ("avg_in", 10 / 9)])
def test_a_miopen_window_over_the_padded_input_gives_one_output(read, mode, average):
    problem = PoolProblem.parse(*read(f"MIOpenDriver pool -n 1 -c 1 -H 2 -W 2 -y 3 -x 3 -m {mode}"))
    y = pool(np.float64([1, 2, 3, 4]).reshape(1, 2, 2, 1), "avg", **pool_arguments(problem))
    assert y.ravel().tolist() == [average]


TENSORS = "src_f32::blocked:acdb:f0 dst_f32::blocked:acdb:f0 ws_undef::undef::f0"
SHAPE = "mb1ic64_ih112oh56kh3sh2dh0ph1_iw96ow47kw3sw2dw0pw0"


@pytest.mark.parametrize(
    "start",
    [
        "dnnl_verbose,exec,cpu,pooling",
        "onednn_verbose,exec,cpu,pooling_v2",
        "onednn_verbose,v1,primitive,exec,gpu:0,pooling",
        "onednn_verbose,v1,1693533460193.346924,primitive,create:cache_miss,cpu,pooling",
        "[rank 0] onednn_verbose,primitive,exec,cpu,pooling",
    ],
)
@pytest.mark.parametrize("wrap", ["", "\n    "])
def test_a_onednn_log_gives_its_poolings(read, start, wrap):
    log = f"""onednn_verbose,info,oneDNN v3.6.0 (commit 0)
onednn_verbose,v1,primitive,info,template:operation,engine,primitive,implementation,prop_kind
epoch 1
onednn_verbose,exec,cpu,convolution,jit:avx2,forward_inference,{TENSORS},,alg:convolution_direct,mb1_ic3oc8,1.5
{start},jit:avx2,forward_inference,{wrap}{TENSORS},attr-scratchpad:user ,{wrap}alg:pooling_max,{SHAPE},0.28
{start},ref:any,backward_data,{TENSORS},,alg:pooling_avg_exclude_padding,mb2ic3_iw9ow4kw2sw2dw1pw0
"""
    assert read(log) == ["n1_c64_i112x96_k3x3_s2x2_p1:0x0:-1", "n2_c3_i1x9_k1x2_s1x2_d1x2_nopad"]


def test_a_backslash_in_a_comment_joins_nothing(read):
    assert len(read("ic1iw2kw1 # C:\\\nic2iw2kw1")) == 2


def test_a_comment_that_names_the_driver_makes_no_log(read):
    shapes = "n1_c1_i4x4_k2 # from MIOpenDriver pool\nic3ih8kh2 # MIOpenDriver pool too\n"
    assert read(shapes) == ["n1_c1_i4x4_k2x2", "n2_c3_i8x8_k2x2"]
    with pytest.raises(UsageError, match="line 3"):
        read(shapes + "a typo")


def test_a_log_gives_each_pooling_once(read):
    assert read(LOG) == ["n8_c64_i112x96_k3x2_s2x4_p1x0"]


def test_formats_mix_and_nothing_is_lost(read):
    assert read(f"n0_c1_i2x2_k1 # ours\n{LOG}ic3ih8kh2\n# MIOpenDriver pool") == [
        "n0_c1_i2x2_k1x1",
        "n8_c64_i112x96_k3x2_s2x4_p1x0",
        "n2_c3_i8x8_k2x2",
    ]


@pytest.mark.parametrize("clean", ["# é\nn1_c1_i4x4_k2\nic3ih8kh2\n", "MIOpenDriver pool \\\n -n 2\n", LOG])
@pytest.mark.parametrize(
    "saved",
    [
        lambda s: s.encode("utf-8-sig"),
        lambda s: s.encode("cp1252"),
        lambda s: s.replace("\n", "\r\n"),
        lambda s: s.replace("\n", "\r"),
        lambda s: s.replace(" -x", "\n  -x"),
        lambda s: re.sub("pool|ic", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", s),
        lambda s: "\n\n\t" + s.replace("\n", " \t\n  ").rstrip(),
        lambda s: s.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
)
def test_files_as_people_save_them(read, clean, saved):
    assert read(saved(clean)) == read(clean)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("n1_c1_i4x4_k5", "the window spans 5 on H"),
        ("ResNet shapes", '"ResNet" is neither'),
        ("mb2ic3oc8ih4kh2", 'from "oc8ih4kh2" on'),
        ("ic3ih4kh2ph-1", 'from "ph-1" on'),
        ("mb2 ic3ih4kh2", "lacks ic"),
        ("ic3", "no spatial axis"),
        ("ic3ih4", "kh is missing"),
        ("ic3ih4kh2sh0", "sh is missing or 0"),
        ("ic3id4kd2ih4kh2", "both h and w"),
        ("ic3ih4kh9", "kh9 is larger"),
        ("ic3ih20oh2kh2", "left pad of -8"),
        ("--alg=mxa", 'Did you mean "max"'),
        ("--mb=two", '--mb is "two"'),
        ("--batch=absent", "absent: cannot be read"),
        ("--batch=shapes", "include itself"),
        ("onednn_verbose,exec,cpu,pooling,jit:avx2,forward_inference,src_f32", "Is the line cut short"),
        ("MIOpenDriver pool -n", "-n lacks its value"),
        ("MIOpenDriver pool -n $N", r'-n \(batchsize\) is "\$N"'),
        ("MIOpenDriver pool --inptu 1x1x4x4", 'Did you mean "--input"'),
        ("MIOpenDriver pool --input 4x4", "Write NxCxHxW"),
        ("MIOpenDriver pool -m mean", '-m: "mean" is not max'),
        ("MIOpenDriver pool -v 0 -z same", "the stride is 0"),
    ],
)
def test_a_bad_line_is_named(read, line, message):
    with pytest.raises(UsageError, match=f"shapes: line 3: .*{message}"):
        read(f"# shapes\n\n{line}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no pooling problem"),
        ("MIOpenDriver conv -n 1", "holds no pooling problem"),
        ("ic3ih8kh2".encode("utf-16"), "Save it as UTF-8"),
        ("ic1iw1kw1 ic2iw1kw1 ic3iw1kw1", "more than 2 problems"),
        ("#" * 100, "MiB, the limit"),
    ],
)
def test_a_bad_file_is_named(read, monkeypatch, content, message):
    monkeypatch.setattr(readers, "MAX_PROBLEMS", 2)
    monkeypatch.setattr(text, "MAX_CHARACTERS", 99)
    with pytest.raises(UsageError, match=f"shapes: .*{message}"):
        read(content)


@pytest.mark.parametrize("name", ["absent", "absent.onnx", "."])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(UsageError, match="cannot be read"):
        read_problems(tmp_path / name)
