"""`cubectl doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from cubectl.cli.options import AsJson, load_configuration, new_app
from cubectl.cli.output import echo, print_json, printable, styled
from cubectl.files import shortened
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.workflow.doctor import Diagnosis

app = new_app()


def json_outputs() -> dict[str, type]:
    from cubectl.workflow.doctor import Diagnosis

    return {"doctor": Diagnosis}


@app.command()
def doctor(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Find out why there are no timings, lines or sources.

    Run it where you run the program, with the same variables. It tries the GPU probes on a
    tiny program of its own. A problem is status 1.

    \b
    Examples:
      cubectl doctor
      cubectl doctor --cubecl 0.12      what would break after an upgrade?
    """
    from cubectl.workflow.doctor import diagnose

    result = diagnose(load_configuration(ctx))
    if as_json:
        print_json("doctor", result)
    else:
        _print_diagnosis(result)
    raise typer.Exit(0 if result.healthy else 1)


def _print_diagnosis(result: "Diagnosis") -> None:
    from cubectl.workflow.doctor.probes import LABELS

    def place(*paths: Path | None) -> str:
        return ", ".join(str(shortened(path)) for path in paths if path) or "none"

    facts = {
        "CubeCL": f"{result.release} ({place(Path(result.release_origin))})",
        "Cargo project": place(result.cargo_manifest),
        "Features": ", ".join(result.features) or "none",
        "cubecl.toml": place(result.cubecl_toml),
        "cubectl.yaml": place(*result.config_files),
    }
    for probe, found in result.probes.items():
        is_said_below = found.state == "fails"
        facts[LABELS[probe]] = found.state if is_said_below else f"{found.state} ({found.detail})"
    problems = sum(finding.severity == "problem" for finding in result.findings)
    answer = f"{counted(problems, 'problem') if problems else 'No problems'} found."
    echo(styled(answer, "red" if problems else "green"))
    for finding in sorted(result.findings, key=lambda finding: finding.severity != "problem"):
        label = styled(f"{finding.severity}:", "red" if finding.severity == "problem" else "bold")
        echo(f"\n{label} {printable(f'{finding.subject}: {finding.message}')}")
        echo(f"  fix: {printable(finding.fix)}")
    echo()
    for label, text in facts.items():
        echo(f"{label:14} {printable(text)}")
