"""What Burn's and CubeCL's threads did, as the hooks saw it.

The program's threads send tasks to the fusion thread, and that one (or, without fusion, they
themselves) to the device thread, which calls the driver. Times are on the trace's clock. A `thread`
or `sender` indexes `Hooks.threads`, and a `cause` goes to `Attributed.cause`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.trace import Table, spans


class Thread(NamedTuple):
    process: int
    id: int
    """The system's, as in `Trace.host` and `Trace.setups`."""
    name: str

    @property
    def role(self) -> Literal["program", "fusion", "device"]:
        if self.name.startswith("DSU-"):
            return "fusion"
        return "device" if self.name.startswith("DSD-") else "program"


class Work(IntEnum):
    """What a task is for."""

    OTHER = 0
    OPERATION = 1
    DROP = 2
    LAUNCH = 3
    ALLOCATE = 4
    UPLOAD = 5
    READ = 6
    SYNC = 7


class Doing(IntEnum):
    """What a span is. The numbers are those of probes/rust/events.rs."""

    BATCH = 12
    """A server runs up to 32 tasks that it was handed together. Between batches it is idle."""
    WAITING_FOR_ROOM = 13
    """The queue of thread `value` is full."""
    WAITING_FOR_REPLY = 14
    """From thread `value`, to the task that was sent last."""
    UPLOAD = 21
    """Of `value` bytes. This only sends the task."""
    READ = 22
    """Of `value` bytes, until the device thread has begun it."""
    SYNC = 23
    WAITING_FOR_DEVICE = 24
    """For the end of a READ or SYNC, which `value` says."""
    COMPILE = 25
    """The first stage of a compilation, which lasts until its launch ends."""
    TUNE = 26
    GRAPH_REPLAY = 30
    CONTENT = 31
    """A moment in an UPLOAD. Its `value` is the same for the same data."""
    SUBMIT = 37
    BACKWARD = 51
    OPTIMIZER = 63
    ACCUMULATE = 64
    LOAD = 65
    """A data loader makes one batch."""
    WAITING_FOR_LOADER = 66
    TRAIN_EPOCH = 67
    TRAIN_STEP = 68
    """The learner's forward and backward pass."""
    VALID_EPOCH = 69
    VALID_STEP = 70
    WAITING_FOR_METRICS = 71
    CHECKPOINT = 72
    SAMPLE = 254
    """A moment within a QUIET span. Its cause has the stack that the thread had then."""
    QUIET = 255
    """Over 0.1 ms between two events of a program's thread, `value` ns of it off the CPU. Its cause
    is that of the later event. It may lie within another span, such as a wait."""


class Change(IntEnum):
    ALLOCATED = 1
    """`value` is its size."""
    FREED = 2
    WRITTEN = 3
    """It now holds tensor `value`, which `cause` computed."""
    VIEWED = 4
    PARAMETER = 5
    """It, or if `value` is not 0 the buffer of tensor `value - 1`, is used as a parameter."""


_WHO: list[Any] = [("thread", "i4"), ("cause", "i4")]
_SPAN: list[Any] = [("start", "i8"), ("end", "i8"), *_WHO]
_SENT: list[Any] = [("sent", "i8"), ("sender", "i4"), ("is_trial", "?")]

TASK = np.dtype([*_SPAN, *_SENT, ("work", "i1")])
# `asked` is when thread `asker` registered the first operation that the launch carries out.
LAUNCH = np.dtype([*_SPAN, *_SENT, ("compiled", "?"), ("asked", "i8"), ("asker", "i4")])
# An operation that fusion left out splits its block. All pieces but the last are `unfinished`.
BLOCK = np.dtype([*_SPAN, ("asked", "i8"), ("asker", "i4"), ("unfinished", "?")])
SPAN = np.dtype([*_SPAN, ("value", "i8"), ("doing", "u1")])
BUFFER = np.dtype(
    [("time", "i8"), ("buffer", "i8"), ("value", "i8"), ("cause", "i4"), ("change", "i1")]
)
# A node of the autodiff graph is made, or used up by the backward pass.
NODE = np.dtype([("time", "i8"), *_WHO, ("used_up", "?")])
# What an operation takes and gives, by tensor ids. Further inputs have rows with the same `output`,
# of which the last has the hash of the `scalars`. Only fusion has such operations.
# A row with no cause is none: its `output` is the id under which a thread uses another's `left`.
OPERANDS = np.dtype(
    [("time", "i8"), *_WHO, *[(name, "i8") for name in ("output", "scalars", "left", "right")]]
)
NO_TENSOR = -1
# The time that a thread spent in the hooks since its row before, from timing one call in 61.
COST = np.dtype([("time", "i8"), ("thread", "i4"), ("ns", "i8")])


class Crate(NamedTuple):
    version: str
    opt_level: str
    features: tuple[str, ...]


class Build(NamedTuple):
    package: str
    crates: Mapping[str, Crate]
    """The user's, Burn's and CubeCL's, as they were compiled."""

    @property
    def has_fusion(self) -> bool:
        return "burn-cubecl" in self.crates and "fusion" in self.crates["burn-cubecl"].features

    @property
    def has_autotune(self) -> bool:
        return "burn-cubecl" in self.crates and "autotune" in self.crates["burn-cubecl"].features


@dataclass(frozen=True, eq=False)
class Hooks:
    """Tables are in order of their first field. The large ones are read when first used."""

    threads: tuple[Thread, ...]
    builds: Mapping[int, Build]
    """By process."""
    launches: Table
    spans: Table
    read: Callable[[str], Table]

    @cached_property
    def tasks(self) -> Table:
        return self.read("tasks")

    @cached_property
    def blocks(self) -> Table:
        return self.read("blocks")

    @cached_property
    def buffers(self) -> Table:
        return self.read("buffers")

    @cached_property
    def nodes(self) -> Table:
        return self.read("nodes")

    @cached_property
    def operands(self) -> Table:
        return self.read("operands")

    @cached_property
    def costs(self) -> Table:
        return self.read("costs")

    @cached_property
    def tuning(self) -> Intervals:
        """Autotune's spans, and the blocks around them, in which it also measures the device."""
        tunes = self.doing(Doing.TUNE)
        trials = Intervals.union(spans(tunes))
        blocks = self.blocks if len(tunes) else tunes
        return Intervals.union(spans(tunes), spans(blocks[trials.within(*spans(blocks)) > 0]))

    def doing(self, *kinds: Doing) -> Table:
        return self.spans[np.isin(self.spans["doing"], kinds)]
