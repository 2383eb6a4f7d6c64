"""What `ctest -V` prints as it goes. Each line of a test's own output has its number in front."""

import os
import re
import select
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import IO

from kernelmatrix._suites.ctest.listing import Test

_SHOWN_LINES, _SHOWN_CHARACTERS = 25, 300
_LINE = re.compile(r"(?P<said>\d+): | +Start +(?P<started>\d+): | *\d+/\d+ Test +#(?P<ended>\d+): ")


@dataclass
class Ending:
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0.0
    #: Such as "Passed" or "Exception: SegFault". Empty until the test has ended.
    verdict: str = ""
    #: What ctest last said of it beside that.
    remark: str = ""
    last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=_SHOWN_LINES))


class Output:
    def __init__(self, pipe: IO[bytes], tests: Sequence[Test]) -> None:
        self._pipe, self._tests, self._rest = pipe, tests, bytearray()
        self._waiting = select.poll()
        self._waiting.register(pipe, select.POLLIN)
        self.endings: dict[Test, Ending] = {}
        #: The last of ctest's own.
        self.remarks = deque[str](maxlen=_SHOWN_LINES)

    def read(self, seconds: float) -> bool:
        """Takes what comes within that time. Returns whether anything did."""
        if not self._waiting.poll(1000 * seconds) or not (data := os.read(self._pipe.fileno(), 1 << 20)):
            return False
        self._rest += data
        if b"\n" in data:
            *lines, self._rest = self._rest.split(b"\n")
            for line in lines:
                self._take(os.fsdecode(bytes(line)))
        return True

    def _take(self, line: str) -> None:
        if not (found := _LINE.match(line)) or not 0 < int(found[found.lastgroup or 0]) <= len(self._tests):
            self.remarks.append(line)
            return
        test, text = self._tests[int(found[found.lastgroup or 0]) - 1], line[found.end() :]
        if found["started"]:
            self.endings[test] = Ending()
            self.remarks.clear()
        elif not (ending := self.endings.get(test)) or ending.verdict:
            self.remarks.append(line)
        elif found["ended"]:
            words = text.removeprefix(test.ctest_name).lstrip(" .*")
            ending.verdict = " ".join(re.sub(r"[\d.]+ sec$", "", words).split())
            ending.seconds = time.monotonic() - ending.started
            ending.remark = "".join(list(self.remarks)[-1:])
        elif text.startswith("Test timeout computed to be"):  # the last line before its output
            ending.last_lines.clear()
        else:
            ending.last_lines.append(text[:_SHOWN_CHARACTERS])
