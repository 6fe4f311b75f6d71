"""Rows as aligned text, Markdown or CSV. Every cell stays text in the place it is read."""

import csv
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence

from cubectl.cli.output import echo, has_colour, printable
from cubectl.workflow.runs.sharing import without_home

GAP = 2
_NARROWEST_TEXT = 20
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&$@#!]|:(?=\S)|(?<=www)\.")


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    align: str = "",
    styles: Mapping[int, str | None] | None = None,
) -> None:
    """`align` has `<` or `>` per column (default `<`); `styles` colours rows by index."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    sides = align.ljust(len(header), "<")
    if sys.stdout.isatty():
        _draw(cells, sides, styles or {})
        return
    widths = column_widths(cells)
    for row in cells:
        padded = (f"{c:{side}{width}}" for c, side, width in zip(row, sides, widths, strict=True))
        echo((" " * GAP).join(padded).rstrip())


def column_widths(rows: Iterable[Sequence[str]], width: Callable[[str], int] = len) -> list[int]:
    return [max(map(width, column)) for column in zip(*rows, strict=True)]


def _draw(cells: list[list[str]], sides: str, styles: Mapping[int, str | None]) -> None:
    """The last column wraps between words. A figure, a name or a path is never broken."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, padding=(0, GAP, 0, 0), pad_edge=False)
    for title, side in zip(cells[0], sides, strict=True):
        table.add_column(Text(title), justify="left" if side == "<" else "right", no_wrap=True)
    for index, row in enumerate(cells[1:]):
        table.add_row(*map(Text, row), style=styles.get(index))  # A `str` would be markup.
    size = shutil.get_terminal_size()
    room = size.columns - sum(width + GAP for width in column_widths(cells, cell_len)[:-1])
    words = (cell_len(word) for row in cells for word in row[-1].split())
    wraps = room >= max(_NARROWEST_TEXT, *words, 0)
    table.columns[-1].no_wrap = not wraps
    console = Console(
        width=size.columns if wraps else sys.maxsize,
        height=size.lines,
        color_system="standard" if has_colour(sys.stdout) else None,
    )
    with console.capture() as drawn:
        console.print(table)
    echo("\n".join(line.rstrip(" ") for line in drawn.get().splitlines()))


def markdown_text(text: str) -> str:
    """Markdown is for others to read, so it does not name the home folder."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(without_home(text)))


def print_markdown(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, align: str = ""
) -> None:
    rule = ["---:" if side == ">" else "---" for side in align.ljust(len(header), "<")]
    for row in (header, rule, *([markdown_text(str(cell)) for cell in row] for row in rows)):
        echo(f"| {' | '.join(row)} |")


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row)
