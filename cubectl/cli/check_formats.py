"""Prints the outcome of gates for a person or for a CI system."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cubectl.cli.output import echo, note, print_json, printable, styled, warn
from cubectl.cli.tables import markdown_text, print_markdown
from cubectl.workflow.runs.sharing import without_home

if TYPE_CHECKING:
    from cubectl.workflow.gates.model import Check, Checks

Format = Literal["text", "json", "junit", "github", "markdown"]
CheckFormat = Annotated[
    Format, typer.Option("--format", help="github is text with annotations for GitHub Actions.")
]


def report_checks(command: str, result: "Checks", output_format: Format) -> None:
    """Print `result`, and end with its exit status."""
    from cubectl.profile.comparison.wording import provenance

    if output_format == "json":
        print_json(command, result)
    elif output_format == "junit":
        _print_junit(result)
    elif output_format == "markdown":
        echo(f"**cubectl: {_tally(result)}**\n")
        rows = ((c.status, c.name, c.message, c.fix or "") for c in _failures_first(result))
        print_markdown(["Status", "Check", "Result", "Fix"], rows)
        remarks = (*(f"read {provenance(run)}" for run in result.runs), *result.notes)
        echo("".join(f"\n- {markdown_text(text)}" for text in remarks))
    else:
        echo(styled(_tally(result), "green" if result.passed else "red"))
        for check in _failures_first(result):
            annotates = output_format == "github" and check.status != "pass"
            echo(_annotation(check) if annotates else _line(check))
    for run in result.runs:
        note(f"read {provenance(run, datetime.now(UTC))}")
    for text in result.notes:
        warn(text)
    raise typer.Exit(result.exit_status)


def _tally(result: "Checks") -> str:
    passed = sum(check.status == "pass" for check in result.checks)
    ruling = ("Passed", "Failed", "Cannot be judged")[result.exit_status]
    return f"{ruling}: {passed} of {len(result.checks)} checks passed"


def _failures_first(result: "Checks") -> list["Check"]:
    return sorted(result.checks, key=lambda check: check.status == "pass")


def _explanation(check: "Check") -> str:
    return printable(check.message + (f" (fix: {check.fix})" if check.fix else ""))


def _line(check: "Check") -> str:
    status = styled(f"{check.status.upper():5}", "green" if check.status == "pass" else "red")
    return f"{status} {printable(check.name)}: {_explanation(check)}"


def _annotation(check: "Check") -> str:
    title = printable(check.name).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
    return f"::error title={title}::{_explanation(check).replace('%', '%25')}"


def _print_junit(result: "Checks") -> None:
    from xml.etree import ElementTree

    statuses = [check.status for check in result.checks]
    counts = {
        "name": "cubectl",
        "tests": str(len(statuses)),
        "failures": str(statuses.count("fail")),
        "errors": str(statuses.count("error")),
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts)
    for check in result.checks:
        engine = check.name.partition(".")[0]
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"cubectl.{engine}", name=printable(check.name)
        )
        if check.status == "pass":
            detail = ElementTree.SubElement(case, "system-out")
        else:
            kind = "failure" if check.status == "fail" else "error"
            detail = ElementTree.SubElement(case, kind, message=printable(check.message))
        detail.text = _explanation(check)
    ElementTree.indent(root)
    echo(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        + without_home(ElementTree.tostring(root, "unicode"))
    )
