"""The one environment that the checkout's nox sessions share. It uses the standard library alone."""

import fcntl
import subprocess
import sys
import tomllib
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def environment(group: str | None = None) -> str:
    """A Python with this checkout installed, and with one of pyproject.toml's dependency groups."""
    installed = find_spec("kernelmatrix")
    if (
        not group
        and installed
        and installed.origin
        and Path(installed.origin).resolve().is_relative_to(ROOT / "matrix")
    ):
        return sys.executable
    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    folder = ROOT / ".nox" / "kernelmatrix"
    python = folder / "bin" / "python"
    wanted = {"project": ["--editable", f"{ROOT}[cuda]"]}
    if group:
        wanted[group] = tomllib.loads(project)["dependency-groups"][group]
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / "kernelmatrix.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not python.exists() or not (folder / "project.installed").exists():
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
        for name, requirements in wanted.items():
            stamp, state = folder / f"{name}.installed", f"{ROOT}\n{project}"
            if stamp.exists() and stamp.read_text(encoding="utf-8") == state:
                continue
            # On stderr, because `nox -l --json` owns stdout.
            print(f"installing the {name} dependencies into {folder}", file=sys.stderr)
            if subprocess.run(
                [python, "-m", "pip", "install", "-qq", *requirements], stdout=sys.stderr
            ).returncode:
                raise SystemExit(4)
            stamp.write_text(state, encoding="utf-8")
    return str(python)
