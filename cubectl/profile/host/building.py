"""Makes the graph of an excerpt from its threads' scripts and the device's work."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cubectl.profile.host.device import Excerpt, excerpt_of
from cubectl.profile.host.from_calls import host_actor
from cubectl.profile.host.from_hooks import Pipeline
from cubectl.profile.host.graph import EDGE, PIECE, Graph
from cubectl.profile.host.queues import TASK
from cubectl.profile.host.script import DEVICE, NOBODY, QUEUED, Actor, Coat, State
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.trace import Place, Table, Trace, longest_latency_ns
from cubectl.profile.steps.model import Steps

_HANDOVER_NS = 50_000
# From a call to its launch, and between two launches, if no launch of the run shows it.
_LAUNCH_NS, _GAP_NS = 8000, 1000
_WAIT = np.dtype(
    [(name, "i8") for name in ("thread", "state", "start", "end", "cause", "by", "source", "ready")]
)


def graph_of(
    trace: Trace, steps: Steps, place: Place, numbers: Integers | None = None
) -> Graph | None:
    """Of these consecutive steps, counted from 0, or else of the last steady ones. None if
    the recording does not say enough of the host."""
    if not (excerpt := excerpt_of(trace, steps, place, numbers)):
        return None
    work = excerpt.work
    if isinstance(trace, Attributed) and trace.hooks and len(trace.hooks.tasks):
        pipeline = Pipeline(excerpt, trace.hooks)
        copies = work["launch"] < 0
        work["cause"][copies] = pipeline.causes_of_calls(
            work["issued"][copies], work["issuer"][copies]
        )
        threads = {trace.hooks.threads[thread].id: thread for thread in pipeline.threads}
        issuers = np.array([threads.get(one, NOBODY) for one in work["issuer"].tolist()])
        return _Builder(excerpt, pipeline.actors(), issuers).graph()
    if steps.are_requests:
        return None
    return _Builder(excerpt, {0: host_actor(excerpt)}, np.zeros(len(work), np.int64)).graph()


class _Builder:
    def __init__(self, excerpt: Excerpt, actors: Mapping[int, Actor], issuers: Integers) -> None:
        self._excerpt, self._actors, self._issuers = excerpt, actors, issuers
        self._keys = self._work_keys()
        self._waits = waits = self._resolved_waits()
        self._tasks = tasks = self._queued_tasks()
        self._moments = {}
        for thread in actors:
            own = waits["ready"][waits["thread"] == thread], waits["source"][waits["by"] == thread]
            queued = (
                tasks["sent"][tasks["sender"] == thread],
                tasks["start"][tasks["server"] == thread],
            )
            issued = excerpt.work["issued"][issuers == thread]
            moments = np.concatenate([*own, *queued, issued, [excerpt.end]])
            self._moments[thread] = np.unique(moments[moments > excerpt.start])
        counts = np.cumsum([len(excerpt.work), *map(len, self._moments.values())]).tolist()
        self._offsets, self._origin = dict(zip(actors, counts, strict=False)), counts[-1]

    def graph(self) -> Graph:
        edges = np.concatenate(
            [*map(self._along, self._actors), self._wait_edges(), *self._work_edges()]
        )
        keys = np.concatenate([self._keys, *self._moments.values(), [self._excerpt.start - 1]])
        edges = edges[keys[edges["source"]] < keys[edges["target"]]]
        edges = edges[np.argsort(keys[edges["target"]], kind="stable")]
        pieces = np.concatenate([self._pieces(thread) for thread in self._actors])
        tasks = self._tasks.copy()
        tasks["sent"] = self._nodes(tasks["sender"], tasks["sent"])
        tasks["start"] = self._nodes(tasks["server"], tasks["start"])
        return Graph(self._excerpt, self._actors, pieces, edges, tasks, self._origin + 1)

    def _queued_tasks(self) -> Table:
        """With times, not yet nodes."""
        parts, excerpt, waits = [np.empty(0, TASK)], self._excerpt, self._waits
        waits = waits[(waits["state"] == State.IDLE) & (waits["ready"] > waits["start"])]
        for server, actor in self._actors.items():
            queue, idle = actor.queue, waits[waits["thread"] == server]
            is_within = (queue["start"] > excerpt.start) & (queue["start"] <= excerpt.end)
            queue = queue[is_within & (queue["sender"] != server)]
            parts.append(part := np.zeros(len(queue), TASK))
            for field in QUEUED.names or ():
                part[field] = queue[field]
            part["server"] = server
            part["waking_ns"] = (idle["end"] - idle["ready"]).sum() // max(len(idle), 1)
        return np.concatenate(parts)

    def _work_keys(self) -> Integers:
        """Times that put each stream's work in its order."""
        work, keys = self._excerpt.work, self._excerpt.moments.copy()
        for stream in np.unique(work["stream"]).tolist():
            own = np.flatnonzero(work["stream"] == stream)
            ticks = np.arange(len(own))
            keys[own] = np.maximum.accumulate(keys[own] - ticks) + ticks
        return keys

    def _resolved_waits(self) -> Table:
        """`ready` is when the last source of a wait came. `source` is a time, or some work."""
        parts = [np.empty(0, _WAIT)]
        for thread, actor in self._actors.items():
            for state, *columns in actor.waits:
                parts.append(part := np.zeros(len(columns[0]), _WAIT))
                part["thread"], part["state"] = thread, state
                for field, column in zip(
                    ("start", "end", "cause", "by", "source"), columns, strict=True
                ):
                    part[field] = column
        waits = np.concatenate(parts)
        waits = waits[(waits["end"] > self._excerpt.start) & (waits["start"] < self._excerpt.end)]
        is_cut = waits["end"] > self._excerpt.end
        waits["end"][is_cut], waits["by"][is_cut] = self._excerpt.end, NOBODY
        waits["by"][~np.isin(waits["by"], [DEVICE, *self._actors])] = NOBODY
        on_device = waits["by"] == DEVICE
        waits["source"][~on_device] = np.minimum(waits["source"], waits["end"] - 1)[~on_device]
        times = np.where(
            on_device,
            np.append(self._keys, 0)[np.where(on_device, waits["source"], -1)],
            waits["source"],
        )
        ready = np.clip(times + 1, waits["start"], waits["end"])
        waits["ready"] = np.where(waits["by"] == NOBODY, waits["start"], ready)
        _, same = np.unique(waits[["thread", "start", "end"]], return_inverse=True)
        latest = np.zeros(len(waits), np.int64)
        np.maximum.at(latest, same, waits["ready"])
        waits["ready"] = latest[same]
        return np.sort(waits, order=["start", "source"])

    def _nodes(self, threads: Integers, times: Integers) -> Integers:
        """The origin stands for all before the excerpt."""
        nodes = np.full(len(times), self._origin)
        for thread, moments in self._moments.items():
            own = (threads == thread) & (times > self._excerpt.start)
            nodes[own] = self._offsets[thread] + np.searchsorted(moments, times[own])
        return nodes

    def _along(self, thread: int) -> Table:
        targets = self._offsets[thread] + np.arange(len(self._moments[thread]))
        return _edges(np.append(self._origin, targets[:-1]), targets, is_along=True)

    def _wait_edges(self) -> Table:
        waits = self._waits[self._waits["by"] != NOBODY]
        sources = np.where(
            waits["by"] == DEVICE, waits["source"], self._nodes(waits["by"], waits["source"])
        )
        causes = waits["cause"].copy()
        for thread, actor in self._actors.items():
            own = (waits["thread"] == thread) & (causes == 0)
            causes[own] = _painted(waits["start"][own], actor.causes, 0)
        is_queue = (waits["state"] == State.IDLE) & np.isin(waits["thread"], self._tasks["server"])
        is_queue |= (waits["state"] == State.FOR_ROOM) & (waits["by"] != DEVICE)
        targets = self._nodes(waits["thread"], waits["ready"])
        return _edges(sources, targets, cause=causes, wait=waits["state"], is_queue=is_queue)

    def _work_edges(self) -> list[Table]:
        """Work starts after its call, after the work before it on its stream, and sometimes right
        after another stream's. The last of these keeps its lag, and the others get a usual one.
        A lag that is too long to be one is cut, so that the replay misses the measured step."""
        excerpt, work = self._excerpt, self._excerpt.work
        own, previous = np.arange(len(work)), np.full(len(work), -1)
        for stream in np.unique(work["stream"]).tolist():
            at = np.flatnonzero(work["stream"] == stream)
            previous[at[1:]] = at[:-1]
        after_call = work["start"] - work["issued"]
        after_work = np.where(
            previous >= 0, work["start"] - work["end"][previous], np.iinfo(np.int64).max
        )
        other = excerpt.ended_by(work["start"] + 1)
        after_other = work["start"] - work["end"][other]
        follows = (other >= 0) & (other != previous) & (other != own) & (after_other < _HANDOVER_NS)
        follows &= np.minimum(after_call, after_work) > _HANDOVER_NS
        longest = longest_latency_ns(excerpt.trace)
        usual_call = _usual(after_call[after_call < after_work], _LAUNCH_NS)
        was_queued = (previous >= 0) & (after_call - usual_call > after_work)
        usual_gap = _usual(after_work[was_queued], _GAP_NS)
        is_awaited = after_call - usual_call <= after_work - np.maximum(usual_gap, 0)
        call_ns = np.minimum(after_call, np.where(is_awaited & ~follows, longest, usual_call))
        gap_ns = np.minimum(after_work, np.where(~is_awaited & ~follows, longest, usual_gap))
        # Work that was under way, or whose thread is not known, stays where it was.
        is_early = (work["issued"] <= excerpt.start) & (previous < 0)
        call_ns = np.where(
            is_early, work["start"] - excerpt.start, call_ns * (work["issued"] > excerpt.start)
        )
        has_previous = previous >= 0
        return [
            _edges(self._nodes(self._issuers, work["issued"]), own, ns=call_ns, work=own),
            _edges(previous, own, ns=gap_ns, work=own)[has_previous],
            _edges(other, own, ns=after_other, work=own)[follows],
        ]

    def _pieces(self, thread: int) -> Table:
        actor, excerpt = self._actors[thread], self._excerpt
        waits = self._waits[
            (self._waits["thread"] == thread) & (self._waits["end"] > self._waits["start"])
        ]
        by_state = [waits[waits["state"] == state] for state in np.unique(waits["state"]).tolist()]
        whole = [Coat(one["start"], one["end"], one["state"]) for one in by_state]
        waking = [Coat(one["ready"], one["end"], State.WAKING) for one in by_state]
        states = [
            *actor.states,
            *(coat for pair in zip(whole, waking, strict=True) for coat in pair),
        ]
        causes = [
            *actor.causes,
            *(
                Coat(w["start"], w["end"], w["cause"])
                for one in by_state
                for w in [one[one["cause"] > 0]]
            ),
        ]
        bounds = [edge for coat in (*states, *causes, *actor.sampled) for edge in coat[:2]]
        cuts = np.unique(
            np.concatenate([*bounds, self._moments[thread], [excerpt.start]]).clip(
                excerpt.start, self._moments[thread][-1]
            )
        )
        pieces = np.zeros(len(cuts) - 1, PIECE)
        pieces["thread"], pieces["start"], pieces["end"] = thread, cuts[:-1], cuts[1:]
        pieces["node"] = self._offsets[thread] + np.searchsorted(self._moments[thread], cuts[1:])
        pieces["state"] = _painted(cuts[:-1], states, actor.resting)
        pieces["wait"] = _painted(cuts[:-1], whole, State.WORKING)
        pieces["cause"] = _painted(cuts[:-1], causes, 0)
        seen = _painted(cuts[:-1], actor.sampled, 0)
        pieces["seen"] = np.where(seen > 0, seen, pieces["cause"])
        pieces["target"] = _painted(
            cuts[:-1], [Coat(one["start"], one["end"], one["by"]) for one in by_state], NOBODY
        )
        return pieces


def _usual(lags: Integers, otherwise: int) -> int:
    return int(np.median(lags)) if len(lags) else otherwise


def _painted(moments: Integers, coats: list[Coat], ground: int) -> Integers:
    values = np.full(len(moments), int(ground))
    for starts, ends, coat in coats:
        if len(starts):
            at = np.searchsorted(starts, moments, side="right") - 1
            is_held = (at >= 0) & (moments < ends[at])
            values[is_held] = np.broadcast_to(coat, len(starts))[at[is_held]]
    return values


def _edges(sources: Integers, targets: Integers, **columns: Any) -> Table:
    edges = np.zeros(len(targets), EDGE)
    edges["source"], edges["target"], edges["work"] = sources, targets, -1
    for field, column in columns.items():
        edges[field] = column
    return edges
