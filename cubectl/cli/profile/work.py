"""`cubectl profile work`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import (
    GroupBy,
    Match,
    Paths,
    ShowAll,
    Top,
    duration,
    open_inputs,
    shown_names,
    warn_all,
)
from cubectl.cli.screen import (
    Paragraph,
    Part,
    Remark,
    Table,
    is_brief,
    print_as_markdown,
    print_screen,
)
from cubectl.cli.tables import print_csv
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.profile.work.model import Peaks
    from cubectl.profile.work.summary import Figures, WorkSummary

_HEADER = [
    *("Instructions", "Share", "Launches", "FLOPs", "Read", "Written", "FLOP/B"),
    *("Shared", "Atomics", "Barriers"),
]
_RATES_HEADER = ["Time", "GFLOP/s", "GB/s", "Bound by"]
_SPARE = (
    *("Atomics", "Barriers", "Shared", "FLOP/B", "Written", "Launches", "Read", "FLOPs", "GB/s"),
    "Instructions",
)
_UNITS = {"gflops": "GFLOP/s", "matrix_gflops": "GFLOP/s in matrices", "gb_per_s": "GB/s"}
_NEEDED_PEAKS = ("gflops", "gb_per_s")
_SHOWN_LINES = 5
_SHOWN_NAMES = 5


def json_output() -> type:
    from cubectl.profile.work.summary import WorkSummary

    return WorkSummary


def work(
    ctx: typer.Context,
    paths: Paths = None,
    top: Top = None,
    sort: Annotated[
        Literal["instructions", "flops", "bytes", "launches", "time", "name"],
        typer.Option(help="The order of the kernels."),
    ] = "instructions",
    match: Match = None,
    group_by: GroupBy = None,
    show_all: ShowAll = False,
    output_format: Annotated[
        Literal["table", "json", "csv", "markdown"], typer.Option("--format")
    ] = "table",
    as_json: AsJson = False,
) -> None:
    """Show the instructions, arithmetic and traffic that each kernel executed.

    \b
    Examples:
      cubectl run --count -- cargo run --release && cubectl profile work
      cubectl run --count --timer gpu -- cargo run --release    # Adds GFLOP/s and GB/s.
      cubectl profile work --group-by shape --match 'Matmul*'
    """
    from cubectl.workflow.profiling.work import work_of

    configuration = load_configuration(ctx, {"profile.top": top, "profile.group_by": group_by})
    settings, inputs = configuration.settings, open_inputs(configuration, paths)
    result = work_of(inputs, settings, match or (), sort)
    if as_json or output_format == "json":
        print_json("profile.work", result)
    elif output_format == "csv":
        _print_csv(result)
    elif output_format == "markdown":
        print_as_markdown(work_parts(result, short=not show_all))
    else:
        parts, has_top = work_parts(result, short=is_brief(show_all)), bool(settings.profile.top)
        print_screen(parts, in_full=show_all, has_top=has_top)
    warn_all(warnings_of(result))


def work_parts(result: "WorkSummary", *, short: bool) -> list[Part]:
    labels = shown_names((kernel.name for kernel in result.kernels), short=short)
    parts: list[Part] = [Paragraph(" ".join(_answer(result, labels)), "bold")]
    parts.append(_table(result, labels))
    lines: list[list[str | Remark]] = [
        [
            _amount(one.instructions),
            _share(one.instructions, result),
            f"{one.file}:{one.line}",
            Remark("", (one.text or one.function).strip()),
        ]
        for one in result.lines[:_SHOWN_LINES]
    ]
    if lines:
        parts.append(Table("line", ["Instructions", "Share", "Line", "Source"], lines, ">>"))
    return [*parts, *map(Paragraph, _footer(result))]


def warnings_of(result: "WorkSummary") -> Iterator[str]:
    yield from result.notes
    for one in result.not_counted:
        launches = counted(one.launches, "launch", "launches")
        yield f"{one.name} ({launches}) ran as it is and is not counted: {one.reason}"
    if names := result.unrepeatable:
        others = f" and {len(names) - _SHOWN_NAMES} more" if names[_SHOWN_NAMES:] else ""
        yield (
            f"the work of {', '.join(names[:_SHOWN_NAMES])}{others} differs between the runs: it "
            "depends on a race, on random input or on autotune; the first run is shown"
        )


def _print_csv(result: "WorkSummary") -> None:
    columns = ["name", "description", *vars(result.total)]
    print_csv(columns, ([getattr(k, name) for name in columns] for k in result.kernels))


def _amount(count: float) -> str:
    """Three significant digits."""
    for prefix, scale in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= 0.9995 * scale:
            return f"{count / scale:#.3g}".removesuffix(".") + prefix
    return f"{count:.3g}"


def _share(instructions: int, result: "WorkSummary") -> str:
    return f"{instructions / (result.total.instructions or 1):.1%}"


def _rate(rate: float | None, share: float | None) -> str:
    if rate is None:
        return "-"
    text = f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}" if rate >= 1 else f"{rate:.3f}"
    return text if share is None else f"{text} ({share:.0%})"


def _rates(figures: "Figures") -> list[str]:
    return [
        duration(figures.time_ns),
        _rate(figures.gflops, figures.gflops_share),
        _rate(figures.gb_per_s, figures.gb_per_s_share),
        figures.bound or "-",
    ]


def _has_rates(result: "WorkSummary") -> bool:
    return any(kernel.time_ns is not None for kernel in result.kernels)


def _table(result: "WorkSummary", labels: Mapping[str, str]) -> Table:
    has_rates = _has_rates(result)
    rows: list[list[str | Remark]] = [
        [
            _amount(k.instructions),
            _share(k.instructions, result),
            f"{k.launches:,}",
            _amount(k.flops),
            *map(format_size, (k.bytes_read, k.bytes_written)),
            "-" if k.flops_per_byte is None else f"{k.flops_per_byte:.2f}",
            format_size(k.shared_bytes_read + k.shared_bytes_written),
            *map(_amount, (k.atomics, k.barriers)),
            *(_rates(k) if has_rates else ()),
            Remark(labels[k.name], k.description),
        ]
        for k in result.kernels
    ]
    header = [*_HEADER, *(_RATES_HEADER if has_rates else ()), "Kernel"]
    return Table("kernel", header, rows, ">" * (len(header) - 1), _SPARE)


def _peaks(peaks: "Peaks") -> Iterator[str]:
    known = [f"{_rate(peak, None)} {_UNITS[name]}" for name, peak in vars(peaks).items() if peak]
    if known:
        yield f"Shares are of the device's peak: {', '.join(known)}."
    if unknown := [f"work.peak_{name}" for name in _NEEDED_PEAKS if not getattr(peaks, name)]:
        yield f"Without {' and '.join(unknown)}, the bounds assume a typical GPU."


def _answer(result: "WorkSummary", labels: Mapping[str, str]) -> Iterator[str]:
    total, most = result.total, max(result.kernels, key=lambda k: k.instructions, default=None)
    if most and len(result.kernels) > 1:
        yield f"Most work: {labels[most.name]}, with {_share(most.instructions, result)}."
    yield (
        f"{counted(total.launches, 'launch', 'launches')} executed "
        f"{counted(total.instructions, 'instruction')} and {counted(total.flops, 'FLOP')}, read "
        f"{format_size(total.bytes_read)} and wrote {format_size(total.bytes_written)}."
    )
    if result.runs > 1 and not result.unrepeatable:
        yield f"All {result.runs} runs agree exactly."


def _footer(result: "WorkSummary") -> Iterator[str]:
    if result.omitted:
        yield f"Not shown: {counted(result.omitted, 'kernel')}."
    yield "These are operations before the driver optimizes them, and bytes requested."
    if _has_rates(result):
        yield from _peaks(result.peaks)
    else:
        yield "`cubectl run --count --timer gpu` adds GFLOP/s and GB/s."
    if result.lines:
        yield "`cubectl profile lines` has every line and inlined call, folded stacks and pprof."
