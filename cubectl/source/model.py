"""A source file as debug data names it."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cubectl.errors import InputError
from cubectl.files import MIB, read_bytes

TEXT_LIMIT = 256 * MIB  # No SPIR-V module could hold more.
MD5_PATTERN = re.compile(r"[0-9a-f]{32}")
_CHUNK = 1 << 16
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def md5_hex(data: bytes) -> str:
    # FIPS builds refuse MD5 unless told that it only names things.
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def file_md5(path: str) -> str:
    # Python's file objects would cost as much as the hash, for a file the size of a source.
    digest = hashlib.md5(usedforsecurity=False)
    descriptor = os.open(path, _READ_FLAGS)
    try:
        while chunk := os.read(descriptor, _CHUNK):
            digest.update(chunk)
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def read_text(location: Path) -> bytes:
    return read_bytes(location.absolute(), limit=TEXT_LIMIT, kind="a source file")


@dataclass(frozen=True)
class SourceFile:
    """A path, with the MD5 and the text that were compiled where those are known.

    The path is a string because its spelling counts: pathlib would drop a leading `./`.
    """

    path: str
    md5: str | None = None
    text: bytes | None = field(default=None, repr=False)

    @classmethod
    def with_text(cls, path: str, text: bytes) -> Self:
        return cls(path, md5_hex(text), text)

    @classmethod
    def parse(cls, argument: str) -> Self:
        """Read `PATH` or `PATH=MD5`."""
        path, equals, md5 = argument.rpartition("=")
        if not equals or "." in md5 or "/" in md5:
            return cls(argument)
        if not MD5_PATTERN.fullmatch(md5.strip().lower()):
            raise InputError(
                f"expected an MD5 of 32 hexadecimal digits after '=', found {md5!r}",
                path=path or None,
                fix="write PATH, or PATH=MD5 with the MD5 as md5sum prints it",
            )
        return cls(path, md5.strip().lower())
