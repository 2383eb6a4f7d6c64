"""Compile the selected instances and check each case against the reference.

examples:
  kernelmatrix test --target gfx942
  kernelmatrix test --config my.json --shard 2/8 --out results/2
  kernelmatrix test --kernel my_pool.hip --dtype fp16 --inputs uniform,nan
  kernelmatrix test --failed
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from kernelmatrix._cli import options as shared
from kernelmatrix._errors import Exit
from kernelmatrix._model.case import DEFAULT_SEED
from kernelmatrix._model.known import load_known_faults
from kernelmatrix._report.folder import RUN, read_run
from kernelmatrix._run.job import Job

#: The options that say what is run and how it is judged, beside the selection. run.json keeps them.
_KEPT = ("shard", "durations", "cell", "device", "seed", "no_sanitize", "known_faults")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_slice(parser)
    shared.add_checking(parser)
    shared.add_jobs(parser)
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: kernelmatrix-results; with --problem, kernelmatrix-repro",
    )
    add(
        "--tx",
        action="append",
        metavar="SPEC",
        help="run on xdist's workers, such as 4*ssh=host//python=python3",
    )
    add("-x", "--fail-fast", action="store_true", help="stop at the first failure")
    again = parser.add_mutually_exclusive_group().add_argument
    again("--resume", action="store_true", help="run only the cases that --out has no result for")
    again("--failed", action="store_true", help="run the failures in --out again")


def out_folder(options: argparse.Namespace) -> Path:
    # A failure's repeat command must not write over the results that it came from.
    return Path(options.out or ("kernelmatrix-repro" if options.problem else "kernelmatrix-results"))


def run(options: argparse.Namespace) -> Exit:
    from kernelmatrix._run.flow import run_tests  # pytest is slow to import, and `nox -l` loads this module

    out = out_folder(options)
    if (options.resume or options.failed) and (out / RUN).exists():
        for name, value in read_run(out)["options"].items():
            if name != "failed" and (
                getattr(options, name, True) is False or getattr(options, name, True) is None
            ):
                setattr(options, name, value)
    request = shared.request_of(options)
    stored = asdict(request) | {name: getattr(options, name) for name in (*_KEPT, "failed")}
    job = Job(
        request=request,
        slice=shared.slice_of(options),
        out=out,
        jobs=options.jobs,
        seed=DEFAULT_SEED if options.seed is None else options.seed,
        device=options.device or "auto",
        sanitize=not options.no_sanitize,
        known_faults=load_known_faults(Path(options.known_faults)) if options.known_faults else [],
        remotes=options.tx or [],
        resume=options.resume,
        failed=options.failed,
        fail_fast=options.fail_fast,
        options=stored,
    )
    return run_tests(job)
