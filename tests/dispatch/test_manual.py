import re

import pytest

from support.shared import ROOT


@pytest.mark.parametrize("page", ["dispatch.md", "compile.md"])
def test_the_python_examples_run(monkeypatch, page):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
