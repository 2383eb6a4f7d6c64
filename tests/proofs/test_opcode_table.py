"""The table in docs/opcodes.md says what the proofs really execute."""

from collections import defaultdict

from proofs.dialects import CDNA5
from proofs.instructions import FAMILIES, run_family
from proofs.programs import QUICK, run_programs
from proofs.tools import claimed

from support.cdna import RDNA, TARGETS, opcodes
from support.shared import ROOT

_PAGE = ROOT / "docs/opcodes.md"
_MARK = "<!-- Generated from here on. -->\n"
_LINES = {"CDNA": TARGETS, "RDNA and CDNA5": (*RDNA, *CDNA5)}
_ENCODINGS = {
    "SOP": "scalar ALU and control",
    "SMEM": "scalar memory",
    "VOPC": "compare",
    "VOP3P": "packed and matrix",
    "VOPD": "dual issue",
    "VOP": "vector ALU",
    "DS": "LDS",
    "": "vector memory",
}


def _checks(target, once):
    # The other forms add no opcode to the plain ones, and they take the longest.
    families = [name for name, (_, targets) in FAMILIES.items() if target in targets and "-forms" not in name]
    cases = set().union(*(once(run_family, family, target)[1] for family in families))
    programs = once(run_programs, QUICK, target)[1]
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


def _table(head, rows):
    lines = [f"| {' | '.join(map(str, cells))} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _counts(checks):
    rows = [["supported", *map(len, checks.values())]]
    for check in ("ISA", "programs", "decoded"):
        rows.append([check, *(list(each.values()).count(check) for each in checks.values())])
    return _table(["opcodes", *checks], rows)


def _sections(line, checks, starred):
    sections = {title: defaultdict(set) for title in _ENCODINGS.values()}
    for encoding, _, name in (opcode for target in _LINES[line] for opcode in opcodes(target)):
        title = next(title for prefix, title in _ENCODINGS.items() if encoding.startswith(prefix))
        sections[title][tuple(checks[target].get(name, "-") for target in _LINES[line])].add(name)
    for title, groups in sections.items():
        by_size = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
        if rows := [[*cells, _compact(names, starred)] for cells, names in by_size]:
            yield from (f"### {line}: {title}", _table([*_LINES[line], "opcodes"], rows))


def _tables(once):
    checks, parts = {}, []
    for line, targets in _LINES.items():
        marks, programs = zip(*(_checks(target, once) for target in targets), strict=True)
        checks.update(zip(targets, marks, strict=True))
        parts += _sections(line, checks, set().union(*programs))
    return "\n" + "\n\n".join([_counts(checks), *parts]) + "\n"


def test_the_page_is_current(request, once):
    prose, _, tables = _PAGE.read_text().partition(_MARK)
    current = _tables(once)
    if request.config.getoption("--write-opcodes", False):
        _PAGE.write_text(prose + _MARK + (tables := current))
    assert tables == current, "run: pytest tests/proofs/test_opcode_table.py --write-opcodes"
