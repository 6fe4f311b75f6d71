"""One process on one device: when the device was busy, with what, and what ended each gap."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cubectl.profile.model.columns import PIECE, pieces, where
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.pipeline import Hooks
from cubectl.profile.model.trace import (
    HOST,
    NO_THREAD,
    CopyKind,
    HostWork,
    Place,
    Table,
    Trace,
    is_at,
    spans,
)
from cubectl.profile.timeline.causes import Gaps, Host

_NEVER = np.iinfo(np.int64).max


class Stretch(NamedTuple):
    """A part of the lane's time. The sets of intervals may reach beyond it."""

    start: int
    end: int
    kernels: Intervals
    with_communication: Intervals
    communication: Intervals
    busy: Intervals
    gaps: Gaps


class Lane:
    def __init__(self, whole: Trace, place: Place) -> None:
        self.whole, self.place = whole, place
        is_own = is_at(whole.setups, place)
        self.indexes = None if is_own.all() else where(is_own[whole.setup_ids])
        """Of its launches in `whole`, unless they are all."""
        self.trace = whole if self.indexes is None else whole.only(self.indexes)
        self.copies = whole.copies[is_at(whole.copies, place)]
        self.memory = whole.memory[is_at(whole.memory, place)]
        self.communicates = np.array([n.family == "communication" for n in whole.variants], bool)

    def host_work(self, *kinds: HostWork) -> Table:
        host = self.whole.host
        rows: Table = host[(host["process"] == self.place[0]) & np.isin(host["kind"], kinds)]
        return rows

    @cached_property
    def span(self) -> tuple[int, int]:
        """From the first activity to the last."""
        starts, durations = self.trace.starts_ns, self.trace.durations_ns
        firsts, lasts = ([*column.tolist()] for column in spans(self.copies))
        for piece in pieces(len(starts)):
            if (is_timed := durations[piece] >= 0).any():
                firsts.append(int(starts[piece][is_timed.argmax()]))
                lasts.append(int((starts[piece] + durations[piece])[is_timed].max()))
        untimed = int(starts[0]) if len(starts) else 0
        return min(firsts, default=untimed), max(lasts, default=untimed)

    @cached_property
    def first_launches(self) -> Integers:
        """The index of each variant's."""
        ids = self.trace.variant_ids
        firsts = np.full(len(self.trace.variants), len(ids))
        for piece in pieces(len(ids)):
            new = np.flatnonzero((firsts == len(ids))[ids[piece]]) + piece.start
            np.minimum.at(firsts, ids[new], new)
        return np.sort(firsts[firsts < len(ids)])

    @cached_property
    def read_backs(self) -> Table:
        """Copies to the host are one if neither a launch nor the end of a wait parts them."""
        reads = self.copies[self.copies["kind"] == CopyKind.TO_HOST]
        waited = np.sort(self.host_work(HostWork.WAITING)["end"])
        passed = sum(np.searchsorted(at, reads["start"]) for at in (self.trace.starts_ns, waited))
        return np.compress(np.diff(passed, append=_NEVER) > 0, reads)

    @cached_property
    def host(self) -> Host:
        calls = self.host_work(HostWork.ISSUING)
        issues = Intervals.union((calls["start"], calls["start"] + 1))
        return Host(self.whole, self.place[0], self.generating, issues)

    @cached_property
    def generating(self) -> Table:
        """CubeCL generates a kernel right before it hands it to the driver, which sees only that.
        So a load before the first launch of one began with the device's last work."""
        if isinstance(self.whole, Attributed) and (hooks := self.whole.hooks):
            return self._compilations_seen(hooks)
        trace, loads = self.trace, self.host_work(HostWork.COMPILING).copy()
        is_cubecl = np.array([name.logged[:1].isupper() for name in trace.variants], np.bool_)
        firsts = self.first_launches[is_cubecl[trace.variant_ids[self.first_launches]]]
        if not len(firsts) or trace.timer == "kineto":
            return loads[:0]
        # Vulkan submits in batches, so the first launch may be some way into the next.
        following = np.searchsorted(trace.starts_ns, loads["start"])
        next_first = np.append(firsts, _NEVER)[np.searchsorted(firsts, following)]
        loads = loads[next_first - following < 32]
        activity = np.concatenate([self.copies["start"], self.host_work(HostWork.WAITING)["end"]])
        since = loads["start"].copy()
        loads["start"] = self.whole.host["start"][0] if len(loads) else 0
        for moments in (np.sort(activity), trace.starts_ns):
            at = np.searchsorted(moments, since) - 1
            loads["start"][at >= 0] = np.maximum(loads["start"][at >= 0], moments[at[at >= 0]])
        return np.asarray(loads)

    def _compilations_seen(self, hooks: Hooks) -> Table:
        rows = hooks.launches[hooks.launches["compiled"]]
        table = np.zeros(len(rows), HOST)
        table["process"], table["thread"] = np.array([one[:2] for one in hooks.threads])[
            rows["thread"]
        ].T
        table["start"], table["end"], table["kind"] = rows["start"], rows["end"], HostWork.COMPILING
        return table.compress(table["process"] == self.place[0])

    def stretches(self, start: int, end: int, cuts: Integers) -> Iterator[Stretch]:
        """Consecutive, and small enough to work on. Gaps are cut at `cuts`, which are in order."""
        inner = self.trace.starts_ns[PIECE::PIECE]
        bounds = np.unique([start, *inner[(inner > start) & (inner < end)].tolist(), end])
        return (self._stretch(*pair, cuts) for pair in pairwise(bounds.tolist()))

    @cached_property
    def _longest_ns(self) -> int:
        longest_copy = (self.copies["end"] - self.copies["start"]).max(initial=0)
        return int(self.trace.durations_ns.max(initial=longest_copy))

    @cached_property
    def _copy_starts(self) -> Integers:
        return np.ascontiguousarray(self.copies["start"])

    def _stretch(self, start: int, end: int, cuts: Integers) -> Stretch:
        trace, copies = self.trace, self.copies
        low, high = np.searchsorted(trace.starts_ns, [start - self._longest_ns, end])
        own = trace.only(slice(max(low - 1, 0), high + 1))
        if own.durations_ns.min(initial=0) < 0:
            own = own.only(own.durations_ns >= 0)
        starts, ends = own.starts_ns, own.starts_ns + own.durations_ns
        low, high = np.searchsorted(self._copy_starts, [start - self._longest_ns, end])
        copies = copies[max(low - 1, 0) : high + 1]

        kernels = all_kernels = Intervals.union((starts, ends))
        communication = Intervals(starts[:0], ends[:0])
        if self.communicates.any():
            chosen = self.communicates[own.variant_ids]
            kernels = Intervals.union((starts[~chosen], ends[~chosen]))
            communication = Intervals.union((starts[chosen], ends[chosen]))
        busy = Intervals.union((all_kernels.starts, all_kernels.ends), spans(copies))
        gaps = _with_issuers(busy.complement(start, end, cuts), own, copies)
        return Stretch(start, end, kernels, all_kernels, communication, busy, gaps)


def _with_issuers(gaps: Intervals, launches: Trace, copies: Table) -> Gaps:
    starts, count = np.concatenate([launches.starts_ns, copies["start"]]), len(gaps.starts)
    setups = launches.setups
    if not len(starts) or ((setups["thread"] == NO_THREAD).all() and launches.leads_ns is None):
        unknown = np.full(count, NO_THREAD)
        return Gaps(gaps.starts, gaps.ends, gaps.ends, unknown, np.zeros(count, np.bool_))
    order = np.argsort(starts, kind="stable")
    issued = np.concatenate([launches.issued_ns(), copies["issued"]])
    threads, in_graph = (
        np.concatenate([np.ascontiguousarray(setups[field])[launches.setup_ids], copies[field]])
        for field in ("thread", "in_graph")
    )
    at = np.searchsorted(starts[order], gaps.ends)
    following, previous = order[np.minimum(at, len(order) - 1)], order[np.maximum(at - 1, 0)]
    is_between_nodes = in_graph[following] & in_graph[previous] & (at > 0) & (at < len(order))
    is_between_nodes &= issued[following] == issued[previous]
    # After the last work, its thread has issued nothing yet.
    calls = np.where(at < len(order), issued[following], _NEVER)
    return Gaps(gaps.starts, gaps.ends, calls, threads[following], is_between_nodes)
