"""The source files that the page shows: whole where there is coverage, and else the lines around findings."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from kernelmatrix._base.paths import short_path
from kernelmatrix._coverage.lines import Coverage, SourceFile
from kernelmatrix._results.report import Report

#: With more costs of single instances than this, the page would be slow to open, so it has only their sums.
_MAX_SHARES = 200_000


def sources(report: Report, places: Collection[str], index: Mapping[str, int]) -> dict[str, Any]:
    """`places` are the lines that findings name, and `index` gives each instance's place on the page."""
    coverage = report.coverage or Coverage()
    counted = {short_path(path): file for path, file in coverage.files.items() if file.runs or file.costs}
    narrows = _has_every_share(counted.values(), index)
    files = [_counted(name, file, index if narrows else {}) for name, file in counted.items()]
    files.sort(key=lambda file: (-len(file["missed"]), file["name"]))

    links, excerpts = {}, defaultdict[str, dict[int, str]](dict)
    for place in places:
        name, _, line = place.rpartition(":")
        whole = [short_path(path) for path in coverage.files if f"/{path}".endswith(f"/{name}")]
        if len(whole) == 1 and whole[0] in counted:
            links[place] = whole[0], int(line)
        elif excerpt := report.manifest.excerpts.get(place):
            name = short_path(name)
            links[place] = name, int(line)
            excerpts[name].update(excerpt)
    files += [{"name": name, "lines": sorted(lines.items())} for name, lines in sorted(excerpts.items())]
    return {"sources": files, "places": links, "costsNarrow": narrows}


def _has_every_share(files: Collection[SourceFile], index: Mapping[str, int]) -> bool:
    if sum(len(file.shares) for file in files) > _MAX_SHARES:
        return False
    return all(
        sum(costs.instructions for (instance, _), costs in file.shares.items() if instance in index)
        == sum(costs.instructions for costs in file.costs.values())
        for file in files
    )


def _counted(name: str, file: SourceFile, index: Mapping[str, int]) -> dict[str, Any]:
    """Each row of its costs starts with an instance, which is None for the sum of all."""
    costs: list[tuple[int | None, ...]]
    if index:
        costs = [(index[each], line, *share.figures) for (each, line), share in file.shares.items()]
    else:
        costs = [(None, line, *total.figures) for line, total in file.costs.items()]
    return {
        "name": name,
        "lines": list(enumerate(file.text.removesuffix("\n").split("\n"), 1)),
        "runs": list(file.runs.items()),
        "missed": file.missed_lines,
        "oneWay": file.one_way_lines,
        "costs": costs,
    }
