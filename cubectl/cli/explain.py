"""`cubectl explain`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from cubectl.cli.options import AsJson, load_configuration, new_app
from cubectl.cli.output import echo, note, print_json, say, warn
from cubectl.cli.profile.common import StepAt, Steps, duration, open_inputs, warn_all
from cubectl.cli.tables import markdown_text, print_markdown, print_table
from cubectl.errors import InputError
from cubectl.files import shortened

if TYPE_CHECKING:
    from cubectl.profile.advice.model import Explanation
    from cubectl.settings import Configuration

app = new_app()

_WIDEST_LINE = 90


def json_outputs() -> dict[str, type]:
    from cubectl.profile.advice.model import Explanation

    return {"explain": Explanation}


class _WithACommand(TyperCommand):
    """What follows `--` is a program, and what precedes it is a run."""

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        if "--" in args:
            ctx.meta["command"], args = args[args.index("--") + 1 :], args[: args.index("--")]
        return super().parse_args(ctx, args)


@app.command(cls=_WithACommand, no_args_is_help=False)
def explain(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[RUN|TRACE]... | -- CMD...",
            help="By default run.command is recorded, or without one the latest run is read.",
        ),
    ] = None,
    what_if: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB|FILE:LINE=2x", help="Predict the gain of making this faster."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where to keep the run.")
    ] = None,
    skip: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Record only after this much time.")
    ] = None,
    length: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="DURATION", help="Stop the program after this. [default: 90s]"
        ),
    ] = None,
    step_at: StepAt = None,
    steps: Steps = None,
    output_format: Annotated[
        Literal["text", "json", "markdown"], typer.Option("--format")
    ] = "text",
    as_json: AsJson = False,
) -> None:
    """Tell what to change, on which line, and what it will gain.

    \b
    Examples:
      cubectl explain -- cargo run --release
      cubectl explain runs/latest --what-if 'src/model.rs:41=2x'
    """
    from cubectl.profile.advice.what_if import Question
    from cubectl.workflow.explain.explaining import explain_inputs

    command, questions = ctx.meta.get("command"), [Question.parse(one) for one in what_if or ()]
    if paths and command is not None:
        raise InputError("there is both a run and a command", fix="name one of them")
    flags = {"run.command": command or None, "run.output": output, "run.skip": skip}
    flags |= {"run.duration": length, "profile.step_at": step_at, "profile.steps": steps}

    def configure(more: Mapping[str, object]) -> "Configuration":
        return load_configuration(ctx, flags | dict(more))

    configuration, status = configure({}), 0
    has_command = configuration.settings.run.command and not (questions or paths)
    if command is not None or (has_command and not configuration.settings.profile.log):
        from cubectl.workflow.explain.recording import record

        recording = record(configure, note, warn)
        paths, status = [shortened(recording.folder)], recording.status
        note(f"recorded in {paths[0]}")
    try:
        result = explain_inputs(open_inputs(configuration, paths), configuration, questions)
    except InputError as error:
        if not status:
            raise
        warn(f"{error}\nfix: {error.fix}")
        raise typer.Exit(status) from None
    if as_json or output_format == "json":
        print_json("explain", result)
    else:
        (_print_markdown if output_format == "markdown" else _print_text)(result)
    warn_all(result.notes)
    raise typer.Exit(status)


def _heavy_rows(result: "Explanation") -> list[list[str]]:
    return [
        [
            duration(one.device_ns),
            "-" if one.peak_share is None else f"{one.peak_share:.1%}",
            one.name + (f" at {one.place}" if one.place else ""),
        ]
        for one in result.heaviest
    ]


_HEAVY_HEADER = ["In a step", "Of the peak", "Heaviest"]


def _print_text(result: "Explanation") -> None:
    from cubectl.profile.advice import wording

    say(" ".join(wording.opening(result)), "bold")
    for answer in wording.answers(result):
        say(answer, "green")
    for number, one in enumerate(result.findings, start=1):
        echo()
        subject = one.place or one.kind.replace("_", " ").capitalize()
        say(f"{number}. {subject}: {wording.gain(one, result.step_ns)}", "bold")
        if one.text:
            say(one.text[:_WIDEST_LINE] + "…" * (len(one.text) > _WIDEST_LINE), "dim", indent=5)
        say(f"{one.evidence[0].upper()}{one.evidence[1:]}. To fix: {one.fix}.", indent=3)
    if not result.findings:
        echo(f"\n{wording.NOTHING}\n")
        print_table(_HEAVY_HEADER, _heavy_rows(result), align=">>")
    for line in wording.closing(result):
        echo()
        say(line)


def _print_markdown(result: "Explanation") -> None:
    from cubectl.profile.advice import wording

    for paragraph in (" ".join(wording.opening(result)), *wording.answers(result)):
        echo(f"{markdown_text(paragraph)}\n")
    if result.findings:
        rows = (
            [
                one.place or "",
                one.text or "",
                wording.gain(one, result.step_ns),
                one.evidence,
                one.fix,
            ]
            for one in result.findings
        )
        print_markdown(["Line", "Code", "Gain", "Evidence", "To fix"], rows)
    else:
        echo(f"{wording.NOTHING}\n")
        print_markdown(_HEAVY_HEADER, _heavy_rows(result), align=">>")
    for line in wording.closing(result):
        echo(f"\n{markdown_text(line)}")
