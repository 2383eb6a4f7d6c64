import json

import pytest
from jsonschema import Draft202012Validator

from kernelmatrix._ops.pool.operation import Pool
from kernelmatrix._space.schema import config_schema
from support.shared import ROOT, shared_folder

CLEAN = """{
  "datatypes": ["fp16"],
  "tile_config": {"block_m": {"values": [128, 256]}, "block_n": {"values": [1]}},
  "trait_config": {"reduce_op": {"values": ["max"]}, "pooling_dim": {"values": ["2d"]}},
  "test_params": {"problem_sizes_2d": [{"N": 1, "H": 8, "W": 8, "C": 4, "Y": 2, "X": 2}]}
}"""


@pytest.fixture
def listing(cli, tmp_path):
    def run(content, *more, expect=0):
        path = tmp_path / "my.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("list", "--config", path, *more, expect=expect)

    return run


def test_the_shipped_schema_is_the_one_that_configs_are_checked_with():
    shipped = json.loads((ROOT / "configs/schema.json").read_bytes())
    assert shipped == config_schema(Pool()), "run: kernelmatrix schema > configs/schema.json"
    Draft202012Validator.check_schema(shipped)


@pytest.mark.parametrize("name", ["default", "smoke", "full", "fast"])
def test_an_editor_accepts_the_shipped_configs(name):
    Draft202012Validator(config_schema(Pool())).validate(
        json.loads((ROOT / f"configs/{name}.json").read_bytes())
    )


def test_an_editor_accepts_cks_configs():
    configs = list(shared_folder("ck").glob("*.json"))
    assert len(configs) == 3
    for path in configs:
        Draft202012Validator(config_schema(Pool())).validate(json.loads(path.read_bytes()))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"max"', '"MAX"').replace('"2d"', '"2D"').replace("fp16", " FP16"),
        CLEAN.replace("128,", "128.0,").replace('"H": 8', '"H": 8.0'),
        CLEAN.replace("[128, 256]", "[128, 256, 128]"),
        CLEAN.replace('"datatypes"', '"_note": 1, "_note": {"a": 1, "a": 2}, "version": 1, "datatypes"'),
        CLEAN.replace('{"values": [128, 256]}', '{"min": 128, "max": 384, "step": 128, "exclude": [384]}'),
    ],
    ids=["bom", "utf-16", "crlf", "case", "floats", "repeats", "comments", "range"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(listing, saved):
    assert listing(saved) == listing(CLEAN) != ""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '"max"',
            '"max", "mxa"',
            'reduce_op.values[1]: "mxa" is not max, min, avg or sum. Did you mean "max"?',
        ),
        ('"fp16"', '"fp61"', 'datatypes[0]: "fp61" is not fp16, bf16'),
        ('"datatypes"', '"targets": ["gfx943"], "datatypes"', 'targets[0]: "gfx943" is not gfx90a'),
        ('"block_n"', '"blok_n"', 'tile_config: unknown key "blok_n". Did you mean "block_n"?'),
        ('"block_n"', '"block_m"', 'tile_config: the key "block_m" is a duplicate'),
        ('"tile_config"', '"tile_cfg"', 'top level: unknown key "tile_cfg". Did you mean "tile_config"?'),
        ('"values": [1]', '"value": [1]', 'tile_config.block_n: unknown key "value". Did you mean "values"?'),
        ('"values": [1]', '"values": []', "tile_config.block_n.values: the list is empty"),
        ('"values": [1]', '"min": 1', 'tile_config.block_n: an axis needs "values", or "min" and "max"'),
        ('"values": [1]', '"values": [1], "max": 2', '"values" or a range, not both'),
        ('"values": [1]', '"min": 4, "max": 2', "tile_config.block_n: the range 4 to 2 leaves no value"),
        ('"values": [1]', '"min": 1, "max": 2, "step": 0', "block_n.step: 0 is too small"),
        ('"values": [1]', '"min": 1, "max": 2000000000', "2,000,000,000 values, over the limit of 4,096"),
        ('{"values": [1]}', "[1]", 'block_n: [1] is not an object in { }, such as {"values": [...]}'),
        ("128,", '"128",', 'values[0]: "128" is not a whole number'),
        ("128,", "128.5,", "values[0]: 128.5 is not a whole number"),
        ("128,", "true,", "values[0]: true is not a whole number"),
        ("128,", "NaN,", "values[0]: NaN is not a whole number"),
        ("256]", "256,]", "line 3, column 51: not valid JSON"),
        (
            '"Y": 2',
            '"Y": 9',
            "test_params.problem_sizes_2d[0]: the window spans 9 on H, more than the padded",
        ),
        ('"Y": 2', '"y": 2', 'problem_sizes_2d[0]: unknown key "y". Did you mean "Y"?'),
        ('"Y": 2, ', "", 'problem_sizes_2d[0]: "Y" is missing'),
        ('"N": 1', '"N": 1e30', "problem_sizes_2d[0]: N is"),
        ('"N": 1, "H": 8', '"N": 1000000000, "H": 1000000000', "elements, over the limit of"),
        ('"datatypes"', '"version": 2, "datatypes"', "version: 2 is not 1"),
        ('"datatypes"', '"version": "1", "datatypes"', "Write a number, without quotes"),
        ('["fp16"]', "[" * 100 + "]" * 100, "nested over 32 deep"),
        ('["fp16"]', "[" * 100_000, "nested over 32 deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_file_place_and_cure(listing, old, new, message):
    assert old in CLEAN
    printed = listing(CLEAN.replace(old, new), expect=2)
    assert "my.json: " in printed
    assert message in printed


def test_too_many_combinations_are_refused_before_they_are_expanded(listing):
    wide = {axis: {"min": 1, "max": 4000} for axis in ("block_m", "block_n", "warp_m", "warp_n")}
    assert "over the limit of 100,000,000" in listing(json.dumps({"tile_config": wide}), expect=2)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "not valid JSON"), (b'{"_": "\xe9"}', "Save it as UTF-8")]
)
def test_a_file_that_is_no_json_is_named(listing, content, message):
    assert message in listing(content, expect=2)


def test_a_missing_file_is_not_replaced_by_defaults(cli):
    assert "absent.json: No such file" in cli("list", "--config", "absent.json", expect=2)


def test_include_adds_each_combination_once(listing):
    include = '"include": [{"block_m": [256, 512], "dtype": ["fp16", "fp32"]}, {"block_m": 512}], "datatypes"'
    names = listing(CLEAN.replace('"datatypes"', include)).split()
    assert len(set(names)) == len(names)
    assert {(name.split("_")[1], name.split("_")[6]) for name in names} == {
        ("fp16", "128x1"),
        *((dtype, block) for dtype in ("fp16", "fp32") for block in ("256x1", "512x1")),
    }
