"""A results folder: run.json says what was planned, cases.txt lists it, and results.jsonl grows as cases end."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelmatrix._coverage.files import remove_coverage
from kernelmatrix._errors import UsageError
from kernelmatrix._model.manifest import Manifest
from kernelmatrix._model.results import Result
from kernelmatrix._paths import write_atomically

FORMAT_VERSION = 1
RUN, CASES, RESULTS = "run.json", "cases.txt", "results.jsonl"
PAGE, SUMMARY, JUNIT = "report.html", "summary.md", "junit.xml"


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Manifest


def read_manifest(folder: Path) -> Manifest:
    path = folder / RUN
    try:
        record = json.loads(path.read_bytes())
        if (found := record["format_version"]) != FORMAT_VERSION:
            raise UsageError(f"{path}: format {found} is from a later kernelmatrix. Upgrade to read it.")
        return Manifest.from_json(record)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give the --out folder of a run.") from None
    except KeyError as error:
        raise UsageError(
            f'{path}: damaged, or not written by kernelmatrix: it has no "{error.args[0]}".'
        ) from None
    except (ValueError, TypeError, AttributeError):
        raise UsageError(f"{path}: damaged, or not written by kernelmatrix.") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    # A key a line: with `indent`, json falls back on an encoder that takes seconds for a large matrix.
    items = {"format_version": FORMAT_VERSION, **manifest.to_json()}.items()
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value, default=vars)}" for key, value in items)
    write_atomically(folder / RUN, f"{{\n{lines}\n}}\n".encode())


def read_planned(folder: Path) -> list[str]:
    path = folder / CASES
    return path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.exists() else []


def write_planned(folder: Path, planned: Iterable[str]) -> None:
    write_atomically(folder / CASES, "".join(f"{case}\n" for case in planned).encode())


def read_results(folder: Path) -> Iterator[Result]:
    """A line that a kill or a full disk cut off is no result. Its case shows as planned and not run."""
    path = folder / RESULTS
    if not path.exists():
        return
    with path.open("rb") as lines:
        for line in lines:
            try:
                yield Result.from_json(json.loads(line))
            except (ValueError, KeyError, TypeError):
                continue


def start_folder(folder: Path, manifest: Manifest, planned: Iterable[str], kept: Iterable[Result]) -> None:
    """In this order, a kill between two steps never leaves another run's results under this run's name."""
    if not (folder / RUN).exists():
        write_manifest(folder, manifest)  # it marks the other files as ours
    write_atomically(folder / RESULTS, b"".join(map(result_line, kept)))
    write_planned(folder, planned)
    write_manifest(folder, manifest)


def append_result(folder: Path, result: Result) -> None:
    with (folder / RESULTS).open("ab") as file:
        file.write(result_line(result))


def result_line(result: Result) -> bytes:
    return json.dumps({"id": result.id, **result.to_json()}).encode() + b"\n"


def remove_reports(folder: Path) -> None:
    """So that an earlier verdict never stands beside newer results."""
    for name in (JUNIT, SUMMARY, PAGE):
        (folder / name).unlink(missing_ok=True)
    remove_coverage(folder)


def find_folders(root: Path) -> list[Path]:
    """`root` if it holds a run, else the runs below it, such as the cells of a nox session."""
    return [root] if (root / RUN).exists() else sorted(path.parent for path in root.rglob(RUN))


def read_durations(root: Path) -> dict[str, float]:
    """The seconds that each instance took in an earlier run."""
    seconds: dict[str, float] = defaultdict(float)
    for folder in find_folders(root):
        read_manifest(folder)
        for result in read_results(folder):
            seconds[result.identifier] += result.seconds
    if not seconds:
        raise UsageError(f"--durations {root}: holds no results. Give the --out folder of a run or a merge.")
    return dict(seconds)
