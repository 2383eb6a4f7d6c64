"""The table in docs/opcodes.md says what the proofs really execute."""

from collections import defaultdict

from proofs.instructions import FAMILIES, run_family
from proofs.programs import QUICK, run_programs
from proofs.tools import claimed

from support.cdna import TARGETS, emulator
from support.shared import ROOT

_PAGE = ROOT / "docs/opcodes.md"
_MARK = "<!-- Generated from here on. -->\n"
_ENCODINGS = {
    "SOP": "Scalar ALU and control",
    "SMEM": "Scalar memory",
    "VOPC": "Compare",
    "VOP3P": "Packed and matrix",
}
_ENCODINGS |= {"VOP": "Vector ALU", "DS": "LDS", "": "Vector memory"}


def _checks(target):
    # The other forms add no opcode to the plain ones, and they take the longest.
    cases = set().union(*(run_family(family, target)[1] for family in FAMILIES if family != "vector-forms"))
    programs = run_programs(QUICK, target)[1]
    checks = {
        name: "ISA" if name in cases else "programs" if name in programs else "decoded"
        for name in claimed(target)
    }
    return checks, programs


def _compact(names, starred):
    """`v_add_f16` and `v_add_f32` as `v_add_{f16,f32}`, and stems with the same endings likewise."""

    def braced(parts):
        return parts[0] if len(parts) == 1 else "{" + ",".join(parts) + "}"

    endings, middles = defaultdict(list), defaultdict(list)
    for name in sorted(names):
        stem, _, ending = name.rpartition("_")
        endings[stem].append(ending + "*" * (name in starred))
    for stem, group in endings.items():
        head, separator, middle = stem.rpartition("_")
        middles[head + separator, braced(group)].append(middle)
    return " ".join(f"`{head}{braced(group)}_{ending}`" for (head, ending), group in middles.items())


def _tables():
    checks, programs = zip(*map(_checks, TARGETS), strict=True)
    head = f"| {' | '.join(TARGETS)} |", "|---" * (len(TARGETS) + 1) + "|"
    lines = [
        f"| opcodes {head[0]}",
        head[1],
        f"| supported | {' | '.join(str(len(each)) for each in checks)} |",
    ]
    for check in ("ISA", "programs", "decoded"):
        lines.append(f"| {check} | {' | '.join(str(list(each.values()).count(check)) for each in checks)} |")
    sections = {title: defaultdict(set) for title in _ENCODINGS.values()}
    for encoding, _, name in (opcode for target in TARGETS for opcode in emulator().opcodes(target)):
        title = next(title for prefix, title in _ENCODINGS.items() if encoding.startswith(prefix))
        sections[title][tuple(each.get(name, "-") for each in checks)].add(name)
    for title, rows in sections.items():
        lines += ["", f"### {title}", "", f"{head[0]} opcodes |", head[1]]
        for cells, names in sorted(rows.items(), key=lambda row: (-len(row[1]), row[0])):
            lines.append(f"| {' | '.join(cells)} | {_compact(names, set().union(*programs))} |")
    return "\n".join(["", *lines, ""])


def test_the_page_is_current(request):
    prose, _, tables = _PAGE.read_text().partition(_MARK)
    current = _tables()
    if request.config.getoption("--write-opcodes", False):
        _PAGE.write_text(prose + _MARK + (tables := current))
    assert tables == current, "run: pytest tests/proofs/test_opcode_table.py --write-opcodes"
