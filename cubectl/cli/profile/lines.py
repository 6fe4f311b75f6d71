"""`cubectl profile lines`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json, printable, styled
from cubectl.cli.profile.common import Match, open_inputs, screen_names, warn_all
from cubectl.cli.tables import markdown_text, print_markdown, print_table
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, write_bytes, write_text
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.lines.changes import LineGain
    from cubectl.profile.lines.model import Texts
    from cubectl.profile.lines.ranking import Line, LineReport

_TOP, _KERNELS, _LINES_OF_A_KERNEL, _LISTINGS = 10, 8, 3, 3
_WIDEST_SOURCE = 70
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
        report = rank_lines(profile, group_by, top or (None if chosen == "json" else _TOP))
        if chosen == "json":
            print_json("profile.lines", report)
        else:
            show = _print_markdown if chosen == "markdown" else _print_text
            show(report, profile.texts, top)
    warn_all(profile.notes)


def _print_text(report: "LineReport", texts: "Texts", top: int | None) -> None:
    echo(f"{_heading(report)}\n")
    print_table(*_program_table(report), align=">>")
    if len(report.kernels) > 1:
        echo()
        print_table(*_kernel_table(report, top), align=">>")
    for line in _hottest(report):
        echo(f"\n{styled(printable(_caption(line)), 'bold')}")
        echo("\n".join(_listing(line, texts)))
    if footer := list(_footer(report, top)):
        echo("\n" + "\n".join(map(printable, footer)))


def _print_markdown(report: "LineReport", texts: "Texts", top: int | None) -> None:
    echo(f"{markdown_text(_heading(report))}\n")
    print_markdown(*_program_table(report), align=">>")
    if len(report.kernels) > 1:
        echo()
        print_markdown(*_kernel_table(report, top), align=">>")
    for line in _hottest(report):
        # Indented, since the source could close a fence.
        echo(f"\n{markdown_text(_caption(line))}\n")
        echo("\n".join(f"    {row}" for row in _listing(line, texts)))
    for text in _footer(report, top):
        echo(f"\n{markdown_text(text)}")


def _heading(report: "LineReport") -> str:
    amount = counted(report.total, _UNITS[report.measure])
    subject = report.kernels[0].name if len(report.kernels) == 1 else None
    subject = printable(subject) if subject else counted(len(report.kernels), "kernel")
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


def _cells(report: "LineReport", line: "Line") -> list[str]:
    if report.measure == "samples":
        return [f"{line.share:.1%}", f"{line.error:.2%}", _place(line), _reason(line)]
    return [f"{line.share:.1%}", f"{line.count:,}", _place(line), line.function or ""]


def _program_table(report: "LineReport") -> tuple[list[str], list[list[str]]]:
    def source(line: "Line") -> str:
        text = " ".join((line.text or "").split())
        is_cut = len(text) > _WIDEST_SOURCE and sys.stdout.isatty()
        return f"{text[: _WIDEST_SOURCE - 1]}…" if is_cut else text

    rows = [[*_cells(report, line), source(line)] for line in report.lines]
    return [*_columns(report), "Source"], rows


def _kernel_table(report: "LineReport", top: int | None) -> tuple[list[str], list[list[str]]]:
    kernels = report.kernels[: top or _KERNELS]
    names = screen_names(kernel.name for kernel in kernels)
    rows = []
    for kernel in kernels:
        name = names[kernel.name] + (f": {kernel.description}" if kernel.description else "")
        label = f"{kernel.share:.1%} {name}"
        for index, line in enumerate(kernel.lines[: top or _LINES_OF_A_KERNEL]):
            rows.append([*_cells(report, line), "" if index else label])
    return ["Of kernel", *_columns(report)[1:], "Kernel, with its share"], rows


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


def _footer(report: "LineReport", top: int | None) -> Iterator[str]:
    from cubectl.settings.line_info import WITH_LINES

    for reason in dict.fromkeys(line.reason for line in report.lines[:_TOP] if line.reason):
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
