"""The hooks' rows as the model has them, with the ids of all processes in one range."""

from typing import Any, NamedTuple

import numpy as np

from cubectl.profile.model import pipeline
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.pipeline import Change, Doing
from cubectl.profile.model.trace import Table
from cubectl.profile.readers.hooks.records import Kind

KINDS = {
    "tasks": (Kind.TASK, pipeline.TASK),
    "launches": (Kind.LAUNCH, pipeline.LAUNCH),
    "blocks": (Kind.BLOCK, pipeline.BLOCK),
    "spans": (Kind.SPAN, pipeline.SPAN),
    "buffers": (Kind.BUFFER, pipeline.BUFFER),
    "nodes": (Kind.NODE, pipeline.NODE),
    "costs": (Kind.COST, pipeline.COST),
    "operands": (Kind.OPERANDS, pipeline.OPERANDS),
}
_THREAD = (1 << 24) - 1
_TOP_BIT, _WORK, _TRIAL = 31, 24, 28
# Buffers and tensors of a later process get ids from so far on.
_IDS_IN_A_PROCESS = 1 << 48


class Numbering(NamedTuple):
    """Where a process's own numbers begin. Thread 0 and cause 0 stay "none"."""

    process: int
    first_thread: int
    threads: int
    first_cause: int
    causes: int

    def thread(self, column: Any) -> Any:
        own = column & _THREAD
        return np.where((own > 0) & (own <= self.threads), own + self.first_thread, 0)

    def cause(self, column: Any) -> Any:
        return np.where((column > 0) & (column < self.causes), column + self.first_cause, 0)


def converted(name: str, rows: Table, numbering: Numbering) -> Table:
    """In the order of `rows`."""
    table = np.zeros(len(rows), KINDS[name][1])
    given, wanted = set(rows.dtype.names or ()), set(table.dtype.names or ())
    for field in given & wanted:
        is_thread = field in ("thread", "asker")
        renumber = numbering.thread if is_thread else numbering.cause if field == "cause" else None
        table[field] = renumber(rows[field]) if renumber else rows[field]
    if "ticket" in given:
        table["sender"] = numbering.thread(rows["ticket"])
        table["is_trial"] = rows["ticket"] >> _TRIAL & 1
        # A task that was sent before the window opened has no time.
        table["sent"] = np.where(rows["sent"] > 0, rows["sent"], rows["start"])
    if name == "tasks":
        table["work"] = rows["ticket"] >> _WORK & 0xF
    elif name in ("blocks", "nodes"):
        table["unfinished" if name == "blocks" else "used_up"] = rows["thread"] >> _TOP_BIT
    elif name == "spans":
        _name_servers(table)
    elif name == "buffers":
        table["buffer"] += numbering.process * _IDS_IN_A_PROCESS
        is_parameters = (table["change"] == Change.PARAMETER) & (table["value"] > 0)
        has_tensor = np.isin(table["change"], (Change.WRITTEN, Change.VIEWED)) | is_parameters
        table["value"][has_tensor] += numbering.process * _IDS_IN_A_PROCESS
    return table


def _name_servers(spans: Table) -> None:
    """A wait names a queue by its address, as do the batches of the thread that serves it."""
    is_batch = spans["doing"] == Doing.BATCH
    servers = dict(np.unique(spans[is_batch][["value", "thread"]]).tolist())
    names_queue = is_batch | np.isin(
        spans["doing"], (Doing.WAITING_FOR_ROOM, Doing.WAITING_FOR_REPLY)
    )
    queues, ids = np.unique(spans["value"][names_queue], return_inverse=True)
    spans["value"][names_queue] = np.array([servers.get(q, 0) for q in queues.tolist()], int)[ids]


def in_order(name: str, parts: list[Table]) -> Table:
    table = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, KINDS[name][1]), *parts])
    times = table[(table.dtype.names or ("",))[0]]
    return table[np.argsort(times, kind="stable")] if (times[1:] < times[:-1]).any() else table


def holding(spans: Table, span_threads: Any, moments: Integers, threads: Any) -> Integers:
    """For each moment, the row of its thread that holds it, or -1. A thread's rows lie apart."""
    found = np.full(len(moments), -1, np.int64)
    for thread in np.unique(span_threads).tolist():
        rows, own = np.flatnonzero(span_threads == thread), np.flatnonzero(threads == thread)
        rows = rows[np.argsort(spans["start"][rows], kind="stable")]
        at = np.searchsorted(spans["start"][rows], moments[own], side="right") - 1
        is_held = (at >= 0) & (moments[own] <= spans["end"][rows][at])
        found[own[is_held]] = rows[at[is_held]]
    return found
