"""Reads rocprofv3's kernel_trace.csv, with the copies and HIP calls in the files beside it."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

from cubectl.errors import InputError
from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.trace_builder import (
    BAD_VALUE,
    NO_LINK,
    Setup,
    TraceBuilder,
    Triple,
    copy_kind,
    cubes,
)

_Row = Mapping[str, str]

_KERNELS = "kernel_trace.csv"
_DISPATCH = "KERNEL_DISPATCH"
_NEEDED = (b"kernel_name", b"start_timestamp", b"end_timestamp")
_FIX = "use the file as rocprofv3 wrote it: a spreadsheet rounds its times"
_WHY_EMPTY = ("it has a header and no dispatch", "check that the program uses the GPU")
_ROWS_BETWEEN_REPORTS = 1 << 14


def recognises(head: bytes) -> bool:
    """A file of counters has these columns too, but a row for each counter of a dispatch."""
    header = re.search(rb"(?m)^.{0,2000}kernel_name.*", lowered := head.lower())
    is_whole = header is not None and all(name in header[0] for name in _NEEDED)
    return is_whole and b"counter_name" not in lowered


def read(reading: Reading) -> Trace:
    files = _Files(reading.on_progress)
    files.read(reading.stream, reading.name, "kernel_name", files.add_launch)
    if reading.path and _KERNELS in reading.path.name:
        prefix = reading.path.name.partition(_KERNELS)[0]
        for name, column, add in (
            ("memory_copy_trace.csv", "direction", files.add_copy),
            ("hip_api_trace.csv", "function", files.add_call),
            ("marker_api_trace.csv", "function", files.add_range),
        ):
            beside = [reading.path.with_name(prefix + name + ending) for ending in ("", ".gz")]
            if path := next(filter(Path.is_file, beside), None):
                with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
                    files.read(cast(BinaryIO, stream), str(path), column, add)
    try:
        return files.builder.finish(reading, "rocprof", _WHY_EMPTY)
    except BAD_VALUE as error:
        raise InputError(f"damaged: {error}", path=reading.name, fix=_FIX) from None


def _number(row: _Row, *columns: str) -> int:
    """From the first of `columns` that this release of ROCm has."""
    column = next((column for column in columns if column in row), None)
    if column is None:
        return 0
    if not (digits := row[column]).isdecimal():
        raise ValueError(f"{column} is {row[column]!r}, not a whole number")
    return int(digits)


def _agent(row: _Row, column: str) -> int:
    """`1`, `Agent 1` or `GPU 1`, as the release and --agent-index have it."""
    return _number({column: re.sub(r"(?i)\A(?:agent|[cg]pu) *", "", row.get(column, "0"))}, column)


def _link(row: _Row) -> int:
    return _number(row, "correlation_id") or NO_LINK


def _triple(row: _Row, column: str) -> Triple:
    return _number(row, f"{column}_x"), _number(row, f"{column}_y"), _number(row, f"{column}_z")


def _span(row: _Row) -> tuple[int, int]:
    return _number(row, "start_timestamp"), _number(row, "end_timestamp")


class _Files:
    def __init__(self, on_progress: Callable[[], object]) -> None:
        self.builder = TraceBuilder()
        self._on_progress = on_progress

    def read(self, stream: BinaryIO, name: str, column: str, add: Callable[[_Row], None]) -> None:
        """The header is the first line that has `column`."""
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")
        headers = ((at, line) for at, line in enumerate(text) if column in line.lower())
        above, header = next(headers, (0, ""))
        rows = csv.reader(
            chain([header], text),
            delimiter=max(",;\t", key=header.count),
            skipinitialspace=True,
            strict=True,
        )
        try:
            columns = [cell.strip().lower() for cell in next(rows)]
            for row in rows:
                cells = list(map(str.strip, row))
                if not any(cells) or [cell.lower() for cell in cells[:2]] == columns[:2]:
                    continue
                if len(cells) < len(columns) or any(cells[len(columns) :]):
                    raise ValueError(f"{len(cells)} cells under a header of {len(columns)}")
                add(dict(zip(columns, cells, strict=False)))
                if not rows.line_num % _ROWS_BETWEEN_REPORTS:
                    self._on_progress()
        except (csv.Error, KeyError, *BAD_VALUE) as error:
            problem = f"no column {error}" if isinstance(error, KeyError) else f"damaged: {error}"
            raise InputError(problem, path=name, line=above + rows.line_num, fix=_FIX) from None

    def add_launch(self, row: _Row) -> None:
        if row.get("kind", _DISPATCH).upper() != _DISPATCH or not row["kernel_name"]:
            raise ValueError("this row is not the dispatch of a named kernel")
        block = _triple(row, "workgroup_size")
        setup = Setup(
            process=0,
            device=_agent(row, "agent_id"),
            stream=_number(row, "stream_id", "queue_id"),
            grid=cubes(_triple(row, "grid_size"), block),
            block=block,
            registers=_number(row, "vgpr_count"),
            shared_bytes=_number(row, "lds_block_size", "group_segment_size"),
        )
        name = row["kernel_name"].removesuffix(".kd")
        self.builder.add_launch(name, *_span(row), setup, _link(row))

    def add_copy(self, row: _Row) -> None:
        kind = copy_kind(row["direction"])
        source, target = _agent(row, "source_agent_id"), _agent(row, "destination_agent_id")
        if kind == CopyKind.WITHIN_DEVICE and source != target:
            kind = CopyKind.BETWEEN_DEVICES
        place = Setup(
            0, target if kind == CopyKind.TO_DEVICE else source, _number(row, "stream_id")
        )
        size = _number(row, "bytes", "size") or -1
        self.builder.add_copy(kind, _span(row), size, place, _link(row))

    def add_call(self, row: _Row) -> None:
        thread = 0, _number(row, "thread_id")
        self.builder.add_call(row["function"], _span(row), thread, _link(row))

    def add_range(self, row: _Row) -> None:
        self.builder.add_range(row["function"], _span(row), (0, _number(row, "thread_id")))
