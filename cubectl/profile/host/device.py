"""The stretch of steps that is replayed, and the device's work in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.trace import NO_THREAD, Place, Table, Trace, is_at
from cubectl.profile.steps.model import Steps

# A replay costs time for each launch, and steady steps are alike.
_MOST_LAUNCHES = 12_000
_FEWEST_STEPS = 3

# `launch` indexes the trace's, and is -1 for a copy. `issuer` is the system's id of a thread.
WORK = np.dtype(
    [
        *[(name, "i8") for name in ("start", "end", "issued", "issuer", "stream", "launch")],
        *[("cause", "i8"), ("copy_kind", "i1")],
    ]
)


@dataclass(frozen=True, eq=False)
class Excerpt:
    trace: Trace
    steps: Steps
    process: int
    numbers: Integers
    """The steps, from 0, whose time is measured."""
    start: int
    end: int
    work: Table
    """In order of its start."""

    @cached_property
    def moments(self) -> Integers:
        """When each piece of work had ended. Clocks differ a little, so not before its call."""
        return np.asarray(np.maximum(self.work["end"], self.work["issued"] + 1))

    def ended_by(self, times: Integers, stream: int | None = None) -> Integers:
        """The work that had ended last before each time, or -1."""
        own = np.flatnonzero((self.work["stream"] == stream) | (stream is None))
        own = own[np.argsort(self.moments[own], kind="stable")]
        return np.append(own, -1)[np.searchsorted(self.moments[own], times) - 1]

    def rows_of(self, launches: Integers) -> Integers:
        """Where launches of the trace are in `work`."""
        own = np.flatnonzero(self.work["launch"] >= 0)
        return own[np.minimum(np.searchsorted(self.work["launch"][own], launches), len(own) - 1)]


def excerpt_of(
    trace: Trace, steps: Steps, place: Place, numbers: Integers | None
) -> Excerpt | None:
    """None if the launches' calls are not known."""
    numbers = _last_steady(steps) if numbers is None else numbers[steps.sizes[numbers] > 0]
    if not len(numbers) or not steps.spans:
        return None
    launches = trace.only(np.concatenate([steps.launches_of(at) for at in numbers.tolist()]))
    if (launches.setups["thread"][launches.setup_ids] == NO_THREAD).mean() > 0.5:
        return None
    asked = (
        launches.hook_column("asked") if isinstance(launches, Attributed) else launches.issued_ns()
    )
    start = min(int(asked.min()), int(steps.spans[0][numbers].min()))
    end = max(
        int((launches.starts_ns + launches.durations_ns).max()), int(steps.spans[1][numbers].max())
    )
    return Excerpt(trace, steps, place[0], numbers, start, end, _work(trace, place, start, end))


def _last_steady(steps: Steps) -> Integers:
    """The end of the longest run of steady steps."""
    steady = np.flatnonzero(steps.steady & (steps.sizes > 0))
    numbers = max(np.split(steady, np.flatnonzero(np.diff(steady) > 1) + 1), key=len)
    # The last one's final launches stay queued until whatever follows, such as validation.
    numbers = numbers[:-1] if len(numbers) > 2 * _FEWEST_STEPS else numbers
    count = np.searchsorted(np.cumsum(steps.sizes[numbers][::-1]), _MOST_LAUNCHES)
    return numbers[-max(int(count), _FEWEST_STEPS) :]


def _work(trace: Trace, place: Place, start: int, end: int) -> Table:
    low, high = np.searchsorted(trace.starts_ns, [start - trace.durations_ns.max(), end + 1])
    indexes = np.arange(low, high)
    own = trace.only(indexes)
    is_kept = is_at(trace.setups, place)[own.setup_ids] & (
        own.starts_ns + own.durations_ns >= start
    )
    own, copies = own.only(is_kept), trace.copies[is_at(trace.copies, place)]
    copies = copies[(copies["end"] >= start) & (copies["start"] <= end)]
    work = np.zeros(len(own.starts_ns) + len(copies), WORK)
    launched, copied = work[: len(own.starts_ns)], work[len(own.starts_ns) :]
    launched["start"], launched["issued"] = own.starts_ns, own.issued_ns()
    launched["end"] = own.starts_ns + np.maximum(own.durations_ns, 0)
    launched["issuer"], launched["stream"] = (
        own.setups[f][own.setup_ids] for f in ("thread", "stream")
    )
    launched["launch"], copied["launch"] = indexes[is_kept], -1
    launched["cause"] = own.cause_ids if isinstance(own, Attributed) else 0
    for field in ("start", "end", "issued", "stream"):
        copied[field] = copies[field]
    copied["issuer"], copied["copy_kind"] = copies["thread"], copies["kind"]
    return work[np.argsort(work["start"], kind="stable")]
