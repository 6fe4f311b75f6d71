"""`cubectl profile check`."""

from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.check_formats import CheckFormat, report_checks
from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.profile.common import Paths, StepAt, Steps, Threshold, Warmup, open_inputs
from cubectl.errors import InputError


def json_output() -> type:
    from cubectl.workflow.gates.model import Checks

    return Checks


def check(
    ctx: typer.Context,
    inputs: Paths = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A baseline file, log or run.")
    ] = None,
    threshold: Threshold = None,
    warmup: Warmup = None,
    step_at: StepAt = None,
    steps: Steps = None,
    output_format: CheckFormat = "text",
    as_json: AsJson = False,
) -> None:
    """Apply the config's budgets and baseline.

    \b
    Examples:
      cubectl profile check
      cubectl profile check runs/after --baseline perf/baseline.json
    """
    from cubectl.workflow.gates.model import Checks, apply_gate
    from cubectl.workflow.gates.profile import Evidence, profile_gates

    flags = {
        "baseline": baseline,
        "threshold": threshold,
        "warmup": warmup,
        "step_at": step_at,
        "steps": steps,
    }
    configuration = load_configuration(ctx, {f"profile.{key}": flags[key] for key in flags})
    evidence = Evidence(
        configuration.settings.profile,
        lambda: open_inputs(configuration, inputs),
        is_present=not inputs,
    )
    gates = list(profile_gates(evidence))
    if not gates:
        raise InputError("there are no gates", fix="set profile.budgets or profile.baseline")
    result = Checks.of(list(map(apply_gate, gates)), evidence.notes, evidence.sources)
    report_checks("profile.check", result, "json" if as_json else output_format)
