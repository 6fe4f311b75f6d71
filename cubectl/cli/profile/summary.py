"""`cubectl profile summary`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json, printable
from cubectl.cli.profile.common import (
    Match,
    Paths,
    ShowAll,
    StepAt,
    Steps,
    Top,
    Warmup,
    duration,
    open_inputs,
    shown_names,
    warn_all,
)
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
from cubectl.cli.tables import print_csv
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.kernels.summary import KernelSummary, Summary

_HEADER = [
    *("Steady", "Share", "Launches", "Min", "Median", "p95", "Max"),
    *("First", "Warm-up", "Total", "Kernel"),
]
_STEP_HEADER = ["In a step", "Share", "Launches", "Min", "Median", "p95", "Max", "Kernel"]
_APART = {
    "trial": "autotune's trials, which count as warm-up",
    "calibration": "CubeCL's calibration",
    "runtime": "wgpu's own checks",
}
_SPARE = ("Min", "Max", "First", "Warm-up", "p95")
_MANY_VARIANTS = 4
_ORIGINS_SHOWN = 5


def json_output() -> type:
    from cubectl.profile.kernels.summary import Summary

    return Summary


def summary(
    ctx: typer.Context,
    paths: Paths = None,
    top: Top = None,
    sort: Annotated[
        Literal["steady", "total", "launches", "first", "min", "median", "p95", "max", "name"]
        | None,
        typer.Option(help="By default, steady-state time."),
    ] = None,
    match: Match = None,
    group_by: Annotated[
        Literal["variant", "kernel", "base", "shape", "range"] | None,
        typer.Option(
            help="One row for each compiled variant, kernel, bare name, kernel and grid, or range "
            "that the program marked."
        ),
    ] = None,
    warmup: Warmup = None,
    per_step: Annotated[
        bool, typer.Option("--per-step", help="Launches and time in one steady step.")
    ] = False,
    step_at: StepAt = None,
    steps: Steps = None,
    show_all: ShowAll = False,
    output_format: Annotated[
        Literal["table", "json", "csv", "markdown", "cubecl"],
        typer.Option("--format", help="cubecl is CubeCL's own table."),
    ] = "table",
    as_json: AsJson = False,
) -> None:
    """Rank kernels by time, with warm-up apart from steady state.

    \b
    Examples:
      cubectl profile summary
      cubectl profile summary /tmp/cubecl.log --top 5 --match 'Matmul*'
    """
    from cubectl.workflow.profiling.summaries import cubecl_rows, summarize_inputs

    by_range = group_by == "range"
    flags = {
        "top": top,
        "sort": sort,
        "group_by": None if by_range else group_by,
        "warmup": warmup,
        "step_at": step_at,
        "steps": steps,
    }
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    settings, inputs = configuration.settings.profile, open_inputs(configuration, paths)
    if output_format == "cubecl" and not as_json:
        from cubectl.profile.exports.log_table import cubecl_table

        rows, notes = cubecl_rows(inputs, settings, match or ())
        echo("\n".join(map(printable, cubecl_table(rows).split("\n"))))
        warn_all(notes)
        return
    result = summarize_inputs(inputs, settings, match or (), per_step=per_step, by_range=by_range)
    if as_json or output_format == "json":
        print_json("profile.summary", result)
    elif output_format == "csv":
        _print_csv(result)
    elif output_format == "markdown":
        print_as_markdown(summary_parts(result, short=not show_all, by_range=by_range))
    else:
        parts = summary_parts(result, short=is_brief(show_all), by_range=by_range)
        print_screen(parts, in_full=show_all, has_top=bool(settings.top))
    warn_all(result.notes)


def _print_csv(result: "Summary") -> None:
    from dataclasses import fields

    from cubectl.profile.kernels.summary import KernelSummary

    columns = [field.name for field in fields(KernelSummary) if field.name != "ops"]
    steps = {"steps": result.steps} if result.steps else {}
    rows = ([*(getattr(k, name) for name in columns), *steps.values()] for k in result.kernels)
    print_csv([*columns, *steps], rows)


def summary_parts(result: "Summary", *, short: bool, by_range: bool = False) -> list[Part]:
    kernels, what = result.kernels, "range" if by_range else "kernel"
    labels = shown_names((kernel.name for kernel in kernels), short=short)

    def rest(start: int) -> str:
        share = sum(kernel.share for kernel in kernels[start:])
        return f"{counted(len(kernels) - start, what)}, with {share:.1%} of the total"

    header, rows = _table(result, labels)
    header = [*header[:-1], what.capitalize()]
    styles = {n: "bold" for n, kernel in enumerate(kernels) if kernel.name == result.hot_spot}
    return [
        Paragraph(" ".join(_answer(result, labels)), "bold"),
        Table(what, header, rows, ">" * (len(header) - 1), _SPARE, styles, rest),
        *map(Paragraph, _footer(result, labels)),
        *(
            Extra(
                "kernel's origin",
                f"{labels[name]} comes from:",
                [f"  {line}" for line in lines[:_ORIGINS_SHOWN]],
            )
            for name, lines in list(result.lines.items())[:_ORIGINS_SHOWN]
        ),
    ]


def _table(
    result: "Summary", labels: Mapping[str, str]
) -> tuple[list[str], list[list[str | Remark]]]:
    rows: list[list[str | Remark]] = [
        [*_figures(k, result), Remark(labels[k.name], k.description)] for k in result.kernels
    ]
    if not result.total_ns:
        return ["Launches", "Kernel"], [[row[2], row[-1]] for row in rows]
    if result.steps:
        return _STEP_HEADER, [[*row[:7], row[-1]] for row in rows]
    if result.timer != "log" and not result.warmup_ns:
        return ["Total", *_STEP_HEADER[1:]], [[*row[:7], row[-1]] for row in rows]
    return _HEADER, rows


def _figures(kernel: "KernelSummary", result: "Summary") -> list[str]:
    steps = result.steps or 1
    return [
        duration(kernel.steady_ns / steps if kernel.steady_launches else None),
        f"{kernel.steady_share:.1%}",
        f"{round(kernel.launches / steps, 2):,.12g}",
        *map(duration, (kernel.min_ns, kernel.median_ns, kernel.p95_ns, kernel.max_ns)),
        duration(kernel.first_ns),
        duration(kernel.warmup_ns if kernel.warmup_launches else None),
        duration(kernel.total_ns),
    ]


def _answer(result: "Summary", labels: Mapping[str, str]) -> Iterator[str]:
    shown = {kernel.name: kernel for kernel in result.kernels}
    if hot := shown.get(result.hot_spot or ""):
        name = labels[hot.name]
        yield f"Hot spot: {name}, with {hot.steady_share:.0%} of steady state."
    if cold := shown.get(result.never_steady or ""):
        yield (
            f"But {labels[cold.name]} took longer, and was not launched often "
            "enough to reach steady state; its time may hold a compilation."
        )
    yield _total(result)


def _footer(result: "Summary", labels: Mapping[str, str]) -> Iterator[str]:
    if result.steady_ns and sum(total.family != "other" for total in result.families) > 1:
        shares = (
            f"{total.family.replace('other', 'in no family')} {total.steady_share:.0%}"
            for total in result.families
            if total.steady_ns
        )
        yield f"By family: {', '.join(shares)}."
    if result.timer != "log":
        yield f"Timed on the device ({result.timer}); `cubectl explain` tells what to change."
    elif result.total_ns:
        yield "Profiling runs launches one at a time, so the total is not wall time."
    if result.apart:
        parts = (
            f"{_APART[one.role]} ({counted(one.launches, 'launch', 'launches')}, "
            f"{duration(one.total_ns)})"
            for one in result.apart
        )
        yield f"Set apart: {'; '.join(parts)}."
    mixed = next(
        (k for k in result.kernels if k.variants >= _MANY_VARIANTS and "Fuse" in k.name), None
    )
    if mixed:
        name = labels[mixed.name]
        yield f"{name} is {mixed.variants} different programs; --group-by variant shows each."
    if omitted := result.omitted.kernels:
        share = result.omitted.total_ns / (result.total_ns or 1)
        yield f"Not shown: {counted(omitted, 'kernel')}, with {share:.1%} of the total."


def _total(result: "Summary") -> str:
    launches = f"{counted(result.launches, 'launch', 'launches')} in {counted(result.runs, 'run')}"
    if result.steps:
        time = f", which take {duration(result.total_ns / result.steps)}" if result.total_ns else ""
        return (
            f"A step has {round(result.launches / result.steps, 1):,.12g} launches{time}: "
            f"the mean of {counted(result.steps, 'steady step')}."
        )
    if not result.total_ns:
        return f"{launches}."
    if result.warmup_ns or result.timer == "log":
        return (
            f"{launches} took {duration(result.total_ns)}: {duration(result.steady_ns)} steady, "
            f"{duration(result.warmup_ns)} warm-up."
        )
    return f"{launches} took {duration(result.total_ns)}."
