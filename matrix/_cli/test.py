"""Compile the selected instances and check each case against the reference.

examples:
  kernelmatrix test --target gfx942
  kernelmatrix test --config my.json --shard 2/8 --out results/2
  kernelmatrix test --kernel my_pool.hip --dtype fp16 --inputs uniform,nan
  kernelmatrix test --ctest build --only 'test_pool*'
  kernelmatrix test --suite my_library.json --sample 500 --round 3
  kernelmatrix test --failed
"""

import argparse
from dataclasses import asdict
from pathlib import Path

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._base.options import CHECK_OPTIONS
from kernelmatrix._base.paths import DEFAULT_FOLDER
from kernelmatrix._cli import options as shared
from kernelmatrix._model.job import REPRO_FOLDER, Job
from kernelmatrix._model.manifest import DEFAULT_SEED, Manifest
from kernelmatrix._model.request import Request
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._results.folder import RUN, last_begun, read_manifest

#: The options that say what is run and how it is judged, beside the selection. run.json keeps them.
_KEPT = ("shard", "durations", "cell", "device", "seed", *CHECK_OPTIONS, "save_failures")
_REQUEST = tuple(Request.__dataclass_fields__)
#: With `--failed` these choose among the failures. The plan stays that of the earlier run.
_NARROWING = (
    *("target", "dtype", "only", "problems", "problem", "shrink_batch", "inputs", "no_derived", "sample"),
    *("round", "shard", "cell"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_selection(parser)
    shared.add_programs(parser)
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
    add("--pdb", action="store_true", help="stop at the first failure, and debug it with its arrays loaded")
    again = parser.add_mutually_exclusive_group().add_argument
    again("--resume", action="store_true", help="run only the cases that --out has no result for")
    again("--failed", action="store_true", help="run the failures in --out again")


def out_folder(options: argparse.Namespace) -> Path:
    return Path(options.out or (REPRO_FOLDER if options.problem else DEFAULT_FOLDER))


def run(options: argparse.Namespace) -> Exit:
    # These are slow to import, and `nox -l` loads this module.
    from kernelmatrix._cli.debugger import debug_first_failure
    from kernelmatrix._run.flow import run_tests

    out = out_folder(options)
    earlier = RUN if options.failed else last_begun(out) if options.resume else None
    if options.resume and not earlier:
        print(f"--resume: {out} holds no run, so a new one starts")
    conclusion = run_tests(job_of(options, read_manifest(out, earlier) if earlier else None))
    print(conclusion.text)
    if options.pdb:
        debug_first_failure(conclusion.report)
    return conclusion.report.verdict.exit


def job_of(options: argparse.Namespace, earlier: Manifest | None) -> Job:
    """`earlier` is the run that `--resume` or `--failed` goes on from."""
    out, rerun_only = out_folder(options), None
    if earlier is not None:
        if again := {"pytest": "pytest", "program": "kernelmatrix run"}.get(earlier.suite):
            raise UsageError(
                f"{out} holds the results of `{again}`, which `test` cannot go on from. Run that again."
            )
        stored = {name: earlier.options.get(name) for name in (*_REQUEST, *_KEPT)}
        typed = {
            name: value for name, value in vars(options).items() if value is not None and value is not False
        }
        options = argparse.Namespace(**vars(options) | stored | typed)
        if options.failed and any(typed[name] != stored[name] for name in typed.keys() & _NARROWING):
            rerun_only = shared.request_of(options), shared.slice_of(options)
            vars(options).update({name: stored[name] for name in _NARROWING})
    request, checks = shared.request_of(options), shared.checks_of(options)
    return Job(
        request=request,
        slice=shared.slice_of(options),
        out=out,
        jobs=options.jobs,
        seed=DEFAULT_SEED if options.seed is None else options.seed,
        device=EMULATOR if request.programs or checks.strict or checks.coverage else options.device or "auto",
        checks=checks,
        save_failures=bool(options.save_failures or options.pdb),
        remotes=options.tx or [],
        reuse=options.reuse,
        resume=options.resume,
        failed=options.failed,
        rerun_only=rerun_only,
        fail_fast=options.fail_fast or options.pdb,
        options=asdict(request) | {name: getattr(options, name) for name in (*_KEPT, "failed")},
    )
