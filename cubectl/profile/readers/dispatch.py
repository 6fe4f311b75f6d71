"""One reader for each format, chosen by what the input starts with."""

import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, BinaryIO, cast

from cubectl.errors import InputError
from cubectl.profile.model.launches import Launches
from cubectl.profile.readers.interface import Reader, Reading

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# CubeCL's log can start with anything, so it is what no other reader recognises.
_READERS = ("probe", "sqlite", "rocprof_csv", "kineto", "foreign")
HEAD_SIZE = 1 << 16
_GZIP_MAGIC = b"\x1f\x8b"


class _Rejoined(io.RawIOBase):
    """A stream with its head put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), cast(io.BufferedIOBase, rest)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


def unzipped_head(head: bytes) -> bytes:
    if head.startswith(_GZIP_MAGIC):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(head, HEAD_SIZE)
    return head


def reader_for(head: bytes) -> Reader | None:
    """None for CubeCL's log."""
    names = (f"{__package__}.{name}" for name in _READERS)
    readers = (cast(Reader, import_module(name)) for name in names)
    return next((reader for reader in readers if reader.recognises(head)), None)


def read_any(reading: Reading, on_text: Callable[[bytearray], None] | None = None) -> Launches:
    """`reading.stream` may be gzipped. `on_text` is shown each part of a text log."""
    head = reading.stream.read(HEAD_SIZE)
    stream: BinaryIO = io.BufferedReader(_Rejoined(head, reading.stream))
    reader = reader_for(unzipped_head(head))
    if reader is None:
        from cubectl.profile.readers.cubecl_log import read

        return read(replace(reading, stream=stream), on_text)
    if is_gzipped := head.startswith(_GZIP_MAGIC):
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
    try:
        return reader.read(replace(reading, stream=stream, is_gzipped=is_gzipped))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        problem = f"damaged gzip data: {error}"
        raise InputError(problem, path=reading.name, fix="compress it again") from None


def read_launches(stream: BinaryIO, name: str = "<input>") -> Launches:
    """Read a probe's records, another profiler's trace or CubeCL's log, plain or gzipped."""
    return read_any(Reading(stream, name))
