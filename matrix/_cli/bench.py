"""Verify the selected instances, then time those that passed against a device copy of the same bytes.

On the emulator it counts instructions and memory transactions instead.

examples:
  kernelmatrix bench --config my.json --target gfx942
  kernelmatrix bench --target sm90 --only 'pool_fp16_2d_max_noidx_nan_*' --candidates \\
      --problem n64_c64_i112x112_k3_s2_p1
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from kernelmatrix._build.launched import units_for
from kernelmatrix._cli import options as shared
from kernelmatrix._devices import open_device
from kernelmatrix._devices.base import DEVICE_CHOICES, Device
from kernelmatrix._dispatch import charts
from kernelmatrix._dispatch.profiler import Measurement, measure, plan_cases
from kernelmatrix._errors import Exit
from kernelmatrix._model.case import DEFAULT_SEED
from kernelmatrix._model.results import Status
from kernelmatrix._ops import select
from kernelmatrix._report import terminal
from kernelmatrix._report.claim import claim
from kernelmatrix._run.building import build_and_say
from kernelmatrix._space.select import Selection
from kernelmatrix._words import count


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
    devices = {target.name: open_device(target, options.device) for target in targets}
    with claim(options.out, charts.FILES):
        measurements = profile(selection, devices, jobs=options.jobs, with_rivals=options.candidates)
        charts.write_files(measurements, options.out)
    return conclude(measurements, f"bench.json, bench.csv and bench.svg are in {options.out}")


def profile(
    selection: Selection, devices: dict[str, Device], *, jobs: int, with_rivals: bool
) -> list[Measurement]:
    terminal.print_gate(selection)
    cases = plan_cases(selection, with_rivals=with_rivals)
    built = build_and_say(units_for(cases), jobs)
    measurements = measure(cases, built, devices, DEFAULT_SEED)
    charts.print_table(measurements)
    return measurements


def conclude(measurements: Sequence[Measurement], note: str) -> Exit:
    measured = sum(each.status is Status.PASSED for each in measurements)
    print(f"\n{count(measured, 'case')} verified and measured, {len(measurements) - measured:,} not; {note}")
    if any(each.failed for each in measurements):
        return Exit.FAILED
    return Exit.PASSED if measured else Exit.NOTHING_RAN
