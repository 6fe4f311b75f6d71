"""Gathers another profiler's rows, which come in any order, into a `Trace`."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cubectl.profile.model import trace
from cubectl.profile.model.identity import EntryPoint, named_entry_points
from cubectl.profile.model.launches import UNTIMED, Integers, Timer
from cubectl.profile.model.roles import roles_by_name, with_device_trials
from cubectl.profile.model.trace import CopyKind, HostWork, Table, Trace
from cubectl.profile.readers.calls import BLOCKED_NS, host_work
from cubectl.profile.readers.correlation import Calls
from cubectl.profile.readers.interface import Reading
from cubectl.units import counted

BAD_VALUE = (ValueError, TypeError, ArithmeticError)
"""What a builder raises for a value that is no number, or out of range."""

NO_LINK = -1
# Far enough from the end of 64 bits that sums of times do not overflow.
LATEST_NS = 1 << 62

_DIRECTIONS = {
    CopyKind.BETWEEN_DEVICES: r"ptop|peer",
    CopyKind.TO_DEVICE: r"hto[da]|host_?to_?device",
    CopyKind.TO_HOST: r"[da]toh|device_?to_?host",
    CopyKind.WITHIN_DEVICE: r"[da]to[da]|device_?to_?device",
}
_LAUNCH = ("start", "end", "name", "setup", "link")
_COPY = ("process", "device", "stream", "start", "end", "bytes", "kind", "is_pageable", "issued")
_SPAN = ("process", "thread", "start", "end", "kind", "name", "link")
_OPERATOR = re.compile(r"(?:aten|autograd|prim|c10d|torch)::|\w+Backward\d*\Z")

Triple = tuple[int, int, int]


class Setup(NamedTuple):
    """The first fields of `trace.SETUP`."""

    process: int
    device: int
    stream: int
    grid: Triple = (0, 0, 0)
    block: Triple = (0, 0, 0)
    registers: int = 0
    shared_bytes: int = 0


@lru_cache(maxsize=1024)
def copy_kind(description: str) -> CopyKind:
    """From words such as `Memcpy HtoD` or `MEMORY_COPY_HOST_TO_DEVICE`."""
    fitting = (kind for kind, words in _DIRECTIONS.items() if re.search(words, description, re.I))
    return next(fitting, CopyKind.OTHER)


def cubes(work_items: Triple, block: Triple) -> Triple:
    """ROCm's grids count work-items."""
    x, y, z = (
        -(-items // size) if size else 0 for items, size in zip(work_items, block, strict=True)
    )
    return x, y, z


class TraceBuilder:
    """`link` is the correlation id that a call shares with the work that it issued."""

    def __init__(self) -> None:
        self.devices: dict[int, str] = {}
        self.kernels: dict[str, int] = {}
        self.setups: dict[Setup, int] = {}
        self.span_names = {"": 0}
        self.damaged_spans = 0
        self._launches, self._copies, self._host, self._memory = (array("q") for _ in range(4))

    def add_launch(self, name: str, start: int, end: int, setup: Setup, link: int) -> None:
        """A launch that was still running when the capture stopped has no end."""
        _check_span(start, end or start)
        kernel = self.kernels.setdefault(name, len(self.kernels))
        self._launches.extend(
            (start, end, kernel, self.setups.setdefault(setup, len(self.setups)), link)
        )

    def add_copy(
        self,
        kind: CopyKind,
        span: tuple[int, int],
        size: int,
        place: Setup,
        link: int,
        is_pageable: bool = False,
    ) -> None:
        """`size` is -1 if it is not known."""
        if span[1]:
            _check_span(*span)
            self._copies.extend((*place[:3], *span, size, kind, is_pageable, link))

    def add_call(
        self, call: str, span: tuple[int, int], thread: tuple[int, int], link: int
    ) -> None:
        """`thread` begins with its process."""
        self._host.extend((*thread, *span, host_work(call), self.span_name(call), link))

    def add_range(self, text: str, span: tuple[int, int], thread: tuple[int, int]) -> None:
        """PyTorch's `emit_nvtx` writes its operators as ranges, with numbers after the name."""
        name = re.sub(r", (?:seq|op_id|sizes) = .*", "", text)
        kind = HostWork.OPERATOR if _OPERATOR.match(name) else HostWork.RANGE
        self._host.extend((*thread, *span, kind, self.span_name(name), NO_LINK))

    def add_launches(self, *columns: ArrayLike) -> None:
        """Many at once: starts, ends, indexes of `kernels` and of `setups`, and links."""
        self._launches.frombytes(_rows(columns))

    def add_spans(self, *columns: ArrayLike) -> None:
        """Many at once, with the fields of `trace.HOST`."""
        self._host.frombytes(_rows(columns))

    def span_name(self, name: str) -> int:
        return self.span_names.setdefault(name, len(self.span_names))

    def add_memory(self, time: int, change: int, process: int, device: int) -> None:
        self._memory.extend((process, device, time, change))

    def finish(
        self, reading: Reading, timer: Timer, why_empty: tuple[str, str], process: int | None = None
    ) -> Trace:
        """`process` is that of all rows, in a file whose device's rows do not name one."""
        if not all(isinstance(name, str) for name in self.kernels):
            raise ValueError("a kernel has no name")
        setups = np.array([(*setup, 0, False) for setup in self.setups], trace.SETUP)
        copies = _table(self._copies, _COPY, trace.COPY, "start")
        memory = _table(self._memory, trace.MEMORY.names or (), trace.MEMORY, "time")
        host = self._sound_spans()
        for table in (setups, copies, memory, host) if process is not None else ():
            table["process"] = process
        calls = Calls(host, tuple(self.span_names))
        calls.join_copies(copies)

        starts, ends, kernel_ids, setup_ids, links = _columns(self._launches, len(_LAUNCH))
        rows = calls.rows_of(setups["process"][setup_ids], links)
        issued = np.where(rows >= 0, calls.column("start", rows), starts)
        durations = np.where(ends > 0, ends - starts, UNTIMED)
        starts, issued = _placed(starts, issued, (starts == 0) & (ends == 0))
        order = np.argsort(starts, kind="stable")
        setups, setup_ids = calls.with_issuers(setups, setup_ids, rows)
        entry_points = list(map(EntryPoint, self.kernels))
        variants = named_entry_points(entry_points, reading.known, is_cubecl=reading.is_cubecl)
        variant_ids = kernel_ids[order].astype(np.int32)
        used = set(setups["device"].tolist())
        found = Trace(
            name=reading.name,
            variants=variants,
            variant_ids=variant_ids,
            durations_ns=durations[order],
            timer=timer,
            roles=roles_by_name(variants, variant_ids),
            starts_ns=starts[order],
            setups=setups,
            setup_ids=setup_ids[order],
            leads_ns=(starts - issued)[order] if (rows >= 0).any() else None,
            copies=copies,
            host=host,
            span_names=tuple(self.span_names),
            memory=memory,
            lost=calls.without_launches(rows),
            devices={number: name for number, name in self.devices.items() if number in used},
            why_empty=why_empty,
        )
        found = with_device_trials(found, entry_points, calls.between_events(rows[order]))
        return self._with_notes(found, calls.launch_count)

    def _sound_spans(self) -> Table:
        host = _table(self._host, _SPAN, trace.HOST, "start")
        self._host = array("q")
        is_sound = (host["start"] > -LATEST_NS) & (host["end"] < LATEST_NS)
        is_sound &= host["start"] <= host["end"]
        # One that was still open when the capture stopped has no end.
        self.damaged_spans += int((~is_sound & (host["end"] != 0)).sum())
        host = host if is_sound.all() else host[is_sound]
        is_long = host["end"] - host["start"] >= BLOCKED_NS
        host["kind"][is_long & (host["kind"] == HostWork.CALLING)] = HostWork.WAITING
        return host

    def _with_notes(self, found: Trace, launch_calls: int) -> Trace:
        notes, incomplete = [], None
        if self.damaged_spans:
            events = counted(self.damaged_spans, "damaged event")
            notes.append(f"left out {events} of the host's; the device's times are whole")
        if len(found.lost):
            incomplete = (
                f"{len(found.lost):,} of {launch_calls:,} launch calls have no kernel record"
            )
            notes.append(
                f"{incomplete}, so sums are too low, and the device seems idler than it was"
            )
        return replace(found, notes=tuple(notes), incomplete=incomplete)


def _check_span(start: int, end: int) -> None:
    if not -LATEST_NS < start <= end < LATEST_NS:
        raise ValueError(f"an event lasts from {start} to {end}")


def _placed(starts: Integers, issued: Integers, lacks_times: Any) -> tuple[Integers, Integers]:
    """A launch without timestamps stands where it was issued, or else after the row before it."""
    starts = np.where(lacks_times, issued, starts)
    if (is_placed := ~lacks_times | (issued != 0)).any():
        latest = np.where(is_placed, np.arange(len(starts)), is_placed.argmax())
        starts = starts[np.maximum.accumulate(latest)]
    return starts, np.where(is_placed, issued, starts)


def _rows(columns: Iterable[ArrayLike]) -> bytes:
    arrays = (np.asarray(column, np.int64) for column in columns)
    return np.column_stack(np.broadcast_arrays(*arrays)).tobytes()


def _columns(values: "array[int]", count: int) -> Integers:
    return np.frombuffer(values, np.int64).reshape(-1, count).T


def _table(
    values: "array[int]", fields: tuple[str, ...], layout: np.dtype[np.void], clock: str
) -> Table:
    columns = _columns(values, len(fields))
    order = np.argsort(columns[fields.index(clock)], kind="stable")
    table = np.zeros(len(order), layout)
    for field, column in zip(fields, columns, strict=True):
        table[field] = column[order]
    return table
