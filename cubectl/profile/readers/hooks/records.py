"""The hooks' file, as probes/rust/hooks/src/records.rs lays it out."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, BinaryIO

import numpy as np

from cubectl.profile.model.trace import Table
from cubectl.profile.readers.probe_blocks import iter_blocks

ProcessKey = tuple[int, int]


class Kind(IntEnum):
    BEGIN = 1
    TEXT, THREAD, STACK, ORIGIN, MIX, PATH = range(48, 54)
    TASK, LAUNCH, SUBMITTED, BLOCK, SPAN, BUFFER, NODE, COST, OPERANDS = range(54, 63)


def _layout(fields: str) -> np.dtype[np.void]:
    """A name stands for a word, and `a|b` for its halves."""
    listed: list[Any] = []
    for word in fields.split():
        listed += [(half, "<u4") for half in word.split("|")] if "|" in word else [(word, "<i8")]
    return np.dtype(listed)


LAYOUTS = {
    Kind.ORIGIN: _layout("id|stack text|scopes forward|outer used|_ parameter"),
    Kind.TASK: _layout("sent start end cause|ticket thread|_"),
    Kind.LAUNCH: _layout("sent start end cause|ticket number|name thread|compiled x|y z|stream"),
    Kind.SUBMITTED: _layout("start end number|thread"),
    Kind.BLOCK: _layout("start end cause|thread asked asker|_"),
    Kind.SPAN: _layout("start end value cause|thread doing|_"),
    Kind.BUFFER: _layout("time buffer value cause|change"),
    Kind.NODE: _layout("time cause|thread"),
    Kind.COST: _layout("time ns|thread"),
    Kind.OPERANDS: _layout("time cause|thread output scalars left right"),
}
DEFINITIONS = (Kind.TEXT, Kind.THREAD, Kind.STACK, Kind.ORIGIN, Kind.MIX, Kind.PATH)
_WORD = 8


@dataclass
class Records:
    """Of one process."""

    program: bytes = b""
    named: dict[int, dict[int, bytes]] = field(default_factory=lambda: defaultdict(dict))
    """For each kind of definition but ORIGIN, what follows the first word, by that word."""
    rows: dict[int, bytearray] = field(default_factory=lambda: defaultdict(bytearray))

    def take(self, kind: Kind) -> Table:
        """The table, which is then no longer held here."""
        return np.frombuffer(self.rows.pop(kind, b""), LAYOUTS[kind])

    def words(self, kind: Kind, key: int) -> list[int]:
        data = self.named[kind].get(key, b"")
        return list(memoryview(data[: len(data) // _WORD * _WORD]).cast("q"))

    def text(self, kind: Kind, key: int) -> str:
        return self.named[kind].get(key, b"").decode(errors="replace")


def read_records(stream: BinaryIO, name: str, kinds: Collection[Kind]) -> dict[ProcessKey, Records]:
    """Raises ValueError if they are damaged."""
    found: dict[ProcessKey, Records] = defaultdict(Records)
    for block in iter_blocks(stream, name):
        records = found[block.process]
        if block.kind == Kind.BEGIN:
            records.program = block.payload
        elif block.kind not in kinds or not block.payload:
            continue
        elif (layout := LAYOUTS.get(Kind(block.kind))) is not None:
            is_exact = block.item_size == layout.itemsize
            records.rows[block.kind] += block.payload if is_exact else block.items(layout).tobytes()
        else:
            key = int.from_bytes(block.payload[:_WORD], "little", signed=True)
            records.named[block.kind][key] = block.payload[_WORD:]
    return dict(found)
