"""Text files: our problem text, benchdnn's batch files, and MIOpen's and oneDNN's logs, in any mix."""

import re
from collections.abc import Iterator
from pathlib import Path

from kernelmatrix._base.errors import UsageError
from kernelmatrix._ops.pool.problem import PoolProblem
from kernelmatrix._ops.pool.readers import benchdnn, miopen, onednn_log

MAX_CHARACTERS = 256 << 20
MAX_INCLUDES = 1000
MAX_DEPTH = 32

_OURS = re.compile(r"([nciksdp]|off)\d|ceil_|nopad_", re.IGNORECASE)
_SURELY_A_SHAPE = re.compile(rf"n\d+_c\d|(?:{benchdnn.TOKEN.pattern}){{3}}", re.IGNORECASE)
_LINE = re.compile(
    r"""^[^\S\n]*+ (
        [^\#\s]                       # neither blank nor a comment
        (?: [^\\\n\#]++
          | (?<=\s)\#.*+              # a backslash in a comment joins nothing
          | \\[^\S\n]*\n              # a backslash joins the next line
          | \n[^\S\n]*-[A-Za-z][ ]    # so does a short flag: the command was wrapped
          | (?<=,)\n[ \t]+(?=(?:src|dst|diff|data)_|alg:|mb\d)  # oneDNN's manual wraps its lines so
          | [\\\#]
        )*+
    )""",
    re.MULTILINE | re.VERBOSE,
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def read_text(path: Path) -> Iterator[PoolProblem]:
    return _Reader().read(path, _load(path), depth=0)


class _Reader:
    """benchdnn's options hold from line to line, and into and out of the files that `--batch` includes."""

    def __init__(self) -> None:
        self.options = benchdnn.Options()
        self.includes = 0

    def read(self, path: Path, text: str, *, depth: int) -> Iterator[PoolProblem]:
        is_log = any(_is_logged(line[1]) for line in _LINE.finditer(text))
        for line in _LINE.finditer(text):
            try:
                for found in self._parse(line[1], is_log=is_log):
                    yield from (
                        self._include(path.parent / found, depth) if isinstance(found, str) else [found]
                    )
            except UsageError:
                raise  # it names the included file and its line
            except ValueError as error:
                number = text.count("\n", 0, line.start()) + 1
                raise UsageError(f"{path}: line {number}: {error}") from None

    def _parse(self, line: str, *, is_log: bool) -> Iterator[PoolProblem | str]:
        if is_log and not _SURELY_A_SHAPE.match(line):
            yield from miopen.parse_line(line)
            yield from onednn_log.parse_line(line)
        elif _OURS.match(line):
            yield PoolProblem.parse(line.partition("#")[0])
        else:
            yield from benchdnn.parse_line(line, self.options)

    def _include(self, path: Path, depth: int) -> Iterator[PoolProblem]:
        self.includes += 1
        if depth == MAX_DEPTH or self.includes > MAX_INCLUDES:
            raise ValueError(
                f"--batch passes the limit of {MAX_INCLUDES} files, {MAX_DEPTH} deep. "
                "Does a file include itself?"
            )
        try:
            text = _load(path)
        except UsageError as error:
            raise ValueError(f"--batch: {error}") from None
        return self.read(path, text, depth=depth + 1)


def _is_logged(line: str) -> bool:
    return bool(miopen.DRIVER.search(line) or onednn_log.MARK.search(line)) and not _SURELY_A_SHAPE.match(
        line
    )


def _load(path: Path) -> str:
    try:
        # Logs and comments may hold any bytes; a problem that does is refused by its parser.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path}: is over {MAX_CHARACTERS >> 20} MiB, the limit. Cut it down with grep.")
    if "\0" in text[:64]:
        raise UsageError(f"{path}: is not UTF-8 text. Save it as UTF-8, or name an ONNX model *.onnx.")
    return _COLOUR.sub("", text)
