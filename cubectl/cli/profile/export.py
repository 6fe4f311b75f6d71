"""`cubectl profile export`."""

import sys
from typing import Annotated, Literal

import typer

from cubectl.cli.options import Output, load_configuration
from cubectl.cli.output import note, printable
from cubectl.cli.profile.common import GroupBy, Paths, StepAt, Steps, Warmup, open_inputs, warn_all
from cubectl.cli.tables import spreadsheet_text
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, open_output


def export(
    ctx: typer.Context,
    output_format: Annotated[
        Literal["baseline", "trace", "folded", "pprof", "csv", "parquet"],
        typer.Option(
            "--format",
            help="trace is for Perfetto, folded for flame graphs; csv and parquet have a row a "
            "launch.",
        ),
    ],
    paths: Paths = None,
    output: Output = STANDARD_STREAM,
    group_by: GroupBy = None,
    warmup: Warmup = None,
    step_at: StepAt = None,
    steps: Steps = None,
) -> None:
    """Write a baseline to check in, or the launches for another tool.

    \b
    Examples:
      cubectl profile export --format baseline -o perf/baseline.json
      cubectl profile export runs/latest --format pprof -o kernels.pb.gz
    """
    from cubectl.workflow.profiling.exports import write_export

    if output_format in ("pprof", "parquet") and output == STANDARD_STREAM and sys.stdout.isatty():
        raise InputError(f"{output_format} is binary", fix="name a file with -o")
    flags = {
        "profile.group_by": group_by,
        "profile.warmup": warmup,
        "profile.step_at": step_at,
        "profile.steps": steps,
    }
    configuration = load_configuration(ctx, flags)
    inputs, settings = open_inputs(configuration, paths), configuration.settings.profile
    as_text = spreadsheet_text if output_format == "csv" else printable
    with open_output(output) as stream:
        remark = write_export(output_format, inputs, settings, stream, as_text)
    if remark:
        note(remark)
    warn_all(inputs.notes)
