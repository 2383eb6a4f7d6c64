"""What users' compiler flags mean for us. The compiler runs in a build tree, so their paths must be absolute."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from kernelmatrix._base.documents import read_bytes
from kernelmatrix._base.errors import UsageError

_MAX_RESPONSE_DEPTH = 16
#: Each takes a folder that is searched for headers, joined to it or as the next word.
_FOLDER_FLAG = re.compile(
    r"(-I|-isystem|-iquote|-idirafter|--include-directory|--include-path)=?(.*)", re.DOTALL
)
#: Each takes a header that is read before the source.
_HEADER_FLAG = re.compile(r"(-include|-imacros|--include|--pre-include)=?((?!-).*)", re.DOTALL)
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")
#: These configure headers, ours included, so they are never hidden from them.
_STANDARD_MACROS = re.compile(r"_[_A-Z]\w*|NDEBUG|(HIP|CUDA|CCCL)_\w+")


def anchored(flags: Sequence[str], folder: Path) -> list[str]:
    """The flags as they would act in `folder`, with response files read in.

    A folder of headers comes out as `-IPATH` or `-isystem PATH`, and a header as `-include PATH`.
    """
    result: list[str] = []
    words = _without_response_files(flags, folder, depth=0)
    for word in words:
        if found := _FOLDER_FLAG.fullmatch(word):
            path = str(folder / (found[2] or next(words, "")))
            result += [found[1], path] if found[1].startswith("-i") else [f"-I{path}"]
        elif found := _HEADER_FLAG.fullmatch(word):
            result += [found[1], _if_file(found[2] or next(words, ""), folder)]
        elif word in ("-D", "-U"):
            result.append(word + next(words, ""))
        elif word.startswith(("-f", "--")) and "=" in word:
            name, _, value = word.partition("=")
            result.append(f"{name}={_if_file(value, folder)}")
        else:
            result.append(_if_file(word, folder))
    return result


def _without_response_files(flags: Sequence[str], folder: Path, depth: int) -> Iterator[str]:
    for flag in flags:
        if not flag.startswith("@"):
            yield flag
            continue
        path = folder / flag[1:]
        if depth == _MAX_RESPONSE_DEPTH:
            raise UsageError(f"{path}: response files nest over {depth} deep. Does one name itself?")
        text = read_bytes(path).decode("utf-8-sig", "surrogateescape")
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"{path}: not a list of compiler flags: {error}.") from None
        yield from _without_response_files(words, folder, depth + 1)


def _if_file(word: str, folder: Path) -> str:
    return str(folder / word) if "." in word and os.path.isfile(folder / word) else word  # noqa: PTH113


def header_folders(flags: Sequence[str]) -> list[Path]:
    """Of anchored flags, with those of the environment."""
    joined = [flag[2:] for flag in flags if flag.startswith("-I")]
    apart = [path for flag, path in pairwise(flags) if flag in ("-isystem", "-iquote", "-idirafter")]
    inherited = [path for name in _SEARCH_PATHS for path in _search_path(name)]
    return list(map(Path, dict.fromkeys([*joined, *apart, *inherited])))


def forced_headers(flags: Sequence[str]) -> list[str]:
    """Of anchored flags."""
    return [header for flag, header in pairwise(flags) if _HEADER_FLAG.fullmatch(flag)]


def own_macros(flags: Sequence[str]) -> list[str]:
    """The macros that anchored flags define, but for the standard ones."""
    names = [found[1] for flag in flags if (found := re.match(r"-D(\w+)", flag, re.ASCII))]
    for header in forced_headers(flags):
        for path in [
            path for folder in (Path("/"), *header_folders(flags)) if (path := folder / header).is_file()
        ][:1]:
            names += map(
                bytes.decode, re.findall(rb"^\s*#\s*define\s+(\w+)", path.read_bytes(), re.MULTILINE)
            )
    return [name for name in dict.fromkeys(names) if not _STANDARD_MACROS.fullmatch(name)]


def compiler_environment() -> dict[str, str]:
    paths = {name: os.pathsep.join(_search_path(name)) for name in _SEARCH_PATHS if os.environ.get(name)}
    return os.environ | paths


def _search_path(variable: str) -> list[str]:
    value = os.environ.get(variable)
    return [str(Path(entry).absolute()) for entry in value.split(os.pathsep)] if value else []
