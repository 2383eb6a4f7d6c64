"""Plant each fault, and run its slice of the default matrix on the emulator until a check kills it.

Each mutant also runs as a plain suite would test it: uniform noise on the shapes of another config, with
no sanitizer but the bounds of the buffers.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelmatrix._base.paths import KERNELS
from kernelmatrix._build.builder import build_one, usable_cores
from kernelmatrix._build.recipe import recipe_for
from kernelmatrix._build.units import Unit
from kernelmatrix._device.context import Context
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import Status
from kernelmatrix._model.targets import DEFAULT_TARGET, TARGETS
from kernelmatrix._ops import select
from kernelmatrix._suites.operations.check import Checker

sys.path.insert(0, str(Path(__file__).parent))
from faults import MUTANTS, SLICES, Mutant

CK_SHAPES = Path(__file__).resolve().parents[3] / "shared/data/ck/comprehensive_coverage_config.json"


def patched_source(mutant, folder):
    shutil.copytree(KERNELS / "pool", folder / "pool")
    for name, old, new in mutant.edits:
        path = folder / "pool" / name
        text = path.read_text()
        if text.count(old) != 1:
            raise ValueError(f"{mutant.fault}: {name} has {text.count(old)} of {old!r}. Update the patch.")
        path.write_text(text.replace(old, new))
    return folder / "pool" / "pool.hip"


def reassembled(mutant, instance, folder):
    recipe = recipe_for(instance.operation, instance.target)
    text = recipe.assembly([Unit(instance)])
    if mutant.assembly(text) == text and mutant.assembly is not str:
        raise ValueError(f"{mutant.fault}: the assembly has nothing to patch. Update the patch.")
    (folder / "m.s").write_text(mutant.assembly(text))
    assemble = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={instance.target.arch}", "-c", "m.s", "-o", "m.o"]
    subprocess.run([*recipe.toolchain.compiler, *assemble], cwd=folder, check=True)
    subprocess.run([*recipe.toolchain.linker, "-shared", "m.o", "-o", "m.co"], cwd=folder, check=True)
    return (folder / "m.co").read_bytes()


def first_kill(mutant, request, code, *, sanitize):
    selection = select(request)
    (instance,) = selection.instances
    if mutant.launch:
        instance.operation.launch = mutant.launch
    checker, device = Checker(seed=42), Context(instance.target.name, Checks(sanitize=sanitize))
    for case in selection.cases(instance):
        outcome = checker.check(case, code, device)
        if outcome.status is Status.FAILED:
            return f"{outcome.findings[0].check} on {outcome.findings[0].input}, {case.problem}"
        if outcome.status is not Status.PASSED:
            raise RuntimeError(f"{mutant.fault}: {case.id} gave no verdict: {outcome}")
    return None


def try_mutant(mutant, target, shapes=None):
    """What killed it in the default matrix, and what did on `shapes`. A compile error raises: it is no kill."""
    with tempfile.TemporaryDirectory() as name:
        source = patched_source(mutant, Path(name))
        request = Request(kernel=str(source), only=[SLICES[mutant.slice]], target=[target])
        (instance,) = select(request).instances
        code = build_one(instance).kernels
        if mutant.assembly:
            code = [code[0]._replace(image=reassembled(mutant, instance, Path(name)))]
        plain = shapes and replace(request, problems=[str(shapes)], inputs=["uniform"])
        return first_kill(mutant, request, code, sanitize=True), plain and first_kill(
            mutant, plain, code, sanitize=False
        )


def try_numbered(number, target, shapes):
    return try_mutant(MUTANTS[number], target, shapes)


def try_control(name, target):
    return try_mutant(Mutant(f"the unpatched slice {name}", name, assembly=str), target)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shapes", type=Path, default=CK_SHAPES if CK_SHAPES.exists() else None, help="a config"
    )
    emulated = [target.name for target in TARGETS.values() if target.vendor == "amd"]
    parser.add_argument("--target", choices=emulated, default=DEFAULT_TARGET)
    parser.add_argument("--only", default="", metavar="REGEX", help="the faults whose words match")
    parser.add_argument("-j", type=int, default=usable_cores())
    options = parser.parse_args()
    Context("gfx942").prepare()
    numbers = [n for n, mutant in enumerate(MUTANTS) if re.search(options.only, mutant.fault)]
    if not numbers:
        parser.error(f"--only {options.only} matches no fault")
    mutants = [MUTANTS[n] for n in numbers]
    slices = dict.fromkeys(mutant.slice for mutant in mutants)
    kills = plain_kills = 0
    with ProcessPoolExecutor(options.j) as pool:
        controls = pool.map(partial(try_control, target=options.target), slices)
        for name, failure in zip(slices, controls, strict=True):
            if failure:
                raise SystemExit(f"the slice {name} fails unpatched, so no kill would count: {failure}")
        tried = pool.map(partial(try_numbered, target=options.target, shapes=options.shapes), numbers)
        for mutant, (kill, plain_kill) in zip(mutants, tried, strict=True):
            kills += bool(kill)
            plain_kills += bool(plain_kill)
            missed = " (uniform noise misses it)" if options.shapes and not plain_kill else ""
            print(
                f"{'killed' if kill else 'SURVIVED':8} {mutant.fault} [{mutant.slice}]: {kill}{missed}",
                flush=True,
            )
    print(
        f"\nthe default matrix killed {kills} of {len(mutants)} mutants, on the emulator for {options.target}"
    )
    if options.shapes:
        print(f"uniform noise on the shapes of {options.shapes.name} alone killed {plain_kills}")
    else:
        print("uniform noise alone was not tried: give --shapes with CK's comprehensive_coverage_config.json")
    return int(kills < len(mutants))


if __name__ == "__main__":
    raise SystemExit(main())
