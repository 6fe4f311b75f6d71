"""The host's script from the driver's calls alone. Its threads count as one."""

import numpy as np

from cubectl.profile.host.device import Excerpt
from cubectl.profile.host.script import DEVICE, Actor, Coat, State, Waits, waits
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import HostWork, Table, spans

# CUDA queues about a thousand launches, and then holds the call of the next.
_FULL_QUEUE = 900


def host_actor(excerpt: Excerpt) -> Actor:
    work, rows = excerpt.work, calls_in(excerpt)
    order = np.argsort(work["issued"], kind="stable")
    issued, causes = work["issued"][order], work["cause"][order]
    blocked = rows[rows["kind"] == HostWork.WAITING]
    # A thread that waits while another launches, as a watchdog does, holds nothing up.
    blocked = blocked[
        issued.searchsorted(blocked["end"]) <= issued.searchsorted(blocked["start"], "right")
    ]
    compiling, named = (rows[rows["kind"] == kind] for kind in (HostWork.COMPILING, HostWork.RANGE))
    others = np.concatenate([named, rows[rows["kind"] == HostWork.ALLOCATING]])
    edges = np.unique(spans(others))
    return Actor(
        "host",
        "host",
        # The last coat only cuts the time where a finding may want to.
        states=[Coat(*spans(compiling), State.COMPILING), Coat(edges, edges, State.WORKING)],
        causes=[Coat(np.append(excerpt.start, issued[:-1]), issued, causes)],
        waits=[driver_waits(excerpt, blocked), full_queue(excerpt, order)],
    )


def calls_in(excerpt: Excerpt) -> Table:
    host = excerpt.trace.host
    is_own = (host["process"] == excerpt.process) & (host["end"] > excerpt.start)
    return host.compress(is_own & (host["start"] < excerpt.end))


def driver_waits(excerpt: Excerpt, rows: Table) -> Waits:
    """The calls in which work ended. One that outlasted none was held by something else."""
    starts, ends = spans(rows)
    sources = excerpt.ended_by(ends)
    is_held = (sources >= 0) & (excerpt.moments[sources] > starts)
    return waits(State.FOR_DEVICE, starts[is_held], ends[is_held], 0, DEVICE, sources[is_held])


def full_queue(excerpt: Excerpt, order: Integers) -> Waits:
    """`order` is some of the work, in the order of its calls."""
    issued = excerpt.work["issued"][order]
    depths = np.arange(len(order)) - np.searchsorted(np.sort(excerpt.moments[order]), issued)
    held = np.flatnonzero(depths[1:] >= _FULL_QUEUE)
    sources = excerpt.ended_by(issued[held + 1])
    is_held = (sources >= 0) & (excerpt.moments[sources] > issued[held])
    starts, ends = issued[held][is_held], issued[held + 1][is_held]
    return waits(State.FOR_ROOM, starts, ends, 0, DEVICE, sources[is_held])
