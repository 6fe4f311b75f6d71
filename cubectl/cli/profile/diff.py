"""`cubectl profile diff`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.profile.common import (
    GroupBy,
    StepAt,
    Steps,
    Threshold,
    Warmup,
    open_inputs,
    warn_all,
)
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, shortened

if TYPE_CHECKING:
    from cubectl.profile.comparison.results import Diff

DiffFormat = Annotated[
    Literal["table", "json", "markdown"],
    typer.Option("--format", help="markdown suits a pull-request comment."),
]
GateWall = Annotated[
    bool | None, typer.Option("--gate-wall/--no-gate-wall", help="Fail on a slower wall time too.")
]
InFull = Annotated[bool, typer.Option("--all", help="Show every row, with whole names.")]
CompareBy = Annotated[
    Literal["auto", "run", "step"] | None,
    typer.Option(help="Whether more steps are more work (run), or only a longer run (step)."),
]


def json_output() -> type:
    from cubectl.profile.comparison.results import Diff

    return Diff


def diff(
    ctx: typer.Context,
    base: Annotated[
        Path | None,
        typer.Argument(
            metavar="[BASE]",
            help="A run, log, trace, baseline or folder. By default, profile.baseline.",
        ),
    ] = None,
    new: Annotated[
        Path | None, typer.Argument(metavar="[NEW]", help="By default, as for `profile summary`.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if anything is slower, or may be much slower.")
    ] = False,
    threshold: Threshold = None,
    warmup: Warmup = None,
    group_by: GroupBy = None,
    by: CompareBy = None,
    step_at: StepAt = None,
    steps: Steps = None,
    gate_wall: GateWall = None,
    in_full: InFull = False,
    output_format: DiffFormat = "table",
    as_json: AsJson = False,
) -> None:
    """Tell what got slower or faster, and why. Five runs a side is a good number.

    \b
    Examples:
      cubectl profile diff runs/before runs/after
      cubectl profile diff perf/baseline.json runs/latest --check --format markdown
    """
    from cubectl.cli.profile.diff_output import print_diff
    from cubectl.workflow.profiling.measuring import Comparison, Side

    flags = {
        "threshold": threshold,
        "warmup": warmup,
        "group_by": group_by,
        "compare_by": by,
        "step_at": step_at,
        "steps": steps,
        "gate_wall": gate_wall,
    }
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    settings = configuration.settings.profile
    base = base or (shortened(settings.baseline) if settings.baseline else None)
    if base is None:
        raise InputError("nothing to compare with", fix="name BASE, or set profile.baseline")
    if base == new == STANDARD_STREAM:
        raise InputError("only one side can be read from stdin", fix="name a file for the other")
    before, after = (open_inputs(configuration, [path] if path else []) for path in (base, new))
    sides = Side(before), Side(after, is_present=check and not new)
    result = Comparison(*sides, settings).diff()
    print_diff("profile.diff", result, "json" if as_json else output_format, in_full=in_full)
    warn_all(result.notes)
    if check:
        end_with_verdict(result)


def end_with_verdict(result: "Diff") -> None:
    from cubectl.profile.comparison.wording import fix_for

    if result.ruling.outcome == "incomparable":
        fix = fix_for(result.ruling.reasons[0])
        raise InputError(f"the runs cannot be judged: {result.reasons[0]}", fix=fix)
    raise typer.Exit(result.ruling.exit_status)
