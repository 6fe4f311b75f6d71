"""Why the device was idle: each gap, split by what the host's thread did during it."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.model.spans import Nest, marks_a_step
from cubectl.profile.model.trace import NO_THREAD, HostWork, Table, Trace, longest_latency_ns, spans


class Cause(IntEnum):
    KERNELS = 0
    COMMUNICATION = 1
    """With no other kernel beside it."""
    COPIES = 2
    """And fills, with no kernel beside them. From here on, the device is idle."""
    COMPILING = 3
    ALLOCATING = 4
    BLOCKED = 5
    GRAPH = 6
    LAUNCHING = 7
    FUSION = 8
    LOADING = 9
    OWN_CODE = 10
    UNKNOWN = 11


BUSY, IDLE = slice(Cause.COMPILING), slice(Cause.COMPILING, None)
_DRIVER = {
    Cause.COMPILING: HostWork.COMPILING,
    Cause.ALLOCATING: HostWork.ALLOCATING,
    Cause.BLOCKED: HostWork.WAITING,
}


@dataclass(frozen=True, eq=False)
class Gaps(Intervals):
    """Idle stretches, each with what is known of the work that ends it."""

    issued: Integers
    threads: Integers
    in_graph: NDArray[np.bool_]
    """That work and the work before the gap are nodes of one launch of a graph."""


def _paint(
    parts: Integers,
    layers: list[tuple[Cause, Intervals]],
    starts: Integers,
    ends: Integers,
    rest: Cause,
) -> None:
    """Adds what each layer covers of the intervals, and gives `rest` what none does."""
    parts[rest] += ends - starts
    if not layers:
        return
    touched = layers[-1][1].touching(starts, ends)
    before = np.zeros(len(touched), np.int64)
    for cause, covered in layers:
        so_far = covered.within(starts[touched], ends[touched])
        parts[cause, touched] += so_far - before
        before = so_far
    parts[rest, touched] -= before


def _upstream(trace: Trace, process: int) -> list[tuple[Cause, tuple[Integers, Integers]]]:
    """With hooks: the device thread works, or else the fusion thread, or the program waits for a
    loader. What is left is the program's own."""
    if not isinstance(trace, Attributed) or not (hooks := trace.hooks):
        return []

    def of(role: str, doing: Doing) -> tuple[Integers, Integers]:
        rows = hooks.doing(doing)
        is_own = np.array([one.process == process and one.role == role for one in hooks.threads])
        return spans(rows[is_own[rows["thread"]]])

    return [
        (Cause.LAUNCHING, of("device", Doing.BATCH)),
        (Cause.FUSION, of("fusion", Doing.BATCH)),
        (Cause.LOADING, of("program", Doing.WAITING_FOR_LOADER)),
    ]


class Host:
    """The spans of one process."""

    def __init__(self, trace: Trace, process: int, generating: Table, issues: Intervals) -> None:
        """`generating` are spans that `trace.host` lacks, and `issues` the moments of launching."""
        is_own = trace.host["process"] == process
        self._rows = np.concatenate([trace.host[is_own], generating])
        self._is_step = np.append(marks_a_step(trace)[is_own], np.zeros(len(generating), np.bool_))
        self._lacking, self._issues = trace.moments_without_times(process), issues
        self._latency_ns = longest_latency_ns(trace)
        self._names = trace.span_names
        self._upstream = _upstream(trace, process)
        self._calls: dict[int, Integers] = {}
        self._layers: dict[int, list[tuple[Cause, Intervals]]] = {}

    def split(self, gaps: Gaps) -> Integers:
        """A row of nanoseconds for each `Cause`, and a column for each gap, which it adds up to."""
        parts = np.zeros((len(Cause), len(gaps.starts)), np.int64)
        is_open = ~gaps.in_graph
        if len(self._lacking):  # The device may have been busy.
            moments = np.searchsorted(self._lacking, [gaps.starts, gaps.ends])
            is_open &= moments[0] == moments[1]
        is_one = len(gaps.threads) and gaps.threads.min() == gaps.threads.max()
        for thread in (gaps.threads[:1] if is_one else np.unique(gaps.threads)).tolist():
            is_own = is_open & (gaps.threads == thread)
            own = slice(None) if is_own.all() else np.flatnonzero(is_own)
            columns = gaps.starts[own], gaps.ends[own], gaps.issued[own]
            parts[:, own] = self._of_a_thread(thread, *columns)
        lengths = gaps.ends - gaps.starts
        parts[Cause.GRAPH] = lengths * gaps.in_graph
        parts[Cause.UNKNOWN] += lengths - parts.sum(axis=0)
        return parts

    def _of_a_thread(
        self, thread: int, starts: Integers, ends: Integers, issued: Integers
    ) -> Integers:
        """A gap has four stretches: before the call, in it, on the way to the device, and late."""
        parts, layers = np.zeros((len(Cause), len(starts)), np.int64), self._layers_of(thread)
        if thread == NO_THREAD:
            _paint(parts, layers, starts, ends, Cause.UNKNOWN)
            return parts
        called = np.clip(issued, starts, ends)
        returned = np.clip(self._returns(thread, issued), called, ends)
        due = np.minimum(returned + self._latency_ns, ends)
        _paint(parts, layers, starts, called, Cause.OWN_CODE)
        _paint(parts, layers, called, returned, Cause.LAUNCHING)
        parts[Cause.LAUNCHING] += due - returned
        _paint(parts, [layer for layer in layers if layer[0] in _DRIVER], due, ends, Cause.UNKNOWN)
        return parts

    def _returns(self, thread: int, issued: Integers) -> Integers:
        """When the calls that began then ended, where the source has them."""
        if thread not in self._calls:
            is_call = np.isin(self._rows["kind"], (HostWork.ISSUING, HostWork.WAITING))
            rows = self._rows[
                is_call & (self._rows["thread"] == thread) & (self._rows["link"] >= 0)
            ]
            self._calls[thread] = np.array(spans(rows))
        starts, ends = self._calls[thread]
        if not len(starts):
            return issued
        at = np.minimum(np.searchsorted(starts, issued), len(starts) - 1)
        return np.where(starts[at] == issued, ends[at], issued)

    def _layers_of(self, thread: int) -> list[tuple[Cause, Intervals]]:
        """The surest evidence first, each joined with all before it."""
        if thread not in self._layers:
            is_own = (self._rows["thread"] == thread) | (thread == NO_THREAD)
            rows = self._rows[is_own]
            kinds = rows["kind"]
            chosen = {cause: rows[kinds == kind] for cause, kind in _DRIVER.items()}
            operators = rows[kinds == HostWork.OPERATOR]
            dispatches = operators[self._issues.within(*spans(operators)) > 0]
            calls = rows[(kinds == HostWork.ISSUING) | (kinds == HostWork.CALLING)]
            chosen[Cause.LAUNCHING] = np.concatenate([calls, dispatches])
            if thread == NO_THREAD:
                chosen[Cause.OWN_CODE] = rows[(kinds >= HostWork.RANGE) & ~self._is_step]
            pairs = [(cause, spans(own)) for cause, own in chosen.items()]
            pairs += self._upstream if thread != NO_THREAD else []
            layers, covered = [], Intervals.union(spans(rows[:0]))
            for cause, own in pairs:
                if len(own[0]):
                    covered = Intervals.union((covered.starts, covered.ends), own)
                    layers.append((cause, covered))
            self._layers[thread] = layers
        return self._layers[thread]

    @cached_property
    def ranges(self) -> Table:
        """Those that the program named, but for its steps."""
        return self._rows.compress((self._rows["kind"] == HostWork.RANGE) & ~self._is_step)

    def range_over(self, starts: Integers, ends: Integers, threads: Integers) -> list[str | None]:
        """For each gap, the innermost range that covers most of it: on its own thread if any."""
        found = np.full(len(starts), -1)
        for thread in np.unique(self.ranges["thread"]).tolist():
            nest = Nest(self.ranges[self.ranges["thread"] == thread])
            rows = nest.innermost((starts + ends) // 2)
            while len(own := np.flatnonzero(rows >= 0)):
                held = nest.rows[rows[own]]
                shared = np.minimum(held["end"], ends[own]) - np.maximum(held["start"], starts[own])
                is_most = 2 * shared > (ends - starts)[own]
                is_better = is_most & ((found[own] < 0) | (threads[own] == thread))
                found[own[is_better]] = held["name"][is_better]
                rows[own] = np.where(is_most, -1, nest.parents[rows[own]])
        return [self._names[number] if number >= 0 else None for number in found.tolist()]
