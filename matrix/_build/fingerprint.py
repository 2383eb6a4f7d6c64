"""A digest of all that the compiler reads for a recipe. It keys the cache, and names the source in results.

Files count by name and content, not by where they lie, so that checkouts and machines agree on it.
"""

import codecs
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelmatrix._base.digests import digest_of, digest_of_files
from kernelmatrix._base.paths import KERNELS
from kernelmatrix._build.flags import header_folders
from kernelmatrix._build.headers import reachable_files
from kernelmatrix._build.recipe import Recipe

_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)\n', re.MULTILINE)
_ADJACENT_LITERALS = re.compile(r'"\s*"')
#: The assembler's directives and clang's modules read files that the preprocessor does not show.
_HIDDEN_READ = re.compile(r"\.(?:include|incbin)\b(?!\s*[(=;,)])|#pragma clang module import", re.IGNORECASE)
_KNOWS_ITS_PLACE = re.compile(r"__builtin_(LINE|COLUMN|source_location)")
#: A directive or a literal, in which white space counts, or else white space that is not one blank.
_SPACE = re.compile(
    r"""(\n[ \t]*#[^\n]*(?=\n)|\bu?[8UL]?R"(\w*)\(.*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')"""
    r"|(?! \S)(?:(?!\n[ \t]*#)\s)+",
    re.DOTALL,
)
#: Words of a compiler's sub-commands that say where things lie, or that differ from one call to the next.
_PLACE = re.compile(
    r".*/.*|-I|-internal-.*|-(c-|cxx-)?i(system|quote|dirafter)|-cuid=.*|tmpxft_.*", re.DOTALL
)
#: A compiler under this size may be a script around the real one, and counts by its content.
_SMALL_PROGRAM = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Fingerprint:
    recipe: Recipe
    digest: str
    #: Why the digest does not cover all that the compiler reads, if it does not. Then nothing is cached.
    blind_spot: str | None
    #: The same but for comments and white space. None where those may count.
    tokens: str | None
    _files: Sequence[Path]
    _state: str

    def still_holds(self) -> bool:
        return _state_of(self.recipe, self._files) == self._state


def take_fingerprint(recipe: Recipe) -> Fingerprint:
    """Raises CompileError if the source cannot be preprocessed."""
    # The preprocessor's output shows what probes such as __has_include found, and what #embed read.
    preprocessed = recipe.run_compiler([], "-E").stdout
    text = _LINE_MARKER.sub("", preprocessed)
    for folder in (recipe.source.parent, *header_folders(recipe.flags), KERNELS):
        text = text.replace(f'"{folder}/', '"')  # __FILE__
    # The sub-commands show what the environment, config files and wrappers add to the flags.
    words = list(_sub_commands(recipe))
    files = [KERNELS / "CMakeLists.txt", *_included_files(preprocessed), *_named_files(words)]
    state = _state_of(recipe, files)
    settings = [
        recipe.toolchain.name,
        recipe.toolchain.version,
        _program_identity(Path(recipe.toolchain.compiler[0])),
        [word for word in words if not _PLACE.fullmatch(word)],
        os.environ.get("CCC_OVERRIDE_OPTIONS"),  # it acts on the assembler's step too
    ]
    hidden = _HIDDEN_READ.search(_ADJACENT_LITERALS.sub("", text))
    return Fingerprint(
        recipe=recipe,
        digest=digest_of(json.dumps(settings), text, digest_of_files(files)),
        blind_spot=f"{recipe.source.name} reads a file through {hidden[0]}" if hidden else None,
        tokens=None
        if hidden or _KNOWS_ITS_PLACE.search(text)
        else digest_of(
            json.dumps(settings), _spaced_alike(text), digest_of_files([files[0], *_named_files(words)])
        ),
        _files=files,
        _state=state,
    )


def _spaced_alike(text: str) -> str:
    return _SPACE.sub(lambda found: f"{found[1].strip()}\n" if found[1] else " ", text)


def _state_of(recipe: Recipe, files: Sequence[Path]) -> str:
    """With the reachable files, since one that appears can change what a probe finds."""
    return digest_of_files([*files, *reachable_files(recipe.source, recipe.flags)])


def _included_files(preprocessed: str) -> list[Path]:
    """From the line markers, since clang ignores -M in a device-only compile. Flag 1 marks the start of a file."""
    names = dict.fromkeys(name for name, flags in _LINE_MARKER.findall(preprocessed) if "1" in flags)
    paths = (Path(os.fsdecode(codecs.escape_decode(os.fsencode(name))[0])) for name in names)
    return [path for path in paths if path.is_absolute()]


def _sub_commands(recipe: Recipe) -> Iterator[str]:
    """The arguments of the programs that the compiler would run."""
    mode = ("-###", "-S") if recipe.target.vendor == "amd" else ("--dryrun", "-cubin")
    for line in recipe.run_compiler([], *mode, "-o", "out").stderr.splitlines():
        if command := re.fullmatch(r'(?: (?=")|#\$ (?!\w+=))(.*)', line):
            try:
                yield from shlex.split(command[1])[1:]
            except ValueError:  # nvcc does not escape the quotes of a macro
                yield from command[1].split()[1:]


def _named_files(words: Sequence[str]) -> list[Path]:
    """Such as device libraries, plugins and precompiled headers."""
    values = dict.fromkeys(word if word.startswith("/") else word.partition("=")[2] for word in words)
    return [Path(value) for value in values if value.startswith("/") and os.path.isfile(value)]  # noqa: PTH113


def _program_identity(program: Path) -> str | int:
    size = program.stat().st_size
    return digest_of(program.read_bytes()) if size < _SMALL_PROGRAM else size
