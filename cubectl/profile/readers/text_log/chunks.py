"""Cuts a log into chunks of plain lines that can each be read on their own."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, cast

from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.profile.readers.text_log.blocks import find_blocks
from cubectl.profile.readers.text_log.table_reader import HEADER_CELL
from cubectl.profile.readers.text_log.wrappers import Unwrapper

LINE_LIMIT = 16 * MIB
CHUNK_SIZE = 8 * MIB
_CARRY_LIMIT = 16 * MIB
_MOST_TABLE_LINES = 50_000
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")
_GZIP_MAGIC = b"\x1f\x8b"


class Chunks:
    """Iterates over `(text, is_last)`. No entry, table or compilation block spans two chunks."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self.is_cut_short = self._has_ended = False
        self._unwrapper = Unwrapper()
        self._borrowed: io.BufferedReader | None = None
        if not isinstance(stream, io.BufferedReader):
            stream = self._borrowed = io.BufferedReader(cast(io.RawIOBase, stream))
        self.head = stream.peek(2)[:2]
        self._stream = gzip.GzipFile(fileobj=stream) if self.head == _GZIP_MAGIC else stream

    def __iter__(self) -> Iterator[tuple[bytearray, bool]]:
        try:
            yield from self._chunks()
        finally:
            if self._borrowed:
                self._borrowed.detach()  # Or it would close the caller's stream.

    def _chunks(self) -> Iterator[tuple[bytearray, bool]]:
        """Each chunk is cut in place, since copying it would cost as much as parsing it."""
        carried, unfinished = bytearray(), bytearray()
        too_long, is_skipping = 0, False
        while not self._has_ended:
            start = len(carried) + len(unfinished)
            text = self._read_after(carried + unfinished)
            line_end = text.find(b"\n", start)
            stop = len(text) if line_end < 0 else line_end
            if is_skipping or stop - len(carried) > LINE_LIMIT:
                too_long += not is_skipping
                is_skipping = line_end < 0
                del text[len(carried) : stop]
            unfinished = _cut_off(text, max(text.rfind(b"\n") + 1, len(carried)))
            text = self._unwrapper.unwrapped(_plain(text), len(carried))
            end = _safe_end(text)
            carried = _cut_off(text, end if len(text) - end <= _CARRY_LIMIT else len(text))
            if text:
                yield text, False
        if too_long:
            self.notes.append(f"skipped {too_long} line(s) longer than {LINE_LIMIT // MIB} MiB")
        yield carried + self._unwrapper.unwrapped(_plain(unfinished), 0), True

    def _read_after(self, head: bytearray) -> bytearray:
        text, size = bytearray(len(head) + CHUNK_SIZE), len(head)
        text[:size] = head
        try:
            # readinto1 hands over what a truncated archive held before it raises.
            while size < len(text) and (count := self._stream.readinto1(memoryview(text)[size:])):
                size += count
        except EOFError:
            self.is_cut_short = True
            self.notes.append("the gzip file is cut short; what it holds was read")
        except (gzip.BadGzipFile, zlib.error) as error:
            problem = f"damaged gzip data: {error}"
            raise InputError(problem, path=self.name, fix="compress the log again") from None
        self._has_ended = size < len(text)
        return text[:size] if self._has_ended else text


def _cut_off(text: bytearray, position: int) -> bytearray:
    tail = text[position:]
    del text[position:]
    return tail


def _plain(lines: bytearray) -> bytearray:
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return bytearray(_COLOUR.sub(b"", lines)) if b"\x1b" in lines else lines


def _line_start(text: bytearray, position: int) -> int:
    return text.rfind(b"\n", 0, position) + 1


def _safe_end(text: bytearray) -> int:
    """Where the last entry, table or block starts, since more of it may follow."""
    last_entry = text.rfind(b"| ", max(len(text) - MIB, 0))
    end = position = _line_start(text, last_entry if last_entry >= 0 else len(text))
    for _ in range(_MOST_TABLE_LINES):
        start = _line_start(text, max(position - 1, 0))
        line = text[start:position].rstrip()
        if not position or (line and not line.endswith(b"|")):
            break
        if HEADER_CELL in line:
            end = start
            break
        position = start
    for block in reversed(list(find_blocks(text))):
        if block.start < end and (end < block.end or block.ending == "open"):
            end = _line_start(text, block.start)
    return end
