"""The names in a source cache: `<cache>/<tree>/<path>`, as CubeCL writes them."""

import os
import re
from collections.abc import Mapping

from cubectl.source.model import md5_hex

_SEPARATOR = re.compile(r"[\\/]" if os.name == "nt" else "/")
# CubeCL writes FILE.PID.tmp and renames it to FILE.
TEMPORARY_SUFFIX = re.compile(r"(?<=[^/])\.[0-9]+\.tmp\Z")


def segments(path: str) -> list[str]:
    """The parts of `path` as they are spelled, empty ones and `.` included."""
    return _SEPARATOR.split(path)


def is_under(path: str) -> bool:
    """Whether CubeCL would cache `path`: Rust sees only plain names in it, and at least one.

    Rust drops `.` and doubled slashes inside a path, but not at its start.
    """
    parts = segments(path)
    return parts[0] not in ("", ".") and ".." not in parts and not os.path.splitdrive(path)[0]


def path_order(path: str) -> bytes:
    """The key that sorts paths as Rust sorts strings."""
    return path.encode(errors="surrogateescape")


def tree_name(md5s: Mapping[str, str]) -> str:
    """The folder name for files with these MD5s, by path."""
    lines = [path_order(f"{path}\0{md5}\n") for path, md5 in md5s.items()]
    return md5_hex(b"".join(sorted(lines)))
