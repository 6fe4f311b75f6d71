"""`lint`."""

from typing import Annotated

import typer

from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, print_json, printable, styled
from cubectl.cli.spirv.options import Batch, Modules
from cubectl.cli.tables import print_table
from cubectl.files import input_name
from cubectl.units import counted


def _print_rules(wanted: bool) -> None:
    if wanted:
        from cubectl.spirv.findings import RULES

        print_table(
            ["code", "severity", "meaning"], ((code, *rule) for code, rule in RULES.items())
        )
        raise typer.Exit


def lint(
    ctx: typer.Context,
    modules: Modules = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Leave out this code. Repeatable.")
    ] = None,
    strict: Annotated[
        bool | None, typer.Option("--strict/--no-strict", help="Fail on warnings too.")
    ] = None,
    rules: Annotated[
        bool, typer.Option("--rules", callback=_print_rules, help="List the codes and exit.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find faults in debug info that spirv-val accepts. Exits with 1 on an error.

    \b
    Examples:
      cubectl spirv lint runs/latest
      cubectl spirv lint kernel.spv --strict --ignore empty-text
    """
    from cubectl.spirv.lint import LintReport, lint_bytes
    from cubectl.spirv.reader import read_module_bytes

    settings = load_settings(ctx, {"spirv.lint_ignore": ignore, "spirv.lint_strict": strict})
    batch = Batch(modules, settings)
    findings = batch.each(lambda path: lint_bytes(read_module_bytes(path), input_name(path)))
    report = LintReport.of(findings, settings.spirv.lint_ignore)
    if as_json:
        print_json("spirv.lint", report)
    else:
        for finding in report.findings:
            label = styled(finding.severity, "red" if finding.severity == "error" else "yellow")
            times = f" ({finding.count:,} times)" if finding.count > 1 else ""
            echo(
                f"{printable(finding.path)}:{finding.offset:#x}: {label}[{finding.code}]: "
                f"{printable(finding.message)}{times}"
            )
        totals = f"{counted(report.errors, 'error')}, {counted(report.warnings, 'warning')}"
        echo(f"{totals} in {counted(report.modules, 'module')}")
    batch.finish()
    if report.errors or (report.warnings and settings.spirv.lint_strict):
        raise typer.Exit(1)
