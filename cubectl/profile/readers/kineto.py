"""Reads the Chrome trace that Kineto, PyTorch's profiler, writes."""

import codecs
import re
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from typing import Any

import ijson

from cubectl.errors import InputError
from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.readers.foreign import OUR_EXPORT
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.trace_builder import (
    BAD_VALUE,
    Setup,
    TraceBuilder,
    Triple,
    copy_kind,
    host_work,
)

_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:\{.*"(?:traceEvents|deviceProperties)"\s*:\s*\[|\[\s*\{.*"ph"\s*:)',
    re.DOTALL,
)
_HEAD = 1 << 16
_CALLS = {"cuda_runtime", "cuda_driver", "runtime"}
_COPIES = {"gpu_memcpy", "memcpy"}
_FILLS = {"gpu_memset", "memset"}
_GPU_TYPES = (1, 6)  # CUDA and HIP, in PyTorch's DeviceType.
_WHY_EMPTY = (
    "this Chrome trace has no event of the category `kernel`",
    "record it with PyTorch's profiler, and ProfilerActivity.CUDA among the activities",
)


def recognises(head: bytes) -> bool:
    return bool(_START.match(head)) and not re.match(OUR_EXPORT, head)


class _Chunks:
    """What the parser reads from. It reports progress."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.head = reading.stream.read(_HEAD).removeprefix(codecs.BOM_UTF8)

    def read(self, size: int) -> bytes:
        self._reading.on_progress()
        chunk, self.head = self.head[:size], self.head[size:]
        return chunk or self._reading.stream.read(size)


def read(reading: Reading) -> Trace:
    chunks, found, count = _Chunks(reading), _Events(), 0
    found.builder.devices = _devices(chunks.head)
    prefix = "item" if chunks.head.lstrip().startswith(b"[") else "traceEvents.item"
    try:
        # Numbers with a point come as Decimal: a float would lose nanoseconds.
        for event in ijson.items(chunks, prefix):
            count += 1
            found.add(event)
        return found.finish(reading)
    except (ijson.JSONError, UnicodeError) as error:
        said = str(error).partition("\n")[0]
        problem = f"not valid JSON after event {count:,}: {said}"
    except (*BAD_VALUE, AttributeError) as error:
        problem = f"event {count:,} is damaged: {error}"
    except KeyError as error:
        problem = f"event {count:,} lacks {error}"
    raise InputError(problem, path=reading.name, fix="export the trace again")


def _devices(head: bytes) -> dict[int, str]:
    """They come before the events."""
    devices = {}
    with suppress(ijson.JSONError, KeyError, *BAD_VALUE):
        for device in ijson.items(head, "deviceProperties.item"):
            devices[int(device["id"])] = str(device["name"])
    return devices


def _nanoseconds(microseconds: Any) -> int:
    if type(microseconds) is int:
        return microseconds * 1000
    exact = Decimal(microseconds)
    if exact.adjusted() > 18:
        raise ValueError(f"{microseconds} µs is no time")
    return round(exact * 1000)


def _span(event: dict[str, Any]) -> tuple[int, int]:
    start = _nanoseconds(event["ts"])
    return start, start + _nanoseconds(event["dur"])


def _triple(sizes: Any) -> Triple:
    x, y, z = map(int, sizes or (0, 0, 0))
    return x, y, z


def _number(value: Any) -> int:
    """Older traces have `stream 7`, and 0 stands for what is not there."""
    if isinstance(value, str):
        return int(digits[0]) if (digits := re.search(r"\d+", value)) else 0
    return int(value or 0)


class _Events:
    def __init__(self) -> None:
        self.builder = TraceBuilder()
        self._process = 0
        self._reserved: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._last_reserved: dict[int, int] = {}

    def add(self, event: dict[str, Any]) -> None:
        if event.get("ph") != "X":
            if event.get("name") == "[memory]":
                self._add_memory(event)
            return
        category = str(event.get("cat")).lower()
        if category in _CALLS:
            self._process = self._process or _number(event.get("pid"))
            if host_work(event["name"]):
                self.builder.add_call(event["name"], *_span(event), 0)
        elif category == "kernel":
            details = event.get("args") or {}
            setup = Setup(
                *_place(event, details),
                _triple(details.get("grid")),
                _triple(details.get("block")),
                _number(details.get("registers per thread")),
                _number(details.get("shared memory")),
            )
            self.builder.add_launch(event["name"], *_span(event), setup)
        elif category in _COPIES or category in _FILLS:
            details = event.get("args") or {}
            kind = CopyKind.FILL if category in _FILLS else copy_kind(event["name"])
            size = int(details.get("bytes", -1))
            self.builder.add_copy(kind, *_span(event), size, Setup(*_place(event, details)))

    def _add_memory(self, event: dict[str, Any]) -> None:
        """What PyTorch's pool holds, which is what the driver would see."""
        details = event.get("args") or {}
        if details.get("Device Type") in _GPU_TYPES and "Total Reserved" in details:
            device, reserved = int(details["Device Id"]), int(details["Total Reserved"])
            if self._last_reserved.get(device) != reserved:
                self._reserved[device].append((_nanoseconds(event["ts"]), reserved))
                self._last_reserved[device] = reserved

    def finish(self, reading: Reading) -> Trace:
        for device, levels in self._reserved.items():
            before = 0
            for time, reserved in sorted(levels):
                self.builder.add_memory(time, reserved - before, 0, device)
                before = reserved
        trace = self.builder.finish(reading, "kineto", _WHY_EMPTY)
        # A file is of one process, which only the host's events name.
        for table in (trace.setups, trace.copies, trace.host, trace.memory):
            table["process"] = self._process
        return trace


def _place(event: dict[str, Any], details: dict[str, Any]) -> Triple:
    """A device's event has the device as its pid, and the stream as its tid."""
    device, stream = (
        details.get("device", event.get("pid")),
        details.get("stream", event.get("tid")),
    )
    return 0, _number(device), _number(stream)
