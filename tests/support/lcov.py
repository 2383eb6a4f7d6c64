"""Reads one file's record in an lcov.info."""

import re
from collections import defaultdict


def marked(source, *comments):
    """The numbers of the lines that end in one of these comments."""
    endings = tuple(f"{sign} {comment}" for comment in comments for sign in ("//", "#"))
    return {number for number, line in enumerate(source.splitlines(), 1) if line.endswith(endings)}


class Lcov:
    def __init__(self, folder, name):
        records = re.findall(
            r"^SF:(.*?)\n(.*?)end_of_record", (folder / "lcov.info").read_text(), re.S | re.M
        )
        self.files = [path for path, _ in records]
        (text,) = (text for path, text in records if path.endswith(f"/{name}"))
        self.runs = {int(line): int(runs) for line, runs in re.findall(r"^DA:(\d+),(\d+)", text, re.M)}
        self.ran = {line for line, runs in self.runs.items() if runs}
        self.missed = self.runs.keys() - self.ran
        ways = defaultdict(list)
        for line, times in re.findall(r"^BRDA:(\d+),\d+,\d,(\d+)", text, re.M):
            ways[int(line)].append(int(times))
        self.both_ways = {line for line, times in ways.items() if all(times)}
        self.one_way = ways.keys() - self.both_ways
