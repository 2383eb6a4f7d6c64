"""The README and the manual do what they say.

A page's blocks run in order, in one folder:

- In a `console` block each `$ ` line runs, and must print the lines shown below it. `...` stands for any others.
  It must exit 0, unless `$ echo $?` follows with another status.
- A `python` block that starts with an import is a program. One that starts with `# NAME.py` is saved as that file.
- The commands in all other blocks, which may need a GPU or the reader's own files, are only parsed.
"""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import dataclass

import pytest

from kernelmatrix._cli import _parser
from kernelmatrix._cli.nox_call import parse_call
from kernelmatrix._suites.pytest.plugin import pytest_addoption
from support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@dataclass
class Step:
    command: str
    shown: str = ""
    status: int = 0


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def steps(page):
    found = []
    for language, text in blocks(page):
        if language == "console":
            for entry in re.split(r"^\$ ", text.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
                command, _, shown = entry.partition("\n")
                if command == "echo $?":
                    found[-1].status = int(shown)
                else:
                    found.append(Step(command, shown))
        elif language == "python" and (file := re.match(r"# (\S+\.py)\n", text)):
            found.append(Step(f"printf %s {shlex.quote(text)} > {file[1]}"))
        elif language == "python" and text.startswith(("import ", "from ")):
            found.append(Step(shlex.join([sys.executable, "-c", text])))
    return found


def key_lines(text):
    """Times and addresses vary, and so do a report's instructions, with the compiler."""
    lines = (re.sub(r"\d+\.\d+s\b|0x[0-9a-f]+|\S+ .*\(at 0x\w+\)", "_", line) for line in text.splitlines())
    return [" ".join(line.split()) for line in lines if line.strip() not in ("", "...")]


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    for name in ("configs", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    environment = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    folder = tmp_path
    for step in steps(page):
        if entered := re.fullmatch(r"cd (\S+)", step.command):
            folder /= entered[1]
            continue
        done = subprocess.run(
            step.command,
            shell=True,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == step.status, f"{step.command}\n{done.stdout}"
        printed = iter(key_lines(done.stdout))  # `in` uses it up, so the order counts
        for line in key_lines(step.shown):
            assert line in printed, f"{step.command}\n{done.stdout}"


def test_the_tutorial_shows_its_files_as_they_are():
    shown = [text for _, text in blocks(ROOT / "docs/tutorial.md")]
    files = [path for path in (ROOT / "examples/tutorial").iterdir() if path.is_file()]
    assert files and [path.name for path in files if path.read_text() not in shown] == []


def arguments_after(start, page):
    """The words of each command in a block that begins so, up to a pipe or the like."""
    text = "\n".join(text for language, text in blocks(page) if language in ("sh", "console", "yaml", "text"))
    text = text.replace("\\\n", " ")
    for name, value in re.findall(r'^(\w+)="(.*)"$', text, re.MULTILINE):
        text = re.sub(rf"\${name}\b", value, text)
    for rest in re.findall(rf"(?:^|[ (/]){start} (.*)", text, re.MULTILINE):
        lexer = shlex.shlex(rest, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = list(lexer)
        if words[-1:] == ["..."]:
            words.pop()
        yield words[: next((at for at, word in enumerate(words) if word[:1] in "|&;<>)"), None)]


@every_page
def test_the_parser_takes_every_command(page):
    for words in arguments_after("kernelmatrix", page):
        try:
            _parser(words[0]).parse_args(words)
        except SystemExit as stop:
            assert stop.code == 0, words  # --help
    for words in arguments_after(r"nox -s (?:test|build)-\w+ --", page):
        parse_call([], words, strict=True)


@every_page
def test_the_plugin_has_every_option(page):
    parser = pytest.Parser(_ispytest=True)
    pytest_addoption(parser)
    known = {name for option in parser.getgroup("kernelmatrix").options for name in option.names()}
    assert set(re.findall(r"--km-[a-z-]+", page.read_text())) <= known


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_manual_can_be_read_in_an_hour():
    apart = "findings.md", "opcodes.md"
    assert sum(len(page.read_text().split()) for page in PAGES if page.name not in apart) <= 22_000


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
