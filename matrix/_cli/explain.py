"""Explain one combination: each rule with its numbers and, if it passes, what it compiles to.

examples:
  kernelmatrix explain pool_fp16_2d_max_idx_nonan_128x1_1x1_128x1_2x1
  kernelmatrix explain pool_fp32_2d_max_idx_nonan_512x1_1x1_512x1_8x1@sm90
"""

import argparse
import glob
import re
from dataclasses import replace
from itertools import chain

from kernelmatrix._base.errors import Exit
from kernelmatrix._build.builder import build_one
from kernelmatrix._build.launched import launched_in
from kernelmatrix._build.recipe import recipe_for
from kernelmatrix._build.units import Unit, recipe_key
from kernelmatrix._cli import options as shared
from kernelmatrix._model.launch import each_launch, three_axes
from kernelmatrix._model.operation import make_instance
from kernelmatrix._model.parts import part_of
from kernelmatrix._ops import load_operations
from kernelmatrix._space.gate import verdicts
from kernelmatrix._space.select import QUICKLY_TRIED, Selection, require_instances, survey
from kernelmatrix.operation import Instance, Naming

_UNITS = {"lds": "bytes of LDS", "scratch": "bytes of scratch", "spills": "spilled registers"}
_DIRECTIVE = re.compile(r"\s*(\.(?!LBB)|;|//|$)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME[@TARGET]")
    shared.add_selection(parser)


def run(options: argparse.Namespace) -> Exit:
    name, _, target = options.name.partition("@")
    request = shared.request_of(options)
    request = replace(request, only=[glob.escape(name)], target=[target] if target else request.target)
    selection = survey(request, load_operations(request))
    for instance in _find(name, selection):
        if _print_rules(instance):
            _print_kernel(instance, selection)
    return Exit.PASSED


def _find(name: str, selection: Selection) -> list[Instance]:
    """A name that spells out its axes need not be in the config."""
    spelled = [
        make_instance(space.operation, space.target, values)
        for space in selection.spaces
        if (values := part_of(space.operation, Naming).parse_name(name))
    ]
    found = spelled or list(chain(selection.instances, selection.rejected(QUICKLY_TRIED)))
    if not found:
        require_instances(selection)
    return found


def _print_rules(instance: Instance) -> bool:
    """Returns whether all of them pass."""
    print(instance.identifier)
    known = {**instance.values, "target": f"{instance.target.name} ({instance.target.wave} lanes)"}
    checked = list(verdicts(instance))
    for rule, reason in checked:
        numbers = reason or ", ".join(f"{axis} {str(known[axis]).lower()}" for axis in rule.axes)
        print(f"  {'REJECTED' if reason else 'ok':8} {rule.name}: {numbers}")
    return not any(reason for _, reason in checked)


def _print_kernel(instance: Instance, selection: Selection) -> None:
    operation = instance.operation
    cases = selection.cases(instance)
    print("\nlaunch shape:")
    for case in [case for case in cases if not case.derived] or cases:
        if reason := operation.unsupported(instance, case.problem):
            print(f"  {case.problem}: unsupported: {reason}")
            continue
        for launch in each_launch(operation.launch(instance, case.problem)):
            grid, block = ("x".join(map(str, three_axes(extent))) for extent in (launch.grid, launch.block))
            named = f", {launch.kernel}" if launch.kernel else ""
            print(f"  {case.problem}: {grid} workgroups of {block} threads{named}")
    unit = Unit(instance, launched_in(cases)[instance]) if cases else Unit(instance)
    resources = build_one(instance, unit.kernels).resources
    print(
        "\nresources:", ", ".join(f"{n} {_UNITS.get(k, k.replace('_', ' '))}" for k, n in resources.items())
    )
    if operation.source:
        amd = instance.target.vendor == "amd"
        text = recipe_for(*recipe_key(instance)).assembly([unit])
        code = text.partition(".amdgpu_metadata")[0]
        print(f"\nassembly{'' if amd else ' (PTX)'}:")
        print(*(line for line in code.splitlines() if not _DIRECTIVE.match(line)), sep="\n")
