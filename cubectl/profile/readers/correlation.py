"""Follows launches and copies back to the calls that issued them, by their correlation ids."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import positions_by_id
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import LOST, NO_THREAD, HostWork, Table
from cubectl.profile.readers.calls import BLOCKED_NS, Effect, effect_of


class Calls:
    """A row is an index of `host`, or -1 for work whose call the trace does not have."""

    def __init__(self, host: Table, names: Sequence[str]) -> None:
        self._host = host
        is_call = host["kind"] < HostWork.RANGE
        by_name = np.zeros(len(names), np.int8)
        for number in np.unique(host["name"][is_call]).tolist():
            by_name[number] = effect_of(names[number]).value
        self._effects = by_name[host["name"]] * is_call
        self._linked = np.flatnonzero(is_call & (host["link"] >= 0))
        self.launch_count = len(self._with(Effect.LAUNCH))

    def _with(self, effect: Effect) -> Integers:
        return np.flatnonzero(self._effects == effect.value)

    def column(self, field: str, rows: Integers, default: int = 0) -> Integers:
        return np.append(self._host[field], default)[rows]

    def rows_of(self, processes: Integers, links: Integers) -> Integers:
        """Ids hold within a process. Of a runtime's call and the driver's in it, the outer."""
        rows = np.full(len(links), -1)
        for process in np.unique(processes).tolist():
            calls = self._linked[self._host["process"][self._linked] == process]
            known, firsts = np.unique(self._host["link"][calls], return_index=True)
            if len(known):
                own = np.flatnonzero(processes == process)
                at = np.minimum(np.searchsorted(known, links[own]), len(known) - 1)
                rows[own] = np.where(known[at] == links[own], calls[firsts[at]], -1)
        return rows

    def _in_graph(self, rows: Integers) -> NDArray[np.bool_]:
        in_graph: NDArray[np.bool_] = np.append(self._effects, 0)[rows] == Effect.GRAPH.value
        return in_graph

    def join_copies(self, copies: Table) -> None:
        """`issued` holds each copy's id, and gets its call's time."""
        rows = self.rows_of(copies["process"], copies["issued"])
        copies["issued"] = np.where(rows >= 0, self.column("start", rows), copies["start"])
        copies["thread"] = self.column("thread", rows, NO_THREAD)
        copies["in_graph"] = self._in_graph(rows)
        # To or from pageable memory, even an asynchronous copy holds its thread.
        calls = rows[(rows >= 0) & ~copies["in_graph"]]
        is_long = self._host["end"][calls] - self._host["start"][calls] >= BLOCKED_NS
        self._host["kind"][calls[is_long]] = HostWork.WAITING

    def with_issuers(
        self, setups: Table, ids: Integers, rows: Integers
    ) -> tuple[Table, NDArray[np.int32]]:
        """The setups, split by thread and by being in a graph, and each launch's index of them."""
        threads, by_launch = np.unique(self.column("thread", rows, NO_THREAD), return_inverse=True)
        shape = (max(len(setups), 1), max(len(threads), 1), 2)
        keys = np.ravel_multi_index((ids, by_launch, self._in_graph(rows)), shape)
        distinct, split_ids = np.unique(keys, return_inverse=True)
        setup, thread, in_graph = np.unravel_index(distinct, shape)
        split = setups[setup]
        split["thread"], split["in_graph"] = threads[thread], in_graph
        return split, split_ids.astype(np.int32)

    def without_launches(self, rows: Integers) -> Table:
        """The launch calls whose kernel must have run, and has no record."""
        host, found = self._host, rows[rows >= 0]
        lost = []
        for process in np.unique(host["process"][found]).tolist():
            is_own = host["process"] == process
            own, calls = found[is_own[found]], self._with(Effect.LAUNCH)
            calls = calls[is_own[calls] & (host["link"][calls] >= 0)]
            calls = calls[~np.isin(host["link"][calls], host["link"][own])]
            # The driver's call within a runtime's has an id of its own, and a graph is only built.
            for begins, ends in (self._around(own), self._captures(is_own)):
                starts = host["start"][calls]
                is_within = np.searchsorted(begins, starts, "right") > np.searchsorted(ends, starts)
                calls = calls[~is_within]
            # The last may still have been queued when the capture stopped.
            waits = np.flatnonzero(is_own & (host["kind"] == HostWork.WAITING))
            lost += calls[calls < max(own.max(), waits.max(initial=0))].tolist()
        table = np.empty(len(lost), LOST)
        table["process"], table["issued"] = (
            host["process"][sorted(lost)],
            host["start"][sorted(lost)],
        )
        return table

    def _around(self, own: Integers) -> tuple[Integers, Integers]:
        calls = self._host[np.unique(own)]
        return calls["start"], np.sort(calls["end"] - 1)

    def _captures(self, is_own: NDArray[np.bool_]) -> tuple[Integers, Integers]:
        begins, ends = (self._with(one) for one in (Effect.BEGIN_CAPTURE, Effect.END_CAPTURE))
        return self._host["start"][begins[is_own[begins]]], self._host["end"][ends[is_own[ends]]]

    def between_events(self, rows: Integers) -> NDArray[np.bool_]:
        """The launches that the program timed. A trace does not say which two events were
        compared, so each comparison takes the latest launches that two events enclose."""
        is_timed = np.zeros(len(rows), np.bool_)
        records, comparisons = self._with(Effect.RECORD_EVENT), self._with(Effect.COMPARE_EVENTS)
        if not len(comparisons):
            return is_timed
        groups = positions_by_id(np.searchsorted(records, rows), len(records) + 1)
        enclosed = [number for number in range(1, len(records)) if len(groups[number])]
        waiting: list[int] = []
        taken = 0
        for closed in np.searchsorted(records[enclosed], comparisons).tolist():
            waiting += enclosed[taken:closed]
            taken = closed
            if waiting:
                is_timed[groups[waiting.pop()]] = True
        return is_timed
