"""Finds the launches, tables and compilations in one chunk of a log."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.identity import Known
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.names import HASH_SUFFIX, KernelName, short_name
from cubectl.profile.model.table_row import Row
from cubectl.profile.readers.text_log.blocks import find_blocks, known_from
from cubectl.profile.readers.text_log.entries import KERNEL_NAME, MAX_DIGITS, Entry, parse_entry
from cubectl.profile.readers.text_log.lines import Lines
from cubectl.profile.readers.text_log.table_reader import read_tables

Mask = NDArray[np.bool_]

# An entry may follow a logger's prefix, or the program's own output.
_ENTRY = re.compile(rb"\| [0-9][0-9.]*[^ |]{0,3}s *\| |\| not measured *\| |Executing ")
_ENTRY_END = re.compile(rb"^\s*[)}\]] CubeCount ")
_MESSAGES = (b"[Compiling kernel] ", b"Fastest result ")
_MESSAGE = re.compile(b"|".join(map(re.escape, _MESSAGES)))
_TIME_WIDTH = 10
_MANY_LINES = 1000  # From here on, a look at the whole chunk costs less than one at each.
_POWERS_OF_TEN = 10 ** np.arange(10, dtype=np.int64)


@dataclass
class Scan:
    """Positions are counts of the chunk's earlier launches; line numbers start at 0."""

    line_count: int
    text: bytearray = field(default_factory=bytearray)
    """Kept only if the chunk has no launch."""
    ends_in_fragment: bool = False
    names: list[KernelName | None] = field(default_factory=list)
    name_ids: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    durations_ns: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    launch_lines: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    tables: list[tuple[int, list[Row]]] = field(default_factory=list)
    compilations: list[tuple[int, Known | None]] = field(default_factory=list)
    decisions: list[int] = field(default_factory=list)
    unreadable_lines: list[int] = field(default_factory=list)
    unclosed_block_line: int | None = None

    def position(self, line: int) -> int:
        return int(np.searchsorted(self.launch_lines, line))


def scan_chunk(text: bytearray, is_last: bool) -> Scan:
    lines = Lines(text)
    scan = Scan(line_count=len(lines) - 1)
    visible, compiled = _outside_blocks(lines, is_last, scan)
    in_table = visible & (lines.last_bytes == ord("|"))
    visible &= ~in_table

    # Nearly every entry starts its line, which is far quicker to test than to search for.
    first, second, third = lines.columns(lines.starts, 4)[:3]
    leads = (first == ord("|")) & (second == ord(" ")) & (third - np.uint8(ord("0")) < 10)
    columns = np.where(visible & leads, 0, -1)
    others = np.flatnonzero(visible & ~leads)
    columns[others] = lines.search(others, _ENTRY)
    others = others[columns[others] < 0]
    _read_launches(lines, columns, others, scan)

    decided = []
    if len(others) > _MANY_LINES and not any(message in text for message in _MESSAGES):
        others = others[:0]
    for number, line in lines.numbered(others[lines.search(others, _MESSAGE) >= 0]):
        _, is_compilation, path = line.decode(errors="replace").partition("[Compiling kernel] ")
        if is_compilation:
            compiled.append((number, Known(short_name(path))))
        else:
            decided.append(number)
    scan.decisions = [scan.position(line) for line in decided]
    tables, stray_rows = read_tables(lines.numbered(np.flatnonzero(in_table)))
    scan.tables = [(scan.position(table.line), table.rows) for table in tables]
    scan.compilations = [(scan.position(line), name) for line, name in compiled]
    scan.unreadable_lines += stray_rows
    if not len(scan.launch_lines):
        scan.text = text
    last = scan.line_count
    if is_last and visible[last] and first[last] == ord("|") and last not in scan.launch_lines[-1:]:
        scan.ends_in_fragment = True
        scan.unreadable_lines = [line for line in scan.unreadable_lines if line != last]
    return scan


def _outside_blocks(
    lines: Lines, is_last: bool, scan: Scan
) -> tuple[Mask, list[tuple[int, Known | None]]]:
    visible = lines.ends > lines.starts
    compiled = []
    for block in find_blocks(lines.text):
        first = lines.line_at(block.start)
        compiled.append((first, known_from(lines.text, block)))
        if block.ending == "open" and is_last:
            scan.unclosed_block_line = first
        if block.ending == "closed" or scan.unclosed_block_line is not None:
            visible[first : lines.line_at(block.end) + 1] = False
    return visible, compiled


def _read_launches(lines: Lines, columns: Integers, others: Integers, scan: Scan) -> None:
    numbers = np.flatnonzero(columns >= 0)
    if not len(numbers):
        return
    starts = (lines.starts + columns).take(numbers)
    has_bar = lines.bytes.take(starts) == ord("|")
    starts += 2 * has_bar
    digits, whole_digits, length = lines.numbers(starts)
    starts += length
    texts, ids = lines.distinct(starts, _entry_ends(lines, numbers, others))

    entries = [parse_entry(text) for text in texts]
    known = [entry or _UNKNOWN for entry in entries]
    exponents = np.array([entry.exponent for entry in known], np.int8).take(ids)
    shifts = exponents - np.maximum(length - whole_digits - 1, 0)
    is_valid = (shifts >= 0) & (whole_digits > 0) & (whole_digits + exponents <= MAX_DIGITS)
    durations = digits * _POWERS_OF_TEN.take(shifts, mode="clip")
    if any(entry.fixed_ns is not None for entry in known):
        is_fixed = np.array([entry.fixed_ns is not None for entry in known])[ids]
        fixed = np.array([entry.fixed_ns or 0 for entry in known])[ids]
        durations = np.where(is_fixed, fixed, durations)
        is_valid |= is_fixed
    if None in entries:
        is_valid &= np.array([entry is not None for entry in entries])[ids]
    is_foreign = _is_the_program_s_own(entries, ids, length, columns.take(numbers) == 0) & has_bar
    has_bar &= ~is_foreign
    is_valid &= ~is_foreign

    scan.names = [entry and entry.name for entry in entries]
    kept = slice(None) if is_valid.all() else is_valid
    scan.name_ids, scan.durations_ns, scan.launch_lines = ids[kept], durations[kept], numbers[kept]
    scan.unreadable_lines += numbers[has_bar & ~is_valid].tolist()


def _is_the_program_s_own(
    entries: list[Entry | None], ids: Integers, digits: NDArray[np.int8], leads: Mask
) -> Mask:
    """Such as `epoch 1 | 94.1ms | loss 0.3`. CubeCL's entry starts its line, pads its time to
    ten characters and names a Rust type. Two of the three have to hold."""
    names = [entry.name.logged if entry else "Damaged" for entry in entries]
    is_type = np.array([bool(KERNEL_NAME.fullmatch(name)) for name in names])
    if is_type.all() and leads.all():
        return ~leads
    padding = np.array([entry.padding if entry else _TIME_WIDTH for entry in entries]).take(ids)
    is_padded = digits + padding >= _TIME_WIDTH
    is_entry: Mask = np.sum([leads, is_padded, is_type.take(ids)], axis=0) >= 2
    if leads.any():
        # A long time needs no padding, so among plain entries that proves nothing.
        seen = {names[number] for number in np.unique(ids[leads])}
        is_sure = [name in seen or bool(HASH_SUFFIX.search(name)) for name in names]
        is_entry &= leads | np.array(is_sure).take(ids) | (padding > len("ms"))
    return ~is_entry


_UNKNOWN = Entry(KernelName("", "", ""))


def _entry_ends(lines: Lines, numbers: Integers, others: Integers) -> Integers:
    """At level `full` an entry goes on to the line that closes its arguments."""
    ends = lines.ends.take(numbers)
    last = lines.last_bytes.take(numbers)
    opening = np.flatnonzero((last == ord("{")) | (last == ord("(")) | (last == ord("[")))
    if len(opening):
        closers = np.append(others[lines.search(others, _ENTRY_END) >= 0], len(lines))
        closer = closers[np.searchsorted(closers, numbers[opening])]
        is_closed = closer < np.append(numbers, len(lines))[opening + 1]
        ends[opening[is_closed]] = lines.starts[closer[is_closed]]
    return ends
