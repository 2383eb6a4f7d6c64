"""The emulator, and the model that judges its other products, give what an MI300X gave."""

import json

import numpy as np
import pytest
from proofs.bench import Case, run_cases
from proofs.isa.matrix import Form, input_places, laid_out, output_places, register_text
from proofs.isa.matrix_rounding import rule_for
from proofs.tools import report

from support.shared import shared_folder


def _floats(words):
    return np.array([int(word, 16) for word in words.split()], np.uint32).view(np.float32)


@pytest.fixture(scope="module")
def captures():
    cases = json.loads((shared_folder("mfma") / "cdna3_mfma_captures.json").read_text())["cases"]
    assert len(cases) == 204
    return [(case["instruction"], *(_floats(case[key]) for key in "abcd")) for case in cases]


def _everywhere(name, a, b, c, d):
    """Every row of A and every column of B is the capture's, so every result is."""
    form = Form.of(name, "gfx942")
    lines, outputs = (form.blocks, form.size), output_places(form.blocks, form.size, 4)
    inputs = input_places(*lines, form.depth)
    given = {
        "v0": laid_out(np.tile(c, (*lines, form.size)), outputs, np.float32),
        "v32": laid_out(np.tile(a, (*lines, 1)), inputs, form.a_type),
        "v40": laid_out(np.tile(b, (*lines, 1)), inputs, form.b_type),
    }
    texts = [register_text(*item) for item in given.items()]
    expected = np.broadcast_to(d.view(np.uint32), given["v0"].shape)
    return Case(f"{name} {', '.join(texts)}, {texts[0]}", given, {"v0": expected})


def test_the_emulator(captures):
    problems, opcodes = run_cases([_everywhere(*capture) for capture in captures], "gfx942")
    report(problems)
    assert len(opcodes) == 20


def test_the_model(captures):
    results = [rule_for(Form.of(name, "gfx942"), "gfx942")(a, b, c[0]) for name, a, b, c, _ in captures]
    assert [result.tobytes() for result in results] == [d.tobytes() for *_, d in captures]
