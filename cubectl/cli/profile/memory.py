"""`cubectl profile memory`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json
from cubectl.cli.profile.common import Paths, StepAt, Steps, open_inputs, warn_all
from cubectl.cli.screen import Paragraph, Part, Remark, Table, print_screen
from cubectl.cli.tables import print_table
from cubectl.units import format_size

if TYPE_CHECKING:
    from cubectl.workflow.profiling.memory import Memory

_Item = TypeVar("_Item")
_STEPS_SHOWN, _REPORTS_SHOWN, _HOLDERS_SHOWN, _LEAKS_SHOWN = 4, 16, 6, 2


def json_output() -> type:
    from cubectl.workflow.profiling.memory import Memory

    return Memory


def memory(
    ctx: typer.Context,
    paths: Paths = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Every step, holder, leak and report.")
    ] = False,
    step_at: StepAt = None,
    steps: Steps = None,
    as_json: AsJson = False,
) -> None:
    """Show the device's memory by step, what holds it at the peak, and what piles up.

    Holders and leaks need a run that was recorded with --origins.

    \b
    Examples:
      cubectl profile memory
      cubectl profile memory memory.log --all
    """
    from cubectl.workflow.profiling.memory import memory_in

    configuration = load_configuration(ctx, {"profile.step_at": step_at, "profile.steps": steps})
    result = memory_in(open_inputs(configuration, paths), configuration.settings.profile)
    if as_json:
        print_json("profile.memory", result)
    elif result.source == "log":
        _print_reports(result, show_all)
    else:
        print_screen(list(_parts(result, show_all)), in_full=show_all)
    warn_all(result.notes)


def _spread(items: Sequence[_Item], count: int | None, peak: int) -> list[tuple[int, _Item]]:
    """Evenly from the first to the last, with the peak, each with its number from 1."""
    last = len(items) - 1
    chosen = {round(n * last / (count - 1)) for n in range(count)} if count else range(last + 1)
    return [(at + 1, items[at]) for at in sorted({*chosen, peak})] if items else []


def _print_reports(result: "Memory", show_all: bool) -> None:
    from cubectl.profile.readers.text_log.memory import decimal_size

    peak = [report.in_use_bytes for report in result.reports].index(result.peak_bytes)
    shown = _spread(result.reports, None if show_all else _REPORTS_SHOWN, peak)
    rows = (
        [number, f"{one.allocations:,}", *map(decimal_size, list(vars(one).values())[1:])]
        for number, one in shown
    )
    print_table(["Report", "Allocations", "In use", "Padding", "Reserved"], rows, align=">>>>>")
    if hidden := len(result.reports) - len(shown):
        echo(f"Report {peak + 1} is the peak; {hidden:,} others are left out (--all).")


def _parts(result: "Memory", show_all: bool) -> Iterator[Part]:
    what = "in use" if result.source == "hooks" else "taken from the driver"
    when = f", in step {result.peak_step:,}" if result.peak_step else ""
    peak = f"The peak is {format_size(result.peak_bytes)} {what}{when}"
    if result.split:
        sizes = (
            f"{name.removesuffix('_bytes').replace('_', ' ')} {format_size(size)}"
            for name, size in vars(result.split).items()
            if size
        )
        yield Paragraph(f"{peak}: {', '.join(sizes)}.")
    else:
        yield Paragraph(f"{peak}. A run with --origins shows the bytes in use, and their lines.")
    if tuning := result.tuning_peak_bytes:
        yield Paragraph(
            f"Autotune's own buffers are left out; with them it was {format_size(tuning)}."
        )
    if result.leaks:
        growth = format_size(sum(leak.bytes_per_step for leak in result.leaks))
        yield Paragraph(f"{growth} pile up in each step.")
        yield _leaks(result, show_all)
    if result.holders:
        yield _holders(result, show_all)
    count = None if show_all else _STEPS_SHOWN
    if shown := _spread(result.steps, count, (result.peak_step or 1) - 1):
        rows = [[f"{n:,}", format_size(s.peak_bytes), format_size(s.end_bytes)] for n, s in shown]
        yield Table("step", ["Step", "Peak", "At its end"], rows, ">>>")


def _holders(result: "Memory", show_all: bool) -> Table:
    """A line that several stacks pass through is one row, and so are all the small ones."""
    sums: dict[tuple[str, str, str], list[int]] = {}
    for holder in result.holders:
        key = holder.kind.replace("_", " "), holder.name, str(holder.place or "")
        size, buffers = sums.get(key, (0, 0))
        sums[key] = [size + holder.bytes, buffers + holder.buffers]
    ranked = sorted(sums.items(), key=lambda pair: -pair[1][0])
    if not show_all and len(rest := ranked[_HOLDERS_SHOWN - 1 :]) > 1:
        totals = [sum(figures[at] for _, figures in rest) for at in (0, 1)]
        ranked[_HOLDERS_SHOWN - 1 :] = [(("", "", f"{len(rest):,} more (--all)"), totals)]
    rows = [
        [format_size(size), f"{size / result.peak_bytes:.1%}", f"{buffers:,}", *key]
        for key, (size, buffers) in ranked
    ]
    header = ["At peak", "Share", "Buffers", "Kind", "Made by", "Line"]
    return Table("holder", header, rows, ">>>", spare=["Buffers", "Share", "Made by"])


def _leaks(result: "Memory", show_all: bool) -> Table:
    shown = result.leaks[: None if show_all else _LEAKS_SHOWN]
    rows: list[list[str | Remark]] = [
        [
            format_size(leak.bytes_per_step),
            f"{leak.buffers_per_step:,g}",
            leak.name,
            Remark(str(leak.place or ""), " ".join(f"from {line}" for line in leak.callers[1:])),
        ]
        for leak in shown
    ]
    if rest := result.leaks[len(shown) :]:
        size = format_size(sum(leak.bytes_per_step for leak in rest))
        rows.append([size, "", "", f"{len(rest):,} more (--all)"])
    header = ["Each step", "Buffers", "Made by", "Line, and its callers"]
    return Table("stack", header, rows, ">>", spare=["Buffers", "Made by"])
