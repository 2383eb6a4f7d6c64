"""Verify the selected instances, then time those that passed against a device copy of the same bytes.

On the emulator it counts instructions, memory transactions and bank conflicts instead, and ranks by their sum.

examples:
  kernelmatrix bench --config my.json --target gfx942
  kernelmatrix bench --target sm90 --only 'pool_fp16_2d_max_noidx_nan_*' --candidates \\
      --problem n64_c64_i112x112_k3_s2_p1
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from kernelmatrix._base.errors import Exit
from kernelmatrix._base.words import count
from kernelmatrix._bench import charts
from kernelmatrix._bench.profiler import Measurement, measure, plan_cases
from kernelmatrix._build.launched import launched_in
from kernelmatrix._cli import options as shared
from kernelmatrix._coverage.files import write_coverage
from kernelmatrix._coverage.lines import Coverage
from kernelmatrix._coverage.words import coverage_in_words
from kernelmatrix._device.context import DEVICE_CHOICES, Context, open_context
from kernelmatrix._model.checks import Checks
from kernelmatrix._model.manifest import DEFAULT_SEED
from kernelmatrix._model.results import EMULATOR, Status
from kernelmatrix._ops import select
from kernelmatrix._results.claim import claim
from kernelmatrix._space.select import Selection
from kernelmatrix._suites.operations.building import build_and_say
from kernelmatrix._suites.operations.describe import print_gate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_jobs(parser)
    add = parser.add_argument
    add(
        "--device",
        choices=DEVICE_CHOICES,
        default="auto",
        help="auto: a matching GPU, else the emulator",
    )
    add("--coverage", action="store_true", help="take the emulator, and write lcov.info and lines.json too")
    add("--candidates", action="store_true", help="add the built-in heuristic's instances for each problem")
    add(
        "--out",
        type=Path,
        default=Path("kernelmatrix-bench"),
        metavar="DIR",
        help="default: kernelmatrix-bench",
    )


def run(options: argparse.Namespace) -> Exit:
    selection = select(shared.request_of(options))
    targets = dict.fromkeys(instance.target for instance in selection.instances)
    choice = EMULATOR if Checks.from_options(vars(options)).coverage else options.device
    devices = {target.name: open_context(target, choice, Checks(coverage=True)) for target in targets}
    with claim(options.out, charts.FILES, coverage=options.coverage):
        measurements = profile(selection, devices, jobs=options.jobs, with_rivals=options.candidates)
        charts.write_files(measurements, options.out)
        coverage = Coverage()
        for lines in filter(None, (each.lines for each in measurements)):
            coverage.add(lines)
        if options.coverage:
            write_coverage(options.out, coverage)
    if coverage.files:
        print("", *coverage_in_words(coverage), sep="\n")
    return conclude(measurements, f"bench.json, bench.csv and bench.svg are in {options.out}")


def profile(
    selection: Selection, devices: dict[str, Context], *, jobs: int, with_rivals: bool
) -> list[Measurement]:
    print_gate(selection)
    cases = plan_cases(selection, with_rivals=with_rivals)
    built = build_and_say(launched_in(cases), jobs)
    measurements = measure(cases, built, devices, DEFAULT_SEED)
    charts.print_table(measurements)
    return measurements


def conclude(measurements: Sequence[Measurement], note: str) -> Exit:
    measured = sum(each.status is Status.PASSED for each in measurements)
    print(f"\n{count(measured, 'case')} verified and measured, {len(measurements) - measured:,} not; {note}")
    if any(each.failed for each in measurements):
        return Exit.FAILED
    return Exit.PASSED if measured else Exit.NOTHING_RAN
