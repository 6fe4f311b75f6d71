"""Sets of CPUs as the kernel writes them: lists such as `0-2,48`, and hexadecimal masks."""

import re
from collections.abc import Iterable
from itertools import groupby

CPU_LIMIT = 1 << 16  # Eight times the most that Linux can be built for.
_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_MASK = re.compile(r"[0-9a-fA-F]{1,8}(?:,[0-9a-fA-F]{8})*")


def parse_cpu_list(text: str) -> frozenset[int]:
    """Raises ValueError."""
    ranges = []
    for part in filter(None, text.strip().split(",")):
        match = _RANGE.fullmatch(part)
        if not match or not int(match[1]) <= int(match[2] or match[1]) < CPU_LIMIT:
            raise ValueError(f"expected a list of CPUs below {CPU_LIMIT}, such as 0-7,16")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    cpus: list[int] = []
    for first, last in sorted(ranges):
        cpus += range(max(first, cpus[-1] + 1) if cpus else first, last + 1)
    return frozenset(cpus)


def parse_cpu_mask(text: str) -> frozenset[int]:
    """Raises ValueError."""
    digits = text.strip().replace(",", "")
    if not _MASK.fullmatch(text.strip()) or 4 * len(digits) > CPU_LIMIT:
        raise ValueError("expected a mask of 32-bit hexadecimal words, such as ff,000000ff")
    lowest_first = f"{int(digits, 16):b}"[::-1]
    return frozenset(bit.start() for bit in re.finditer("1", lowest_first))


def format_cpu_list(cpus: Iterable[int]) -> str:
    ranges = []
    for _, run in groupby(enumerate(sorted(cpus)), key=lambda pair: pair[1] - pair[0]):
        first, *rest = (cpu for _, cpu in run)
        ranges.append(f"{first}-{rest[-1]}" if rest else f"{first}")
    return ",".join(ranges)
