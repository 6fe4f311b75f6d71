"""What each thread did and waited for during some steps, before it is made into a graph."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import Table

Role = Literal["program", "loader", "fusion", "device", "host"]

DEVICE = -1
"""In place of a thread: the source of a wait is a launch or a copy."""
NOBODY = -2


# `sent` is after any wait for room. A task that `flushes` is the last of a batch that is not full.
QUEUED = np.dtype(
    [*[(name, "i8") for name in ("sender", "sent", "start", "cause")], ("flushes", "?")]
)


class State(IntEnum):
    """Those up to WAKING take their time in a replay. The others last until their source."""

    WORKING = 0
    COMPILING = 1
    SLEEPING = 2
    """Off the CPU, for a reason that was not recorded, such as the program's own channel."""
    WAKING = 3
    """From the end of what it waited for until it ran again."""
    IDLE = 4
    FOR_ROOM = 5
    FOR_REPLY = 6
    FOR_DEVICE = 7
    FOR_LOADER = 8
    FOR_METRICS = 9


class Coat(NamedTuple):
    """A value for some intervals of one thread. They are in order, and later coats cover it."""

    starts: Integers
    ends: Integers
    values: Any


class Waits(NamedTuple):
    """A thread waits in each interval for a moment of another thread, or for the device's work."""

    state: State
    starts: Integers
    ends: Integers
    causes: Integers
    source_threads: Integers
    sources: Integers
    """Times, or for DEVICE indexes of the device's work."""


@dataclass
class Actor:
    name: str
    role: Role
    resting: State = State.WORKING
    states: list[Coat] = field(default_factory=list)
    causes: list[Coat] = field(default_factory=list)
    sampled: list[Coat] = field(default_factory=list)
    """Causes that say where the thread was, and not what it led up to."""
    waits: list[Waits] = field(default_factory=list)
    recording_ns: int = 0
    """What the hooks and the probe cost it."""
    queue: Table = field(default_factory=lambda: np.empty(0, QUEUED))
    """A server's tasks, in the order in which it ran them."""


def waits(state: State, starts: Any, ends: Any, causes: Any, threads: Any, sources: Any) -> Waits:
    columns = np.broadcast_arrays(starts, ends, causes, threads, sources)
    return Waits(state, *(np.array(column, np.int64) for column in columns))
