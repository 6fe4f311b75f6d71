"""Writes a row for each launch, as CSV or as Parquet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model.columns import pieces
from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.times import Warmup, warmup_marks
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.model import AUTOMATIC, StepRule
from cubectl.profile.steps.selection import step_numbers

_OF_A_SETUP = (
    *("process", "device", "stream"),
    *(f"{size}_{axis}" for size in ("grid", "block") for axis in "xyz"),
    *("registers", "shared_bytes"),
)
_TYPES = {
    "run": "int32",
    "launch": "int64",
    "name": "string",
    "variant": "string",
    "duration_ns": "int64",
    "warmup": "bool",
    "timer": "string",
    "role": "string",
    "step": "int32",
    "description": "string",
    **dict.fromkeys(("start_ns", *_OF_A_SETUP), "int64"),
}

_Value = int | bool | str | None


class _Choice(NamedTuple):
    """A column that has few values."""

    values: Sequence[_Value]
    ids: NDArray[Any]


class _Numbers(NamedTuple):
    values: NDArray[np.signedinteger]
    is_null: NDArray[np.bool_] | None = None


def _setup_values(trace: Trace) -> list[Sequence[_Value]]:
    setups = trace.setups
    sizes = [*setups["grid"].T, *setups["block"].T, setups["registers"]]
    shared = zip(setups["shared_bytes"].tolist(), setups["registers"].tolist(), strict=True)
    return [
        *(setups[name].astype(np.int64).tolist() for name in ("process", "device", "stream")),
        *([size or None for size in column.tolist()] for column in sizes),
        [size if registers else None for size, registers in shared],
    ]


def _batches(
    runs: Iterable[Launches], warmup: Warmup, rule: StepRule, as_text: Callable[[str], str]
) -> Iterator[list[_Choice | _Numbers]]:
    roles = [role.name.lower() for role in Role]
    for number, run in enumerate(runs, start=1):
        marks, steps = warmup_marks(run, warmup), step_numbers(run, rule)
        names, variants, descriptions = (
            [as_text(getattr(name, field)) or None for name in run.variants]
            for field in ("kernel", "variant", "description")
        )
        setups = _setup_values(run) if isinstance(run, Trace) else []
        for part in pieces(len(marks)):
            ids, durations = run.variant_ids[part], run.durations_ns[part]
            same = np.zeros_like(ids)
            columns: list[_Choice | _Numbers] = [
                _Choice([number], same),
                _Numbers(np.arange(len(ids)) + part.start + 1),
                _Choice(names, ids),
                _Choice(variants, ids),
                _Numbers(durations, durations < 0),
                _Choice([False, True], marks[part].astype(np.int8)),
                _Choice([run.timer], same),
                _Choice(roles, same if run.roles is None else run.roles[part]),
                _Numbers(steps[part], steps[part] == 0),
                _Choice(descriptions, ids),
            ]
            if isinstance(run, Trace):
                columns.append(_Numbers(run.starts_ns[part]))
                columns += (_Choice(values, run.setup_ids[part]) for values in setups)
            yield columns + [_Choice([None], same)] * (len(_TYPES) - len(columns))


def _cell(value: _Value) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return "" if value is None else str(value).lower()


def _cells(column: _Choice | _Numbers) -> list[str]:
    """A value is quoted once, where the `csv` module would do so in each row."""
    if isinstance(column, _Choice):
        return list(np.array([*map(_cell, column.values)], object).take(column.ids).tolist())
    cells = list(map(str, column.values.tolist()))
    for at in () if column.is_null is None else np.flatnonzero(column.is_null).tolist():
        cells[at] = ""
    return cells


def write_csv(
    runs: Iterable[Launches],
    warmup: Warmup,
    stream: BinaryIO,
    as_text: Callable[[str], str],
    rule: StepRule = AUTOMATIC,
) -> None:
    """`as_text` makes a name safe for the program that opens the file."""
    stream.write(",".join(_TYPES).encode() + b"\n")
    for batch in _batches(runs, warmup, rule, as_text):
        rows = map(",".join, zip(*map(_cells, batch), strict=True))
        stream.write("\n".join(rows).encode() + b"\n")


def write_parquet(
    runs: Iterable[Launches], warmup: Warmup, stream: BinaryIO, rule: StepRule = AUTOMATIC
) -> None:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        fix = "pip install pyarrow, or use --format csv"
        raise InputError("Parquet needs pyarrow, which is not installed", fix=fix) from None

    schema = pa.schema(_TYPES.items())
    with parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
        for batch in _batches(runs, warmup, rule, str):
            arrays = [
                pa.array(column.values, kind).take(column.ids)
                if isinstance(column, _Choice)
                else pa.array(column.values, kind, mask=column.is_null)
                for column, kind in zip(batch, schema.types, strict=True)
            ]
            writer.write_batch(pa.record_batch(arrays, schema=schema))
