"""`cubectl profile lines`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json, printable
from cubectl.cli.profile.common import Match, ShowAll, open_inputs, shown_names, warn_all
from cubectl.cli.screen import (
    Extra,
    Paragraph,
    Part,
    Remark,
    Table,
    is_brief,
    print_as_markdown,
    print_screen,
)
from cubectl.cli.tables import print_markdown, print_table
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, write_bytes, write_text
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.lines.changes import LineGain
    from cubectl.profile.lines.model import Texts
    from cubectl.profile.lines.ranking import Line, LineReport

_TOP, _KERNELS, _LINES_OF_A_KERNEL, _LISTINGS = 10, 8, 3, 3
_LONGEST_PLACE = 44
_SPARE = ("±", "Instructions", "Function", "Waits for")
_UNITS = {"samples": "sample", "executed": "executed instruction", "static": "static instruction"}
_MEANINGS = {
    "time": "A line's share is of the kernels' measured time.",
    "samples": "A line's share is of the time that the GPU's multiprocessors were busy.",
    "executed": "These are counts, not time: a load can cost far more than an addition.",
    "static": "These measure the size of the code: a line in a loop counts once.",
}


def json_output() -> type:
    from cubectl.profile.lines.ranking import LineReport

    return LineReport


def lines(
    ctx: typer.Context,
    runs: Annotated[
        list[Path] | None, typer.Argument(metavar="[RUN]...", help="By default the latest run.")
    ] = None,
    match: Match = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"Rows of each list: {_TOP}, and in JSON all."),
    ] = None,
    group_by: Annotated[
        Literal["variant", "kernel", "base"],
        typer.Option(help="One list for each compiled variant, kernel, or name without generics."),
    ] = "kernel",
    measure: Annotated[
        Literal["samples", "executed", "static"] | None,
        typer.Option(help="By default the first of these that the run has."),
    ] = None,
    show_all: ShowAll = False,
    output_format: Annotated[
        Literal["table", "json", "markdown", "folded", "pprof"], typer.Option("--format")
    ] = "table",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Where folded or pprof goes."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Rank source lines by samples (run --sample) or by instructions (run --count).

    \b
    Examples:
      cubectl run --sample -- cargo run --release && cubectl profile lines
      cubectl profile lines --match 'Matmul*' --format pprof -o lines.pb.gz
    """
    from cubectl.profile.exports import line_stacks
    from cubectl.profile.lines.ranking import matching, rank_lines
    from cubectl.workflow.profiling.lines import line_profile, with_texts

    chosen = "json" if as_json else output_format
    if output and chosen not in ("folded", "pprof"):
        raise InputError("-o is for --format folded and pprof", fix="redirect the output with >")
    if chosen == "pprof" and output in (None, STANDARD_STREAM) and sys.stdout.isatty():
        raise InputError("pprof's format is binary", fix="name a file with -o")
    configuration = load_configuration(ctx)
    profile = matching(line_profile(open_inputs(configuration, runs), measure), match or ())
    if chosen == "pprof":
        write_bytes(output or STANDARD_STREAM, line_stacks.pprof_bytes(profile, group_by))
    elif chosen == "folded":
        folded = "".join(
            f"{printable(row)}\n" for row in line_stacks.folded_lines(profile, group_by)
        )
        write_text(output or STANDARD_STREAM, folded)
    else:
        profile = with_texts(profile, configuration.settings.source)
        is_whole = show_all or chosen == "json"
        report = rank_lines(profile, group_by, top or (None if is_whole else _TOP))
        most = top or (sys.maxsize if show_all else None)
        if chosen == "json":
            print_json("profile.lines", report)
        elif chosen == "markdown":
            print_as_markdown(_parts(report, profile.texts, most, short=not show_all))
        else:
            brief = is_brief(show_all)
            parts = _parts(report, profile.texts, most, short=brief, narrow=brief)
            print_screen(parts, in_full=show_all, has_top=bool(top))
    warn_all(profile.notes)


def _parts(
    report: "LineReport", texts: "Texts", top: int | None, *, short: bool, narrow: bool = False
) -> list[Part]:
    names = shown_names((kernel.name for kernel in report.kernels), short=short)
    rows: list[list[str | Remark]] = [
        [*_cells(report, line, narrow), Remark("", " ".join((line.text or "").split()))]
        for line in report.lines
    ]
    listings = (
        Extra("listing", _caption(line), list(_listing(line, texts))) for line in _hottest(report)
    )
    return [
        *(Paragraph(text, "bold") for text in _answer(report)),
        Paragraph(_measure(report, names)),
        Table("line", [*_columns(report), "Source"], rows, ">>", _SPARE),
        *([_kernel_table(report, names, top, narrow)] if len(report.kernels) > 1 else []),
        *listings,
        *map(Paragraph, _footer(report, top, reasons=1 if narrow else _TOP)),
    ]


def _answer(report: "LineReport") -> Iterator[str]:
    if line := next((line for line in report.lines if line.line), None):
        yield f"Hottest line: {_caption(line)}."


def _measure(report: "LineReport", names: Mapping[str, str]) -> str:
    amount = counted(report.total, _UNITS[report.measure])
    subject = next(iter(names.values())) if len(names) == 1 else counted(len(names), "kernel")
    runs = f" in {counted(report.runs, 'run')}" if report.measure != "static" else ""
    meaning = _MEANINGS["time" if report.by_time else report.measure]
    return f"Measure: {amount} of {subject}{runs}. {meaning}"


def _place(line: "Line | LineGain") -> str:
    from cubectl.profile.lines.model import portable_path
    from cubectl.workflow.runs.sharing import shared_path

    return f"{shared_path(portable_path(line.file))}:{line.line}" if line.line else line.file


def _reason(line: "Line") -> str:
    return f"{line.reason} ({line.vendor_reason})" if line.reason else ""


def _columns(report: "LineReport") -> list[str]:
    if report.measure == "samples":
        return ["Share", "±", "Line", "Waits for"]
    return ["Share", "Instructions", "Line", "Function"]


def _cells(report: "LineReport", line: "Line", narrow: bool) -> list[str]:
    place = _place(line)
    if narrow and len(place) > _LONGEST_PLACE and len(parts := place.split("/")) > 2:
        place = f"{parts[0]}/…/{parts[-1]}"
    if report.measure == "samples":
        reason = (line.reason or "") if narrow else _reason(line)
        return [f"{line.share:.1%}", f"{line.error:.2%}", place, reason]
    return [f"{line.share:.1%}", f"{line.count:,}", place, line.function or ""]


def _kernel_table(
    report: "LineReport", names: Mapping[str, str], top: int | None, narrow: bool
) -> Table:
    rows: list[list[str | Remark]] = []
    for kernel in report.kernels[: top or _KERNELS]:
        label = Remark(f"{kernel.share:.1%} {names[kernel.name]}", kernel.description)
        for index, line in enumerate(kernel.lines[: top or _LINES_OF_A_KERNEL]):
            rows.append([*_cells(report, line, narrow), "" if index else label])
    header = ["Of kernel", *_columns(report)[1:], "Kernel, with its share"]
    return Table("row", header, rows, ">>", _SPARE, rest=lambda _: "lines by kernel")


def _hottest(report: "LineReport") -> Sequence["Line"]:
    return [line for line in report.lines if line.text is not None][:_LISTINGS]


def _caption(line: "Line") -> str:
    stalls = [f"{stall.reason} {stall.share:.0%}" for stall in line.stalls if stall.share >= 0.05]
    return f"{_place(line)}, {line.share:.1%}" + (f": {', '.join(stalls)}" if stalls else "")


def _listing(line: "Line", texts: "Texts") -> Iterator[str]:
    from cubectl.profile.lines.model import CONTEXT_LINES

    text, last = texts[line.file], line.line + CONTEXT_LINES
    for number in range(line.line - CONTEXT_LINES, last + 1):
        if number in text:
            mark, code = ">" if number == line.line else " ", printable(text[number].expandtabs(4))
            yield f"{mark} {number:{len(str(last))}}  {code}".rstrip()


def _footer(report: "LineReport", top: int | None, reasons: int) -> Iterator[str]:
    from cubectl.settings.line_info import WITH_LINES

    for reason in dict.fromkeys(line.reason for line in report.lines[:reasons] if line.reason):
        yield f"{reason.capitalize()}: {report.remedies[reason]}."
    if rest := report.kernels[top or _KERNELS :]:
        share = sum(kernel.share for kernel in rest)
        yield f"Not shown: {counted(len(rest), 'kernel')}, with {share:.1%}; see --match and --top."
    if report.dropped:
        yield f"The GPU dropped {counted(report.dropped, 'sample')}, which no row has."
    if report.language == "generated":
        yield (
            "These are lines of the CUDA C++ that CubeCL generated, as the kernels have no Rust "
            f"lines. {WITH_LINES}, when `cubectl run --sample` builds the program."
        )


def print_gains(gains: Sequence["LineGain"], *, as_markdown: bool = False) -> None:
    """For `profile diff`."""
    if not gains:
        echo("No line gained samples beyond their error.")
        return
    header = ["Gain", "Before", "After", "Line", "Waits for", "Source"]
    rows = [
        [
            *(f"{one.gain:+.1%}", f"{one.share_before:.1%}", f"{one.share_after:.1%}"),
            *(_place(one), one.reason or "", " ".join((one.text or "").split())),
        ]
        for one in gains
    ]
    echo("Lines that gained samples, as a share of the first run's:\n")
    (print_markdown if as_markdown else print_table)(header, rows, align=">>>")
