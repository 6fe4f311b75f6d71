"""`cubectl profile timeline`."""

from typing import Annotated

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import Paths, StepAt, Steps, open_inputs, warn_all


def json_output() -> type:
    from cubectl.profile.timeline.model import Timeline

    return Timeline


def timeline(
    ctx: typer.Context,
    paths: Paths = None,
    step: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="List the launches of step N instead.")
    ] = None,
    step_at: StepAt = None,
    steps: Steps = None,
    full: Annotated[
        bool, typer.Option("--all", help="Add the largest gaps, the copies and every device.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Tell why a step is slow: idle time, steps, start-up, copies and memory.

    \b
    Examples:
      cubectl profile timeline
      cubectl profile timeline report.sqlite --step 5
    """
    from cubectl.cli.profile.timeline_text import print_listing, print_timeline
    from cubectl.workflow.profiling.timelines import step_of, timeline_of

    configuration = load_configuration(ctx, {"profile.step_at": step_at, "profile.steps": steps})
    inputs, settings = open_inputs(configuration, paths), configuration.settings.profile
    if step:
        listing = step_of(inputs, settings, step)
        print_json("profile.timeline.step", listing) if as_json else print_listing(listing)
        warn_all(listing.notes)
    else:
        result = timeline_of(inputs, settings)
        print_json("profile.timeline", result) if as_json else print_timeline(result, full)
        warn_all(result.notes)
