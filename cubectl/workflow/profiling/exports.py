"""Writes inputs in the format that is asked for."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO, Literal

from cubectl.errors import InputError
from cubectl.profile.exports import chrome, stacks, tables
from cubectl.profile.kernels.summary import summarize
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.log import Log
from cubectl.profile.origins.from_spans import attributed
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule

Format = Literal["baseline", "trace", "folded", "pprof", "csv", "parquet"]

_NEEDS_TRACE_LINES = "record at level profile-medium, as `cubectl run` does"


def write_export(
    kind: Format,
    inputs: Inputs,
    settings: ProfileSettings,
    stream: BinaryIO,
    as_text: Callable[[str], str],
) -> str | None:
    """`as_text` makes a name safe in a text format. Returns what a reader of it should know."""
    if kind == "baseline":
        from cubectl.workflow.profiling.measuring import baseline_text_of

        stream.write(baseline_text_of(inputs, settings).encode())
        return None
    if kind in ("folded", "pprof"):
        found = _flame_stacks(inputs, settings)
        if kind == "pprof":
            stream.write(stacks.pprof_bytes(found))
        else:
            stream.write("".join(f"{as_text(line)}\n" for line in stacks.folded(found)).encode())
        return None
    remaining = _with_launches(inputs, needs_times=kind == "trace")
    # The first is read before anything is written, so that an error leaves stdout empty.
    first = next(remaining)
    runs = chain([first], remaining)
    if kind == "trace":
        chrome.write_trace(
            (attributed(run) or run for run in runs), settings.warmup, stream, step_rule(settings)
        )
        return chrome.END_TO_END if isinstance(first, Log) else None
    if kind == "csv":
        tables.write_csv(runs, settings.warmup, stream, as_text, step_rule(settings))
    else:
        tables.write_parquet(runs, settings.warmup, stream, step_rule(settings))
    return None


def _flame_stacks(inputs: Inputs, settings: ProfileSettings) -> list[stacks.Stack]:
    """With origins if the first run has them."""
    remaining = inputs.read()
    runs = chain([first := next(remaining)], remaining)
    if with_origins := attributed(first):
        return stacks.of_origins(
            chain([with_origins], (attributed(run) or run for run in remaining)),
            settings.group_by,
            settings.warmup,
        )
    summary = summarize(runs, group_by=settings.group_by, warmup=settings.warmup)
    if not summary.total_ns:
        raise InputError("has counts but no times", path=inputs.name, fix=_NEEDS_TRACE_LINES)
    return stacks.of_kernels(summary.kernels)


def _with_launches(inputs: Inputs, *, needs_times: bool) -> Iterator[Launches]:
    for run in inputs.read():
        if not len(run.durations_ns):
            problem = "has tables but no single launches"
            raise InputError(problem, path=run.name, fix=_NEEDS_TRACE_LINES)
        if needs_times and run.durations_ns.max() < 0:
            raise InputError("has counts but no times", path=run.name, fix=_NEEDS_TRACE_LINES)
        rows = run.table_only.values() if isinstance(run, Log) else ()
        left_out = sum(row.launches for row in rows)
        left_out += int((run.durations_ns < 0).sum()) if needs_times else 0
        if left_out:
            inputs.notes.append(f"{run.name}: left out {left_out:,} without a time of their own")
        yield run
