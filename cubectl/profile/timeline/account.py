"""The table that every view of a run's time reads: steps by causes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model.columns import PIECE
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers, Launches
from cubectl.profile.model.trace import CopyKind, HostWork, Table, Trace
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.steps.model import AUTOMATIC, StepRule, Steps
from cubectl.profile.timeline.causes import BUSY, IDLE, Cause
from cubectl.profile.timeline.lane import Lane, Stretch

# The host issues a launch in less, even in a debug build. A longer gap has some other reason.
SHORT_GAP_NS = 100_000
_MOST_GAPS = 1 << 18

GAP = np.dtype([("start", "i8"), ("end", "i8"), ("cause", "i1"), ("thread", "i8")])


class Sums(NamedTuple):
    """Of some intervals of time, each with a row."""

    causes: Integers
    """A column for each `Cause`. A row adds up to its interval."""
    communication_ns: Integers
    """With what compute hides."""
    short_gaps_ns: Integers


@dataclass(frozen=True, eq=False)
class Account:
    """Of one process on one device. Without steps, its one row is the whole span."""

    lane: Lane
    steps: Steps | None
    starts: Integers
    ends: Integers
    steady: NDArray[np.bool_]
    gaps: Table
    """The longer `GAP`s, each with the cause that takes most of it."""
    _moments: Integers
    _running: Integers
    """For each moment, the fields of `Sums` up to it."""

    def sums(self, starts: Integers, ends: Integers) -> Sums:
        """The times are those of rows, or the ends of the span."""
        first, last = (self._running[np.searchsorted(self._moments, at)] for at in (starts, ends))
        rows = last - first
        return Sums(rows[:, : len(Cause)], rows[:, -2], rows[:, -1])

    @cached_property
    def rows(self) -> Integers:
        return self.sums(self.starts, self.ends).causes

    @property
    def durations_ns(self) -> Integers:
        return self.ends - self.starts

    @cached_property
    def steady_time(self) -> Intervals:
        """A server's requests overlap, and count once."""
        return Intervals.union((self.starts[self.steady], self.ends[self.steady]))

    @cached_property
    def steady_sums(self) -> Sums:
        """One row, which is the total."""
        parts = self.sums(self.steady_time.starts, self.steady_time.ends)
        return Sums(*(part.sum(axis=0) for part in parts))

    @cached_property
    def span_sums(self) -> Sums:
        start, end = self.lane.span
        return Sums(*(part[0] for part in self.sums(np.array([start]), np.array([end]))))

    @property
    def total_ns(self) -> int:
        return self.steady_time.total_ns

    @property
    def busy_ns(self) -> int:
        """In the whole span."""
        return int(self.span_sums.causes[BUSY].sum())

    @property
    def idle_share(self) -> float:
        return int(self.steady_sums.causes[IDLE].sum()) / (self.total_ns or 1)

    def counts(self, moments: Integers, weights: Integers | None = None) -> Integers:
        """For each row, how many of `moments`, which are in order, lie in it."""
        first, last = np.searchsorted(moments, [self.starts, self.ends])
        if weights is None:
            return np.asarray(last - first)
        running = np.append(0, np.cumsum(weights))
        return np.asarray(running[last] - running[first])

    @cached_property
    def uploads(self) -> Table:
        return self.lane.copies.compress(self.lane.copies["kind"] == CopyKind.TO_DEVICE)

    @cached_property
    def compilations(self) -> Integers:
        return self.counts(self.lane.host_work(HostWork.COMPILING)["start"])

    @cached_property
    def memory_levels(self) -> Integers:
        """Bytes in use after each change of `lane.memory`."""
        return np.cumsum(self.lane.memory["bytes"])

    @cached_property
    def memory_at_ends(self) -> Integers:
        changes = np.searchsorted(self.lane.memory["time"], self.ends)
        return np.append(0, self.memory_levels)[changes]


def as_trace(launches: Launches) -> Trace:
    if not isinstance(launches, Trace):
        fix = "record with `cubectl run --timer gpu`; `summary --per-step` works on a log"
        raise InputError("CubeCL's log has no timestamps", path=launches.name, fix=fix)
    if launches.durations_ns.max(initial=-1) < 0:
        fix = "see `cubectl doctor`"
        raise InputError("none of its launches has a time", path=launches.name, fix=fix)
    return launches


def accounts_of(trace: Trace, rule: StepRule = AUTOMATIC) -> list[Account]:
    """The busiest first."""
    return [_account(Lane(trace, place), find_steps(trace, rule, place)) for place in trace.places]


def _account(lane: Lane, steps: Steps | None) -> Account:
    starts, ends = steps.spans if steps and steps.spans else np.array(lane.span)[:, None]
    moments = np.unique(np.concatenate([starts, ends, lane.span]))
    changes = np.zeros((len(moments), len(Cause) + 2), np.int64)
    gaps = [np.empty(0, GAP)]
    most = max(_MOST_GAPS * PIECE // max(len(lane.trace.starts_ns), 1), PIECE >> 7)
    for stretch in lane.stretches(int(moments[0]), int(moments[-1]), moments):
        parts = lane.host.split(stretch.gaps)
        _add(changes, moments, stretch, parts)
        gaps.append(longer_gaps(stretch, parts, most))
    steady = steps.steady if steps else np.ones(1, np.bool_)
    running = np.cumsum(changes, axis=0, out=changes)
    return Account(lane, steps, starts, ends, steady, np.concatenate(gaps), moments, running)


def _add(changes: Integers, moments: Integers, stretch: Stretch, parts: Integers) -> None:
    """Row N of `changes` is the time between moments N - 1 and N."""
    low, high = np.searchsorted(moments, stretch.start, "right"), moments.searchsorted(stretch.end)
    points = np.concatenate([[stretch.start], moments[low:high], [stretch.end]])
    rows = changes[low : high + 1]
    covered = (stretch.kernels, stretch.with_communication, stretch.busy)
    rows[:, BUSY] += np.diff([np.diff(one.until(points)) for one in covered], axis=0, prepend=0).T
    rows[:, -2] += np.diff(stretch.communication.until(points))
    lengths = stretch.gaps.ends - stretch.gaps.starts
    bounds = np.searchsorted(stretch.gaps.starts, points)
    columns = {cause.value: parts[cause] for cause in list(Cause)[IDLE]}
    for column, ns in (columns | {-1: lengths * (lengths < SHORT_GAP_NS)}).items():
        if ns.any():
            rows[:, column] += np.diff(np.append(0, np.cumsum(ns))[bounds])


def longer_gaps(stretch: Stretch, parts: Integers, most: int) -> Table:
    gaps = stretch.gaps
    lengths = gaps.ends - gaps.starts
    chosen = np.arange(len(lengths))
    if len(lengths) > most:
        chosen = np.sort(np.argpartition(-lengths, most)[:most])
    table = np.empty(len(chosen), GAP)
    table["start"], table["end"] = gaps.starts[chosen], gaps.ends[chosen]
    table["cause"], table["thread"] = parts[:, chosen].argmax(axis=0), gaps.threads[chosen]
    return table


def gaps_between(lane: Lane, start: int, end: int, most: int) -> Table:
    """The longest `GAP`s of any interval, for a picture of it."""
    stretches = lane.stretches(start, end, np.empty(0, np.int64))
    tables = (longer_gaps(one, lane.host.split(one.gaps), most) for one in stretches)
    return np.concatenate([np.empty(0, GAP), *tables])
