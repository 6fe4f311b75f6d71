"""`cubectl report`."""

from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.options import load_configuration, new_app
from cubectl.cli.output import note
from cubectl.cli.profile.common import StepAt, Steps, Threshold, Warmup, open_inputs, warn_all
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, shortened, write_text
from cubectl.units import counted

app = new_app()

_GENERATOR = b'<meta name="generator" content="cubectl'
_HEAD_SIZE = 1024


def json_outputs() -> dict[str, type]:
    return {}


def _refuse_another_file(page: Path, project: Path) -> None:
    """A config or a link may come with a stranger's checkout, so only -o can name any file."""
    problem = None
    if page.is_symlink():
        problem = "is a link"
    elif page.suffix != ".html" and not page.resolve().is_relative_to(project.resolve()):
        problem = "is outside the project, and not an .html file"
    elif page.is_file():
        with page.open("rb") as stream:
            head = stream.read(_HEAD_SIZE)
        problem = "is not a page of cubectl's" if head and _GENERATOR not in head else None
    if problem:
        fix = "move it or change profile.report; to write there anyway, name it with -o"
        raise InputError(f"{problem}, so it is not written", path=shortened(page), fix=fix)


@app.command()
def report(
    ctx: typer.Context,
    run: Annotated[
        Path | None,
        typer.Argument(metavar="[RUN|LOG|TRACE]", help="By default, as for `profile summary`."),
    ] = None,
    base: Annotated[
        Path | None,
        typer.Option(metavar="OTHER", help="A run, log or baseline. By default, profile.baseline."),
    ] = None,
    modules: Annotated[
        list[Path] | None,
        typer.Option(
            "--spirv",
            metavar="PATH",
            help="Dumps to join. By default the run's, else spirv.modules.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="By default, report.html; - is stdout."
        ),
    ] = None,
    drawn: Annotated[
        list[int] | None,
        typer.Option("--step", metavar="N", min=1, help="Open at this step, and draw it in full."),
    ] = None,
    threshold: Threshold = None,
    warmup: Warmup = None,
    step_at: StepAt = None,
    steps: Steps = None,
) -> None:
    """Write one HTML page: what to change, your source, every step, and each kernel.

    \b
    Examples:
      cubectl run -- cargo run --release && cubectl report
      cubectl report runs/after --base runs/before -o report.html
    """
    from cubectl.workflow.report.contents import gather
    from cubectl.workflow.report.page import render

    flags = {
        "report": output,
        "baseline": base,
        "threshold": threshold,
        "warmup": warmup,
        "step_at": step_at,
        "steps": steps,
    }
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    page = configuration.settings.profile.report
    origin = configuration.origins["profile.report"]
    if origin != "flag" and not origin.startswith("CUBECTL_") and page != STANDARD_STREAM:
        _refuse_another_file(page, configuration.project_folder)
    inputs = open_inputs(configuration, [run] if run else None)
    contents = gather(configuration, inputs, modules or (), is_present=not run)
    count = contents.story.device.steps.count if contents.story else 0
    if max(drawn or [0]) > count:
        problem = f"has {counted(count, 'step')} with timestamps"
        raise InputError(problem, path=inputs.name, fix="name another --step, or none")
    write_text(page, render(contents, drawn or ()))
    warn_all(contents.notes)
    warn_all(f"{one.name}: {one.message}" for one in contents.checks if one.status == "error")
    if page != STANDARD_STREAM:
        with_lines = sum(bool(row.code and row.code.listing) for row in contents.entries.rows)
        kernels = counted(contents.entries.count, "kernel")
        lines = f", {with_lines:,} with Rust lines" * bool(with_lines)
        note(f"wrote {shortened(page)}: {kernels}{lines}")
