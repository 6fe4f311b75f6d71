"""Launches that the device timed, with what else happened on the same clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.launches import Integers, Launches

Table = NDArray[np.void]
Place = tuple[int, int]
"""A process and a device."""

NO_THREAD = -1


class CopyKind(IntEnum):
    OTHER = 0
    TO_DEVICE = 1
    TO_HOST = 2
    WITHIN_DEVICE = 3
    BETWEEN_DEVICES = 4
    FILL = 5


class HostWork(IntEnum):
    """What a span on a host thread is. Those below RANGE are calls of the driver."""

    COMPILING = 1
    ALLOCATING = 2
    WAITING = 3
    """It waited for the device, or was blocked in another call."""
    CALLING = 4
    """A short call that none of the others describes."""
    ISSUING = 5
    """It queued launches or a copy."""
    RANGE = 6
    """The program named it, through NVTX or `record_function`."""
    OPERATOR = 7
    FRAME = 8
    """A Python function or module."""


_PLACE: list[Any] = [("process", "i8"), ("device", "i4")]
_SPAN: list[Any] = [("start", "i8"), ("end", "i8")]
# `thread` issued the work. It is NO_THREAD where the source does not have that call.
_ISSUER: list[Any] = [("thread", "i8"), ("in_graph", "?")]

# A grid counts cubes. What the source does not give is 0.
SETUP = np.dtype(
    [
        *_PLACE,
        ("stream", "i8"),
        ("grid", "i8", 3),
        ("block", "i4", 3),
        ("registers", "i4"),
        ("shared_bytes", "i8"),
        *_ISSUER,
    ]
)
# Bytes are -1 where the source does not give them. Without a thread, `issued` is the start.
COPY = np.dtype(
    [
        *_PLACE,
        ("stream", "i8"),
        *_SPAN,
        ("bytes", "i8"),
        ("kind", "i1"),
        ("is_pageable", "?"),
        ("issued", "i8"),
        *_ISSUER,
    ]
)
# `name` indexes `Trace.span_names`. `link` is a call's correlation id or an operator's sequence
# number, which its backward pass shares; else it is -1.
HOST = np.dtype(
    [("process", "i8"), ("thread", "i8"), *_SPAN, ("kind", "i1"), ("name", "i4"), ("link", "i8")]
)
# Bytes are taken on the device, or given back if negative.
MEMORY = np.dtype([*_PLACE, ("time", "i8"), ("bytes", "i8")])
LOST = np.dtype([("process", "i8"), ("issued", "i8")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Trace(Launches):
    """Launches and the rows of each table are in order of their start."""

    starts_ns: Integers
    setups: Table
    """Each distinct `SETUP`: where and in what shape launches ran."""
    setup_ids: NDArray[np.signedinteger]
    """For each launch, its index in `setups`."""
    leads_ns: NDArray[np.signedinteger] | None = None
    """For each launch, how long before its start it was issued. See `issued_ns`."""
    copies: Table = field(default_factory=lambda: np.empty(0, COPY))
    host: Table = field(default_factory=lambda: np.empty(0, HOST))
    span_names: tuple[str, ...] = ("",)
    memory: Table = field(default_factory=lambda: np.empty(0, MEMORY))
    lost: Table = field(default_factory=lambda: np.empty(0, LOST))
    """Calls that issued a launch of which there is no record."""
    devices: Mapping[int, str] = field(default_factory=dict)
    """The name of each device, where the source has it."""
    ranks: Mapping[int, int] = field(default_factory=dict)
    """By process, its rank in a distributed job."""
    is_window: bool = False
    """The program was already running when the recording began."""
    notes: tuple[str, ...] = ()
    why_empty: tuple[str, str] = ("it has no kernel launches", "check that the program uses a GPU")

    @property
    def is_software(self) -> bool:
        """Such a device is the CPU, and compiles a kernel in its first launch."""
        return any(name.startswith(("llvmpipe", "SwiftShader")) for name in self.devices.values())

    def issued_ns(self, chosen: slice | NDArray[Any] = slice(None)) -> Integers:
        """When the call began that issued each launch, or its start if that is not known."""
        starts = self.starts_ns[chosen]
        return starts if self.leads_ns is None else starts - self.leads_ns[chosen]

    @cached_property
    def places(self) -> list[Place]:
        """The one with the most kernel time first."""
        by_setup = sums_by_id(self.setup_ids, len(self.setups), self.durations_ns)
        is_used = sums_by_id(self.setup_ids, len(self.setups)) > 0
        used = self.setups[is_used][["process", "device"]].tolist()
        times: dict[Place, int] = {}
        for place, time in zip(used, by_setup[is_used].tolist(), strict=True):
            times[place] = times.get(place, 0) + max(time, 1)
        for place in np.unique(self.copies[["process", "device"]]).tolist():
            times.setdefault(place, 0)
        return sorted(times, key=lambda place: (-times[place], place))

    def moments_without_times(self, process: int | None) -> Integers:
        """When the process issued each launch whose record or times are missing."""
        untimed = np.flatnonzero(self.durations_ns < 0)
        untimed = untimed[self.setups["process"][self.setup_ids[untimed]] == process]
        lost = self.lost["issued"][self.lost["process"] == process]
        return np.sort(np.concatenate([lost, self.issued_ns(untimed)]))

    def only(self, chosen: slice | NDArray[Any]) -> Self:
        return replace(
            super().only(chosen),
            starts_ns=self.starts_ns[chosen],
            setup_ids=self.setup_ids[chosen],
            leads_ns=None if self.leads_ns is None else self.leads_ns[chosen],
        )


def longest_latency_ns(trace: Trace) -> int:
    """Work that has been issued starts within this, unless something that was not recorded holds
    it up. A software device has to wait for a free CPU."""
    return 10**10 if trace.is_software else 10**6


def is_at(table: Table, place: Place) -> NDArray[np.bool_]:
    is_there: NDArray[np.bool_] = (table["process"] == place[0]) & (table["device"] == place[1])
    return is_there


def spans(table: Table) -> tuple[Integers, Integers]:
    return table["start"], np.maximum(table["end"], table["start"])


def shape_text(sizes: Sequence[int]) -> str | None:
    """`64×2×1`, or None for a grid or block that the source does not give."""
    return "×".join(map(str, sizes)) if any(sizes) else None
