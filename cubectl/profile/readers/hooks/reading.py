"""Adds to a probe's trace what the hooks recorded in the same run."""

import gzip
import zlib
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.model.launches import Role
from cubectl.profile.model.origins import Attributed, Cause
from cubectl.profile.model.pipeline import Build, Crate, Hooks, Thread
from cubectl.profile.model.trace import HostWork, Table, Trace
from cubectl.profile.readers.hooks.causes import Causes
from cubectl.profile.readers.hooks.joining import joined
from cubectl.profile.readers.hooks.records import (
    DEFINITIONS,
    Kind,
    ProcessKey,
    Records,
    read_records,
)
from cubectl.profile.readers.hooks.stacks_file import Program
from cubectl.profile.readers.hooks.stepping import ends_of_steps, steps_of
from cubectl.profile.readers.hooks.tables import KINDS, Numbering, converted, holding, in_order

_FIRST_READ = (*DEFINITIONS, Kind.LAUNCH, Kind.SUBMITTED, Kind.BLOCK, Kind.SPAN)


@dataclass(frozen=True)
class _Process:
    key: ProcessKey
    records: Records
    causes: Causes
    numbering: Numbering
    threads: Sequence[Thread]


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A run's file, which may have been gzipped."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"damaged records: {error}", path=path, fix="record again") from None


def with_origins(
    trace: Trace, path: Path, programs: Sequence[Program], *, is_window: bool = False
) -> Attributed:
    """`path` is the hooks' file, which is opened again for each table that is used later."""

    def records_of(kinds: Collection[Kind]) -> dict[ProcessKey, Records]:
        with opened(path) as stream:
            return read_records(stream, str(path), kinds)

    def read(table: str) -> Table:
        kind = KINDS[table][0]
        found = records_of([kind])
        parts = [converted(table, found[p.key].take(kind), p.numbering) for p in processes]
        return in_order(table, parts)

    @cache
    def cause(number: int) -> Cause:
        if not number or not processes:
            return ()
        process = processes[bisect_left(first_causes, number) - 1]
        return process.causes(number - process.numbering.first_cause)

    by_process = {key: program for program in programs for key in program.processes}
    processes = _numbered(records_of(_FIRST_READ), by_process)
    first_causes = [process.numbering.first_cause for process in processes]
    launches, rows, counts_flops = _joined_launches(trace, processes)
    spans = [converted("spans", p.records.take(Kind.SPAN), p.numbering) for p in processes]
    hooks = Hooks(
        threads=(Thread(0, 0, "unknown"), *(one for p in processes for one in p.threads)),
        builds={p.key[0]: _build(by_process[p.key]) for p in processes},
        launches=launches,
        spans=in_order("spans", spans),
        read=read,
    )
    cause_ids = np.append(launches["cause"], np.int32(0))[rows]
    shared: dict[str, Any] = {field.name: getattr(trace, field.name) for field in fields(Trace)}
    shared["roles"] = _roles(trace, launches, rows)
    return Attributed(
        **shared,
        cause=cause,
        cause_ids=cause_ids,
        counts_flops=counts_flops,
        step_ids=_step_ids(trace, hooks, rows, cause_ids, cause, is_window),
        hooks=hooks,
        hook_rows=rows,
    )


def _numbered(
    found: dict[ProcessKey, Records], programs: dict[ProcessKey, Program]
) -> list[_Process]:
    processes: list[_Process] = []
    first_thread = first_cause = 0
    for key, records in found.items():
        if key in programs:
            causes = Causes(records, programs[key])
            # A thread's first word is its index, which counts up, and the system's id.
            words = sorted(records.named[Kind.THREAD], key=lambda word: word & 0xFFFFFFFF)
            threads = [Thread(key[0], w >> 32, records.text(Kind.THREAD, w)) for w in words]
            numbering = Numbering(
                len(processes), first_thread, len(threads), first_cause, causes.count
            )
            processes.append(_Process(key, records, causes, numbering, threads))
            first_thread, first_cause = first_thread + len(threads), first_cause + causes.count
    return processes


def _build(program: Program) -> Build:
    crates = {n: Crate(c.version, c.opt_level, c.features) for n, c in program.crates.items()}
    return Build(program.package, crates)


def _joined_launches(trace: Trace, processes: Sequence[_Process]) -> tuple[Table, Any, Any]:
    """The hooks' launches; and for each of the trace's, its row and whether it counts FLOPs."""
    rows = np.full(len(trace.variant_ids), -1, np.int32)
    counts_flops = np.zeros(len(rows), np.bool_)
    parts: list[Table] = []
    loads = trace.host[trace.host["kind"] == HostWork.COMPILING]
    for process in processes:
        records, seen = process.records, process.records.take(Kind.LAUNCH)
        system_ids = np.array([0, *(thread.id for thread in process.threads)], np.int64)
        timed, own_rows = joined(
            trace,
            process.key[0],
            seen,
            records.take(Kind.SUBMITTED),
            system_ids,
            lambda text, records=records: records.text(Kind.TEXT, text),  # type: ignore[misc]
        )
        launches = converted("launches", seen, process.numbering)
        # A kernel from the compilation cache skips the hook, but takes milliseconds to load.
        launchers = system_ids.take(seen["thread"], mode="clip")
        at = holding(seen, launchers, loads["start"], loads["thread"])
        launches["compiled"][at[at >= 0]] = True
        del seen
        blocks = converted("blocks", records.take(Kind.BLOCK), process.numbering)
        rows[timed] = own_rows + sum(map(len, parts))
        counts_flops[timed] = _take_blocks(launches, blocks)[own_rows]
        parts.append(launches)
    launches = parts[0] if len(parts) == 1 else np.concatenate([in_order("launches", []), *parts])
    if (launches["start"][1:] < launches["start"][:-1]).any():
        order = np.argsort(launches["start"], kind="stable")
        launches, rows = launches[order], np.append(np.argsort(order), -1).astype(np.int32)[rows]
    return launches, rows, counts_flops


def _take_blocks(launches: Table, blocks: Table) -> Any:
    """Gives launches their blocks' causes and times. Returns which are the first of a block."""
    at = holding(blocks, blocks["thread"], launches["sent"], launches["sender"])
    launches["asked"], launches["asker"] = launches["sent"], launches["sender"]
    held = np.flatnonzero(at >= 0)
    held = held[blocks["asked"][at[held]] > 0]
    for field in ("cause", "asked", "asker"):
        launches[field][held] = blocks[field][at[held]]
    held = held[~launches["is_trial"][held] & ~blocks["unfinished"][at[held]]]
    is_first = np.zeros(len(launches), np.bool_)
    is_first[held[np.unique(at[held], return_index=True)[1]]] = True
    return is_first


def _roles(trace: Trace, launches: Table, rows: Any) -> Any:
    """The hooks see autotune begin and end, so its trials need no guess."""
    roles = np.zeros(len(rows), np.int8) if trace.roles is None else trace.roles.copy()
    is_open = (rows >= 0) & (roles <= Role.TRIAL)
    roles[is_open] = np.where(launches["is_trial"][rows[is_open]], Role.TRIAL, Role.PROGRAM)
    return roles if roles.any() else None


def _step_ids(
    trace: Trace,
    hooks: Hooks,
    rows: Any,
    cause_ids: Any,
    cause: Callable[[int], Cause],
    is_window: bool,
) -> Any:
    steps = np.full(len(rows), -1, np.int32)
    processes = np.array([thread.process for thread in hooks.threads])
    for process in hooks.builds if len(hooks.launches) else ():
        own = np.flatnonzero((trace.setups["process"] == process)[trace.setup_ids])
        ends = ends_of_steps(hooks, processes == process, cause)
        if len(ends) and len(own):
            steps[own] = steps_of(ends, hooks.launches["asked"][rows[own]], cause_ids[own], cause)
    if is_window:
        # Its edges cut a step each. What was queued when it opened may reach into one more.
        first = 1 + any(not cause(number) for number in set(cause_ids[steps == 1].tolist()))
        steps = np.where(steps < steps.max(), np.maximum(steps - first, -1), -1).astype(np.int32)
    return steps if (steps >= 0).any() else None
