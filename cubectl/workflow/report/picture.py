"""One typical step, or a run without steps, as blocks on a time axis."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.operations import Family
from cubectl.profile.model.trace import CopyKind
from cubectl.profile.timeline.account import Account, gaps_between
from cubectl.profile.timeline.figures import step_totals
from cubectl.profile.timeline.model import cause_name

MOST_LAUNCHES = 2000
_MOST_OTHERS = 1000
_MOST_TRACKS = 3


@dataclass(frozen=True)
class Block:
    at_ns: int
    duration_ns: int
    kind: str
    """A family of kernels, a kind of copy, or what the host was doing."""
    kernel: KernelName | None = None
    launches: int = 1
    """Of which `kernel` is the longest."""
    bytes: int | None = None


@dataclass(frozen=True)
class Picture:
    duration_ns: int
    tracks: tuple[tuple[Block, ...], ...]
    """Launches that overlap lie in different tracks."""
    copies: tuple[Block, ...]
    gaps: tuple[Block, ...]
    families: tuple[tuple[Family, int], ...]
    """The time of each, largest first."""
    is_thinned: bool


def picture_of(account: Account) -> Picture:
    lane, trace = account.lane, account.lane.trace
    start, end = lane.span
    if step := step_totals(account).median_step:
        start, end = start + step.at_ns, start + step.at_ns + step.duration_ns
    duration = end - start
    own = slice(*np.searchsorted(trace.starts_ns, [start, end + (not step)]))
    starts, ids = trace.starts_ns[own] - start, trace.variant_ids[own]
    durations = np.maximum(trace.durations_ns[own], 0)

    names = trace.variants
    present = np.unique(ids).tolist()
    families = {n: names[n].family for n in present}
    times, totals = Counter[Family](), np.bincount(ids, durations)
    for variant in present:
        times[families[variant]] += int(totals[variant])
    launches = []
    for group in (
        np.array_split(np.arange(len(ids)), min(len(ids), MOST_LAUNCHES)) if present else ()
    ):
        variant = int(ids[group[durations[group].argmax()]])
        span = int(starts[group[0]]), int(durations[group].sum())
        launches.append(Block(*span, families[variant], names[variant], len(group)))

    copies = lane.copies[(lane.copies["start"] >= start) & (lane.copies["start"] < end)]
    gaps = gaps_between(lane, start, end, _MOST_OTHERS)
    copied = _longest(copies["start"], copies["end"], start, end)
    return Picture(
        duration_ns=max(duration, 1),
        tracks=_tracks(launches),
        copies=tuple(
            Block(at, ns, _copy_kind(copies["kind"][n]), bytes=int(copies["bytes"][n]))
            for n, at, ns in copied
        ),
        gaps=tuple(
            Block(at, ns, cause_name(gaps["cause"][n]))
            for n, at, ns in _longest(gaps["start"], gaps["end"], start, end)
        ),
        families=tuple(times.most_common()),
        is_thinned=len(ids) > MOST_LAUNCHES,
    )


def _copy_kind(kind: int) -> str:
    return (CopyKind(kind) if kind in list(CopyKind) else CopyKind.OTHER).name.lower()


def _longest(
    starts: Integers, ends: Integers, start: int, end: int
) -> Iterator[tuple[int, int, int]]:
    """The index, start and length of the spans in a window, cut to it."""
    inside = np.flatnonzero((starts < end) & ((ends > start) | (starts >= start)))
    begins = np.maximum(starts[inside], start)
    lengths = np.maximum(np.minimum(ends[inside], end) - begins, 0)
    chosen = np.sort(np.argsort(-lengths, kind="stable")[:_MOST_OTHERS])
    columns = inside[chosen], begins[chosen] - start, lengths[chosen]
    return zip(*(column.tolist() for column in columns), strict=True)


def _tracks(launches: list[Block]) -> tuple[tuple[Block, ...], ...]:
    tracks: list[list[Block]] = [[] for _ in range(_MOST_TRACKS)]
    for block in launches:
        free = (t for t in tracks if not t or t[-1].at_ns + t[-1].duration_ns <= block.at_ns)
        next(free, tracks[-1]).append(block)
    return tuple(tuple(track) for track in tracks if track)
