"""The table of checks has every name that the code reports, and the manual has every check."""

import re
import runpy

from kernelmatrix._model.check_table import CHECKS
from support.shared import ROOT


def text_of(*globs):
    return "\n".join(path.read_text() for glob in globs for path in ROOT.glob(glob))


def test_every_name_in_the_code_is_in_the_table():
    calls = r'\b(?:fault\w*|warn\w*|report\w*|stop\w*|flag\w*)\(\s*(?:[^,()"]+,\s*)?"([a-z-]+)",'
    native = set(re.findall(calls, text_of("emulator/**/*.cpp", "emulator/**/*.h")))
    python = set(
        re.findall(r'(?:check=|Finding\.named\(|KernelFault\()\s*"([a-z-]+)"', text_of("matrix/**/*.py"))
    )
    assert {"out-of-bounds", "outside-view", "bad-free", "configs-differ"} <= native | python <= CHECKS.keys()


def test_the_manual_has_the_table_as_it_is():
    tool = runpy.run_path(str(ROOT / "tools/checks_page.py"))
    page = tool["PAGE"].read_text()
    assert tool["with_tables"](page) == page
    assert [name for name in CHECKS if f"\n| `{name}` |" not in page] == []
