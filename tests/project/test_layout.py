"""Imports run one way, and an editor can follow them."""

import ast
import json
import re
import subprocess
import sys

from support.shared import ROOT

#: A part imports only from the lines above its own.
LAYERS = [
    "_base _configs _kernels _softmax reference",
    "_code",
    "_model",
    "_rocm",
    "operation _device",
    "_space _build _coverage _torch",
    "_ops _results",
    "_suites pooling",
    "_run _dispatch nox",
    "_bench",
    "_cli __init__",
    "__main__",
]
DEPTH = {part: depth for depth, line in enumerate(LAYERS) for part in line.split()}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path}: a relative import"
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for words in ((start + alias.name).split(".") for alias in node.names):
                if words[0] == "kernelmatrix":
                    yield words[1]


def test_imports_run_one_way():
    wrong = []
    for path in (ROOT / "matrix").rglob("*.py"):
        own = path.relative_to(ROOT / "matrix").parts[0].removesuffix(".py")
        wrong += [
            f"{path} imports {part}"
            for part in imported_parts(path)
            if part != own and DEPTH[part] >= DEPTH[own]
        ]
    assert not wrong


def test_the_emulators_parts_include_one_way():
    order = ["base", "isa", "machine", "semantics", "observe", "api"]
    wrong = [
        f"{path} includes {name}"
        for depth, part in enumerate(order)
        for path in (ROOT / "emulator/src" / part).rglob("*.*")
        for name in re.findall(r'#include "(.*)"', path.read_text())
        if name.partition("/")[0] in order[depth + 1 :] and name != "api/kernelmatrix.h"
    ]
    assert not wrong


def test_pyright_resolves_every_import_of_kernelmatrix(tmp_path):
    folders = {"matrix": "", "reference": ".reference"}
    modules = [
        ".".join(
            [f"kernelmatrix{package}", *path.relative_to(ROOT / folder).with_suffix("").parts]
        ).removesuffix(".__init__")
        for folder, package in folders.items()
        for path in (ROOT / folder).rglob("*.py")
    ]
    lines = [*(f"import {module}" for module in modules), "import kernelmatrix.absent"]
    (tmp_path / "imports.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--project", ROOT, tmp_path / "imports.py"]
    found = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True).stdout)["generalDiagnostics"]
    assert [each["message"] for each in found] == ['Import "kernelmatrix.absent" could not be resolved']
