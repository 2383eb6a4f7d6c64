"""ruff on all code, clang-format on all C++, and strict mypy on the source."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = Path(sys.executable).parent


def main() -> int:
    folders = ("emulator", "kernels", "examples", "matrix", "tests")
    native = [
        p
        for folder in folders
        for p in (ROOT / folder).rglob("*")
        if p.suffix in (".cpp", ".hpp", ".h", ".hip")
    ]
    scripts = [ROOT / "noxfile.py", *ROOT.glob("tools/*.py")]
    mypy: list[str | Path] = [
        TOOLS / "mypy",
        f"--config-file={ROOT / 'pyproject.toml'}",
        f"--cache-dir={ROOT / '.mypy_cache'}",
    ]
    commands: list[tuple[list[str | Path], Path]] = [
        ([TOOLS / "ruff", "check"], ROOT),
        ([TOOLS / "ruff", "format", "--check"], ROOT),
        ([TOOLS / "clang-format", "--dry-run", "--Werror", *native], ROOT),
        ([*mypy, "kernelmatrix", ROOT / "examples/softmax/softmax.py", *scripts], ROOT / "tools/editor"),
    ]
    return max([subprocess.run(command, cwd=folder).returncode for command, folder in commands])


if __name__ == "__main__":
    raise SystemExit(main())
