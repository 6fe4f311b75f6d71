"""Reads what our CUDA and Vulkan probes recorded."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model import trace
from cubectl.profile.model.columns import first_equal_rows, numbered, sort_together
from cubectl.profile.model.identity import EntryPoint, named_entry_points
from cubectl.profile.model.launches import UNTIMED, Integers, Timer
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.roles import (
    roles_by_name,
    with_device_trials,
    with_wgpu_checks,
)
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.trace import HostWork, Table, Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.probe_blocks import MAGIC, Block, iter_blocks
from cubectl.units import counted

_Process = tuple[int, int]


class Kind(IntEnum):
    BEGIN, KERNEL, DEVICE, FAULT, LAUNCH, COPY, HOST, MEMORY, WINDOW, DROPPED, END = range(1, 12)
    NAME, RANGE = 12, 13


_TIMERS: dict[int, Timer] = {1: "cuda", 2: "vulkan"}
_SPAN = [("start", "<i8"), ("end", "<i8")]
KERNEL = np.dtype([("code_hash", "<u8"), ("id", "<u4"), ("reserved", "<u4")])
DEVICE = np.dtype([("id", "<u4"), ("step_ps", "<u4")])
# All of a launch but its times, which few launches differ in.
SETTING = np.dtype(
    [
        *[("kernel", "<u4"), ("stream", "<u4"), ("grid", "<u4", 3), ("shared_bytes", "<u4")],
        *[("block", "<u2", 3), ("registers", "<u2"), ("device", "<u2"), ("flags", "<u2")],
        ("thread", "<u4"),
    ]
)
LAUNCH = np.dtype([*_SPAN, ("order", "<i8"), ("setting", "<u4", 10)])
ISSUED_LAUNCH = np.dtype([*LAUNCH.descr, ("issued", "<i8")])
COPY = np.dtype([*_SPAN, ("bytes", "<i8"), ("stream", "<u4"), ("device", "<u2"), ("kind", "<u2")])
ISSUED_COPY = np.dtype([*COPY.descr, ("issued", "<i8"), ("thread", "<u4"), ("flags", "<u4")])
NAME = np.dtype([("id", "<u4"), ("_", "<u4")])
RANGE = np.dtype([*_SPAN, ("thread", "<u4"), ("name", "<u4")])
HOST = np.dtype([*_SPAN, ("thread", "<u4"), ("kind", "<u4")])
MEMORY = np.dtype([("time", "<i8"), ("bytes", "<i8"), ("device", "<u4"), ("_", "<u4")])
WINDOW = np.dtype([("first", "<i8"), ("last", "<i8"), ("stream", "<u4"), ("_", "<u4")])
_DROPPED = np.dtype([("count", "<u8")])
_TABLES = (Kind.COPY, Kind.HOST, Kind.RANGE, Kind.MEMORY)
_INDIRECT, _IN_GRAPH, _PAGEABLE = 1, 2, 1
_LONGEST_NARROW_LEAD = np.iinfo(np.int32).max
_BATCH_SIZE = 2 << 20
_NO_GPU_WORK = "check that the program uses CUDA or Vulkan; `cubectl doctor` tries both probes"


def recognises(head: bytes) -> bool:
    return head.startswith(MAGIC)


def read(reading: Reading) -> Trace:
    builder = _Builder()
    blocks = iter_blocks(reading.stream, reading.name, builder.damaged.append)
    try:
        batches = builder.launches_among(blocks)
        for batch in map_in_threads(_columns, batches, size=lambda block: len(block.payload) >> 6):
            builder.add_launches(batch)
            reading.on_progress()
        return builder.finish(reading)
    except (ValueError, IndexError) as error:
        problem = f"damaged records: {error}"
        raise InputError(problem, path=reading.name, fix="record the run again") from None


class _Batch(NamedTuple):
    process: _Process
    settings: list[bytes]
    setting_ids: Integers
    starts: Integers
    durations: Integers
    leads: Integers | None
    order_steps: NDArray[np.signedinteger]
    first_order: int


def _columns(block: Block) -> _Batch:
    launches = block.items(LAUNCH)
    settings = np.ascontiguousarray(launches["setting"]).view(np.uint64)
    distinct, ids = numbered(first_equal_rows(settings))
    starts, durations = launches["start"].copy(), launches["end"] - launches["start"]
    is_untimed = (starts <= 0) | (durations < 0) | (launches["end"] <= 0)
    starts[is_untimed], durations[is_untimed] = 0, UNTIMED
    leads = None
    if block.item_size >= ISSUED_LAUNCH.itemsize:
        issued = block.items(ISSUED_LAUNCH)["issued"]
        starts[is_untimed] = np.maximum(issued[is_untimed], 0)
        leads = np.where(issued > 0, starts - issued, 0)
    # Orders are needed only if a window follows, so they are kept as small differences.
    steps = np.diff(launches["order"], prepend=launches["order"][0])
    steps = steps.astype(np.min_scalar_type(-max(int(steps.max()) + 1, -int(steps.min()), 1)))
    columns = ids, starts, durations, leads, steps, int(launches["order"][0])
    return _Batch(block.process, [row.tobytes() for row in settings[distinct]], *columns)


def _joined(blocks: list[Block]) -> Block:
    return blocks[0]._replace(payload=b"".join(block.payload for block in blocks))


def entry_points_in(stream: BinaryIO) -> set[str]:
    blocks = iter_blocks(stream)
    return {block.text(KERNEL.itemsize) for block in blocks if block.kind == Kind.KERNEL}


class _Builder:
    def __init__(self) -> None:
        self.starts, self.durations = array("q"), array("q")
        self.setting_ids, self.leads = array("i"), array("i")
        self.orders: list[tuple[int, NDArray[np.signedinteger]]] = []
        self.names: dict[tuple[_Process, int], str] = {}
        self.settings: dict[tuple[_Process, bytes], int] = {}
        self.kernels: dict[tuple[_Process, int], EntryPoint] = {}
        self.devices: dict[_Process, dict[int, str]] = defaultdict(dict)
        self.step_ps: Counter[_Process] = Counter()
        self.tables: dict[tuple[int, _Process, int], list[Block]] = defaultdict(list)
        self.windows: dict[_Process, list[Table]] = defaultdict(list)
        self.launches: Counter[int] = Counter()
        self.unended: set[_Process] = set()
        self.faults: list[str] = []
        self.last_words: dict[_Process, str] = {}
        """The fault that a probe stopped with. One that it went on after is a remark."""
        self.damaged: list[int] = []
        self.dropped = 0
        self.apis: set[int] = set()

    def launches_among(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Takes in all else, and joins small blocks of launches, which cost as much as large."""
        waiting: list[Block] = []
        size = 0
        for block in blocks:
            self._add(block)
            if block.kind != Kind.LAUNCH or not block.payload:
                continue
            if waiting and (size > _BATCH_SIZE or block[:-1] != waiting[0][:-1]):
                yield _joined(waiting)
                waiting, size = [], 0
            waiting.append(block)
            size += len(block.payload)
        if waiting:
            yield _joined(waiting)

    def add_launches(self, batch: _Batch) -> None:
        settings = self.settings
        ids = [settings.setdefault((batch.process, one), len(settings)) for one in batch.settings]
        self.setting_ids.frombytes(np.array(ids, np.int32).take(batch.setting_ids).data.cast("B"))
        if batch.leads is not None:
            self._add_leads(batch.leads)
        self.starts.frombytes(batch.starts.data.cast("B"))
        self.durations.frombytes(batch.durations.data.cast("B"))
        self.orders.append((batch.first_order, batch.order_steps))

    def _add_leads(self, leads: Integers) -> None:
        if self.leads.typecode == "i" and np.abs(leads).max() > _LONGEST_NARROW_LEAD:
            self.leads = array("q", self.leads)
        self._pad_leads()
        self.leads.frombytes(leads.astype(self.leads.typecode).data.cast("B"))

    def _pad_leads(self) -> None:
        self.leads.frombytes(bytes(self.leads.itemsize * (len(self.starts) - len(self.leads))))

    def _add(self, block: Block) -> None:
        process = block.process
        self.apis.add(block.api)
        self.unended.add(process)
        self.last_words.pop(process, None)
        if block.kind == Kind.LAUNCH:
            self.launches[block.api] += len(block.payload)
        elif block.kind in _TABLES:
            self.tables[block.kind, process, block.item_size].append(block)
        elif block.kind == Kind.WINDOW:
            self.windows[process].append(block.items(WINDOW))
        elif block.kind == Kind.KERNEL:
            code_hash, number, _ = block.items(KERNEL)[0].item()
            self.kernels[process, number] = EntryPoint(block.text(KERNEL.itemsize), code_hash)
        elif block.kind == Kind.NAME:
            self.names[process, int(block.items(NAME)["id"][0])] = block.text(NAME.itemsize)
        elif block.kind == Kind.DEVICE:
            number, step_ps = block.items(DEVICE)[0].item()
            self.devices[process][number] = block.text(DEVICE.itemsize)
            self.step_ps[process] = max(self.step_ps[process], step_ps)
        elif block.kind == Kind.FAULT:
            self.faults.append(f"the {_TIMERS.get(block.api, 'GPU')} probe: {block.text()}")
            self.last_words[process] = self.faults[-1]
        elif block.kind == Kind.DROPPED:
            self.dropped += sum(block.items(_DROPPED)["count"].tolist())
        elif block.kind == Kind.END:
            self.unended.remove(process)

    def finish(self, reading: Reading) -> Trace:
        processes = [process for process, _ in self.settings]
        settings = np.frombuffer(b"".join(setting for _, setting in self.settings), SETTING)
        ids = np.frombuffer(self.setting_ids, np.int32)
        starts = _with_neighbours_for_untimed(np.frombuffer(self.starts, np.int64))
        durations = np.frombuffer(self.durations, np.int64)
        in_windows = self._in_windows(processes, settings, ids)
        self.orders.clear()
        leads = None
        if self.leads:
            self._pad_leads()
            leads = np.frombuffer(self.leads, np.dtype(self.leads.typecode))
        marked = [in_windows] if self.windows else []
        sort_together(starts, ids, durations, *marked, *([] if leads is None else [leads]))

        unknown = EntryPoint("(unknown)")
        entry_points: dict[EntryPoint, int] = {}
        by_setting = [
            entry_points.setdefault(self.kernels.get(key, unknown), len(entry_points))
            for key in zip(processes, settings["kernel"].tolist(), strict=True)
        ]
        variants = self._named([*entry_points], reading)
        variant_ids = np.array(by_setting, np.int32)[ids]
        setup_ids = ids.astype(np.min_scalar_type(-len(settings) - 1))
        del ids, self.setting_ids
        setups = np.zeros(len(settings), trace.SETUP)
        setups["process"] = [pid for pid, _ in processes]
        _copy_fields(settings, setups)
        setups["thread"][settings["thread"] == 0] = trace.NO_THREAD
        setups["in_graph"] = settings["flags"] & _IN_GRAPH > 0
        working = dict.fromkeys(processes)
        span_names = {"": 0}
        host = [*map(_calls, self._blocks(Kind.HOST))]
        host += (self._ranges(block, span_names) for block in self._blocks(Kind.RANGE))
        memory = (_converted(block, MEMORY, trace.MEMORY) for block in self._blocks(Kind.MEMORY))
        api = max(self.launches or self.apis, key=self.launches.__getitem__, default=1)
        found = Trace(
            name=reading.name,
            variants=variants,
            variant_ids=variant_ids,
            durations_ns=durations,
            timer=_TIMERS.get(api, "cuda"),
            roles=roles_by_name(variants, variant_ids),
            step_ns=max((self.step_ps[process] for process in working), default=0) / 1000,
            incomplete=self._why_incomplete(),
            starts_ns=starts,
            setups=setups,
            setup_ids=setup_ids,
            leads_ns=leads,
            copies=_table(map(_copies, self._blocks(Kind.COPY)), trace.COPY, "start"),
            host=_table(host, trace.HOST, "start"),
            span_names=tuple(span_names),
            memory=_table(memory, trace.MEMORY, "time"),
            devices={n: name for one in working for n, name in self.devices[one].items()},
            why_empty=self._why_empty(),
        )
        found = with_wgpu_checks(found, settings["flags"] & _INDIRECT > 0)
        found = with_device_trials(found, [*entry_points], in_windows)
        return replace(found, notes=self._notes(found))

    def _in_windows(
        self, processes: list[_Process], settings: Table, ids: NDArray[np.int32]
    ) -> NDArray[np.bool_]:
        marks = np.zeros(len(ids), np.bool_)
        for process, blocks in self.windows.items():
            windows = np.concatenate(blocks)
            windows = windows[windows["last"] >= windows["first"]]
            is_own = np.array([one == process for one in processes], np.bool_)
            for stream in np.unique(windows["stream"]):
                own = windows[windows["stream"] == stream]
                firsts, lasts, done = np.sort(own["first"]), np.sort(own["last"]), 0
                is_there = is_own & (settings["stream"] == stream)
                for first_order, steps in self.orders:
                    at = np.flatnonzero(is_there[ids[done : done + len(steps)]])
                    orders = (first_order + np.cumsum(steps, dtype=np.int64))[at]
                    opened = np.searchsorted(firsts, orders, side="right")
                    marks[done + at] = opened > np.searchsorted(lasts, orders)
                    done += len(steps)
        return marks

    def _blocks(self, kind: Kind) -> Iterator[Block]:
        return (_joined(blocks) for key, blocks in self.tables.items() if key[0] == kind)

    def _ranges(self, block: Block, span_names: dict[str, int]) -> Table:
        table = _converted(block, RANGE, trace.HOST)
        own, ids = np.unique(block.items(RANGE)["name"], return_inverse=True)
        names = (self.names.get((block.process, number), "") for number in own.tolist())
        numbers = [span_names.setdefault(name, len(span_names)) for name in names]
        table["kind"], table["name"], table["link"] = HostWork.RANGE, np.take(numbers, ids), -1
        return table

    def _named(self, launched: list[EntryPoint], reading: Reading) -> tuple[KernelName, ...]:
        """Variants that share an entry point are known by the order in which they were compiled.
        A window may launch them in another, and not all of them."""
        logged = {one.entry_point for one in reading.known} & {one.name for one in launched}
        compiled = (one for one in self.kernels.values() if one.name in logged)
        ordered = list(dict.fromkeys([*compiled, *launched]))
        names = named_entry_points(ordered, reading.known, is_cubecl=reading.is_cubecl)
        by_entry_point = dict(zip(ordered, names, strict=True))
        return tuple(by_entry_point[one] for one in launched)

    def _why_incomplete(self) -> str | None:
        if self.last_words:
            return next(iter(self.last_words.values()))
        if self.dropped:
            return f"the probe dropped {counted(self.dropped, 'record')}"
        if self.damaged:
            return f"{counted(sum(self.damaged), 'byte')} of records are cut short or damaged"
        if unended := [str(pid) for pid, _ in sorted(self.unended)]:
            return f"process {', '.join(unended)} did not finish its records"
        return None

    def _notes(self, found: Trace) -> tuple[str, ...]:
        notes = [fault for fault in dict.fromkeys(self.faults) if fault != found.incomplete]
        if found.incomplete:
            notes.append(f"{found.incomplete}, so launches may be missing")
        if len(self.launches) > 1:
            notes.append(f"it has launches of both CUDA and Vulkan; most are of {found.timer}")
        return tuple(notes)

    def _why_empty(self) -> tuple[str, str]:
        if self.faults:
            return self.faults[0], "see `cubectl doctor`, or record with --timer log"
        apis = " and ".join(_TIMERS.get(api, "a GPU") for api in sorted(self.apis))
        return f"the program opened {apis or 'a GPU'} but launched no kernel", _NO_GPU_WORK


def _copy_fields(source: Table, target: Table) -> None:
    for field in set(source.dtype.names or ()).intersection(target.dtype.names or ()):
        target[field] = source[field]


def _converted(block: Block, layout: np.dtype[np.void], result: np.dtype[np.void]) -> Table:
    items = block.items(layout)
    table = np.zeros(len(items), result)
    table["process"] = block.pid
    _copy_fields(items, table)
    return table


def _calls(block: Block) -> Table:
    table = _converted(block, HOST, trace.HOST)
    table["kind"][~np.isin(table["kind"], (HostWork.COMPILING, HostWork.ALLOCATING))] = (
        HostWork.WAITING
    )
    table["link"] = -1
    return table


def _copies(block: Block) -> Table:
    has_issuer = block.item_size >= ISSUED_COPY.itemsize
    table = _converted(block, ISSUED_COPY if has_issuer else COPY, trace.COPY)
    if has_issuer:
        flags = block.items(ISSUED_COPY)["flags"]
        table["is_pageable"], table["in_graph"] = flags & _PAGEABLE > 0, flags & _IN_GRAPH > 0
    is_unknown = (table["issued"] <= 0) | (table["thread"] == 0)
    table["thread"][is_unknown] = trace.NO_THREAD
    table["issued"][is_unknown] = table["start"][is_unknown]
    return table


def _table(parts: Iterable[Table], layout: np.dtype[np.void], clock: str) -> Table:
    table = np.concatenate([np.empty(0, layout), *parts])
    table = table[table[clock] > 0]
    return table[np.argsort(table[clock], kind="stable")]


def _with_neighbours_for_untimed(starts: Integers) -> Integers:
    """A launch without a time stays behind the one that was recorded before it."""
    if (is_timed := starts > 0).any() and not is_timed.all():
        latest = np.where(is_timed, np.arange(len(starts)), is_timed.argmax())
        starts[:] = starts[np.maximum.accumulate(latest)]
    return starts
