"""Some steps as a graph of dependencies, which can be replayed with a change.

A node is a moment of a thread, or the end of a launch or copy. It comes as soon as its edges allow.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.host.device import Excerpt
from cubectl.profile.host.queues import queue_edges
from cubectl.profile.host.script import Actor, State
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import Table

Factors = NDArray[np.floating] | float
_TRUSTED_WITHIN = 0.03

# A stretch of a thread's time that leads up to `node`. While it waits or wakes, `wait` says for
# what, and `target` for whom. `seen` is the cause that a sample shows, or else `cause`.
PIECE = np.dtype(
    [
        *[(name, "i8") for name in ("thread", "start", "end", "cause", "seen", "node", "target")],
        *[("state", "i1"), ("wait", "i1")],
    ]
)
# An edge takes `ns`, and the time of `work` if that is not -1. One along a thread takes the pieces
# of its target. One that ends a wait has that `State`, and else WORKING. One that `is_queue` is
# due to how the tasks fell into batches.
EDGE = np.dtype(
    [
        *[(name, "i8") for name in ("source", "target", "ns", "work", "cause")],
        *[("is_along", "?"), ("is_queue", "?"), ("wait", "i1")],
    ]
)


class Change(NamedTuple):
    pieces: Factors = 1.0
    work: Factors = 1.0
    dropped: NDArray[np.bool_] | bool = False
    """Edges."""
    lags: Factors = 1.0
    """For each piece of work, the pause before it: a launch that is gone needs none."""
    slots: Factors = 1.0
    """For each task, the room that it takes in its queue."""


class Path(NamedTuple):
    """What the end of the last step waited for."""

    pieces: Integers
    work: Integers
    latency_ns: int
    """Between a call and its work, and between two pieces of work."""


@dataclass(frozen=True, eq=False)
class Graph:
    excerpt: Excerpt
    actors: Mapping[int, Actor]
    pieces: Table
    edges: Table
    """In an order in which each comes after all that lead to its source."""
    tasks: Table
    """Of `queues.TASK`."""
    node_count: int
    """The first are the ends of `excerpt.work`, and the last is the start of the excerpt."""
    base: Factors = 1.0

    @property
    def step_count(self) -> int:
        return len(self.excerpt.numbers)

    @cached_property
    def measured_ns(self) -> float:
        return self._mean_step(self.excerpt.work["end"].astype(np.float64) - self.excerpt.start)

    @cached_property
    def unchanged_ns(self) -> float:
        return self.step_ns(Change())

    @property
    def is_trusted(self) -> bool:
        """Whether the unchanged replay gives the measured step."""
        return abs(self.unchanged_ns - self.measured_ns) <= _TRUSTED_WITHIN * self.measured_ns

    @cached_property
    def moments(self) -> Integers:
        """When each node of a thread was reached in the recording."""
        moments = np.zeros(self.node_count, np.int64)
        np.maximum.at(moments, self.pieces["node"], self.pieces["end"])
        return moments

    def without_recording(self) -> "Graph":
        """As the program runs alone: each thread's work, less what the hooks took of it."""
        factors, lengths = np.ones(len(self.pieces)), self.pieces["end"] - self.pieces["start"]
        for thread, actor in self.actors.items():
            own = (self.pieces["thread"] == thread) & (self.pieces["state"] == State.WORKING)
            factors[own] = max(1 - actor.recording_ns / max(int(lengths[own].sum()), 1), 0.5)
        return replace(self, base=factors)

    def step_ns(self, change: Change) -> float:
        return self._step_of(self._times(self._weights(change)), change)

    def _step_of(self, moments: list[float], change: Change) -> float:
        work = self.excerpt.work
        step = self._mean_step(np.array(moments[: len(work)]))
        # Streams share the device, which the graph does not know.
        busy = Intervals.union((work["start"], work["end"])).total_ns
        times = work["end"] - work["start"]
        share = busy / max(self.excerpt.end - self.excerpt.start, 1)
        floor = share * self.measured_ns * float((times * change.work).sum()) / max(times.sum(), 1)
        return max(step, floor) if self.excerpt.steps.are_requests else step

    def gain_ns(self, change: Change) -> int:
        flushes_less = (change.dropped & (self.edges["wait"] == State.FOR_REPLY)).any()
        if flushes_less or np.any(np.asarray(change.slots) < 1):
            before, after = self.rebatched_ns, self._step_with_new_batches(change)
            if before is not None and after is not None:
                return round(before - after)
        return round(self.unchanged_ns - self.step_ns(change))

    @cached_property
    def rebatched_ns(self) -> float | None:
        return self._step_with_new_batches(Change())

    def _step_with_new_batches(self, change: Change) -> float | None:
        """None if the threads would then wait for each other in a circle."""
        edges, pieces, servers = self.edges, self.pieces, np.unique(self.tasks["server"])
        is_queueing = (pieces["wait"] == State.IDLE) & np.isin(pieces["thread"], servers)
        is_queueing |= (pieces["wait"] == State.FOR_ROOM) & (pieces["target"] >= 0)
        weights = self._weights(change._replace(pieces=change.pieces * ~is_queueing))
        is_kept, is_reply = np.isfinite(weights), edges["wait"] == State.FOR_REPLY
        slots = np.broadcast_to(change.slots, len(self.tasks))
        replies = edges["source"][is_reply]
        sources, targets, lags = queue_edges(self.tasks, slots, replies, is_kept[is_reply])
        is_kept &= ~edges["is_queue"]
        # What was sent before the excerpt waits for nothing.
        is_new = targets < self.node_count - 1
        times = _longest_paths(
            self.node_count,
            np.append(edges["source"][is_kept], sources[is_new]),
            np.append(edges["target"][is_kept], targets[is_new]),
            np.append(weights[is_kept], lags[is_new]),
        )
        return None if times is None else self._step_of(times, change)

    def _weights(self, change: Change) -> NDArray[np.float64]:
        pieces, edges, work = self.pieces, self.edges, self.excerpt.work
        lengths = (pieces["end"] - pieces["start"]) * (pieces["state"] <= State.WAKING)
        along = np.bincount(pieces["node"], lengths * self.base * change.pieces, self.node_count)
        times = np.append((work["end"] - work["start"]) * change.work, 0)
        lags = edges["ns"] * np.append(np.broadcast_to(change.lags, len(work)), 1)[edges["work"]]
        weights = lags + times[edges["work"]] + along[edges["target"]] * edges["is_along"]
        return np.where(change.dropped, -np.inf, weights)

    @cached_property
    def _ends(self) -> tuple[list[int], list[int]]:
        return self.edges["source"].tolist(), self.edges["target"].tolist()

    def _times(self, weights: NDArray[np.float64]) -> list[float]:
        times = [0.0] * self.node_count
        for source, target, weight in zip(*self._ends, weights.tolist(), strict=True):
            if (time := times[source] + weight) > times[target]:
                times[target] = time
        return times

    def _mean_step(self, ends: NDArray[np.float64]) -> float:
        excerpt, steps = self.excerpt, self.excerpt.steps
        members = steps.members.astype(np.int64)
        first = excerpt.rows_of(members[steps.first[excerpt.numbers]])
        last = excerpt.rows_of(members[steps.stop[excerpt.numbers] - 1])
        if steps.workers is not None:
            workers = steps.workers[excerpt.numbers]
            rounds = [np.diff(ends[last[workers == one]]) for one in np.unique(workers)]
            return float(np.concatenate(rounds).mean()) if any(map(len, rounds)) else 0.0
        # A step lasts from the end of the launches before it. The first has none here.
        reach = np.maximum.accumulate(np.where(excerpt.work["launch"] >= 0, ends, 0))
        if len(first) == 1:
            return float(reach[last[0]])
        return float((reach[last[1:]] - reach[first[1:] - 1]).mean())

    @cached_property
    def critical_path(self) -> Path:
        weights = self._weights(Change())
        times = np.array(self._times(weights))
        edges = self.edges
        binding = np.flatnonzero(times[edges["source"]] + weights >= times[edges["target"]] - 0.5)
        taken: Any = np.full(self.node_count, -1)
        taken[edges["target"][binding]] = binding
        steps, sources, taken = self.excerpt.steps, self._ends[0], taken.tolist()
        last = np.array([steps.members[steps.stop[self.excerpt.numbers[-1]] - 1]], np.int64)
        node, path = int(self.excerpt.rows_of(last)[0]), []
        while taken[node] >= 0:
            path.append(taken[node])
            node = sources[path[-1]]
        own = edges[
            [at for at in path if sources[at] != self.node_count - 1 or edges["is_along"][at]]
        ]
        is_on = np.isin(self.pieces["node"], own["target"][own["is_along"]])
        pieces = np.flatnonzero(is_on & (self.pieces["state"] <= State.WAKING))
        return Path(pieces, own["work"][own["work"] >= 0], int(np.maximum(own["ns"], 0).sum()))


def _longest_paths(
    count: int, sources: Integers, targets: Integers, weights: NDArray[np.float64]
) -> list[float] | None:
    """For edges in any order. None if they make a circle."""
    order = np.argsort(sources, kind="stable")
    bounds = sources[order].searchsorted(np.arange(count + 1)).tolist()
    following, lengths = targets[order].tolist(), weights[order].tolist()
    missing = np.bincount(targets, minlength=count).tolist()
    times, reached = [0.0] * count, [node for node, left in enumerate(missing) if not left]
    for node in reached:
        for edge in range(bounds[node], bounds[node + 1]):
            if (time := times[node] + lengths[edge]) > times[target := following[edge]]:
                times[target] = time
            missing[target] -= 1
            if not missing[target]:
                reached.append(target)
    return times if len(reached) == count else None
