"""Reading a results folder: run.json says what was planned, cases.txt lists it, and results.jsonl has what ended."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from kernelmatrix._base.errors import UsageError
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Result
from kernelmatrix._results.upgrade import upgrade_manifest, upgrade_result

FORMAT_VERSION = 1
RUN, CASES, RESULTS = "run.json", "cases.txt", "results.jsonl"
#: The run.json of a run that has begun, and has no result yet. The earlier run's files stay until it has one.
NEXT_RUN = "run.next.json"
PAGE, SUMMARY, JUNIT = "report.html", "summary.md", "junit.xml"


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Manifest


def read_manifest(folder: Path, name: str = RUN) -> Manifest:
    """Keys from a later release are passed over."""
    path = folder / name
    try:
        record = json.loads(path.read_bytes())
        if (found := record["format_version"]) != FORMAT_VERSION:
            raise UsageError(f"{path}: format {found} is from a later kernelmatrix. Upgrade to read it.")
        if "suite" not in record:
            upgrade_manifest(record, read_planned(folder))
        return msgspec.convert(record, Manifest)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give the --out folder of a run.") from None
    except KeyError as error:
        raise UsageError(
            f'{path}: damaged, or not written by kernelmatrix: it has no "{error.args[0]}".'
        ) from None
    except (ValueError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: damaged, or not written by kernelmatrix: {error}.") from None


def last_begun(folder: Path) -> str | None:
    """The file with the manifest of the run that `--resume` goes on from, if there is one."""
    return next((name for name in (NEXT_RUN, RUN) if (folder / name).exists()), None)


def read_lines(path: Path) -> Iterator[str]:
    with suppress(FileNotFoundError), path.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from (line.removesuffix("\n") for line in lines)


def read_planned(folder: Path) -> list[str]:
    return list(read_lines(folder / CASES))


def as_result(record: dict[str, Any]) -> Result:
    """Raises one of DAMAGE."""
    upgrade_result(record)
    return msgspec.convert(record, Result)


#: What a line that is no result provokes.
DAMAGE = (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError)


def read_results(folder: Path) -> Iterator[Result]:
    """A line that a kill or a full disk cut off is no result. Its case shows as planned and not run."""
    for line in read_lines(folder / RESULTS):
        with suppress(*DAMAGE):
            yield as_result(json.loads(line))


def find_folders(root: Path) -> list[Path]:
    """`root` if it holds a run, else the runs below it, such as the cells of a nox session."""
    return [root] if (root / RUN).exists() else sorted(path.parent for path in root.rglob(RUN))


def read_durations(root: str | None) -> dict[str, float]:
    """The seconds that each instance took in the earlier run that `--durations` names, if it names one."""
    seconds: dict[str, float] = defaultdict(float)
    for folder in find_folders(Path(root)) if root else ():
        read_manifest(folder)
        for result in read_results(folder):
            seconds[result.identifier] += result.seconds
    if root and not seconds:
        raise UsageError(f"--durations {root}: holds no results. Give the --out folder of a run or a merge.")
    return dict(seconds)
