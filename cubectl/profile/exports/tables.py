"""Writes a row for each launch, as CSV or as Parquet."""

from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.times import Warmup, warmup_marks
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.model import AUTOMATIC, StepRule
from cubectl.profile.steps.selection import step_numbers

_BATCH = 1 << 16
_OF_A_TRACE = (
    *("start_ns", "process", "device", "stream"),
    *(f"{size}_{axis}" for size in ("grid", "block") for axis in "xyz"),
    *("registers", "shared_bytes"),
)
_SCHEMA = pa.schema(
    [
        ("run", pa.int32()),
        ("launch", pa.int64()),
        ("name", pa.string()),
        ("variant", pa.string()),
        ("duration_ns", pa.int64()),
        ("warmup", pa.bool_()),
        ("timer", pa.string()),
        ("role", pa.string()),
        ("step", pa.int32()),
        ("description", pa.string()),
        *((name, pa.int64()) for name in _OF_A_TRACE),
    ]
)


def _trace_columns(trace: Trace, part: slice) -> list[pa.Array]:
    setups = trace.setups[trace.setup_ids[part]]
    places = [setups[name].astype(np.int64) for name in ("process", "device", "stream")]
    sizes = [*setups["grid"].T, *setups["block"].T, setups["registers"]]
    return [
        *map(pa.array, [trace.starts_ns[part], *places]),
        *(pa.array(size.astype(np.int64), mask=size == 0) for size in sizes),
        pa.array(setups["shared_bytes"].astype(np.int64), mask=setups["registers"] == 0),
    ]


def _batches(
    runs: Iterable[Launches], warmup: Warmup, rule: StepRule, as_text: Callable[[str], str]
) -> Iterator[pa.RecordBatch]:
    roles = pa.array([role.name.lower() for role in Role])
    for number, run in enumerate(runs, start=1):
        marks, steps = warmup_marks(run, warmup), step_numbers(run, rule)
        names, variants, descriptions = (
            pa.array([as_text(getattr(name, field)) or None for name in run.variants], pa.string())
            for field in ("kernel", "variant", "description")
        )
        for start in range(0, len(marks), _BATCH):
            part = slice(start, start + _BATCH)
            ids, durations = run.variant_ids[part], run.durations_ns[part]
            columns = [
                np.full(len(ids), number, np.int32),
                np.arange(len(ids)) + start + 1,
                names.take(ids),
                variants.take(ids),
                pa.array(durations, mask=durations < 0),
                marks[part],
                pa.repeat(run.timer, len(ids)),
                roles.take(np.zeros_like(ids) if run.roles is None else run.roles[part]),
                pa.array(steps[part], mask=steps[part] == 0),
                descriptions.take(ids),
            ]
            if isinstance(run, Trace):
                columns += _trace_columns(run, part)
            else:
                columns += [pa.nulls(len(ids), pa.int64())] * len(_OF_A_TRACE)
            yield pa.record_batch(columns, schema=_SCHEMA)


def write_csv(
    runs: Iterable[Launches],
    warmup: Warmup,
    stream: BinaryIO,
    as_text: Callable[[str], str],
    rule: StepRule = AUTOMATIC,
) -> None:
    """`as_text` makes a name safe for the program that opens the file."""
    from pyarrow import csv

    stream.write(",".join(_SCHEMA.names).encode() + b"\n")
    for batch in _batches(runs, warmup, rule, as_text):
        csv.write_csv(batch, stream, csv.WriteOptions(include_header=False))


def write_parquet(
    runs: Iterable[Launches], warmup: Warmup, stream: BinaryIO, rule: StepRule = AUTOMATIC
) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(stream, _SCHEMA, compression="zstd") as writer:
        for batch in _batches(runs, warmup, rule, str):
            writer.write_batch(batch)
