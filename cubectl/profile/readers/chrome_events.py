"""Streams the events of a Chrome trace, some megabytes at a time."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from operator import attrgetter
from typing import BinaryIO, Generic, NoReturn, TypeVar

import msgspec

from cubectl.files import MIB

Time = TypeVar("Time", float, Decimal)
Number = int | float | str | None

_READ_SIZE = 2 * MIB
_LONGEST_EVENT = 256 * MIB
_FIRST_EVENT = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\[|"traceEvents"\s*:\s*\[')
# Quotes are escaped within a string, so this matches only between two events.
_BETWEEN_EVENTS = re.compile(rb'\}\s*,(?=\s*\{(?:\s*"args"|[^{}]*"ph"\s*:))')
_LIST_END = re.compile(rb"(?:\A|\})\s*(?=\]\s*(?:\Z|\}|,\s*\"))")
_EXACT_IN_A_FLOAT = 1 << 43  # From so many µs on, a float no longer holds nanoseconds.
_HAS_NANOSECONDS = re.compile(rb'"ts"\s*:\s*\d+\.\d*[1-9]')
_OF_THE_DEVICE = re.compile(rb'"cat"\s*:\s*"(?:kernel|(?:gpu_)?mem(?:cpy|set))"', re.IGNORECASE)
_UNREADABLE = (msgspec.MsgspecError, UnicodeError)


class Details(msgspec.Struct, gc=False):
    device: Number = None
    stream: Number = None
    correlation: int = -1
    sequence: int = msgspec.field(default=-1, name="Sequence number")
    grid: tuple[int, int, int] = (0, 0, 0)
    block: tuple[int, int, int] = (0, 0, 0)
    registers: int = msgspec.field(default=0, name="registers per thread")
    shared_bytes: int = msgspec.field(default=0, name="shared memory")
    bytes: int = -1
    device_type: int = msgspec.field(default=0, name="Device Type")
    device_id: int = msgspec.field(default=0, name="Device Id")
    reserved_bytes: int = msgspec.field(default=-1, name="Total Reserved")


class Event(msgspec.Struct, Generic[Time], gc=False):
    """Times are in microseconds."""

    ph: str = ""
    cat: str | None = None
    name: str | None = None
    pid: Number = 0
    tid: Number = 0
    ts: Time | None = None
    dur: Time | None = None
    args: Details | None = None


AnyEvent = Event[float] | Event[Decimal]

_QUICK = msgspec.json.Decoder(list[Event[float]], strict=False)
_EXACT = msgspec.json.Decoder(list[Event[Decimal]], strict=False)


class EventStream:
    """Raises ValueError if the list is cut short, or an event of the device's is damaged."""

    def __init__(self, stream: BinaryIO, on_progress: Callable[[], object]) -> None:
        self._stream, self._on_progress = stream, on_progress
        self.count = self.damaged = 0
        self.surroundings = b""
        """The text before and after the list, once it has been read."""

    def __iter__(self) -> Iterator[list[AnyEvent]]:
        text = b""
        while not (first := _FIRST_EVENT.search(text)):
            text = self._extended(text) or self._cut_short()
        self.surroundings, text = text[: first.end()], text[first.end() :]
        while True:
            if cut := _last_cut(text):
                yield self._decoded(text[: cut.start() + 1])
                text = text[cut.end() :]
            if not (longer := self._extended(text)):
                break
            text = longer
        ends = [found.end() for found in _LIST_END.finditer(text)] or [self._cut_short()]
        end = next((end for end in ends if _is_json(text[:end])), ends[0])
        self.surroundings += text[end:]
        yield self._decoded(text[:end])

    def _extended(self, text: bytes) -> bytes | None:
        if len(text) > _LONGEST_EVENT:
            raise ValueError(f"event {self.count + 1:,} is longer than 256 MiB")
        self._on_progress()
        more = self._stream.read(max(_READ_SIZE, len(text)))
        return text + more if more else None

    def _cut_short(self) -> NoReturn:
        raise ValueError(f"not valid JSON after event {self.count:,}: the file is cut short")

    def _decoded(self, text: bytes) -> list[AnyEvent]:
        try:
            return self._counted(text)
        except _UNREADABLE:
            pass
        events: list[AnyEvent] = []
        *closed, last = _BETWEEN_EVENTS.split(text)
        for one in [*(piece + b"}" for piece in closed), last]:
            try:
                events += self._counted(one)
            except _UNREADABLE as error:
                self.count += 1
                self.damaged += 1
                if _OF_THE_DEVICE.search(one):
                    raise ValueError(f"event {self.count:,} is damaged: {error}") from None
        return events

    def _counted(self, text: bytes) -> list[AnyEvent]:
        listed = b"[%b]" % text
        events: list[AnyEvent] = [*_QUICK.decode(listed)]
        latest = max(filter(None, map(attrgetter("ts"), events)), default=0)
        if latest >= _EXACT_IN_A_FLOAT and _HAS_NANOSECONDS.search(text):
            events = [*_EXACT.decode(listed)]
        self.count += len(events)
        return events


def _last_cut(text: bytes) -> re.Match[bytes] | None:
    for start in (max(len(text) - (1 << 14), 0), 0):
        if found := list(_BETWEEN_EVENTS.finditer(text, start)):
            return found[-1]
    return None


def _is_json(events: bytes) -> bool:
    try:
        msgspec.json.decode(b"[" + events + b"]")
    except _UNREADABLE:
        return False
    return True
