"""How an operation's file imports the user's other modules.

The standard library and installed packages come first, then the modules beside the file, then the rest of the path.
"""

import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, ModuleType


def is_installed(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_standard_library())


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib")


class _FreshLoader(SourceFileLoader):
    """Python trusts a .pyc file if the source has the same size and was saved within the same second."""

    def get_code(self, fullname: str) -> CodeType | None:
        cached = Path(cache_from_source(self.path))
        if cached.exists() and cached.stat().st_mtime_ns <= Path(self.path).stat().st_ctime_ns:
            return self.source_to_code(self.get_data(self.path), self.path)
        return super().get_code(fullname)


class _Finder:
    def __init__(self) -> None:
        self.folder = Path()
        #: The user's modules that have been imported from that folder, with each one's file and its content.
        self.beside: dict[str, tuple[Path, bytes]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = self.locate(name, path)
        if not spec or not spec.origin or name.partition(".")[0] == "kernelmatrix":
            return None
        if is_installed(file := Path(spec.origin)):
            return None
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshLoader(name, spec.origin)
            if file.is_relative_to(self.folder / name.partition(".")[0]) or file.parent == self.folder:
                self.beside[name] = file, file.read_bytes()
        return spec

    def locate(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if path is not None or (spec and spec.origin and is_installed(Path(spec.origin))):
            return spec
        beside = PathFinder.find_spec(name, [str(self.folder)])
        return beside if beside and beside.origin else spec


_FINDER = _Finder()
_OTHER_FOLDERS: dict[Path, tuple[dict[str, tuple[Path, bytes]], dict[str, ModuleType]]] = {}
locate_module = _FINDER.locate


def import_from(folder: Path) -> None:
    """From now on. If a neighbour that was imported earlier has changed, they are all forgotten."""
    switch_to(folder)
    if not all(file.is_file() and file.read_bytes() == content for file, content in _FINDER.beside.values()):
        for name in _FINDER.beside:
            sys.modules.pop(name, None)
        _FINDER.beside.clear()
    PathFinder.invalidate_caches()
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # for namespace packages, and for child processes that copy the path


def switch_to(folder: Path) -> None:
    """Operations in two folders may each have a `common.py`. Only one folder's modules are visible at a time."""
    if folder == _FINDER.folder:
        return
    hidden = {name: sys.modules.pop(name) for name in _FINDER.beside if name in sys.modules}
    _OTHER_FOLDERS[_FINDER.folder] = _FINDER.beside, hidden
    _FINDER.beside, modules = _OTHER_FOLDERS.pop(folder, ({}, {}))
    _FINDER.folder = folder
    sys.modules.update(modules)
