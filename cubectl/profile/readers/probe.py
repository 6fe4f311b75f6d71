"""Reads what our CUDA and Vulkan probes recorded."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import IntEnum
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model import trace
from cubectl.profile.model.identity import EntryPoint, named_entry_points
from cubectl.profile.model.launches import UNTIMED, Integers, Timer
from cubectl.profile.model.roles import (
    roles_by_name,
    with_device_trials,
    with_wgpu_checks,
)
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.trace import Table, Trace
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.probe_blocks import MAGIC, Block, iter_blocks
from cubectl.units import counted

_Process = tuple[int, int]


class Kind(IntEnum):
    BEGIN, KERNEL, DEVICE, FAULT, LAUNCH, COPY, HOST, MEMORY, WINDOW, DROPPED, END = range(1, 12)


_TIMERS: dict[int, Timer] = {1: "cuda", 2: "vulkan"}
_SPAN = [("start", "<i8"), ("end", "<i8")]
KERNEL = np.dtype([("code_hash", "<u8"), ("id", "<u4"), ("reserved", "<u4")])
DEVICE = np.dtype([("id", "<u4"), ("step_ps", "<u4")])
# All of a launch but its times, which few launches differ in.
SETTING = np.dtype(
    [
        *[("kernel", "<u4"), ("stream", "<u4"), ("grid", "<u4", 3), ("shared_bytes", "<u4")],
        *[("block", "<u2", 3), ("registers", "<u2"), ("device", "<u2"), ("flags", "<u2")],
    ]
)
LAUNCH = np.dtype([*_SPAN, ("order", "<i8"), ("setting", "<u4", 9), ("_", "<u4")])
COPY = np.dtype([*_SPAN, ("bytes", "<i8"), ("stream", "<u4"), ("device", "<u2"), ("kind", "<u2")])
HOST = np.dtype([*_SPAN, ("thread", "<u4"), ("kind", "<u4")])
MEMORY = np.dtype([("time", "<i8"), ("bytes", "<i8"), ("device", "<u4"), ("_", "<u4")])
WINDOW = np.dtype([("first", "<i8"), ("last", "<i8"), ("stream", "<u4"), ("_", "<u4")])
_DROPPED = np.dtype([("count", "<u8")])
_TABLES = {
    Kind.COPY: (COPY, trace.COPY),
    Kind.HOST: (HOST, trace.HOST),
    Kind.MEMORY: (MEMORY, trace.MEMORY),
}
_INDIRECT = 1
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
    setting_ids: NDArray[np.int32]
    starts: Integers
    durations: Integers
    orders: Integers


def _columns(block: Block) -> _Batch:
    launches = block.items(LAUNCH)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(launches["setting"]).data.cast("B"))]
    settings = pa.Array.from_buffers(pa.binary(SETTING.itemsize), len(launches), buffers)
    encoded = settings.dictionary_encode()
    ids = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(launches))
    starts, durations = launches["start"].copy(), launches["end"] - launches["start"]
    is_untimed = (starts <= 0) | (durations < 0) | (launches["end"] <= 0)
    starts[is_untimed], durations[is_untimed] = 0, UNTIMED
    orders = launches["order"].copy()
    return _Batch(block.process, encoded.dictionary.to_pylist(), ids, starts, durations, orders)


def _joined(blocks: list[Block]) -> Block:
    return blocks[0]._replace(payload=b"".join(block.payload for block in blocks))


def entry_points_in(stream: BinaryIO) -> set[str]:
    blocks = iter_blocks(stream)
    return {block.text(KERNEL.itemsize) for block in blocks if block.kind == Kind.KERNEL}


class _Builder:
    def __init__(self) -> None:
        self.starts, self.durations, self.orders = array("q"), array("q"), array("q")
        self.setting_ids = array("i")
        self.settings: dict[tuple[_Process, bytes], int] = {}
        self.kernels: dict[tuple[_Process, int], EntryPoint] = {}
        self.devices: dict[_Process, dict[int, str]] = defaultdict(dict)
        self.step_ps: Counter[_Process] = Counter()
        self.tables: dict[tuple[int, int, int], list[Block]] = defaultdict(list)
        self.windows: dict[_Process, list[Table]] = defaultdict(list)
        self.launches: Counter[int] = Counter()
        self.unended: set[_Process] = set()
        self.faults: list[str] = []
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
        self.starts.frombytes(batch.starts.data.cast("B"))
        self.durations.frombytes(batch.durations.data.cast("B"))
        self.orders.frombytes(batch.orders.data.cast("B"))

    def _add(self, block: Block) -> None:
        process = block.process
        self.apis.add(block.api)
        self.unended.add(process)
        if block.kind == Kind.LAUNCH:
            self.launches[block.api] += len(block.payload)
        elif block.kind in _TABLES:
            self.tables[block.kind, block.pid, block.item_size].append(block)
        elif block.kind == Kind.WINDOW:
            self.windows[process].append(block.items(WINDOW))
        elif block.kind == Kind.KERNEL:
            code_hash, number, _ = block.items(KERNEL)[0].item()
            self.kernels[process, number] = EntryPoint(block.text(KERNEL.itemsize), code_hash)
        elif block.kind == Kind.DEVICE:
            number, step_ps = block.items(DEVICE)[0].item()
            self.devices[process][number] = block.text(DEVICE.itemsize)
            self.step_ps[process] = max(self.step_ps[process], step_ps)
        elif block.kind == Kind.FAULT:
            self.faults.append(f"the {_TIMERS.get(block.api, 'GPU')} probe: {block.text()}")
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
        self.orders = array("q")
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            for column in (ids, starts, durations, in_windows):
                column[:] = column[order]

        unknown = EntryPoint("(unknown)")
        entry_points: dict[EntryPoint, int] = {}
        by_setting = [
            entry_points.setdefault(self.kernels.get(key, unknown), len(entry_points))
            for key in zip(processes, settings["kernel"].tolist(), strict=True)
        ]
        variants = named_entry_points([*entry_points], reading.known, is_cubecl=reading.is_cubecl)
        variant_ids = np.array(by_setting, np.int32).take(ids)
        setups = np.zeros(len(settings), trace.SETUP)
        setups["process"] = [pid for pid, _ in processes]
        _copy_fields(settings, setups)
        working = dict.fromkeys(processes)
        host = self._table(Kind.HOST, "start")
        api = max(self.launches or self.apis, key=self.launches.__getitem__, default=1)
        found = Trace(
            name=reading.name,
            variants=variants,
            variant_ids=variant_ids,
            durations_ns=durations,
            timer=_TIMERS.get(api, "cuda"),
            roles=roles_by_name(variants, variant_ids),
            step_ns=max((self.step_ps[process] for process in working), default=0) / 1000,
            incomplete=self._why_incomplete(working),
            starts_ns=starts,
            setups=setups,
            setup_ids=ids,
            copies=self._table(Kind.COPY, "start"),
            host=host,
            memory=self._table(Kind.MEMORY, "time"),
            devices={n: name for one in working for n, name in self.devices[one].items()},
            began_ns=int(host["start"][0]) if len(host) else None,
            why_empty=self._why_empty(),
        )
        found = with_wgpu_checks(found, settings["flags"] & _INDIRECT > 0)
        found = with_device_trials(found, [*entry_points], in_windows)
        return replace(found, notes=self._notes(found))

    def _in_windows(
        self, processes: list[_Process], settings: Table, ids: NDArray[np.int32]
    ) -> NDArray[np.bool_]:
        orders = np.frombuffer(self.orders, np.int64)
        marks = np.zeros(len(ids), np.bool_)
        for process, blocks in self.windows.items():
            windows = np.concatenate(blocks)
            windows = windows[windows["last"] >= windows["first"]]
            is_own = np.array([one == process for one in processes], np.bool_)
            for stream in np.unique(windows["stream"]):
                own = windows[windows["stream"] == stream]
                at = np.flatnonzero((is_own & (settings["stream"] == stream)).take(ids))
                opened = np.searchsorted(np.sort(own["first"]), orders[at], side="right")
                marks[at] = opened > np.searchsorted(np.sort(own["last"]), orders[at])
        return marks

    def _table(self, kind: Kind, clock: str) -> Table:
        layout, result = _TABLES[kind]
        parts = (_joined(blocks) for key, blocks in self.tables.items() if key[0] == kind)
        table = np.concatenate(
            [np.empty(0, result), *(_converted(b, layout, result) for b in parts)]
        )
        table = table[table[clock] > 0]
        return table[np.argsort(table[clock], kind="stable")]

    def _why_incomplete(self, working: dict[_Process, None]) -> str | None:
        if self.dropped:
            return f"the probe dropped {counted(self.dropped, 'record')}"
        if self.damaged:
            return f"{counted(sum(self.damaged), 'byte')} of records are cut short or damaged"
        if unended := [str(pid) for pid, nonce in working if (pid, nonce) in self.unended]:
            return f"process {', '.join(unended)} did not finish its records"
        return None

    def _notes(self, found: Trace) -> tuple[str, ...]:
        notes = list(dict.fromkeys(self.faults))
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


def _with_neighbours_for_untimed(starts: Integers) -> Integers:
    """A launch without a time stays behind the one that was recorded before it."""
    if (is_timed := starts > 0).any() and not is_timed.all():
        latest = np.where(is_timed, np.arange(len(starts)), is_timed.argmax())
        starts[:] = starts[np.maximum.accumulate(latest)]
    return starts
