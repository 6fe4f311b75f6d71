"""Rows as aligned text, Markdown or CSV. Every cell stays text in the place it is read."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from cubectl.cli.output import echo, printable, styled
from cubectl.workflow.runs.sharing import without_home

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
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = align.ljust(len(header), "<")
    for index, row in enumerate(cells, start=-1):
        padded = (f"{c:{side}{width}}" for c, side, width in zip(row, sides, widths, strict=True))
        style = "bold" if index < 0 else (styles or {}).get(index)
        echo(styled("  ".join(padded).rstrip(), style))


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
