"""Reads the reports of CubeCL's memory log."""

import re
from dataclasses import dataclass

from cubectl.units import parse_size

_SIZE = rb"([0-9]{1,20}(?:\.[0-9]{1,9})? [KMGT]?B)"
_REPORT = re.compile(
    rb"Number of allocations: ([0-9]{1,18})\s+Bytes in use: %s\s+"
    rb"Bytes used for padding: %s\s+Total bytes reserved: %s" % (_SIZE, _SIZE, _SIZE)
)


@dataclass(frozen=True)
class MemoryReport:
    """CubeCL's pools when they took a new page. It logs sizes to about three digits."""

    allocations: int
    in_use_bytes: int
    padding_bytes: int
    reserved_bytes: int


def memory_reports_in(text: bytearray) -> list[MemoryReport]:
    return [
        MemoryReport(int(count), *(parse_size(size.decode()) for size in sizes))
        for count, *sizes in _REPORT.findall(text)
    ]


def decimal_size(size: int) -> str:
    """As CubeCL writes it."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("KB", 10**3)):
        if size >= scale:
            return f"{size / scale:.2f} {unit}"
    return f"{size} B"
