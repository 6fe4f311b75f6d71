"""Steps as blocks on a time axis: each stream, the device's gaps, threads and the critical path."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.host import wording as host_wording
from cubectl.profile.host.graph import Graph
from cubectl.profile.host.script import State
from cubectl.profile.host.threads import REASONS
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed, Line, main_origin
from cubectl.profile.model.trace import CopyKind, Table
from cubectl.profile.timeline.account import Account, gaps_between
from cubectl.profile.timeline.model import cause_name
from cubectl.profile.timeline.wording import CAUSES
from cubectl.units import format_size

BLOCK = np.dtype([(name, "i8") for name in ("start", "end", "track", "label")])
# From the top: the critical path, threads in the order that work passes them, and the device.
_RANKS, _DEVICE_RANK = {"loader": 1, "program": 2, "fusion": 3, "device": 4}, 5
_MOST_STREAMS = 8
_MOST_THREADS = 24
_ON_THE_PATH = {State.COMPILING: " compiles", State.SLEEPING: " sleeps", State.WAKING: " wakes up"}
_COPIES = {kind.value: f"copy {kind.name.lower().replace('_', ' ')}" for kind in CopyKind}
_COPIES |= {CopyKind.OTHER: "copy", CopyKind.FILL: "fill"}


class Label(NamedTuple):
    kind: Literal["kernel", "copy", "gap", "host"]
    words: str
    """For a kernel, its variant."""
    colour: str
    remark: str = ""
    place: Line | None = None


class Painter:
    """Tracks and labels are numbered as they come up."""

    def __init__(self, account: Account) -> None:
        self._account, self._trace = account, account.lane.trace
        self.labels: dict[Label, int] = {}
        self.tracks: dict[tuple[int, str], int] = {}
        """By their rank from the top, and their title."""

    def device(self, windows: Intervals, most: int) -> Table:
        """In order of time. Past `most` of a kind, the longest, and what stands beside each gap."""
        account, trace, copies = self._account, self._trace, self._account.lane.copies
        bounds = list(zip(windows.starts.tolist(), windows.ends.tolist(), strict=True))
        gaps = account.gaps
        if account.steps:
            gaps = np.concatenate([gaps_between(account.lane, *one, most) for one in bounds])
        gaps = gaps[_longest(gaps["end"] - gaps["start"], most)]

        def shown(starts: Integers, lengths: Integers) -> Integers:
            reach = windows.starts - lengths.max(initial=0), windows.ends
            inside = np.concatenate([*map(np.arange, *np.searchsorted(starts, reach))])
            after = np.searchsorted(starts, gaps["end"])
            kept = np.unique(np.r_[inside[_longest(lengths[inside], most)], after, after - 1])
            return np.asarray(kept[(kept >= 0) & (kept < len(starts))], np.int64)

        launches = self._launches(shown(trace.starts_ns, trace.durations_ns))
        copies = copies[shown(copies["start"], copies["end"] - copies["start"])]
        blocks = np.concatenate([self._gaps(gaps), launches, self._copies(copies)])
        return blocks[np.argsort(blocks["start"], kind="stable")]

    def _launches(self, chosen: Integers) -> Table:
        own = self._trace.only(chosen)
        streams, ids = np.unique(own.setups["stream"][own.setup_ids], return_inverse=True)
        titles = [f"Stream {n + 1}" if n < _MOST_STREAMS else "Others" for n in range(len(streams))]
        tracks = [self._track(_DEVICE_RANK, title if titles[1:] else "Kernels") for title in titles]

        def label(variant: int, cause: int) -> Label:
            name, (place, phase) = own.variants[variant], self._origin(cause)
            remark = " · ".join(filter(None, [name.description, phase]))
            return Label("kernel", name.variant, name.family, remark, place)

        causes = own.cause_ids if isinstance(own, Attributed) else np.zeros_like(own.variant_ids)
        ends = own.starts_ns + np.maximum(own.durations_ns, 0)
        labels = self._numbered(label, own.variant_ids, causes)
        return _blocks(own.starts_ns, ends, np.array(tracks, np.int64)[ids], labels)

    def _copies(self, copies: Table) -> Table:
        def label(size: int, kind: int) -> Label:
            amount = format_size(size) if size >= 0 else ""
            return Label("copy", _COPIES.get(kind, "copy"), "copies", amount)

        labels = self._numbered(label, copies["bytes"], copies["kind"])
        return _blocks(
            copies["start"], copies["end"], self._track(_DEVICE_RANK + 1, "Copies"), labels
        )

    def _gaps(self, gaps: Table) -> Table:
        ranges = self._account.lane.host.range_over(gaps["start"], gaps["end"], gaps["thread"])
        names, ids = np.unique([name or "" for name in ranges], return_inverse=True)

        def label(number: int, cause: int) -> Label:
            within = f"in the range {names[number]}" if names[number] else ""
            return Label("gap", CAUSES[cause_name(cause)], cause_name(cause), within)

        labels = self._numbered(label, ids, gaps["cause"])
        return _blocks(gaps["start"], gaps["end"], self._track(_DEVICE_RANK + 2, "Idle"), labels)

    def host(self, graph: Graph, start: int, end: int) -> Iterator[Table]:
        """The part of the graph between two moments."""
        pieces, work, path = graph.pieces, graph.excerpt.work, graph.critical_path
        states = np.where(pieces["state"] == State.WAKING, pieces["wait"], pieces["state"])

        def label(cause: int, state: int, target: int) -> Label:
            place, whom = self._origin(cause)[0], graph.actors.get(target + lowest)
            if state not in REASONS:
                words = "compiling" if state == State.COMPILING else "working"
                return Label("host", words, words, place=place)
            awaited = host_wording.waited_for(REASONS[State(state)], whom.name if whom else None)
            return Label("host", f"waits for {awaited}", "waiting", place=place)

        def on_the_path(cause: int, thread: int, state: int) -> Label:
            actor, place = graph.actors[thread], self._origin(cause)[0]
            words = actor.name + _ON_THE_PATH.get(State(state), "")
            return Label("host", words, f"role-{actor.role}", place=place)

        lowest = int(pieces["target"].min(initial=0))
        labels = self._numbered(label, pieces["cause"], states, pieces["target"] - lowest)
        is_working = states <= State.COMPILING
        worked = np.bincount(pieces["thread"], (pieces["end"] - pieces["start"]) * is_working)
        for thread in sorted(np.argsort(-worked, kind="stable")[:_MOST_THREADS].tolist()):
            if worked[thread]:
                own, actor = pieces["thread"] == thread, graph.actors[thread]
                namesakes = [n for n, other in graph.actors.items() if other.name == actor.name]
                title = actor.name + f" #{namesakes.index(thread) + 1}" * (len(namesakes) > 1)
                track = self._track(_RANKS.get(actor.role, 2), title)
                blocks = _blocks(pieces["start"][own], pieces["end"][own], track, labels[own])
                yield _joined(blocks, start, end)
        track, taken, run = self._track(0, "Critical path"), pieces[path.pieces], work[path.work]
        gpu = self._number(Label("host", "GPU", "kernels"))
        labels = self._numbered(on_the_path, taken["cause"], taken["thread"], taken["state"])
        on_threads = _blocks(taken["start"], taken["end"], track, labels)
        yield _joined(
            np.append(on_threads, _blocks(run["start"], run["end"], track, gpu)), start, end
        )

    def _origin(self, cause: int) -> tuple[Line | None, str]:
        trace = self._trace
        origin = main_origin(trace.cause(cause)) if isinstance(trace, Attributed) else None
        return (origin.place, origin.phase) if origin else (None, "")

    def _track(self, rank: int, title: str) -> int:
        return self.tracks.setdefault((rank, title), len(self.tracks))

    def _number(self, label: Label) -> int:
        return self.labels.setdefault(label, len(self.labels))

    def _numbered(self, label: Callable[..., Label], *columns: NDArray[Any]) -> Integers:
        """Makes one label for each distinct row. Only the first column may be negative."""
        keys = np.zeros(len(columns[0]), np.int64)
        for column in columns:
            keys = keys * (int(column.max(initial=0)) + 1) + column
        _, firsts, ids = np.unique(keys, return_index=True, return_inverse=True)
        rows = zip(*(column[firsts].tolist() for column in columns), strict=True)
        return np.array([self._number(label(*row)) for row in rows], np.int64)[ids]


def _longest(lengths: Integers, most: int) -> Integers:
    return np.sort(np.argsort(-lengths, kind="stable")[:most])


def _blocks(
    starts: Integers, ends: Integers, track: Integers | int, label: Integers | int
) -> Table:
    blocks = np.empty(len(starts), BLOCK)
    blocks["start"], blocks["end"] = starts, np.maximum(ends, starts)
    blocks["track"], blocks["label"] = track, label
    return blocks


def _joined(blocks: Table, start: int, end: int) -> Table:
    """Cut to a window, with like neighbours as one."""
    blocks = np.sort(blocks[(blocks["end"] > start) & (blocks["start"] < end)], order="start")
    firsts = np.flatnonzero(np.diff(blocks["label"], prepend=-1))
    joined = blocks[firsts]
    joined["start"] = np.maximum(joined["start"], start)
    joined["end"] = np.minimum(np.maximum.reduceat(blocks["end"], firsts), end)
    return joined
