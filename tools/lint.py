"""ruff on all code, clang-format on all C++, and strict mypy on the source."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = Path(sys.executable).parent


def stage_package() -> Path:
    """mypy cannot follow setuptools' package-dir, so it gets the package as an install lays it out."""
    stage = ROOT / ".mypy_cache" / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, folder in settings["tool"]["setuptools"]["package-dir"].items():
        shutil.copytree(ROOT / folder, stage.joinpath(*package.split(".")))
    return stage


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
        ([*mypy, "kernelmatrix", *scripts], stage_package()),
    ]
    return max([subprocess.run(command, cwd=folder).returncode for command, folder in commands])


if __name__ == "__main__":
    raise SystemExit(main())
