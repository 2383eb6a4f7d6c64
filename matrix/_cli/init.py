"""Start a matrix in your own repository: a noxfile, a config, a kernel, an operation and a GitHub workflow.

The kernel is a row softmax, to be replaced with yours, unless you bring a kernel, an operation or a suite.
A file that exists is never changed.

examples:
  kernelmatrix init
  kernelmatrix init my-kernels
  kernelmatrix init --kernel src/saxpy.hip
  kernelmatrix init --suite tests/suite.json
"""

import argparse
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import jinja2

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._cli.draft import draft_of

_FOLDER = "kernel_tests"
_EXAMPLE = ("softmax.py", "softmax.hip", "softmax.json")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__), keep_trailing_newline=True)
_WORKFLOW = ".github/workflows/kernelmatrix.yml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="default: the current folder")
    own = parser.add_mutually_exclusive_group().add_argument
    own("--suite", type=Path, metavar="FILE", help="start from this suite, which lies in the folder")
    own("--operation", type=Path, metavar="FILE.py", help="or from this operation, with its kernel")
    own(
        "--kernel",
        type=Path,
        metavar="FILE",
        help="or from the first kernel here, with a draft of its operation",
    )


def run(options: argparse.Namespace) -> Exit:
    root: Path = options.folder
    noxfile = _noxfile_name(root)
    nox = "nox" if noxfile == "noxfile.py" else f"nox -f {noxfile}"
    source = _installed_from(distribution("kernelmatrix").read_text("direct_url.json"))
    own, drafted = _own_start(options), {}
    if options.kernel:
        draft = draft_of(options.kernel)
        text = _TEMPLATES.get_template("operation.py.jinja").render(draft, source=f"../{own[1]}")
        own = ["--operation", f"{_FOLDER}/check_{draft['name']}.py"]
        drafted[own[1]] = text
    contents = {**_contents(noxfile, nox, source, own), **drafted}
    for name in contents:
        for parent in (root / name).parents:
            if (parent.exists() or parent.is_symlink()) and not parent.is_dir():
                raise UsageError(f"{parent} is not a folder, so {name} has no place. Nothing was written.")
    written = [name for name, text in contents.items() if _create(root / name, text)]
    if _WORKFLOW in written and (not source or source.startswith(("file:", "git+file:"))):
        print(
            "\nA hosted runner cannot reach this installation's source. For the workflow, set the repository\n"
            "variable KERNELMATRIX_SOURCE to a URL that pip can install kernelmatrix from."
        )
    enter = f"cd {shlex.quote(str(root))} && " if root != Path() else ""
    first = f"Fill in each TODO of {own[1]}. Then run it" if drafted else "Run it"
    print(f"\n{first}: {enter}{nox} -s test-gfx942")
    return Exit.PASSED


def _own_start(options: argparse.Namespace) -> list[str]:
    """As options of `kernelmatrix test`, from the folder. Empty for the example."""
    if not (
        name := next((name for name in ("suite", "operation", "kernel") if getattr(options, name)), None)
    ):
        return []
    option, given, root = f"--{name}", getattr(options, name), options.folder.resolve()
    if not given.is_file() or not given.resolve().is_relative_to(root):
        raise UsageError(f"{option}: {given} is no file in {root}, where CI would look for it.")
    # Such a path is plain text in Python, in YAML and in a shell alike.
    if not re.fullmatch(r"\w[\w./-]*", path := given.resolve().relative_to(root).as_posix(), re.ASCII):
        raise UsageError(f"{option}: a workflow cannot take the name {path!r}. Use letters, digits and ./_-")
    return [option, path]


def _noxfile_name(root: Path) -> str:
    """A repository's own noxfile stays as it is, and ours goes beside it."""
    theirs = root / "noxfile.py"
    taken = theirs.is_file() and b"declare_sessions" not in theirs.read_bytes()
    return "noxfile_kernelmatrix.py" if taken else theirs.name


def _installed_from(direct_url: str | None) -> str:
    """The URL that pip recorded (PEP 610), as pip takes it again. A bare name could be anyone's on PyPI."""
    if not direct_url:
        return ""
    record = json.loads(direct_url)
    url, fragments = record["url"], []
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if digest := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={digest}")
    if "subdirectory" in record:
        fragments.append(f"subdirectory={record['subdirectory']}")
    # Quotes, braces and spaces are escaped, so the URL cannot end the workflow's string or start an expression.
    return quote(f"{url}#{'&'.join(fragments)}" if fragments else url, safe=":/@+%#=&?")


def _contents(noxfile: str, nox: str, source: str, own: Sequence[str] = ()) -> Mapping[str, str]:
    example = files("kernelmatrix._softmax")
    values = {
        "nox": nox,
        "source": source,
        "own": own,
        "operation": f"{_FOLDER}/softmax.py",
        "config": f"{_FOLDER}/softmax.json",
    }
    return {
        noxfile: _TEMPLATES.get_template("noxfile.py.jinja").render(values),
        **{f"{_FOLDER}/{name}": (example / name).read_text(encoding="utf-8") for name in _EXAMPLE if not own},
        ".gitignore": "__pycache__/\n.nox/\nkernelmatrix-results/\nkernelmatrix-repro/\n",
        _WORKFLOW: _TEMPLATES.get_template("workflow.yml.jinja").render(values),
    }


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        print(f"kept  {path}, which exists")
        return False
    print(f"wrote {path}")
    return True
