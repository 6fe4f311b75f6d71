"""Prints a comparison, for `profile diff` and `compare`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from cubectl.cli.output import echo, print_json, printable, styled
from cubectl.cli.profile.common import duration, screen_names
from cubectl.cli.profile.lines import print_gains
from cubectl.cli.tables import markdown_text, print_markdown, print_table
from cubectl.profile.comparison import wording
from cubectl.profile.comparison.results import Diff, KernelDiff, WorkChange, WorkDiff
from cubectl.units import counted

_STYLES = {"slower": "red", "faster": "green", "same": "dim"}
_MOST_VARIANTS = 40


@dataclass(frozen=True)
class _Table:
    """The first cell of a row is its verdict, if it has one."""

    title: str | None
    header: Sequence[str]
    align: str
    rows: list[list[str]] = field(default_factory=list)


def print_diff(command: str, diff: Diff, form: Literal["table", "json", "markdown"]) -> None:
    if form == "json":
        print_json(command, diff)
        return
    if diff.lines is not None:
        print_gains(diff.lines, as_markdown=form == "markdown")
        echo()
    if diff.overall or diff.work or diff.wall:
        (_print_comment if form == "markdown" else _print_text)(diff)


def _print_text(diff: Diff) -> None:
    for table in _tables(diff, screen_names(wording.names_in(diff))):
        if table.title:
            echo(f"{table.title}:")
        styles = {number: _STYLES.get(row[0]) for number, row in enumerate(table.rows)}
        print_table(table.header, table.rows, align=table.align, styles=styles)
        echo()
    for line in wording.findings(diff, datetime.now(UTC)):
        echo(printable(line))
    conclusion = printable(wording.conclusion(diff))
    echo(styled(f"Verdict: {conclusion}", "green" if diff.gate == "pass" else "red"))


def _print_comment(diff: Diff) -> None:
    echo(
        f"**Kernels: {wording.tally(diff)}**"
        if diff.kernels
        else f"**Wall time: {diff.wall and diff.wall.verdict}**"
    )
    echo(f"\nVerdict: {markdown_text(wording.conclusion(diff))}")
    for table in _tables(diff, wording.labels_of(diff)):
        if changed := [row for row in table.rows if row[0] != "same"]:
            echo(f"\n{table.title}:\n" if table.title else "")
            print_markdown(table.header, changed, align=table.align)
        if same := [row for row in table.rows if row[0] == "same"]:
            echo(f"\n<details><summary>{counted(len(same), 'kernel')} without change</summary>\n")
            print_markdown(table.header, same, align=table.align)
            echo("\n</details>")
    echo()
    for line in (*wording.findings(diff), *diff.notes):
        echo(f"- {markdown_text(line)}")


def _tables(diff: Diff, labels: dict[str, str]) -> Iterator[_Table]:
    tables = [*_time_tables(diff, labels)] if diff.overall else []
    tables += _work_tables(diff.work, labels) if diff.work else ()
    return (table for table in tables if table.rows)


def _time_tables(diff: Diff, labels: dict[str, str]) -> Iterator[_Table]:
    interval = f"{diff.confidence:.0%} interval"
    header = ["Verdict", "Base", "New", "Change", interval, "Per run", "Launches"]
    rows = [_row(row, labels) for row in diff.kernels]
    yield _Table(None, [*header, "Kernel"], "<>>>>>>", rows)
    changed = [variant for variant in diff.variants if variant.has_changed]
    rows = [_row(row, labels) for row in changed[:_MOST_VARIANTS]]
    more = f", the first {len(rows)} of {len(changed):,}" if len(rows) < len(changed) else ""
    yield _Table(f"Variants that changed{more}", [*header, "Variant"], "<>>>>>>", rows)
    rows = [
        [wording.signed(cause.delta_ns), wording.CAUSES[cause.kind], wording.subject(cause, labels)]
        for cause in wording.explanation(diff)
    ]
    yield _Table("What explains the change in a run", ["Per run", "Cause", "Kernel"], ">", rows)


def _row(row: KernelDiff, labels: dict[str, str]) -> list[str]:
    change = "-" if row.change is None else f"{row.change:+.1%}"
    return [
        row.verdict,
        duration(row.base_ns),
        duration(row.new_ns),
        change + (" (mean)" if row.statistic == "mean" and row.change is not None else ""),
        wording.interval(row) or "-",
        wording.signed(row.delta_ns),
        wording.transition(row.base_launches, row.new_launches),
        wording.described(labels[row.name], row.description),
    ]


def _work_tables(work: WorkDiff, labels: dict[str, str]) -> Iterator[_Table]:
    header = ["Verdict", "Change", "Instructions", "Launches"]
    rows = [_work_row(row, labels) for row in work.kernels]
    yield _Table("Counted work", [*header, "Kernel"], "<<>>", rows)
    rows = [_work_row(row, labels) for row in work.variants if row.verdict != "same"]
    yield _Table("Variants whose work changed", [*header, "Variant"], "<<>>", rows)
    rows = [
        [f"{line.new_instructions - line.base_instructions:+,}", line.line, labels[row.name]]
        for row in work.kernels
        for line in row.lines
    ]
    yield _Table("Lines that gained work", ["Instructions", "Line", "Kernel"], ">", rows)


def _work_row(row: WorkChange, labels: dict[str, str]) -> list[str]:
    return [
        row.verdict,
        "-" if row.verdict in ("added", "removed") else wording.work_text(row),
        wording.transition(row.base.instructions, row.new.instructions),
        wording.transition(row.base.launches, row.new.launches),
        wording.described(labels[row.name], row.description),
    ]
