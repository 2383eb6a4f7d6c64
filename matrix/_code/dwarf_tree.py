"""The children of an entry of DWARF, without parsing all that lies beneath them.

Clang writes no links between siblings, so pyelftools parses a whole unit to list its functions. For a template
library's tens of thousands of inlined calls that takes many seconds.
"""

import re
from collections.abc import Iterator
from typing import Any

_NUMBER = rb"[\x80-\xff]*[\x00-\x7f]"
_CODE = re.compile(_NUMBER)
#: The bytes of each form that inlined calls have. pyelftools measures an entry with any other.
_FORMS = {
    **{f"DW_FORM_{kind}{size}": b".{%d}" % size for kind in ("data", "ref") for size in (1, 2, 4, 8)},
    **{f"DW_FORM_{name}": _NUMBER for name in ("addrx", "rnglistx", "udata")},
    **{f"DW_FORM_{name}": b"" for name in ("flag_present", "implicit_const")},
}


class Tree:
    def __init__(self, unit: Any) -> None:
        self._unit, self._data = unit, unit.dwarfinfo.debug_info_sec.stream.getvalue()
        self._forms = _FORMS | {
            "DW_FORM_addr": b".{%d}" % unit["address_size"],
            "DW_FORM_sec_offset": b".{%d}" % (unit.dwarf_format() // 8),
        }
        #: By the code of an abbreviation: what matches its attributes, and whether it has children.
        self._shapes: dict[bytes, tuple[re.Pattern[bytes] | None, bool]] = {}

    def children(self, parent: Any) -> Iterator[Any]:
        at, depth = parent.offset + parent.size, int(parent.has_children)
        while depth:
            if not self._data[at]:  # a list of children ends
                at, depth = at + 1, depth - 1
                continue
            if depth == 1:
                yield self._unit.get_DIE_from_refaddr(at)
            at, has_children = self._skip(at)
            depth += has_children

    def _skip(self, at: int) -> tuple[int, bool]:
        """Where the entry ends, and whether its children follow."""
        code = _CODE.match(self._data, at)
        assert code
        if code[0] not in self._shapes:
            self._shapes[code[0]] = self._shape_of(self._unit.get_DIE_from_refaddr(at))
        attributes, has_children = self._shapes[code[0]]
        if attributes and (found := attributes.match(self._data, code.end())):
            return found.end(), has_children
        return at + self._unit.get_DIE_from_refaddr(at).size, has_children

    def _shape_of(self, entry: Any) -> tuple[re.Pattern[bytes] | None, bool]:
        abbreviation = self._unit.get_abbrev_table().get_abbrev(entry.abbrev_code)
        forms = [form for _, form in abbreviation.iter_attr_specs()]
        if not self._forms.keys() >= set(forms):
            return None, entry.has_children
        return re.compile(b"".join(self._forms[form] for form in forms), re.DOTALL), entry.has_children
