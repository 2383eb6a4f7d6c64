"""Occupancy is what LLVM says it is."""

import re

import pytest

from kernelmatrix._base.cards import CARDS, LEADS
from kernelmatrix._build.builder import build
from kernelmatrix._build.recipe import recipe_for
from kernelmatrix._build.units import Unit
from kernelmatrix._coverage.sources import occupancy_of
from kernelmatrix._model.launch import DEFAULT_KERNEL
from kernelmatrix._model.request import Request
from kernelmatrix._ops import select
from support.cdna import Code, Fault, compile_hip


def occupancy(code, symbol, threads=None):
    """The launch has no memory, so it ends at its first access."""
    info, limits = code.module.image.kernels[symbol], []
    arguments = bytes(max(each.offset + each.size for each in info.parameters))
    shape = (1, 1, 1), (threads or info.max_threads, 1, 1), arguments
    try:
        code.launch(
            symbol,
            *shape,
            sanitize=False,
            time_limit=0.01,
            profile=lambda counts: limits.append(counts.limits),
        )
    except Fault as fault:
        assert limits, fault
    return occupancy_of(limits[0])


@pytest.mark.parametrize(
    ("target", "body", "threads", "expected"),
    [
        ("gfx942", "", 64, (8, 8, "wave slots")),
        ("gfx942", 'asm("" ::: "v99");', 64, (512 // 104, 8, "registers")),
        ("gfx942", 'asm("" ::: "s99");', 64, (7, 8, "scalar registers")),
        ("gfx942", "SHARED volatile int a[5000]; a[TID] = 1;", 256, (65536 // 20000, 8, "LDS")),
        ("gfx942", "", 128 + 64, (8, 8, "wave slots")),
        ("gfx942", "", 768, (6, 8, "workgroup size")),
        ("gfx1201", 'asm("" ::: "v99");', 64, (1536 // 120, 16, "registers")),
    ],
)
def test_what_limits_occupancy(target, body, threads, expected):
    image = compile_hip(f"KERNEL k(int n) {{ {body} }}", target)
    assert occupancy(Code(image), "k", threads) == expected


@pytest.mark.parametrize("target", CARDS)
def test_occupancy_is_llvms_for_the_default_matrix(target, full):
    """With --full-proofs, for every instance."""
    instances = select(Request(target=[target])).instances
    instances = instances if full else instances[:: 67 if LEADS[target] == target else 267]
    ours, llvms = {}, {}
    for image in {
        each.image for each in build(dict.fromkeys(instances, (DEFAULT_KERNEL,)), jobs=1).built.values()
    }:
        code = Code(image)
        ours |= {name: occupancy(code, name).waves for name in code.module.image.kernels}
    for operation in {instance.operation for instance in instances}:
        own = [instance for instance in instances if instance.operation is operation]
        text = recipe_for(operation, own[0].target).assembly(map(Unit, own))
        llvms |= {
            name: int(n) for name, n in re.findall(r"amdhsa_kernel (\S+).*?; Occupancy: (\d+)", text, re.S)
        }
    assert len(llvms) == len(instances)
    assert {name: ours[name] for name in llvms} == llvms
