"""Writes launches as a Chrome trace, for Perfetto."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.exports.stacks import label, telling_frames
from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.origins import Attributed, Cause, main_origin
from cubectl.profile.model.times import Warmup, warmup_marks
from cubectl.profile.model.trace import CopyKind, HostWork, Trace, is_at, shape_text
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.steps.model import AUTOMATIC, StepRule, Steps
from cubectl.profile.timeline.lane import Lane

END_TO_END = "CubeCL's logs have no timestamps: launches lie end to end, in the order of the log"
_BATCH = 1 << 16
_CATEGORIES = ["steady", *(role.name.lower() for role in list(Role)[1:]), "warmup"]
_WARMUP = len(Role)


def write_trace(
    runs: Iterable[Launches], warmup: Warmup, stream: BinaryIO, rule: StepRule = AUTOMATIC
) -> None:
    """Launches that were not measured are left out."""
    remaining = iter(runs)
    first = next(remaining)
    about = {"timer": first.timer} | ({} if isinstance(first, Trace) else {"note": END_TO_END})
    stream.write(
        f'{{"displayTimeUnit":"ns","otherData":{json.dumps(about)},"traceEvents":['.encode()
    )
    groups, separator = count(2), "\n"
    for number, run in enumerate(chain([first], remaining), start=1):
        kinds = np.where(warmup_marks(run, warmup), _WARMUP, 0).astype(np.int8)
        kinds = kinds if run.roles is None else np.where(run.roles > 0, run.roles, kinds)
        if isinstance(run, Trace):
            events = _device_events(run, kinds, number, groups, rule)
        else:
            events = _log_events(run, kinds, number)
        while batch := ",\n".join(islice(events, _BATCH)):
            stream.write((separator + batch).encode())
            separator = ",\n"
    stream.write(b"\n]}\n")


def _microseconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"


def _label(kind: str, group: int, track: int, name: str) -> str:
    return json.dumps({"ph": "M", "name": kind, "pid": group, "tid": track, "args": {"name": name}})


def _slice(name: str, category: str, where: str, start: int, length: int, args: str = "") -> str:
    """`name` is JSON already, as it is used many times."""
    times = f'"ts":{_microseconds(start)},"dur":{_microseconds(length)}'
    return f'{{"ph":"X","name":{name},"cat":"{category}",{where},{times}{args}}}'


def _rows(*columns: NDArray[np.integer]) -> Iterator[tuple[int, ...]]:
    for start in range(0, len(columns[0]), _BATCH):
        yield from zip(
            *(column[start : start + _BATCH].tolist() for column in columns), strict=True
        )


def _log_events(log: Launches, kinds: NDArray[np.int8], track: int) -> Iterator[str]:
    if track == 1:
        yield _label("process_name", 1, 0, "Kernels (end to end; no timestamps)")
    yield _label("thread_name", 1, track, f"run {track}")
    names, clock = [json.dumps(name.kernel) for name in log.variants], 0
    for variant, duration, kind in _rows(log.variant_ids, log.durations_ns, kinds):
        if duration >= 0:
            category = "warmup" if kind == Role.TRIAL else _CATEGORIES[kind]
            yield _slice(names[variant], category, f'"pid":1,"tid":{track}', clock, duration)
            clock += duration


class _Tracks:
    """Slices on one track may not overlap, so a stream that has such gets more than one."""

    def __init__(self, group: int) -> None:
        self.labels: list[str] = []
        self._group = group
        self._ends: dict[str, list[int]] = {}
        self._places: dict[tuple[str, int], str] = {}

    def place(self, name: str, start: int, length: int) -> str:
        ends = self._ends.setdefault(name, [])
        row = next((row for row, end in enumerate(ends) if end <= start), len(ends))
        if row == len(ends):
            ends.append(0)
            track = len(self._places) + 1
            self._places[name, row] = f'"pid":{self._group},"tid":{track}'
            title = f"{name} (overlapping)" if row else name
            self.labels.append(_label("thread_name", self._group, track, title))
        ends[row] = start + length
        return self._places[name, row]


def _device_events(
    trace: Trace, kinds: NDArray[np.int8], run: int, groups: Iterator[int], rule: StepRule
) -> Iterator[str]:
    clocks = (trace.starts_ns, trace.copies["start"], trace.host["start"], trace.memory["time"])
    zero = min(int(clock[0]) for clock in clocks if len(clock))
    with_host: set[int] = set()
    for place in trace.places:
        lane, tracks = Lane(trace, place), _Tracks(group := next(groups))
        device = trace.devices.get(place[1], "GPU")
        title = f"run {run}, process {place[0]}, device {place[1]} ({device})"
        yield _label("process_name", group, 0, title)
        pieces = [_steps(find_steps(trace, rule, place)), _launches(lane, kinds), _copies(lane)]
        if place[0] not in with_host:
            with_host.add(place[0])
            pieces.append(_host(lane))
        for track, name, category, start, length, args in chain(*pieces):
            where = tracks.place(track, start - zero, length)
            yield _slice(name, category, where, start - zero, length, args)
        yield from tracks.labels
        for time, level in _rows(lane.memory["time"], np.cumsum(lane.memory["bytes"])):
            where = f'"pid":{group},"ts":{_microseconds(time - zero)}'
            yield f'{{"ph":"C","name":"device memory",{where},"args":{{"bytes":{level}}}}}'


_Piece = tuple[str, str, str, int, int, str]


def _steps(steps: Steps | None) -> Iterator[_Piece]:
    for number, (start, end) in enumerate(
        _rows(*steps.spans) if steps and steps.spans else (), start=1
    ):
        yield "steps", f'"step {number}"', "step", start, end - start, ""


def _launches(lane: Lane, kinds: NDArray[np.int8]) -> Iterator[_Piece]:
    trace = lane.whole
    own = np.flatnonzero(is_at(trace.setups, lane.place).take(trace.setup_ids))
    own = own[trace.durations_ns[own] >= 0]
    names = [
        json.dumps(f"{name.kernel}: {name.description}" if name.ops else name.kernel)
        for name in trace.variants
    ]
    variants = [f',"args":{{"variant":{json.dumps(name.variant)},' for name in trace.variants]
    streams = [f"stream {stream}" for stream in trace.setups["stream"].tolist()]
    sizes = [_sizes(*setup) for setup in trace.setups[["grid", "block", "registers"]].tolist()]
    causes, origins = np.zeros(len(kinds), np.int32), {0: ""}
    if isinstance(trace, Attributed):
        causes = trace.cause_ids
        origins = {one: _origin(trace.cause(one)) for one in np.unique(causes[own]).tolist()}
    columns = trace.variant_ids, trace.setup_ids, kinds, trace.starts_ns, trace.durations_ns, causes
    for variant, setup, kind, start, length, cause in _rows(*(column[own] for column in columns)):
        args = variants[variant] + origins[cause] + sizes[setup]
        yield streams[setup], names[variant], _CATEGORIES[kind], start, length, args


def _origin(cause: Cause) -> str:
    """Of a fused kernel's heaviest operation. The stack is innermost first."""
    if not (origin := main_origin(cause)):
        return ""
    facts = {
        "line": origin.place and str(origin.place),
        "phase": origin.phase,
        "operation": origin.operation and str(origin.operation),
        "stack": "\n".join(map(label, reversed(telling_frames(origin)))),
    }
    return json.dumps(facts)[1:-1] + ","


def _sizes(grid: Sequence[int], block: Sequence[int], registers: int) -> str:
    sizes = {"grid": shape_text(grid), "block": shape_text(block), "registers": registers or None}
    return json.dumps(sizes)[1:]


def _copies(lane: Lane) -> Iterator[_Piece]:
    names = {kind.value: f'"copy {kind.name.lower().replace("_", " ")}"' for kind in CopyKind}
    names |= {CopyKind.FILL: '"fill"', CopyKind.OTHER: '"copy"'}
    columns = (lane.copies[field] for field in ("stream", "kind", "start", "end", "bytes"))
    for stream, kind, start, end, size in _rows(*columns):
        args = f',"args":{{"bytes":{size}}}' if size >= 0 else ""
        name = names.get(kind, '"copy"')
        yield f"stream {stream} copies", name, "copy", start, max(end - start, 0), args


def _host(lane: Lane) -> Iterator[_Piece]:
    kinds = {kind.value: f'"{kind.name.lower()}"' for kind in HostWork}
    names = [json.dumps(name) if name else None for name in lane.whole.span_names]
    rows = lane.host_work(HostWork.COMPILING, HostWork.ALLOCATING, HostWork.WAITING, HostWork.RANGE)
    for kind, name, start, end in _rows(*(rows[key] for key in ("kind", "name", "start", "end"))):
        track = "ranges" if kind == HostWork.RANGE else "host"
        yield track, names[name] or kinds[kind], "host", start, max(end - start, 0), ""
