"""Reads the summary tables that CubeCL prints at each `sync()`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from cubectl.profile.model.table_row import Row
from cubectl.profile.readers.text_log.durations import DURATION, parse_rust_duration

HEADER_CELL = b"| Num Computed"
# Names hold the column separator, so the other cells are matched from the right.
_NUMBERS = re.compile(rf" ({DURATION}) *\| ([0-9]{{1,18}}) *\| [0-9]+ % *\|\Z")


@dataclass
class Table:
    line: int
    rows: list[Row] = field(default_factory=list)
    rules: int = 0


def _row(line: str) -> Row | None:
    name_cell, *number_cells = line.rsplit("|", 4)
    match = _NUMBERS.match("|".join(number_cells))
    if not match or "|" not in name_cell:
        return None
    return Row(name_cell.partition("|")[2].strip(), int(match[2]), parse_rust_duration(match[1]))


def _ends(table: Table, row: Row) -> bool:
    """A kernel can be called Total too; the real total follows the second rule."""
    if row.name != "Total":
        return False
    launches = sum(other.launches for other in table.rows)
    return table.rules >= 2 or (table.rules == 0 and row.launches == launches)


def read_tables(lines: Iterable[tuple[int, bytearray]]) -> tuple[list[Table], list[int]]:
    """Tables, and the numbers of rows outside any, from the numbered lines that end in `|`."""
    tables: list[Table] = []
    strays = []
    table = None
    for number, line in lines:
        row = _row(line.decode(errors="replace"))
        if row is None and HEADER_CELL in line:
            tables.append(table := Table(number))
        elif table is None:
            strays += [number] if row else []
        elif row is None:
            table.rules += 1
        elif _ends(table, row):
            table = None
        else:
            table.rows.append(row)
    return tables, strays
