"""Cuts a log into chunks of plain lines that can each be read on their own."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO, cast

from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.profile.blocks import find_blocks
from cubectl.profile.table_reader import HEADER_CELL

LINE_LIMIT = 16 * MIB
CHUNK_SIZE = 4 * MIB
_CARRY_LIMIT = 16 * MIB
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")
_GZIP_MAGIC = b"\x1f\x8b"


class Chunks:
    """Iterates over `(text, is_last)`. No entry, table or compilation block spans two chunks."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        self._borrowed: io.BufferedReader | None = None
        if not isinstance(stream, io.BufferedReader):
            stream = self._borrowed = io.BufferedReader(cast(io.RawIOBase, stream))
        self.head = stream.peek(2)[:2]
        self._stream = gzip.GzipFile(fileobj=stream) if self.head == _GZIP_MAGIC else stream

    def __iter__(self) -> Iterator[tuple[bytes, bool]]:
        try:
            carried = b""
            for pieces in self._whole_lines():
                text = _plain(b"".join([carried, *pieces]))
                end = _safe_end(text)
                if len(text) - end > _CARRY_LIMIT:
                    end = text.rfind(b"\n") + 1
                if end:
                    yield text[:end], False
                carried = text[end:]
            yield carried, True
        finally:
            if self._borrowed:
                self._borrowed.detach()  # Or it would close the caller's stream.

    def _whole_lines(self) -> Iterator[Sequence[bytes | memoryview]]:
        pieces: list[bytes] = []
        size = unfinished = too_long = 0
        for piece in self._pieces():
            line_end = piece.find(b"\n")
            if unfinished + (len(piece) if line_end < 0 else line_end) > LINE_LIMIT:
                if unfinished <= LINE_LIMIT:
                    too_long += 1
                    pieces, size = [b"".join(pieces)[: size - unfinished]], size - unfinished
                if line_end < 0:
                    unfinished = LINE_LIMIT + 1
                    continue
                piece = piece[line_end:]
            unfinished = len(piece) - piece.rfind(b"\n") - 1 + (unfinished if line_end < 0 else 0)
            size += len(piece)
            if size >= CHUNK_SIZE and line_end >= 0:
                cut = len(piece) - unfinished
                yield [*pieces, memoryview(piece)[:cut]]
                pieces, size = [piece[cut:]], unfinished
            else:
                pieces.append(piece)
        if too_long:
            self.notes.append(f"skipped {too_long} line(s) longer than {LINE_LIMIT // MIB} MiB")
        yield pieces

    def _pieces(self) -> Iterator[bytes]:
        try:
            # read1 hands over what a truncated archive held before it raises.
            while piece := self._stream.read1(CHUNK_SIZE):
                yield piece
        except EOFError:
            self.notes.append("the gzip file is cut short; what it holds was read")
        except (gzip.BadGzipFile, zlib.error) as error:
            problem = f"damaged gzip data: {error}"
            raise InputError(problem, path=self.name, fix="compress the log again") from None


def _plain(lines: bytes) -> bytes:
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _COLOUR.sub(b"", lines) if b"\x1b" in lines else lines


def _line_start(text: bytes, position: int) -> int:
    return text.rfind(b"\n", 0, position) + 1


def _safe_end(text: bytes) -> int:
    """Where the last entry, table or block starts, since more of it may follow."""
    last_entry = text.rfind(b"| ", max(len(text) - MIB, 0))
    end = position = _line_start(text, last_entry if last_entry >= 0 else len(text))
    while position > 0:
        start = _line_start(text, position - 1)
        line = text[start:position].rstrip()
        if line and not line.endswith(b"|"):
            break
        if HEADER_CELL in line:
            end = start
            break
        position = start
    for block in reversed(list(find_blocks(text))):
        if block.start < end and (end < block.end or block.ending == "open"):
            end = _line_start(text, block.start)
    return end
