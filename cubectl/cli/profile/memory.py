"""`cubectl profile memory`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json
from cubectl.cli.profile.common import Paths, StepAt, Steps, open_inputs, warn_all
from cubectl.cli.tables import print_table
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.workflow.profiling.memory import Memory

_Item = TypeVar("_Item")
_STEPS_SHOWN, _REPORTS_SHOWN, _HOLDERS_SHOWN, _LEAKS_SHOWN, _CALLERS_SHOWN = 7, 16, 8, 4, 4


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
        _print_levels(result, show_all)
        _print_holders(result, show_all)
        _print_leaks(result, show_all)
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


def _print_levels(result: "Memory", show_all: bool) -> None:
    what = "in use" if result.source == "hooks" else "taken from the driver"
    when = f", in step {result.peak_step:,}" if result.peak_step else ""
    echo(f"The peak is {format_size(result.peak_bytes)} {what}{when}.")
    if result.split:
        parts = (
            f"{name.removesuffix('_bytes').replace('_', ' ')} {format_size(size)}"
            for name, size in vars(result.split).items()
            if size
        )
        echo(f"Of that: {', '.join(parts)}.")
    else:
        echo("A run with --origins shows the bytes in use, and the lines that hold them.")
    count = None if show_all else _STEPS_SHOWN
    if shown := _spread(result.steps, count, (result.peak_step or 1) - 1):
        echo()
        rows = ([f"{n:,}", format_size(s.peak_bytes), format_size(s.end_bytes)] for n, s in shown)
        print_table(["Step", "Peak", "At its end"], rows, align=">>>")


def _print_holders(result: "Memory", show_all: bool) -> None:
    """A line that several stacks pass through is one row."""
    sums: dict[tuple[str, str, str], list[int]] = {}
    for holder in result.holders:
        key = holder.kind.replace("_", " "), holder.name, str(holder.place or "")
        size, buffers = sums.get(key, (0, 0))
        sums[key] = [size + holder.bytes, buffers + holder.buffers]
    ranked = sorted(sums.items(), key=lambda pair: -pair[1][0])
    if shown := ranked[: None if show_all else _HOLDERS_SHOWN]:
        echo()
        rows = (
            [format_size(size), f"{size / result.peak_bytes:.1%}", f"{buffers:,}", *key]
            for key, (size, buffers) in shown
        )
        print_table(["At peak", "Share", "Buffers", "Kind", "Made by", "Line"], rows, align=">>>")
    if rest := [size for _, (size, _) in ranked[len(shown) :]]:
        echo(f"{counted(len(rest), 'more line')}: {format_size(sum(rest))} (--all).")


def _print_leaks(result: "Memory", show_all: bool) -> None:
    if not result.leaks:
        return
    echo()
    echo(f"{format_size(sum(leak.bytes_per_step for leak in result.leaks))} pile up in each step:")
    shown = result.leaks[: None if show_all else _LEAKS_SHOWN]
    rows = (
        [
            format_size(leak.bytes_per_step),
            f"{leak.buffers_per_step:,g}",
            leak.name,
            " < ".join(map(str, leak.callers[: None if show_all else _CALLERS_SHOWN])),
        ]
        for leak in shown
    )
    print_table(["Each step", "Buffers", "Made by", "Line, and its callers"], rows, align=">>")
    if hidden := len(result.leaks) - len(shown):
        echo(f"{counted(hidden, 'more stack')} (--all).")
