"""`cubectl profile check`."""

from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.check_formats import CheckFormat, report_checks
from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.profile.common import Inputs, Threshold, Warmup, open_logs
from cubectl.errors import InputError


def check(
    ctx: typer.Context,
    inputs: Inputs = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A baseline file, log or run.")
    ] = None,
    threshold: Threshold = None,
    warmup: Warmup = None,
    output_format: CheckFormat = "text",
    as_json: AsJson = False,
) -> None:
    """Apply the config's budgets and baseline.

    \b
    Examples:
      cubectl profile check
      cubectl profile check runs/after --baseline perf/baseline.json
    """
    from cubectl.workflow.gates import Checks
    from cubectl.workflow.profile_gates import baseline_check, budget_checks

    flags = {"baseline": baseline, "threshold": threshold, "warmup": warmup}
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    settings = configuration.settings.profile
    if not (settings.budgets or settings.baseline):
        raise InputError("nothing to check", fix="set profile.budgets or profile.baseline")
    logs = open_logs(configuration, inputs)
    measured = logs.measurements(settings.warmup)
    checks = list(budget_checks(settings, measured))
    if settings.baseline:
        checks.append(baseline_check(settings, settings.baseline, measured, logs.notes))
    report_checks(
        "profile.check", Checks.of(checks, logs.notes), "json" if as_json else output_format
    )
