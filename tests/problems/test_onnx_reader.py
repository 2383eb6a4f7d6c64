import sys

import onnx
import onnx.parser
import pytest

from kernelmatrix._base.errors import Missing, UsageError
from kernelmatrix._ops.pool.readers import read_problems
from support.sample_files import ONNX_MODEL, onnx_bytes


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "model.onnx").write_bytes(content)
        return [str(problem) for problem in read_problems(tmp_path / "model.onnx")]

    return read


def test_shapes_are_inferred_through_a_network(read):
    assert sorted(read(onnx_bytes(ONNX_MODEL))) == [
        "n1_c8_i16x12_k3x3_s2x2_p1:0x1:0",
        "n1_c8_i1x12_k1x2_d1x3",
        "n1_c8_i4x3_k2x2",
        "n1_c8_i4x3_k4x3",
        "n1_c8_i8x6_k3x3_s2x2_ceil_nopad",
    ]


def test_weights_stored_apart_are_not_needed(tmp_path):
    model = onnx.parser.parse_model(ONNX_MODEL)
    model.graph.initializer.append(onnx.helper.make_tensor("w", 1, [8, 3, 3, 3], bytes(864), raw=True))
    onnx.save(
        model, tmp_path / "big.ONNX", save_as_external_data=True, location="weights", size_threshold=800
    )
    (tmp_path / "weights").unlink()
    assert len(read_problems(tmp_path / "big.ONNX")) == 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("N, 3, 32, 24", "N, 3, H, 24", 'MaxPool node "b": .* all but the batch fixed'),
        ("= Conv", "= vendor.Conv", "cannot be inferred"),
        ("SAME_LOWER", "SAME", 'auto_pad "SAME" is not'),
        ("ceil_mode = 1", "pads = [1, 1]", "pads has 2 values, but 2 spatial axes need 4"),
        ("[2], dilations = [3]", "[9], dilations = [3]", "the window spans 25"),
    ],
)
def test_a_bad_node_is_named(read, old, new, message):
    with pytest.raises(UsageError, match=message):
        read(onnx_bytes(ONNX_MODEL.replace(old, new)))


def test_a_file_that_is_no_model(read):
    for content in (onnx_bytes(ONNX_MODEL)[:200], b"version 1\noid sha256:00\nsize 9\n"):
        with pytest.raises(UsageError, match="not a valid ONNX model"):
            read(content)


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(Missing, match=r"kernelmatrix\[onnx\]"):
        read(b"")
