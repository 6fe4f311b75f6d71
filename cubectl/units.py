"""Durations, sizes and shares as people type and read them."""

import re
from collections.abc import Mapping
from decimal import Decimal

_SECOND = 10**9
_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "min": 60 * _SECOND,
    "h": 3600 * _SECOND,
    "d": 86_400 * _SECOND,
    "w": 7 * 86_400 * _SECOND,
}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}
_QUANTITY = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})\s*(\D*)")


def _quantity(text: str, units: Mapping[str, int], expected: str) -> int:
    # casefold() turns the micro sign into the Greek letter.
    match = _QUANTITY.fullmatch(text.strip().casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    if not match or match[2] not in units:
        raise ValueError(f"expected {expected}")
    return round(Decimal(match[1]) * units[match[2]])


def parse_duration(text: str) -> int:
    """Nanoseconds in `2ms`, `1.5 µs` or `30d`. Raises ValueError."""
    return _quantity(text, _NANOSECONDS, "a duration with its unit, such as 250us, 2ms, 1.5s or 7d")


def parse_size(text: str) -> int:
    """Bytes in `512`, `2MB` (base 1000), `2M` or `2MiB` (base 1024). Raises ValueError."""
    return _quantity(text, _BYTES, "a size such as 4096, 64KiB or 2GB")


def format_duration(nanoseconds: float) -> str:
    """Three significant digits in the largest unit that gives at least 1."""
    for unit, scale in (("s", _SECOND), ("ms", 10**6), ("µs", 10**3)):
        value = nanoseconds / scale
        if abs(value) >= 0.9995:
            decimals = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
            return f"{value:.{decimals}f}{unit}"
    return f"{nanoseconds:.0f}ns"


def format_size(size: int) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(size) >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """`1 launch`, `1,200 launches`."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
