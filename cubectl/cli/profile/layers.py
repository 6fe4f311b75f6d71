"""`cubectl profile layers`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import Paths, StepAt, Steps, duration, open_inputs, warn_all
from cubectl.cli.screen import Paragraph, Part, Table, is_brief, print_screen
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.profile.origins.layers import Layers, Row

_ROWS, _ROWS_ON_A_TERMINAL = 24, 10
_HEADINGS = {"tree": "Call", "line": "In", "module": "Module", "operation": "Operation"}


def json_output() -> type:
    from cubectl.profile.origins.layers import Layers

    return Layers


def layers(
    ctx: typer.Context,
    paths: Paths = None,
    by: Annotated[
        Literal["tree", "line", "module", "operation", "phase"],
        typer.Option(help="One row for each of these, or the tree of calls."),
    ] = "tree",
    top: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Show N rows. JSON has them all.")
    ] = None,
    whole_run: Annotated[
        bool, typer.Option("--whole-run", help="All launches, not the mean steady step.")
    ] = False,
    step_at: StepAt = None,
    steps: Steps = None,
    as_json: AsJson = False,
) -> None:
    """Show a step's device time by the program's own lines, modules and phases.

    It reads a run that was recorded with --origins, or a trace of PyTorch's profiler.

    \b
    Examples:
      cubectl run --origins -- cargo run --release
      cubectl profile layers --by module
    """
    from cubectl.workflow.profiling.layers import layers_in

    configuration = load_configuration(ctx, {"profile.step_at": step_at, "profile.steps": steps})
    inputs = open_inputs(configuration, paths)
    result = layers_in(inputs, configuration.settings, by, whole_run=whole_run)
    print_json("profile.layers", result) if as_json else print_layers(result, top)
    warn_all(result.notes)


def print_layers(result: "Layers", top: int | None = None) -> None:
    usual = _ROWS_ON_A_TERMINAL if is_brief(False) else _ROWS
    shown = _heaviest(result.rows, top or usual)
    parts: list[Part] = [*map(Paragraph, _sentences(result)), _table(result, shown)]
    if hidden := len(result.rows) - len(shown):
        parts.append(Paragraph(f"{counted(hidden, 'lighter row')} left out; see --top."))
    parts += [_calls(result)] if result.calls else []
    print_screen(parts, in_full=False, has_top=bool(top), see="--json")


def _table(result: "Layers", shown: Sequence["Row"]) -> Table:
    phases = [] if result.by == "phase" else _phases_in(result.rows)
    rates = ["Rate"] * any(row.gflops for row in shown)
    rates += ["Of peak"] * any(row.peak_share for row in shown)
    header = ["Time", "Share", "Launches", *(phase.capitalize() for phase in phases), *rates]
    total = max(result.total_ns, 1)
    rows = [
        [
            duration(row.device_ns),
            f"{row.device_ns / total:.1%}",
            f"{row.launches:,.12g}",
            *(_time(getattr(row.phases, f"{phase}_ns")) for phase in phases),
            *[_rate(row.gflops), f"{row.peak_share:.1%}" if row.peak_share else ""][: len(rates)],
            "  " * row.depth + row.name,
            str(row.place or ""),
        ]
        for row in shown
    ]
    if result.unattributed_ns:
        share = f"{result.unattributed_ns / total:.1%}"
        blanks = [""] * (len(header) - 2)
        rows.append([duration(result.unattributed_ns), share, *blanks, "(unattributed)", ""])
    last = [_HEADINGS.get(result.by, "Phase"), "" if result.by == "phase" else "Line"]
    spare = ["Launches", "Rate", "Forward", "Of peak", "Backward"]
    return Table("row", [*header, *last], rows, ">" * len(header), spare)


def _sentences(result: "Layers") -> Iterator[str]:
    if (heaviest := result.heaviest) and result.total_ns:
        subject = {
            "forward": f"The forward pass of {heaviest.name}",
            "backward": f"The backward pass of {heaviest.name}",
            "optimizer": "The optimizer",
        }.get(heaviest.phase, heaviest.name)
        where = f", called at {heaviest.place}," if heaviest.place else ""
        yield f"{subject}{where} takes {heaviest.device_ns / result.total_ns:.0%}."
    if result.steps:
        of_step = f" of {duration(result.step_ns)}" if result.step_ns else ""
        mean = f"the mean of {counted(result.steps, 'steady step')}"
        yield f"Kernels take {duration(result.total_ns)} in a step{of_step}, {mean}."
    else:
        yield f"Kernels take {duration(result.total_ns)} in the whole run."
    if result.flops:
        use = result.flops_utilisation
        of_peak = f"; the model-FLOPs utilisation is {use:.2%}" if use else ""
        yield f"Matmuls and convolutions do {_scaled(result.flops)}FLOP{of_peak}."


def _heaviest(rows: Sequence["Row"], count: int) -> list["Row"]:
    """In their order. No row is heavier than the one above it in the tree, which so stays too."""
    kept = sorted(range(len(rows)), key=lambda at: -rows[at].device_ns)[:count]
    return [rows[at] for at in sorted(kept)]


def _phases_in(rows: Sequence["Row"]) -> list[str]:
    """The optimizer and the loaders have rows of their own, so only the passes need columns."""
    has_both = all(any(getattr(r.phases, p) for r in rows) for p in ("forward_ns", "backward_ns"))
    return ["forward", "backward"] if has_both else []


def _time(nanoseconds: int) -> str:
    return duration(nanoseconds) if nanoseconds else ""


def _scaled(count: float) -> str:
    for prefix, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= 0.9995 * scale:
            return f"{count / scale:.3g} {prefix}"
    return f"{count:.3g} "


def _rate(gflops: float | None) -> str:
    return f"{_scaled(gflops * 1e9)}FLOP/s" if gflops else ""


def _calls(result: "Layers") -> Table:
    """A line that several stacks pass through is one row. Each kind's commonest comes first."""
    sums: dict[tuple[str, str], list[float]] = {}
    for call in result.calls:
        count, amount = sums.get(key := (call.kind, str(call.place or "")), (0, 0))
        sums[key] = [count + call.count, amount + call.host_ns + call.bytes]
    ranked = sorted(sums, key=lambda key: -sums[key][0])
    firsts = {key[0]: key for key in reversed(ranked)}
    ranked.sort(key=lambda key: firsts[key[0]] != key)
    rows = []
    for kind, place in ranked:
        count, amount = sums[kind, place]
        text = duration(amount) if kind == "compilation" else format_size(round(amount))
        rows.append([f"{round(count, 2):,g}", text if amount else "", kind, place])
    header = ["In a step" if result.steps else "Count", "Amount", "Call", "Line"]
    return Table("call site", header, rows, ">>")
