"""`cubectl profile autotune`."""

from typing import TYPE_CHECKING

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import echo, print_json, printable
from cubectl.cli.profile.common import Paths, duration, open_inputs, warn_all
from cubectl.cli.tables import print_table
from cubectl.errors import InputError

if TYPE_CHECKING:
    from cubectl.profile.readers.text_log.autotune import Tuning


def json_output() -> type:
    from cubectl.workflow.profiling.log_contents import Tunings

    return Tunings


def autotune(ctx: typer.Context, paths: Paths = None, as_json: AsJson = False) -> None:
    """Show each autotune key's winner, its margin, and the candidates that failed.

    \b
    Examples:
      cubectl profile autotune
      cubectl profile autotune decisions.jsonl --json
    """
    from cubectl.workflow.profiling.log_contents import tunings_in

    inputs = open_inputs(load_configuration(ctx), paths)
    result = tunings_in(inputs)
    warn_all(result.notes)
    if not result.tunings:
        problem = "no autotune results: nothing was tuned, or every result was cached"
        fix = (
            "if the build has the `autotune` feature, record with --timer log and "
            "CUBECL_AUTOTUNE_CACHE=false (up to 0.10, remove target/autotune)"
        )
        raise InputError(problem, path=inputs.name, fix=fix)
    if as_json:
        print_json("profile.autotune", result)
        return
    header = ["Winner", "Median", "Margin", "Runner-up", "Failed", "Key"]
    print_table(header, map(_row, result.tunings), align="<>><>")
    for tuning in result.tunings:
        # A skipped candidate was never tried, and a large tuner skips dozens.
        failures = [one for one in tuning.failed if not one.was_skipped]
        if failures:
            echo(f"\nFailed for {printable(tuning.key)}:")
        for failure in failures:
            echo(printable(f"  {failure.name or '(name not logged)'}: {failure.reason}"))


def _row(tuning: "Tuning") -> list[object]:
    names = [candidate.name or f"#{candidate.index}" for candidate in tuning.candidates]
    first, second, *_ = *names, "-", "-"
    margin = "-" if tuning.margin is None else f"{tuning.margin:.1%}"
    skipped = sum(failure.was_skipped for failure in tuning.failed)
    failed = f"{len(tuning.failed) - skipped}" + (f" (+{skipped} skipped)" if skipped else "")
    return [tuning.winner or first, duration(tuning.median_ns), margin, second, failed, tuning.key]
