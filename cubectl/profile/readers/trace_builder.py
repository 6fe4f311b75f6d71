"""Gathers another profiler's rows, which come in any order, into a `Trace`."""

import re
from array import array
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cubectl.profile.model import trace
from cubectl.profile.model.identity import EntryPoint, named_entry_points
from cubectl.profile.model.launches import UNTIMED, Timer
from cubectl.profile.model.roles import roles_by_name
from cubectl.profile.model.trace import CopyKind, HostWork, Table, Trace
from cubectl.profile.readers.interface import Reading

BAD_VALUE = (ValueError, TypeError, ArithmeticError)
"""What a builder raises for a value that is no number, or out of range."""

# By the names of CUDA's and HIP's calls.
_HOST_WORK = {
    HostWork.WAITING: r"(Device|Ctx|Thread|Stream|Event)Synchronize|Memcpy(?!.*Async)",
    HostWork.COMPILING: r"(Module|Library)Load|Link(Add|Complete)",
    HostWork.ALLOCATING: r"Malloc|Free|Host(Alloc|Malloc|Free|Register)"
    r"|Mem(Alloc|Free|HostAlloc|HostRegister|Create|Release)",
}
_DIRECTIONS = {
    CopyKind.BETWEEN_DEVICES: r"ptop|peer",
    CopyKind.TO_DEVICE: r"hto[da]|host_?to_?device",
    CopyKind.TO_HOST: r"[da]toh|device_?to_?host",
    CopyKind.WITHIN_DEVICE: r"[da]to[da]|device_?to_?device",
}
# Far enough from the end of 64 bits that sums of times do not overflow.
_LATEST_NS = 1 << 62

Triple = tuple[int, int, int]


class Setup(NamedTuple):
    """The fields of `trace.SETUP`."""

    process: int
    device: int
    stream: int
    grid: Triple = (0, 0, 0)
    block: Triple = (0, 0, 0)
    registers: int = 0
    shared_bytes: int = 0


@lru_cache(maxsize=1024)
def host_work(call: str) -> HostWork | None:
    kinds = _HOST_WORK.items()
    return next((kind for kind, name in kinds if re.match(f"(cuda|cu|hip)({name})", call)), None)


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


def _check_span(start: int, end: int) -> None:
    if not -_LATEST_NS < start <= end < _LATEST_NS:
        raise ValueError(f"an event lasts from {start} to {end}")


class TraceBuilder:
    def __init__(self) -> None:
        self.devices: dict[int, str] = {}
        self._names: dict[str, int] = {}
        self._setups: dict[Setup, int] = {}
        self._starts, self._durations = array("q"), array("q")
        self._name_ids, self._setup_ids = array("i"), array("i")
        self._copies, self._host, self._memory = array("q"), array("q"), array("q")

    def add_launch(self, name: str, start: int, end: int, setup: Setup) -> None:
        """A launch that was still running when the capture stopped has no end."""
        _check_span(start, end or start)
        self._starts.append(start)
        self._durations.append(end - start if end else UNTIMED)
        self._name_ids.append(self._names.setdefault(name, len(self._names)))
        self._setup_ids.append(self._setups.setdefault(setup, len(self._setups)))

    def add_copy(self, kind: CopyKind, start: int, end: int, size: int, place: Setup) -> None:
        """`size` is -1 if it is not known."""
        if end:
            _check_span(start, end)
            self._copies.extend((*place[:3], start, end, size, kind))

    def add_call(self, call: str, start: int, end: int, process: int) -> None:
        if (kind := host_work(call)) and end:
            _check_span(start, end)
            self._host.extend((process, start, end, kind))

    def add_memory(self, time: int, change: int, process: int, device: int) -> None:
        self._memory.extend((process, device, time, change))

    def finish(self, reading: Reading, timer: Timer, why_empty: tuple[str, str]) -> Trace:
        starts = np.frombuffer(self._starts, np.int64)
        order = np.argsort(starts, kind="stable")
        variant_ids = np.frombuffer(self._name_ids, np.int32).take(order)
        if not all(isinstance(name, str) for name in self._names):
            raise ValueError("a kernel has no name")
        entry_points = list(map(EntryPoint, self._names))
        variants = named_entry_points(entry_points, reading.known, is_cubecl=reading.is_cubecl)
        setups = np.array(list(map(tuple, self._setups)), trace.SETUP)
        used = set(setups["device"].tolist())
        return Trace(
            name=reading.name,
            variants=variants,
            variant_ids=variant_ids,
            durations_ns=np.frombuffer(self._durations, np.int64).take(order),
            timer=timer,
            roles=roles_by_name(variants, variant_ids),
            starts_ns=starts.take(order),
            setups=setups,
            setup_ids=np.frombuffer(self._setup_ids, np.int32).take(order),
            copies=_table(self._copies, trace.COPY, "start"),
            host=_table(self._host, trace.HOST, "start"),
            memory=_table(self._memory, trace.MEMORY, "time"),
            devices={number: name for number, name in self.devices.items() if number in used},
            why_empty=why_empty,
        )


def _table(values: "array[int]", layout: np.dtype[np.void], clock: str) -> Table:
    fields = layout.names or ()
    rows = np.frombuffer(values, np.int64).reshape(-1, len(fields))
    order = np.argsort(rows[:, fields.index(clock)], kind="stable")
    table = np.empty(len(rows), layout)
    for field, column in zip(fields, rows.T, strict=True):
        table[field] = column.take(order)
    return table
