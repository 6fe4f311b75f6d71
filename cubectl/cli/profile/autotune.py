"""`cubectl profile autotune`."""

from typing import TYPE_CHECKING

import typer

from cubectl.cli.options import AsJson, load_configuration
from cubectl.cli.output import print_json
from cubectl.cli.profile.common import Paths, ShowAll, duration, open_inputs, warn_all
from cubectl.cli.screen import Extra, Paragraph, Part, Remark, Table, print_screen
from cubectl.errors import InputError
from cubectl.units import counted

if TYPE_CHECKING:
    from cubectl.profile.readers.text_log.autotune import Tuning


def json_output() -> type:
    from cubectl.workflow.profiling.log_contents import Tunings

    return Tunings


def autotune(
    ctx: typer.Context, paths: Paths = None, show_all: ShowAll = False, as_json: AsJson = False
) -> None:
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
    failures = [extra for extra in map(_failures, result.tunings) if extra.lines]
    failed = counted(sum(len(extra.lines) for extra in failures), "candidate")
    parts: list[Part] = [
        Paragraph(
            f"Autotune decided {counted(len(result.tunings), 'key')}; {failed} failed.", "bold"
        ),
        Table("key", header, [*map(_row, result.tunings)], "<>><>", ("Runner-up", "Failed")),
    ]
    print_screen([*parts, *failures], in_full=show_all)


def _failures(tuning: "Tuning") -> Extra:
    # A skipped candidate was never tried, and a large tuner skips dozens.
    failed = (one for one in tuning.failed if not one.was_skipped)
    lines = [f"  {one.name or '(name not logged)'}: {one.reason}" for one in failed]
    return Extra("failure list", f"Failed for {tuning.key}:", lines)


def _row(tuning: "Tuning") -> list[str | Remark]:
    names = [candidate.name or f"#{candidate.index}" for candidate in tuning.candidates]
    first, second, *_ = *names, "-", "-"
    margin = "-" if tuning.margin is None else f"{tuning.margin:.1%}"
    skipped = sum(failure.was_skipped for failure in tuning.failed)
    failed = f"{len(tuning.failed) - skipped}" + (f" (+{skipped} skipped)" if skipped else "")
    key = Remark("", tuning.key)
    return [tuning.winner or first, duration(tuning.median_ns), margin, second, failed, key]
