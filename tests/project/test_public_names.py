"""A public name is kept for ever once it is released, so none may come, go or change by accident."""

import ast
import inspect
import pkgutil
import re
import sys
import textwrap
from importlib import import_module
from pathlib import Path

import kernelmatrix
from kernelmatrix._dispatch.dispatcher import _Seconds
from kernelmatrix._dispatch.module import Module, ModuleKernel
from support.shared import ROOT

MODULES = ["kernelmatrix", *(f"kernelmatrix.{name}" for name in ("nox", "operation", "pooling", "reference"))]
#: Users get objects of these classes, and cannot import them.
RETURNED = {"compile()": Module, "compile()[]": ModuleKernel, "Dispatcher.run()": _Seconds}
PINNED = Path(__file__).with_name("public_names.txt")
PAGE = ROOT / "docs/api.md"


def signature(thing):
    makers = (thing.__init__, thing.__new__) if inspect.isclass(thing) else (thing,)
    if not any(inspect.isfunction(maker) or inspect.ismethod(maker) for maker in makers):
        return ""
    bare = [each.replace(annotation=each.empty) for each in inspect.signature(thing).parameters.values()]
    text = str(inspect.Signature([each for each in bare if each.name != "self"]))
    return text.replace(repr(sys.executable), "sys.executable")


def methods_of(kind):
    """With those behind its properties. Those that a dataclass generates have no source, and are left out."""
    for member in vars(kind).values():
        for each in (member, *(getattr(member, part, None) for part in ("fget", "fset", "func", "__func__"))):
            if inspect.isfunction(each) and inspect.getfile(inspect.unwrap(each)).endswith(".py"):
                yield each


def attributes_set_by(method):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(method)))):
        match node:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()):
                yield node.attr


def members(kind):
    """With inherited ones, and the attributes that its methods set."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.startswith("kernelmatrix"):
            names |= {*vars(base), *inspect.get_annotations(base)}
            for method in methods_of(base):
                names.update(attributes_set_by(method))
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(kind, name, None)
        required = " abstract" if getattr(member, "__isabstractmethod__", False) else ""
        yield f"    {name}{signature(member)}{required}"


def surface():
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            yield f"{module.__name__}.{name}{signature(thing)}"
            yield from members(thing) if inspect.isclass(thing) else ()
    for name, kind in RETURNED.items():
        yield f"kernelmatrix.{name}"
        yield from members(kind)


def test_the_names_and_signatures_are_the_pinned_ones():
    assert list(surface()) == PINNED.read_text().splitlines()


def test_no_other_module_is_public():
    found = {name for _, name, _ in pkgutil.iter_modules([ROOT / "matrix"]) if not name.startswith("_")}
    assert sorted(f"kernelmatrix.{name}" for name in {*found, "reference"}) == MODULES[1:]
    assert [name for _, name, _ in pkgutil.iter_modules([ROOT / "reference"]) if name[0] != "_"] == []
    assert dir(kernelmatrix) == sorted([*kernelmatrix.__all__, "__version__"])


def test_the_page_lists_every_name():
    code = " ".join(re.findall(r"`([^`\n]+)`", PAGE.read_text()))
    names = {re.search(r"\w+$", line.partition("(")[0])[0] for line in surface()}
    assert names - set(re.findall(r"\w+", code)) == set()
