"""The lines that read back, upload, wait for the device, or have a kernel compiled."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from cubectl.profile.model.origins import Attributed, Origin, main_origin
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.model.trace import Table
from cubectl.profile.origins.shares import Part

CallKind = Literal["read-back", "upload", "sync", "compilation"]
_KINDS: dict[CallKind, Doing] = {
    "read-back": Doing.READ,
    "upload": Doing.UPLOAD,
    "sync": Doing.SYNC,
}


class Calls(NamedTuple):
    kind: CallKind
    origin: Origin
    number: float
    bytes: float
    host_ns: float
    """For a compilation, how long it held the device's thread."""


def calls_of(part: Part) -> Iterator[Calls]:
    """For one step, if the part has steps."""
    trace = part.trace
    if trace.hooks is None or trace.hook_rows is None or trace.is_empty:
        return
    spans, steps = trace.hooks.doing(*_KINDS.values()), part.steps or 1
    spans = spans[~trace.hooks.tuning.hold(spans["start"]) | _by_a_program(trace, spans)]
    if part.steps:
        # From one step's first launch to the same launch of a later step, wherever calls fall.
        asked = np.sort(trace.hook_column("asked"))
        is_one = steps == 1
        last = asked[-1] if is_one else asked[len(asked) - len(asked) // steps]
        spans = spans[(spans["start"] >= asked[0]) & (spans["start"] < last)]
        spans = spans[~_is_validation(trace, spans)]
    periods = max(steps - 1, 1)
    for kind, doing in _KINDS.items():
        own = spans[spans["doing"] == doing]
        for origin, rows in _by_origin(trace, own):
            yield Calls(kind, origin, len(rows) / periods, rows["value"].sum() / periods, 0)
    launches = trace.hooks.launches[trace.hook_rows[trace.hook_rows >= 0]]
    for origin, rows in _by_origin(trace, launches[launches["compiled"]]):
        time = (rows["end"] - rows["start"]).sum()
        yield Calls("compilation", origin, len(rows) / steps, 0, time / steps)


def _by_a_program(trace: Attributed, spans: Table) -> np.ndarray:
    """Its threads go on while a server tunes."""
    threads = trace.hooks.threads if trace.hooks else ()
    return np.array([thread.role == "program" for thread in threads]).take(spans["thread"])


def _is_validation(trace: Attributed, spans: Table) -> np.ndarray:
    numbers, ids = np.unique(spans["cause"], return_inverse=True)
    origins = (main_origin(trace.cause(number)) for number in numbers.tolist())
    return np.array([bool(origin and origin.is_validation) for origin in origins], np.bool_)[ids]


def _by_origin(trace: Attributed, rows: Table) -> Iterator[tuple[Origin, Table]]:
    rows = rows[np.argsort(rows["cause"], kind="stable")]
    numbers, firsts = np.unique(rows["cause"], return_index=True)
    for number, own in zip(numbers.tolist(), np.split(rows, firsts[1:]), strict=False):
        if origin := main_origin(trace.cause(number)):
            yield origin, own
