"""Reads the Chrome trace that Kineto, PyTorch's profiler, writes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from cubectl.errors import InputError
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import CopyKind, HostWork, Trace
from cubectl.profile.readers.calls import host_work
from cubectl.profile.readers.chrome_events import AnyEvent, Details, EventStream, Number
from cubectl.profile.readers.foreign import OUR_EXPORT
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.trace_builder import (
    BAD_VALUE,
    LATEST_NS,
    Setup,
    TraceBuilder,
    Triple,
    copy_kind,
)

_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:\{.*"(?:traceEvents|deviceProperties)"\s*:\s*\[|\[\s*\{.*"ph"\s*:)',
    re.DOTALL,
)
_RANK = re.compile(rb'"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d{1,9})')
_DEVICES = re.compile(rb'"deviceProperties"\s*:\s*(\[(?:\s*\{[^{}]*\}\s*,?)*\s*\])')
_SPANS = {
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime"), HostWork.CALLING),
    **dict.fromkeys(("cpu_op", "operator"), HostWork.OPERATOR),
    "user_annotation": HostWork.RANGE,
    "python_function": HostWork.FRAME,
}
# Older releases file the program's ranges among the operators.
_RANGE_NAME = re.compile(r"ProfilerStep#|Optimizer\.|enumerate\(DataLoader|## |nccl:")
_FILLS = ("gpu_memset", "memset")
_COPIES = ("gpu_memcpy", "memcpy", *_FILLS)
_GPU_TYPES = (1, 6)  # CUDA and HIP, in PyTorch's DeviceType.
_NO_DETAILS = Details()
_TRACK = attrgetter("pid", "tid")
_SHAPE = attrgetter("device", "stream", "grid", "block", "registers", "shared_bytes")
_WHY_EMPTY = (
    "this Chrome trace has no event of the category `kernel`",
    "record it with PyTorch's profiler, and ProfilerActivity.CUDA among the activities",
)


class _Device(msgspec.Struct):
    id: int
    name: str


def recognises(head: bytes) -> bool:
    return bool(_START.match(head)) and not re.match(OUR_EXPORT, head)


def read(reading: Reading) -> Trace:
    stream, found = EventStream(reading.stream, reading.on_progress), _Events()
    try:
        for events in stream:
            found.add(events)
        found.builder.damaged_spans += stream.damaged
        found.builder.devices = _devices(stream.surroundings)
        trace = found.finish(reading)
    except BAD_VALUE as error:
        raise InputError(str(error), path=reading.name, fix="export the trace again") from None
    rank = _RANK.search(stream.surroundings)
    return replace(trace, ranks={found.process: int(rank[1])}) if rank else trace


def _devices(text: bytes) -> dict[int, str]:
    with suppress(msgspec.MsgspecError, UnicodeError):
        if listed := _DEVICES.search(text):
            return {one.id: one.name for one in msgspec.json.decode(listed[1], type=list[_Device])}
    return {}


def _nanoseconds(microseconds: Sequence[Any]) -> Integers:
    """What is missing, or no time, becomes -LATEST_NS."""
    with np.errstate(over="ignore"):
        values = np.array(microseconds, np.float64)
    is_time = np.abs(values) < LATEST_NS // 2000
    if isinstance(microseconds[0], Decimal):
        exact = (
            round(one * 1000) if ok else 0 for one, ok in zip(microseconds, is_time, strict=True)
        )
        return np.where(is_time, np.fromiter(exact, np.int64), -LATEST_NS)
    fractions, wholes = np.modf(np.where(is_time, values, 0))
    exactly = wholes.astype(np.int64) * 1000 + np.rint(fractions * 1000).astype(np.int64)
    return np.where(is_time, exactly, -LATEST_NS)


def _spans(events: Sequence[AnyEvent]) -> tuple[Integers, Integers]:
    starts = _nanoseconds([event.ts for event in events])
    return starts, starts + _nanoseconds([event.dur for event in events])


@lru_cache(maxsize=4096)
def _number(value: Number) -> int:
    """Older traces have `stream 7`, and 0 stands for what is not there."""
    if isinstance(value, str):
        return int(digits[0]) if (digits := re.search(r"\d{1,18}", value)) else 0
    return int(value or 0)


class _Events:
    def __init__(self) -> None:
        self.builder = TraceBuilder()
        self.process = 0
        """A file is of one process, which only the host's events name."""
        self._reserved: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, events: Sequence[AnyEvent]) -> None:
        by_category: dict[str | None, list[AnyEvent]] = defaultdict(list)
        for event in events:
            if event.ph == "X":
                by_category[event.cat].append(event)
            elif event.name == "[memory]":
                self._add_memory(event)
        for category, own in by_category.items():
            category = (category or "").lower()
            if category in _SPANS:
                self._add_spans(own, _SPANS[category])
            elif category == "kernel":
                self._add_launches(own)
            elif category in _COPIES:
                self._add_copies(own, category in _FILLS)

    def _add_launches(self, events: Sequence[AnyEvent]) -> None:
        details = [event.args or _NO_DETAILS for event in events]
        kernels, setups = self.builder.kernels, self.builder.setups
        shapes = list(zip(map(_TRACK, events), map(_SHAPE, details), strict=True))
        numbers = {
            key: setups.setdefault(Setup(*_place(*key[0], *key[1][:2]), *key[1][2:]), len(setups))
            for key in dict.fromkeys(shapes)
        }
        self.builder.add_launches(
            *_device_spans(events),
            [kernels.setdefault(event.name or "", len(kernels)) for event in events],
            list(map(numbers.__getitem__, shapes)),
            [one.correlation for one in details],
        )

    def _add_copies(self, events: Sequence[AnyEvent], are_fills: bool) -> None:
        spans = zip(*(column.tolist() for column in _device_spans(events)), strict=True)
        for event, span in zip(events, spans, strict=True):
            one, name = event.args or _NO_DETAILS, event.name or ""
            place = Setup(*_place(event.pid, event.tid, one.device, one.stream))
            kind = CopyKind.FILL if are_fills else copy_kind(name)
            self.builder.add_copy(kind, span, one.bytes, place, one.correlation, "Pageable" in name)

    def _add_spans(self, events: Sequence[AnyEvent], kind: HostWork) -> None:
        self.process = self.process or _number(events[0].pid)
        names = [event.name or "" for event in events]
        numbers = {name: self.builder.span_name(name) for name in dict.fromkeys(names)}
        details = [event.args or _NO_DETAILS for event in events]
        if kind == HostWork.CALLING:
            kinds = {name: host_work(name) for name in numbers}
            links = [one.correlation for one in details]
        else:
            kinds = {name: HostWork.RANGE if _RANGE_NAME.match(name) else kind for name in numbers}
            links = [one.sequence for one in details]
        columns = (
            [_number(event.tid) for event in events],
            *_spans(events),
            list(map({name: int(one) for name, one in kinds.items()}.__getitem__, names)),
            list(map(numbers.__getitem__, names)),
            links,
        )
        self.builder.add_spans(0, *columns)

    def _add_memory(self, event: AnyEvent) -> None:
        """What PyTorch's pool holds, which is what the driver would see."""
        details = event.args or _NO_DETAILS
        if (
            details.device_type in _GPU_TYPES
            and details.reserved_bytes >= 0
            and event.ts is not None
        ):
            levels = self._reserved[details.device_id]
            if not levels or levels[-1][1] != details.reserved_bytes:
                levels.append((int(_nanoseconds([event.ts])[0]), details.reserved_bytes))

    def finish(self, reading: Reading) -> Trace:
        for device, levels in self._reserved.items():
            before = 0
            for time, reserved in sorted(levels):
                self.builder.add_memory(time, reserved - before, 0, device)
                before = reserved
        return self.builder.finish(reading, "kineto", _WHY_EMPTY, self.process)


def _device_spans(events: Sequence[AnyEvent]) -> tuple[Integers, Integers]:
    starts, ends = _spans(events)
    is_damaged = (starts == -LATEST_NS) | (ends < starts) | [not event.name for event in events]
    if is_damaged.any():
        event = events[int(is_damaged.argmax())]
        raise ValueError(f"{event.name} is damaged: ts is {event.ts}, and dur {event.dur}")
    return starts, ends


def _place(pid: Number, tid: Number, device: Number, stream: Number) -> Triple:
    """A device's event has the device as its pid, and the stream as its tid."""
    return 0, _number(pid if device is None else device), _number(tid if stream is None else stream)
