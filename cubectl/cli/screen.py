"""A report that fits one screen of a terminal and says what it left out. A pipe gets all."""

import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cubectl.cli.output import echo, printable, say, styled, wrapped
from cubectl.cli.tables import GAP, column_widths, markdown_text, print_markdown, print_table
from cubectl.units import counted

_USUAL_HEIGHT, _FEWEST_ROWS, _SHORTEST_REMARK = 24, 3, 20
_FOR_THE_ENDING = 4  # What was left out, a warning, and the shell's prompt.


@dataclass(frozen=True)
class Remark:
    """The last cell of a row. Only `text` may be cut, so that the name can still be copied."""

    name: str
    text: str | None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.name, self.text)))

    def within(self, width: int) -> str:
        whole = printable(str(self))
        if len(whole) <= width or not self.text:
            return whole
        return whole[: width - 1] + "…" if width > len(self.name) + len(": …") else self.name


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str | None = None


@dataclass(frozen=True)
class Table:
    what: str
    """What a row is."""
    header: Sequence[str]
    rows: Sequence[Sequence[str | Remark]]
    align: str = ""
    spare: Sequence[str] = ()
    """The columns that a narrow terminal does without, in that order."""
    styles: Mapping[int, str | None] = field(default_factory=dict)
    rest: Callable[[int], str] | None = None
    """Tells of the rows from this one on, where their number is not enough."""


@dataclass(frozen=True)
class Extra:
    """Lines under a title, which are shown whole or not at all."""

    what: str
    title: str
    lines: Sequence[str]


Part = Paragraph | Table | Extra


def is_brief(in_full: bool) -> bool:
    return sys.stdout.isatty() and not in_full


def print_screen(
    parts: Sequence[Part], *, in_full: bool, has_top: bool = False, see: str = "--all"
) -> None:
    """The first table has the first claim on the room, and the rest follows while there is some.
    With `has_top`, the user has chosen the rows."""
    left_out: list[str] = []
    if is_brief(in_full):
        parts = parts if has_top else _low_enough(parts, left_out)
        parts = [narrow_enough(p, left_out) if isinstance(p, Table) else p for p in parts]
    if left_out:
        parts = [*parts, Paragraph(f"Left out: {'; '.join(left_out)}. See {see}.")]
    for before, part in zip([None, *parts], parts, strict=False):
        if _has_gap(before, part):
            echo()
        if isinstance(part, Paragraph):
            say(part.text, part.style)
        elif isinstance(part, Table):
            print_table(part.header, part.rows, align=part.align, styles=part.styles)
        else:
            echo("\n".join([styled(printable(part.title), "bold"), *map(printable, part.lines)]))


def print_as_markdown(parts: Sequence[Part]) -> None:
    for index, part in enumerate(parts):
        if index:
            echo()
        if isinstance(part, Paragraph):
            echo(markdown_text(part.text))
        elif isinstance(part, Table):
            print_markdown(part.header, part.rows, align=part.align)
        else:  # Indented, since a line could close a fence.
            echo(f"{markdown_text(part.title)}\n")
            echo("\n".join(f"    {printable(line)}" for line in part.lines))


def _has_gap(before: Part | None, part: Part) -> bool:
    return bool(before) and not (isinstance(before, Paragraph) and isinstance(part, Paragraph))


def _height(part: Part) -> int:
    if isinstance(part, Paragraph):
        return len(wrapped(part.text))
    if isinstance(part, Table):
        return 2 + len(part.rows)
    columns = shutil.get_terminal_size().columns
    return 1 + sum(-(-len(line) // columns) or 1 for line in (part.title, *part.lines))


def _low_enough(parts: Sequence[Part], left_out: list[str]) -> list[Part]:
    room = max(shutil.get_terminal_size().lines, _USUAL_HEIGHT) - _FOR_THE_ENDING - 1
    room -= sum(_height(part) for part in parts if isinstance(part, Paragraph))
    kept: list[Part] = []
    extras: list[str] = []
    fewest = _FEWEST_ROWS
    for part in parts:
        if isinstance(part, Table):
            count, fewest = max(room - 2, fewest), 0
            if count < len(part.rows):
                count *= count >= _FEWEST_ROWS
                rest = counted(len(part.rows) - count, part.what)
                left_out.append(part.rest(count) if part.rest else rest)
                part = replace(part, rows=part.rows[:count])
            if not part.rows:
                continue
        elif isinstance(part, Extra) and (extras or _height(part) > room):
            extras.append(part.what)
            continue
        kept.append(part)
        room -= 0 if isinstance(part, Paragraph) else _height(part)
    left_out += (counted(extras.count(what), what) for what in dict.fromkeys(extras))
    return kept


def narrow_enough(table: Table, left_out: list[str]) -> Table:
    def least(cell: str | Remark) -> str:
        if isinstance(cell, Remark):
            return cell.within(len(cell.name) + _SHORTEST_REMARK)
        return printable(cell)

    widths = dict(enumerate(column_widths([table.header, *([*map(least, r)] for r in table.rows)])))
    columns, dropped = shutil.get_terminal_size().columns + GAP, []
    for title in table.spare:
        if title in table.header and sum(widths.values()) + GAP * len(widths) > columns:
            del widths[table.header.index(title)]
            dropped.append(title)
    if dropped:
        left_out.append(f"the column{'s' * (len(dropped) > 1)} {', '.join(dropped)}")
    room = columns - sum(list(widths.values())[:-1]) - GAP * len(widths)
    sides = table.align.ljust(len(table.header), "<")
    rows = [
        [cell.within(room) if isinstance(cell := row[at], Remark) else cell for at in widths]
        for row in table.rows
    ]
    header = [table.header[at] for at in widths]
    return replace(table, header=header, rows=rows, align="".join(sides[at] for at in widths))
