"""One process on one device: when the device was busy, and why it was not."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers, Role
from cubectl.profile.model.trace import CopyKind, HostWork, Table, Trace
from cubectl.profile.steps.finding import Place, Steps, find_steps, is_at

_LEAST_STALL_NS = 1_000_000
_SLOWEST_LAUNCH_NS = 100_000  # What the host takes for one, in a debug build.
_LARGEST_BATCH = 32  # CubeCL submits so many launches to Vulkan at once.


class Cause(IntEnum):
    """What the host was doing while the device was idle."""

    LAUNCHING = 0
    COMPILING = 1
    ALLOCATING = 2
    READ_BACK = 3
    """It had waited for the device, and had to fill its queue again."""
    OWN_CODE = 4


@dataclass(frozen=True, eq=False)
class Gaps(Intervals):
    causes: NDArray[np.int8]

    def of(self, cause: Cause) -> Intervals:
        chosen = self.causes == cause
        return Intervals(self.starts[chosen], self.ends[chosen])


class Lane:
    def __init__(self, trace: Trace, place: Place, step_at: str | None = None) -> None:
        self.trace, self.place = trace, place
        is_own = is_at(trace.setups, place)
        self._own = slice(None) if is_own.all() else np.flatnonzero(is_own.take(trace.setup_ids))
        self.starts = trace.starts_ns[self._own]
        self.ends = self.starts + np.maximum(trace.durations_ns[self._own], 0)
        self.variant_ids = trace.variant_ids[self._own]
        self.copies = trace.copies[is_at(trace.copies, place)]
        self.host = trace.host[trace.host["process"] == place[0]]
        self.memory = trace.memory[is_at(trace.memory, place)]
        self.steps: Steps | None = find_steps(trace, step_at, place)

    @cached_property
    def kernels(self) -> Intervals:
        return Intervals.union((self.starts, self.ends))

    @cached_property
    def busy(self) -> Intervals:
        if not len(self.copies):
            return self.kernels
        return Intervals.union((self.kernels.starts, self.kernels.ends), spans(self.copies))

    def has_role(self, role: Role) -> NDArray[np.bool_]:
        return self.trace.has_role(role)[self._own]

    def host_work(self, kind: HostWork) -> Table:
        rows: Table = self.host[self.host["kind"] == kind]
        return rows

    @cached_property
    def read_backs(self) -> Integers:
        """When each began. Copies to the host with no launch between them are one."""
        starts: Integers = self.copies["start"][self.copies["kind"] == CopyKind.TO_HOST]
        return starts.compress(np.diff(np.searchsorted(self.starts, starts), prepend=-1) > 0)

    @cached_property
    def step_spans(self) -> tuple[Integers, Integers]:
        """A step lasts until the launch after it, so it holds the wait that follows its work."""
        if not self.steps:
            return self.starts[:0], self.starts[:0]
        trace, members, stop = self.trace, self.steps.members, self.steps.stop
        ends = trace.starts_ns[members[np.minimum(stop, len(members) - 1)]]
        if stop[-1] == len(members):
            ends[-1] += max(trace.durations_ns[members[-1]], 0)
        return trace.starts_ns[self.steps.starts], ends

    @cached_property
    def timed_steps(self) -> Integers:
        """The steady steps whose end is known. One before a pause or an evaluation has none."""
        if not self.steps:
            return self.starts[:0]
        is_followed = np.append(self.steps.stop[:-1] == self.steps.first[1:], False)
        chosen = self.steps.steady & is_followed
        return np.flatnonzero(chosen if chosen.any() else self.steps.steady)

    @cached_property
    def gaps(self) -> Gaps:
        starts, ends = self.busy.ends[:-1], self.busy.starts[1:]
        causes = np.zeros(len(starts), np.int8)
        waits = self.host_work(HostWork.WAITING)
        read_ends = self.copies["end"][self.copies["kind"] == CopyKind.TO_HOST]
        causes[_holding(starts, ends, np.concatenate([waits["end"], read_ends]))] = Cause.READ_BACK
        waited = Intervals.union(spans(waits))
        causes[self._stalls(starts, ends, waited)] = Cause.OWN_CODE
        allocations = self.host_work(HostWork.ALLOCATING)
        touched = np.unique(_holding(starts, ends, allocations["end"]))
        taken = Intervals.union(spans(allocations)).within(starts[touched], ends[touched])
        causes[touched[2 * taken >= ends[touched] - starts[touched]]] = Cause.ALLOCATING
        # The driver sees only the last of a compilation; the idle time before that is the rest.
        compilations = self.host_work(HostWork.COMPILING)
        for moment in ("start", "end"):
            causes[_holding(starts, ends, compilations[moment])] = Cause.COMPILING
        return Gaps(starts, ends, causes)

    def _stalls(self, starts: Integers, ends: Integers, waited: Intervals) -> Integers:
        """The gaps that are far longer than it takes to issue the launches after them."""
        lengths = ends - starts
        long = np.flatnonzero(lengths >= _LEAST_STALL_NS)
        noticeable = np.append(ends[lengths > _SLOWEST_LAUNCH_NS // 4], np.iinfo(np.int64).max)
        following = noticeable[np.searchsorted(noticeable, ends[long], side="right")]
        burst = np.searchsorted(self.starts, following) - np.searchsorted(self.starts, ends[long])
        explained = 2 * _SLOWEST_LAUNCH_NS * np.minimum(burst, _LARGEST_BATCH)
        unexplained = lengths[long] - waited.within(starts[long], ends[long]) - explained
        return long.compress(unexplained >= _LEAST_STALL_NS // 2)

    def variant_before(self, times: Integers) -> Integers:
        """Of the launch that began last before each time, or -1."""
        return np.append(self.variant_ids, -1)[np.searchsorted(self.starts, times) - 1]

    def variant_after(self, times: Integers) -> Integers:
        return np.append(self.variant_ids, -1)[np.searchsorted(self.starts, times)]


def spans(table: Table) -> tuple[Integers, Integers]:
    return table["start"], np.maximum(table["end"], table["start"])


def _holding(starts: Integers, ends: Integers, moments: Integers) -> Integers:
    """The intervals that hold one of `moments`."""
    at = np.searchsorted(starts, moments, side="right") - 1
    at, moments = at[at >= 0], moments[at >= 0]
    return at[moments <= ends[at]]
