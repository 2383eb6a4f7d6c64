"""Runs a DWARF line program (DWARF 5, section 6.2.5). pyelftools' own takes longer than the kernels do."""

from collections.abc import Iterator
from typing import Any

_EXTENDED, _COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = range(6)
_CONST_ADD_PC, _FIXED_ADVANCE_PC = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2


def stretches(program: Any) -> Iterator[tuple[int, int, int, int, int]]:
    """The start, end, file, line and column of each stretch of code. `program` is pyelftools' LineProgram."""
    program.stream.seek(program.program_start_offset)
    code = iter(program.stream.read(program.program_end_offset - program.program_start_offset))
    unit, first_special = program["minimum_instruction_length"], program["opcode_base"]
    line_base, line_range = program["line_base"], program["line_range"]
    operand_counts = list(program["standard_opcode_lengths"])
    address, file, line, column = 0, 1, 1, 0
    row: tuple[int, int, int, int] | None = None
    for opcode in code:
        if opcode >= first_special:
            address += unit * ((opcode - first_special) // line_range)
            line += line_base + (opcode - first_special) % line_range
        elif opcode == _SET_COLUMN:
            column = _number(code)
        elif opcode == _ADVANCE_LINE:
            line += _number(code, signed=True)
        elif opcode == _SET_FILE:
            file = _number(code)
        elif opcode == _ADVANCE_PC:
            address += unit * _number(code)
        elif opcode == _CONST_ADD_PC:
            address += unit * ((255 - first_special) // line_range)
        elif opcode == _FIXED_ADVANCE_PC:
            address += next(code) | next(code) << 8
        elif opcode == _EXTENDED:
            kind, *operand = (next(code) for _ in range(_number(code)))
            if kind == _SET_ADDRESS:
                address = int.from_bytes(operand, "little")
            elif kind == _END_SEQUENCE:
                if row:
                    yield row[0], address, row[1], row[2], row[3]
                row, address, file, line, column = None, 0, 1, 1, 0
        else:
            for _ in range(operand_counts[opcode - 1]):
                _number(code)
        if opcode >= first_special or opcode == _COPY:
            if row:
                yield row[0], address, row[1], row[2], row[3]
            row = address, file, line, column


def _number(code: Iterator[int], *, signed: bool = False) -> int:
    """In LEB128, of at most 64 bits."""
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := next(code)) & 127) << shift
        if byte < 128:
            return value - (128 << shift) if signed and byte & 64 else value
    raise ValueError("a number is too long")
