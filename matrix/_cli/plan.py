"""Split the selection into CI jobs of about equal cost, and print each with its exact command.

Without --device, AMD targets run on the emulator and the others on their GPU.

examples:
  kernelmatrix plan --jobs 8 --target gfx942 --target gfx950
  kernelmatrix plan --jobs 4 --sample pairwise --format github
  kernelmatrix plan --jobs 32 --durations last-report --format gitlab > pipeline.yml
"""

import argparse
import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelmatrix._base.errors import Exit, UsageError
from kernelmatrix._base.options import CHECK_OPTIONS, option_words
from kernelmatrix._base.words import count, sample_note
from kernelmatrix._cli import options as shared
from kernelmatrix._cli.gitlab import gitlab_pipeline
from kernelmatrix._model.results import EMULATOR
from kernelmatrix._model.targets import TARGETS, Target
from kernelmatrix._results.folder import read_durations
from kernelmatrix._space.shard import split, weighed
from kernelmatrix._suites.base import Suite, open_suite

PLAN_VERSION = 1
GITHUB_MAX_JOBS = 256
REPORT = "kernelmatrix-report"

#: Both services read an artifact's path as a glob, and GitLab expands variables in it.
_ARTIFACT_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", type=shared.positive, required=True, metavar="N", help="how many jobs to make")
    add(
        "--format",
        choices=["json", "github", "gitlab"],
        default="json",
        help="github: a matrix for fromJSON; gitlab: a child pipeline; default: json",
    )
    add("--durations", metavar="DIR", help="balance by this earlier run, which every job needs too")
    add(
        "--out",
        type=Path,
        default=Path("kernelmatrix-shards"),
        metavar="DIR",
        help="each job writes to a folder under this; default: %(default)s",
    )
    shared.add_selection(parser)
    shared.add_programs(parser)
    shared.add_checking(parser, "passed on to each job")


def run(options: argparse.Namespace) -> Exit:
    _check_paths(options)
    shared.checks_of(options)
    suite = open_suite(shared.request_of(options))
    for note in suite.notes:
        print(f"plan: {note}", file=sys.stderr)
    jobs = _jobs(options, suite)
    merge = shlex.join(["kernelmatrix", "merge", "--out", REPORT, "--", str(options.out)])
    if options.format == "github":
        print(json.dumps({"include": jobs}), file=options.stdout)  # one line, as $GITHUB_OUTPUT wants it
    elif options.format == "gitlab":
        print(gitlab_pipeline(jobs, merge, REPORT), end="", file=options.stdout)
    else:
        plan = {"format_version": PLAN_VERSION, "sample": options.sample, "jobs": jobs, "merge": merge}
        print(json.dumps(plan, indent=1), file=options.stdout)
    size = f"{count(len(suite.instances), 'instance')} in {count(len(jobs), 'job')}"
    print(f"plan: {size}{sample_note(shared.request_of(options).sample_name)}", file=sys.stderr)
    return Exit.PASSED


def _check_paths(options: argparse.Namespace) -> None:
    if options.format != "json" and not _ARTIFACT_PATH.fullmatch(str(options.out)):
        raise UsageError(
            f"--out {options.out}: not a path that {options.format} keeps as an artifact. "
            "Give one inside the checkout, of letters, digits and _ . - /"
        )
    if options.durations:
        earlier, out = Path(options.durations).resolve(), options.out.resolve()
        if earlier.is_relative_to(out) or out.is_relative_to(earlier):
            raise UsageError(
                f"--durations {options.durations}: the jobs write to {options.out}, so each could read other "
                "durations. Give a merge's folder, or another --out."
            )


def _jobs(options: argparse.Namespace, suite: Suite) -> list[dict[str, Any]]:
    # Each command names every target, and the shard picks one. So each run.json knows the whole plan,
    # and a merge sees a target that no job reported.
    loads = weighed(suite.loads(), read_durations(options.durations))
    request = shared.request_of(options)
    request = replace(
        request, target=list(dict.fromkeys([*request.targets, *(load.target for load in loads)]))
    )
    shards, whole = split(loads, _job_count(options, suite)), sum(load.cost for load in loads)
    names = "durations", "seed", "reuse", *CHECK_OPTIONS, "save_failures"
    passed_on = {name: getattr(options, name) for name in names}
    suffix = f"-{request.sample}-sample" if request.sample else ""
    jobs = []
    for index, shard in enumerate(shards, 1):
        target = TARGETS[shard.loads[0].target]
        name = f"{target.name}-{index}-of-{len(shards)}{suffix}"
        device, place, out = _device(options.device, target), f"{index}/{len(shards)}", options.out / name
        command = request.command(*option_words({**passed_on, "shard": place, "device": device, "out": out}))
        jobs.append(
            {
                "name": name,
                "target": target.name,
                "device": device,
                "shard": place,
                "instances": len(shard.loads),
                "share": round(shard.cost / whole, 6),
                "out": str(out),
                "command": command,
            }
        )
    return jobs


def _job_count(options: argparse.Namespace, suite: Suite) -> int:
    limits = {
        len(suite.instances): "no job may be empty",
        shared.MAX_SHARDS: "--shard takes no more",
        **({GITHUB_MAX_JOBS: "GitHub allows no more in a matrix"} if options.format == "github" else {}),
    }
    fewest = len({identifier.partition("@")[2] for identifier in suite.instances})
    jobs = int(max(fewest, min(options.jobs, *limits)))
    if jobs != options.jobs:
        why = "each target needs its own" if jobs > options.jobs else limits[jobs]
        print(f"plan: {count(jobs, 'job')}, not {options.jobs:,}: {why}", file=sys.stderr)
    return jobs


def _device(choice: str | None, target: Target) -> str:
    """Never `auto`: jobs that chose for themselves could not be merged."""
    if target.vendor == "amd":
        return "gpu" if choice == "gpu" else EMULATOR
    if choice == EMULATOR:
        raise UsageError(f"--device emulator: {target.name} runs on its GPU only. Leave --device out.")
    return "gpu"
