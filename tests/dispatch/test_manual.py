import re

from support.shared import ROOT


def test_the_python_examples_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "dispatch.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})
