"""`cubectl compare`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from cubectl.cli.options import AsJson, Force, load_configuration, new_app, warn_of_misreadings
from cubectl.cli.output import note, warn
from cubectl.cli.profile.common import GroupBy, StepAt, Steps, Threshold, Warmup, warn_all
from cubectl.cli.profile.diff import CompareBy, DiffFormat, GateWall, InFull, end_with_verdict

app = new_app()


def json_outputs() -> dict[str, type]:
    from cubectl.profile.comparison.results import Diff

    return {"compare": Diff}


class _Compare(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """What follows `--` is the program, also when REV is left to the settings."""
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["program"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@app.command(cls=_Compare)
def compare(
    ctx: typer.Context,
    revision: Annotated[
        str | None,
        typer.Argument(
            metavar="[REV]", help="A commit, branch or tag. By default, compare.revision."
        ),
    ] = None,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="By default, run.command.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Keep the runs as DIR/base and DIR/new."
        ),
    ] = None,
    build: Annotated[
        str | None, typer.Option(metavar="CMD", help="Builds each side, if CMD itself does not.")
    ] = None,
    repeat: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="N runs a side. By default, until it is clear."),
    ] = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="TIME", help="Stop repeating after this. [default: 3m]")
    ] = None,
    timer: Annotated[
        Literal["auto", "gpu", "log"] | None, typer.Option(help="As for `run`.")
    ] = None,
    origins: Annotated[
        bool | None,
        typer.Option("--origins/--no-origins", help="Also say which of your lines got slower."),
    ] = None,
    count: Annotated[
        bool | None, typer.Option("--count/--no-count", help="Compare counted work, on Vulkan.")
    ] = None,
    profile: Annotated[
        bool | None, typer.Option("--profile/--no-profile", help="Without: wall time only.")
    ] = None,
    threshold: Threshold = None,
    warmup: Warmup = None,
    group_by: GroupBy = None,
    by: CompareBy = None,
    step_at: StepAt = None,
    steps: Steps = None,
    gate_wall: GateWall = None,
    force: Force = False,
    in_full: InFull = False,
    output_format: DiffFormat = "table",
    as_json: AsJson = False,
) -> None:
    """Did my change make it slower? Measure the working tree against a git revision.

    Both are built and take turns, so that the machine's drift cancels. The status is 1 if the
    working tree is slower or that could not be ruled out, and 2 if a side fails or both ran the
    same build.

    \b
    Examples:
      cubectl compare main -- cargo run --release
      cubectl compare HEAD --count --format markdown
    """
    from cubectl.cli.profile.diff_output import print_diff
    from cubectl.settings.translation import misreadings
    from cubectl.workflow.comparison.comparing import compare_with_revision

    flags = {
        "compare.revision": revision,
        "compare.build": build,
        "compare.repeat": repeat,
        "compare.time_limit": time_limit,
        "run.command": [*(command or ()), *ctx.meta["program"]] or None,
        "run.timer": timer,
        "run.origins": origins,
        "run.count": count,
        "run.profile": profile,
        "profile.threshold": threshold,
        "profile.warmup": warmup,
        "profile.group_by": group_by,
        "profile.compare_by": by,
        "profile.step_at": step_at,
        "profile.steps": steps,
        "profile.gate_wall": gate_wall,
    }
    configuration = load_configuration(ctx, flags)
    warn_of_misreadings(configuration, misreadings(configuration.settings, configuration.release()))
    result = compare_with_revision(configuration, output, force=force, note=note, warn=warn)
    print_diff("compare", result, "json" if as_json else output_format, in_full=in_full)
    warn_all(result.notes)
    end_with_verdict(result)
