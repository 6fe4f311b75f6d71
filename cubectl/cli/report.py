"""`cubectl report`."""

from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.options import load_configuration, new_app
from cubectl.cli.output import note
from cubectl.cli.profile.common import Threshold, Warmup, open_logs, warn_all
from cubectl.files import STANDARD_STREAM, shortened, write_text
from cubectl.units import counted

app = new_app()


def json_outputs() -> dict[str, type]:
    return {}


@app.command()
def report(
    ctx: typer.Context,
    run: Annotated[
        Path | None,
        typer.Argument(metavar="[RUN|LOG]", help="By default, as for `profile summary`."),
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
    threshold: Threshold = None,
    warmup: Warmup = None,
) -> None:
    """Write one HTML page: from a slow kernel to its Rust lines.

    \b
    Examples:
      cubectl run --spirv -- cargo run --release && cubectl report -o report.html
      cubectl report runs/after --base runs/before -o report.html
    """
    from cubectl.workflow.report.contents import gather
    from cubectl.workflow.report.page import render

    flags = {"report": output, "threshold": threshold, "warmup": warmup}
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    settings = configuration.settings.profile
    logs = open_logs(configuration, [run] if run else None)
    if base is None and settings.baseline:
        if settings.baseline.exists():
            base = shortened(settings.baseline)
        else:
            logs.notes.append(f"nothing is compared: {shortened(settings.baseline)} does not exist")
    base_logs = open_logs(configuration, [base]) if base else None
    for side in filter(None, [logs, base_logs]):
        side.refuse_as_output(settings.report)
    with logs.rereadable():
        contents = gather(configuration, logs, base_logs, modules or ())
    write_text(settings.report, render(contents))
    warn_all(contents.notes)
    if settings.report != STANDARD_STREAM:
        with_lines = sum(bool(kernel.code and kernel.code.rust) for kernel in contents.kernels)
        kernels = counted(len(contents.kernels), "kernel")
        note(f"wrote {shortened(settings.report)}: {kernels}, {with_lines:,} with Rust lines")
