"""Prints a comparison, for `profile diff` and `compare`: the ruling first, on one screen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, TypeVar

from cubectl.cli.output import echo, print_json, printable, say, wrapped
from cubectl.cli.profile.common import duration
from cubectl.cli.profile.lines import print_gains
from cubectl.cli.screen import Remark, Table, is_brief, narrow_enough
from cubectl.cli.tables import markdown_text, print_markdown, print_table
from cubectl.profile.comparison import wording
from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.results import Diff, KernelDiff, WorkChange, WorkDiff
from cubectl.units import counted

_Row = TypeVar("_Row", KernelDiff, WorkChange)

_STYLES = {"slower": "red", "more": "red", "faster": "green", "less": "green", "same": "dim"}
_SCREEN = 24
_MOST_REASONS, _FEWEST_ROWS, _MOST_IN_A_COMMENT = 3, 2, 40
_LONGEST_DESCRIPTION = 48


@dataclass(frozen=True)
class _Table:
    """The first cell of a row is its verdict, if it has one. The last is its name."""

    what: str
    header: Sequence[str]
    align: str
    rows: list[list[str]]
    has_news: bool = True
    """It says something that the tables above it do not."""
    count: int = 0
    """Of its rows, where more are left out than a comment could show."""

    def __len__(self) -> int:
        return max(self.count, len(self.rows))


def print_diff(
    command: str, diff: Diff, form: Literal["table", "json", "markdown"], *, in_full: bool
) -> None:
    if form == "json":
        print_json(command, diff)
    elif diff.overall or diff.work or diff.wall:
        (_print_comment if form == "markdown" else _print_text)(diff, in_full)
    if diff.lines is not None and form != "json":
        if diff.overall or diff.work or diff.wall:
            echo()
        print_gains(diff.lines, as_markdown=form == "markdown")


def _ruling(diff: Diff, most: int | None) -> list[str]:
    first, *others = diff.reasons[:most] or [None]
    lines = [f"Verdict: {wording.headline(diff)}" + (f": {first}" if first else "")]
    lines += (f"also {reason}" for reason in others)
    fix = diff.ruling.reasons and wording.fix_for(diff.ruling.reasons[0])
    return lines + ([f"fix: {fix}"] if fix else [])


def _print_text(diff: Diff, in_full: bool) -> None:
    verdict, *rest = map(printable, _ruling(diff, None if in_full else _MOST_REASONS))
    method = list(wording.method(diff, datetime.now(UTC)))
    tables = [_whole(diff), *_parts(diff, _Names(diff, in_full))]
    room = _SCREEN - len(("", "what is left out"))
    room -= sum(len(wrapped(line, 2)) for line in (verdict, *rest, *method))
    shown = [table.rows for table in tables] if in_full else _on_one_screen(tables, room)

    say(verdict, "green" if diff.ruling.outcome == "pass" else "red")
    for line in rest:
        say(line, indent=2)
    is_narrowed = False
    for table, rows in zip(tables, shown, strict=True):
        if rows:
            echo()
            is_narrowed |= _print_table(table, rows, in_full)
    echo()
    left_out = [(0 if in_full else len(diff.reasons) - _MOST_REASONS, "reason")]
    left_out += ((len(t) - len(rows), t.what) for t, rows in zip(tables, shown, strict=True))
    hidden = [counted(count, what) for count, what in left_out if count > 0]
    if hidden := hidden + ["columns"] * is_narrowed:
        say(f"Left out: {', '.join(hidden)}; see --all.")
    for line in method:
        echo(printable(line))


def _on_one_screen(tables: Sequence[_Table], room: int) -> list[list[list[str]]]:
    """The rows of each table. The run's measures come first, then two tables share the rest."""
    whole, *parts = tables
    measures = [row for row in whole.rows if row[0] != "same"]
    room -= 2 + len(whole.rows)
    news = [[row for row in table.rows if row[0] != "same" and table.has_news] for table in parts]
    chosen = [index for index, rows in enumerate(news) if rows][:2]
    if room < len(chosen) * (2 + _FEWEST_ROWS):
        room += len(whole.rows) - len(measures)
    else:
        measures = whole.rows
    each = max(room // max(len(chosen), 1) - 2, _FEWEST_ROWS)
    return [measures, *(rows[:each] if index in chosen else [] for index, rows in enumerate(news))]


def _print_table(table: _Table, rows: list[list[str]], in_full: bool) -> bool:
    """Returns whether a column had to go."""
    cells: list[list[str | Remark]] = [
        [*row[:-1], Remark(*row[-1].partition(": ")[::2])] for row in rows
    ]
    spare = [title for title in table.header if title.endswith("interval") or title == "Launches"]
    shown = Table(table.what, table.header, cells, table.align, spare)
    if is_brief(in_full):
        shown = narrow_enough(shown, [])
    styles = {number: _STYLES.get(row[0]) for number, row in enumerate(rows)}
    print_table(shown.header, shown.rows, align=shown.align, styles=styles)
    return len(shown.header) < len(table.header)


def _print_comment(diff: Diff, in_full: bool) -> None:
    verdict, *rest = map(markdown_text, _ruling(diff, _MOST_IN_A_COMMENT))
    echo(f"**{verdict}**\n")
    for line in (*rest, *([f"Kernels: {wording.tally(diff)}"] if diff.kernels else [])):
        echo(f"- {line}")
    for table in (_whole(diff), *_parts(diff, _Names(diff, in_full))):
        changed = [row for row in table.rows if row[0] != "same" or table.what == "measure"]
        same = table.rows[len(changed) :]
        if changed:
            echo()
            print_markdown(table.header, changed, align=table.align)
        if same:
            echo(f"\n<details><summary>{counted(len(same), table.what)} without change</summary>\n")
            print_markdown(table.header, same, align=table.align)
            echo("\n</details>")
        if more := len(table) - len(table.rows):
            echo(f"\nLeft out: {counted(more, table.what)}; see --all.")
    echo()
    for line in (*wording.method(diff), *diff.notes):
        echo(f"- {markdown_text(line)}")


class _Names:
    def __init__(self, diff: Diff, in_full: bool) -> None:
        self.labels, self._in_full = {} if in_full else wording.labels_of(diff), in_full
        self.most = None if in_full else _MOST_IN_A_COMMENT

    def of(self, name: str, description: str | None) -> str:
        if description and not self._in_full:
            description = wording.clipped(description, _LONGEST_DESCRIPTION)
        return wording.described(self.labels.get(name, name), description)


def _whole(diff: Diff) -> _Table:
    """What holds for a run as a whole."""
    length = f" of {diff.steps.compared:,} steps" if diff.steps and diff.steps.compared else ""
    times = {f"kernel time of a run{length}": diff.overall, "kernels and copies": diff.device_time}
    for name, change in diff.clocks.items():
        times[name.removeprefix("the ") + " (not gated)" * (name not in diff.gated_clocks)] = change
    rows = [[*_times(change), name] for name, change in times.items() if change]
    for usage in diff.usage:
        what, before, after = wording.usage_cells(usage)
        change_text = f"{usage.new / usage.base - 1:+.1%}" if usage.base else "-"
        what += " (not gated)" * (not usage.gated)
        rows.append([usage.verdict, before, after, change_text, "-", what])
    if diff.work:
        work = diff.work.overall
        counts = (f"{getattr(side, work.metric):,}" for side in (work.base, work.new))
        change_text = "-" if work.change is None else f"{work.change:+.1%}"
        what = f"{work.metric.replace('_', ' ')} of a run"
        rows.append([work.verdict, *counts, change_text, "-", what])
    return _Table("measure", [*_time_header(diff), "Measure"], "<>>>>", rows)


def _time_header(diff: Diff) -> list[str]:
    return ["Verdict", "Base", "New", "Change", f"{diff.confidence:.0%} interval"]


def _times(time: Change) -> list[str]:
    change = "-" if time.change is None else f"{time.change:+.1%}"
    bounds = wording.interval(time) or "-"
    return [time.verdict, duration(time.base_ns), duration(time.new_ns), change, bounds]


def _by_news(rows: Iterable[_Row]) -> list[_Row]:
    """What fails comes first, and what is the same last. Else by size, as they came."""
    return sorted(rows, key=lambda row: {"slower": 0, "same": 2}.get(row.verdict, 1))


def _parts(diff: Diff, names: _Names) -> Iterator[_Table]:
    if diff.origins:
        yield _origins(diff, names)
    if diff.overall:
        yield from _time_tables(diff, names)
    if diff.work:
        yield from _work_tables(diff.work, names)


def _origins(diff: Diff, names: _Names) -> _Table:
    rows = [
        [
            "slower" if line.new_ns > line.base_ns else "faster",
            duration(line.base_ns if line.base_place else None),
            duration(line.new_ns if line.place else None),
            wording.signed(line.new_ns - line.base_ns),
            f"{line.place or line.base_place} in {line.function}" + " (gone)" * (not line.place),
        ]
        for line in diff.origins[: names.most]
    ]
    header = ["Verdict", "Base", "New", f"Per {diff.origins[0].per}", "Line"]
    return _Table("source line", header, "<>>>", rows, count=len(diff.origins))


def _time_tables(diff: Diff, names: _Names) -> Iterator[_Table]:
    header = [*_time_header(diff), "Per run", "Launches"]
    is_told = any(row.verdict in ("slower", "faster") or row.undecided for row in diff.kernels)
    is_news = any(row.verdict == "slower" or row.undecided for row in diff.variants)
    is_news &= not any(row.verdict == "slower" for row in diff.kernels)
    for what, found, has_news in (
        ("kernel", diff.kernels, is_told),
        ("variant", [row for row in diff.variants if row.has_changed], is_news),
    ):
        rows = [_row(row, names) for row in _by_news(found)[: names.most]]
        yield _Table(what, [*header, what.capitalize()], "<>>>>>>", rows, has_news, len(found))
    causes = wording.explanation(diff)
    rows = [
        [
            wording.signed(cause.delta_ns),
            wording.CAUSES[cause.kind],
            wording.subject(cause, names.labels),
        ]
        for cause in causes
    ]
    is_news = any(cause.kind not in ("slower", "faster") for cause in causes[:2]) or not is_told
    is_news &= bool(diff.overall and abs(diff.overall.change or 0) >= diff.threshold)
    yield _Table("cause", ["Per run", "Cause", "Kernel"], ">", rows, is_news)


def _row(row: KernelDiff, names: _Names) -> list[str]:
    cells = _times(row)
    cells[3] += " (mean)" * (row.statistic == "mean" and row.change is not None)
    launches = wording.transition(row.base_launches, row.new_launches)
    return [*cells, wording.signed(row.delta_ns), launches, names.of(row.name, row.description)]


def _work_tables(work: WorkDiff, names: _Names) -> Iterator[_Table]:
    header = ["Verdict", "Change", "Instructions", "Launches"]
    rows = [_work_row(row, names) for row in _by_news(work.kernels)]
    yield _Table("counted kernel", [*header, "Kernel"], "<<>>", rows)
    rows = [_work_row(row, names) for row in _by_news(work.variants) if row.verdict != "same"]
    is_news = not any(row.verdict == "slower" for row in work.kernels)
    yield _Table("counted variant", [*header, "Variant"], "<<>>", rows, has_news=is_news)
    rows = [
        [
            f"{line.new_instructions - line.base_instructions:+,}",
            line.line,
            names.of(row.name, None),
        ]
        for row in work.kernels
        for line in row.lines
    ]
    yield _Table("line", ["Instructions", "Line that gained", "Kernel"], ">", rows)


def _work_row(row: WorkChange, names: _Names) -> list[str]:
    return [
        row.verdict,
        "-" if row.verdict in ("added", "removed") else wording.work_text(row),
        wording.transition(row.base.instructions, row.new.instructions),
        wording.transition(row.base.launches, row.new.launches),
        names.of(row.name, row.description),
    ]
