"""What `profile host` reports: each thread's work and waits, and what bounds the step."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cubectl.profile.host.graph import Graph
from cubectl.profile.host.script import DEVICE, Role, State
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed, Line, apportioned, own_frame
from cubectl.profile.model.trace import Table

Bound = Role | Literal["gpu"]
Reason = Literal["work", "room", "reply", "device", "loader", "metrics", "sleep"]
REASONS: dict[State, Reason] = {
    State.IDLE: "work",
    State.FOR_ROOM: "room",
    State.FOR_REPLY: "reply",
    State.FOR_DEVICE: "device",
    State.FOR_LOADER: "loader",
    State.FOR_METRICS: "metrics",
    State.SLEEPING: "sleep",
}
_UNSURE = "something that was not recorded holds the step up, so the critical path may be another"


@dataclass(frozen=True)
class Wait:
    reason: Reason
    thread: str | None
    """Whom it waits for, where that is known. The device is `gpu`."""
    ns: int


@dataclass(frozen=True)
class ThreadTime:
    name: str
    role: Role
    working_ns: int
    waiting_ns: int
    waits: tuple[Wait, ...]
    critical_ns: int
    """Its part of the critical path."""


@dataclass(frozen=True)
class HostLine:
    place: Line
    text: str | None
    host_ns: int
    """On all threads: its own, and the fusion and device threads' work for it."""
    critical_ns: int
    by_role: dict[Role, int]


@dataclass(frozen=True)
class HostTime:
    """Times are those of a mean step, among the `steps` that were replayed."""

    steps: int
    step_ns: int
    bound: Bound
    """What has most of the critical path."""
    gpu_critical_ns: int
    threads: tuple[ThreadTime, ...]
    lines: tuple[HostLine, ...]
    notes: tuple[str, ...] = ()


def host_time(graph: Graph) -> HostTime:
    pieces, work, path = graph.pieces, graph.excerpt.work, graph.critical_path
    lengths = pieces["end"] - pieces["start"]
    # The excerpt begins a little before its first step, and holds what lies between steps.
    scale = graph.measured_ns / max(graph.excerpt.end - graph.excerpt.start, 1)
    critical = np.zeros(len(pieces), np.int64)
    critical[path.pieces] = lengths[path.pieces]
    on_gpu = int((work["end"] - work["start"])[path.work].sum()) + path.latency_ns
    critical_scale = graph.measured_ns / max(int(critical.sum()) + on_gpu, 1)
    threads = [
        _thread_time(graph, thread, pieces[own], scale, round(critical[own].sum() * critical_scale))
        for thread in graph.actors
        for own in [pieces["thread"] == thread]
    ]
    shares: Counter[Bound] = Counter({"gpu": round(on_gpu * critical_scale)})
    for one in threads:
        shares[one.role] += one.critical_ns
    is_work = pieces["state"] <= State.SLEEPING
    return HostTime(
        steps=graph.step_count,
        step_ns=round(graph.measured_ns),
        bound=shares.most_common(1)[0][0],
        gpu_critical_ns=shares["gpu"],
        threads=tuple(sorted(threads, key=lambda one: (-one.critical_ns, -one.working_ns))),
        lines=_lines(graph, lengths * is_work, critical * is_work, scale, critical_scale),
        notes=() if graph.is_trusted else (_UNSURE,),
    )


def _thread_time(
    graph: Graph, thread: int, pieces: Table, scale: float, critical: int
) -> ThreadTime:
    lengths = pieces["end"] - pieces["start"]
    states = np.where(pieces["state"] == State.WAKING, pieces["wait"], pieces["state"])
    keys, ids = np.unique(pieces["target"] * len(State) + states, return_inverse=True)
    names = {number: actor.name for number, actor in graph.actors.items()} | {DEVICE: "gpu"}
    waits = [
        Wait(REASONS[state], names.get(target), round(ns * scale))
        for key, ns in zip(keys.tolist(), np.bincount(ids, lengths), strict=True)
        for target, state in [divmod(key, len(State))]
        if state in REASONS
    ]
    actor = graph.actors[thread]
    return ThreadTime(
        name=actor.name,
        role=actor.role,
        working_ns=round(lengths[states <= State.COMPILING].sum() * scale),
        waiting_ns=sum(wait.ns for wait in waits),
        waits=tuple(sorted((wait for wait in waits if wait.ns), key=lambda wait: -wait.ns)),
        critical_ns=critical,
    )


def _lines(
    graph: Graph, lengths: Integers, critical: Integers, scale: float, critical_scale: float
) -> tuple[HostLine, ...]:
    trace, pieces = graph.excerpt.trace, graph.pieces
    if not isinstance(trace, Attributed):
        return ()
    keys, ids = np.unique(pieces["seen"] << 24 | pieces["thread"], return_inverse=True)
    sums = (np.bincount(ids, column).astype(np.int64).tolist() for column in (lengths, critical))
    by_role: dict[Line, Counter[Role]] = defaultdict(Counter)
    on_path, texts = Counter[Line](), {}
    for key, ns, critical_ns in zip(keys.tolist(), *sums, strict=True):
        cause = trace.cause(key >> 24) if ns else ()
        parts = (apportioned(total, [1] * len(cause)) for total in (ns, critical_ns))
        for origin, part, critical_part in zip(cause, *parts, strict=True) if cause else ():
            if frame := own_frame(origin.stack):
                assert frame.place
                by_role[frame.place][graph.actors[key & 0xFFFFFF].role] += part
                on_path[frame.place] += critical_part
                texts[frame.place] = frame.text
    lines = (
        HostLine(
            place,
            texts[place],
            round(times.total() * scale),
            round(on_path[place] * critical_scale),
            {role: round(ns * scale) for role, ns in times.most_common()},
        )
        for place, times in by_role.items()
    )
    return tuple(sorted(lines, key=lambda line: (-line.critical_ns, -line.host_ns, line.place)))
