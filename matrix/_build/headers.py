"""The files that a source may read on any target, found from its text and without a compiler."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelmatrix._build.flags import forced_headers, header_folders

#: #include, #embed and __has_include name files in a directive, and so does the macro of `#include MACRO`.
_DIRECTIVE = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*(?:include|embed|if|elif|define)(?:.*\\\r?\n)*.*", re.MULTILINE
)
_NAME = re.compile(rb'"([^"\n]+)"|<([\w./+-]+)>')
_ASSEMBLER = re.compile(rb'\.(?:include|incbin)\s*\\?"([^"\\\n]+)', re.IGNORECASE)


def reachable_files(source: Path, flags: Sequence[str]) -> list[Path]:
    """The source, and all that it names under any condition, in an order that does not depend on where they lie.

    Only the source's own folders and those of `flags` are searched, so the compiler's headers are left out.
    """
    folders = header_folders(flags)
    macros = os.fsencode("\n".join(flag for flag in flags if flag.startswith("-D")))
    given = [*forced_headers(flags), *_names(macros)]
    files = [source, *(path for name in given for path in _find(name, [source.parent, *folders]))]
    seen = set(map(Path.resolve, files))
    for path in files:  # it grows as it is read
        text = path.read_bytes() if path.is_file() else b""
        names = [*_names(b"\n".join(_DIRECTIVE.findall(text))), *map(os.fsdecode, _ASSEMBLER.findall(text))]
        for name in dict.fromkeys(names):
            for found in _find(name, [path.parent, *folders]):
                if (real := found.resolve()) not in seen:
                    seen.add(real)
                    files.append(found)
    return files


def _names(text: bytes) -> list[str]:
    return [os.fsdecode(quoted or angled) for quoted, angled in _NAME.findall(text)]


def _find(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Every match, as #include_next reads past the first. A macro's text may be too long for a file name."""
    return (folder / name for folder in folders if os.path.isfile(folder / name))  # noqa: PTH113
