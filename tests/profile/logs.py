"""Writes small logs without cubectl's own writer."""

import io
from pathlib import Path

from cubectl.profile import read_log, summarize


def trace(*launches):
    """Trace lines for `(name, nanoseconds)` pairs."""
    return "".join(f"| {f'{ns}ns':<10} | {name}\n" for name, ns in launches)


def write_log(path, *launches):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(trace(*launches))
    return path


def write_runs(folder, *medians, launches=5):
    """One log for each mapping of kernel names to their steady times."""
    for number, run in enumerate(medians, start=1):
        steady = [item for item in run.items() for _ in range(launches)]
        write_log(f"{folder}/{number}.log", *((name, 10**9) for name in run), *steady)
    return folder


def summary_of(text, **options):
    data = text.encode() if isinstance(text, str) else text
    return summarize([read_log(io.BytesIO(data))], **options)


def totals(text):
    return {k.name: (k.launches, k.total_ns) for k in summary_of(text).kernels}
