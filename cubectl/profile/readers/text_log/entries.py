"""Reads what follows the number in a launch's entry. A log has few distinct such texts."""

import re
from functools import lru_cache
from typing import NamedTuple

from cubectl.profile.model.launches import UNTIMED
from cubectl.profile.model.names import HASH_SUFFIX, SEPARATOR, KernelName
from cubectl.profile.readers.text_log.durations import DURATION, EXPONENTS, parse_rust_duration

# `Executing Word` could be the program's own output. It counts only in a log without times.
DOUBTFUL = -2
MAX_DIGITS = 18  # What an int64 holds.

# The start of a label: a type's name, or at level `full` its path.
KERNEL_NAME = re.compile(r"[A-Z]\w*(?: \|.*)?|\w+::.*")

_TIMED = re.compile(rf"({'|'.join(EXPONENTS)}) *\| (.+)", re.DOTALL)
_NOT_MEASURED = re.compile(r"not measured *\| (.+)", re.DOTALL)
_EXECUTING = re.compile(r"Executing ([A-Za-z_]\w*(?: \| .+)?)")
# Where a run was killed in mid-line, the next run's first entry follows on that line.
_GLUED = re.compile(rf"\| (?=[^|]{{11}})({DURATION}) +\| (.+)", re.DOTALL)


class Entry(NamedTuple):
    name: KernelName
    exponent: int = 0
    """The power of ten that turns the entry's number into nanoseconds."""
    fixed_ns: int | None = None
    """Used in place of the entry's number."""
    padding: int = 10
    """The characters between the number and the space before the next bar."""


@lru_cache(maxsize=1 << 16)
def parse_entry(rest: bytes) -> Entry | None:
    text = rest.decode(errors="replace")
    if (glued := _GLUED.search(text)) and "\n" not in text[: glued.start()]:
        nanoseconds = parse_rust_duration(glued[1])
        if nanoseconds < 10**MAX_DIGITS:
            return Entry(KernelName.parse(glued[2]), fixed_ns=nanoseconds)
    if timed := _TIMED.fullmatch(text):
        return Entry(KernelName.parse(timed[2]), EXPONENTS[timed[1]], padding=text.index("|") - 1)
    if untimed := _NOT_MEASURED.fullmatch(text):
        return Entry(KernelName.parse(untimed[1]), fixed_ns=UNTIMED)
    if executing := _EXECUTING.fullmatch(text):
        is_sure = SEPARATOR in executing[1] or HASH_SUFFIX.search(executing[1])
        return Entry(KernelName.parse(executing[1]), fixed_ns=UNTIMED if is_sure else DOUBTFUL)
    return None
