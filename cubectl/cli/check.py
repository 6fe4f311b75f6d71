"""`cubectl check`."""

from typing import Annotated

import typer

from cubectl.cli.check_formats import CheckFormat, report_checks
from cubectl.cli.options import AsJson, load_configuration, new_app
from cubectl.cli.profile.common import Steps, open_inputs

app = new_app()


def json_outputs() -> dict[str, type]:
    from cubectl.workflow.gates.model import Checks

    return {"check": Checks}


@app.command()
def check(
    ctx: typer.Context,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GATE,...",
            help="A section such as spirv, a gate's name, or a glob.",
        ),
    ] = None,
    steps: Steps = None,
    output_format: CheckFormat = "text",
    as_json: AsJson = False,
) -> None:
    """Run every gate that cubectl.yaml declares.

    The status is 1 if a gate fails, and 2 if one cannot be applied.

    \b
    Examples:
      cubectl check
      cubectl check --only profile --format junit > cubectl.xml
    """
    from cubectl.workflow.gates.checking import check_all
    from cubectl.workflow.gates.profile import Evidence

    configuration = load_configuration(ctx, {"profile.steps": steps})
    patterns = [word.strip() for text in only or () for word in text.split(",")]
    evidence = Evidence(
        configuration.settings.profile, lambda: open_inputs(configuration, None), is_present=True
    )
    result = check_all(configuration.settings, evidence, patterns)
    report_checks("check", result, "json" if as_json else output_format)
