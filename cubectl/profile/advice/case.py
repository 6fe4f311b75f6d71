"""A run as the findings look at it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.stacks import function_of, own_frames
from cubectl.profile.advice.stretch import Stretch
from cubectl.profile.host.graph import Change, Graph
from cubectl.profile.host.script import State
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed, Frame, Line, Origin, Stack, main_origin
from cubectl.profile.model.pipeline import Build, Doing, Hooks
from cubectl.profile.model.trace import Table, spans
from cubectl.profile.origins.memory import DeviceMemory, memory_of
from cubectl.profile.origins.shares import Share, shares_of
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.model import DeviceTimeline

# A function whose lines make this much of the launches is the step's own, and no helper.
_MAIN_SHARE = 0.1
_FEWEST_STEPS = 3
BLOCKING = (State.FOR_REPLY, State.FOR_DEVICE)
SAME_MOMENT_NS = 50_000
_INSIDE_BURN = (
    *(Doing.WAITING_FOR_ROOM, Doing.WAITING_FOR_REPLY, Doing.WAITING_FOR_DEVICE),
    *(Doing.WAITING_FOR_LOADER, Doing.WAITING_FOR_METRICS, Doing.UPLOAD, Doing.BACKWARD),
)
BATCH_BYTES = 1 << 11


@dataclass(frozen=True)
class Circumstances:
    """What the recording itself does not say."""

    logging: str | None = None
    """The setting by which CubeCL's log was on."""
    has_compilation_cache: bool | None = None
    better_device: str | None = None
    peak_gflops: float | None = None
    processors: int | None = None
    find_line: Callable[[str, Sequence[str]], Frame | None] = field(default=lambda *_: None)
    """The one line of some of the project's files that matches a regular expression."""
    read_line: Callable[[Line], str | None] = field(default=lambda _: None)
    """Its text, if its file has not changed since the run."""


@dataclass(frozen=True, eq=False)
class Case:
    account: Account
    timeline: DeviceTimeline
    graph: Graph | None
    circumstances: Circumstances

    @property
    def step_ns(self) -> int:
        return self.timeline.steps.mean_ns or self.timeline.span_ns

    @property
    def trace(self) -> Attributed | None:
        whole = self.account.lane.whole
        return whole if isinstance(whole, Attributed) else None

    @property
    def hooks(self) -> Hooks | None:
        return self.trace.hooks if self.trace else None

    @property
    def build(self) -> Build | None:
        return self.hooks.builds.get(self.account.lane.place[0]) if self.hooks else None

    @cached_property
    def steady(self) -> Attributed | None:
        """The launches of the steady steps."""
        if not self.trace or not (steps := self.account.steps):
            return self.trace
        numbers = steps.numbers(len(self.trace.variant_ids))
        return self.trace.only(np.append(False, steps.steady)[numbers])

    @property
    def step_count(self) -> int:
        return self.timeline.steps.steady or 1

    @cached_property
    def shares(self) -> list[Share]:
        return list(shares_of(self.steady)) if self.steady else []

    @cached_property
    def memory(self) -> DeviceMemory | None:
        return memory_of(self.account.lane.whole, self.account.steps)

    @property
    def is_crowded(self) -> bool:
        """Burn's threads spin, so each needs a processor, as does a software device."""
        if not self.graph or not self.circumstances.processors:
            return False
        servers = sum(one.role in ("fusion", "device") for one in self.graph.actors.values())
        return self.circumstances.processors < 1 + servers + self.account.lane.whole.is_software

    @cached_property
    def trains(self) -> bool:
        return any(one.origin and one.origin.phase == "optimizer" for one in self.shares)

    @cached_property
    def step_starts(self) -> tuple[Integers, Integers]:
        """When each of the replay's steps asked for its first launch, and by which thread."""
        assert self.graph
        excerpt, steps = self.graph.excerpt, self.graph.excerpt.steps
        firsts = excerpt.trace.only(steps.members[steps.first[excerpt.numbers]])
        if isinstance(firsts, Attributed):
            return firsts.hook_column("asked"), firsts.hook_column("asker")
        return firsts.issued_ns(), np.zeros_like(excerpt.numbers)

    @cached_property
    def periods(self) -> tuple[int, int, float]:
        """An interval of the program's own time, and how many steps it holds."""
        assert self.graph
        excerpt, asked = self.graph.excerpt, np.sort(self.step_starts[0])
        if len(asked) == 1:
            return excerpt.start, excerpt.end, 1
        return int(asked[0]), int(asked[-1]), len(asked) - 1

    def doing(self, *kinds: Doing) -> Table:
        """The hooks' spans in `periods`."""
        assert self.hooks
        rows, (start, end, _) = self.hooks.doing(*kinds), self.periods
        return rows.compress((rows["start"] >= start) & (rows["start"] < end))

    @cached_property
    def quiet(self) -> Table:
        """The program's own code between two events that have stacks, with the later's cause."""
        assert self.hooks
        rows, parts = self.doing(Doing.QUIET), [self.hooks.spans[:0]]
        blocked = self.hooks.spans[np.isin(self.hooks.spans["doing"], _INSIDE_BURN)]
        for thread in np.unique(rows["thread"]).tolist():
            own, tasks = rows[rows["thread"] == thread], self.asked[self.asked["sender"] == thread]
            inside = Intervals.union(spans(blocked[blocked["thread"] == thread]))
            own = own[~inside.hold((own["start"] + own["end"]) // 2)]
            tasks = tasks[tasks["cause"] > 0]
            later = np.append(tasks["cause"], 0)[tasks["sent"].searchsorted(own["end"])]
            goes_on = own["start"][1:] - own["end"][:-1] < SAME_MOMENT_NS
            goes_on &= own["cause"][:-1] == 0
            firsts = np.flatnonzero(np.append(True, ~goes_on)[: len(own)])
            own["cause"] = np.where(own["cause"] > 0, own["cause"], later)
            parts.append(joined := own[np.append(firsts, len(own))[1:] - 1])
            joined["start"] = own["start"][firsts]
            joined["value"] = np.add.reduceat(own["value"], firsts) if len(own) else 0
        return np.concatenate(parts)

    @cached_property
    def stretch(self) -> Stretch | None:
        """The operations in `periods`, and before them if those are few. Only fusion has any."""
        if not self.hooks or not self.graph:
            return None
        (start, end, steps), rows = self.periods, self.hooks.operands
        start = end - round((end - start) * max(_FEWEST_STEPS / steps, 1))
        is_own = np.array([one.process == self.account.lane.place[0] for one in self.hooks.threads])
        rows = rows[(rows["time"] >= start) & (rows["time"] < end) & is_own[rows["thread"]]]
        if not rows["cause"].any():
            return None
        return Stretch(rows, max(steps, _FEWEST_STEPS), self.origin)

    def line_matching(self, pattern: str) -> Frame | None:
        """The one line that does, in the files that the steps' work comes from."""
        stacks = (own_frames(one.origin.stack) for one in self.shares if one.origin)
        files = sorted({frame.file or "" for stack in stacks for frame in stack})
        return self.circumstances.find_line(pattern, files)

    def text_of(self, frame: Frame) -> str | None:
        """A run has none if it was recorded on a machine without the sources."""
        return frame.text or (self.circumstances.read_line(frame.place) if frame.place else None)

    def origin(self, cause: int) -> Origin | None:
        return main_origin(self.trace.cause(cause)) if self.trace else None

    def by_stack(self, rows: Table) -> Iterator[tuple[Origin, Table]]:
        """The rows that each stack of the user's own lines caused, but for validation."""
        groups: dict[Stack, list[int]] = defaultdict(list)
        origins = {}
        for cause in np.unique(rows["cause"]).tolist():
            if (origin := self.origin(cause)) and origin.place and not origin.is_validation:
                groups[own := own_frames(origin.stack)].append(cause)
                origins[own] = origin
        return (
            (origins[own], rows[np.isin(rows["cause"], causes)]) for own, causes in groups.items()
        )

    def share(self, causes: Integers, test: Callable[[Origin], bool]) -> NDArray[np.float64]:
        """For each cause, the part of it whose origins pass the test."""
        distinct, ids = np.unique(causes, return_inverse=True)
        parts = np.zeros(len(distinct))
        for at, number in enumerate(distinct.tolist() if self.trace else ()):
            assert self.trace
            if passing := [one for one in self.trace.cause(number) if test(one)]:
                whole = sum(one.weight + 1 for one in self.trace.cause(number))
                parts[at] = sum(one.weight + 1 for one in passing) / whole
        return parts[ids]

    def scaled(self, test: Callable[[Origin], bool], factor: float) -> Change:
        """Some origins make `factor` times as much work, on the host and the device. What is
        gone is not waited for either."""
        assert self.graph
        tables = self.graph.pieces, self.graph.excerpt.work, self.graph.tasks
        pieces, work, slots = (1 - (1 - factor) * self.share(one["cause"], test) for one in tables)
        return Change(pieces, work, self.waits_of(test) & (factor == 0), work, slots)

    def savings(self, change: Change) -> NDArray[np.float64]:
        """For each of the host's pieces, and then each of the device's."""
        assert self.graph
        pieces, work = self.graph.pieces, self.graph.excerpt.work
        on_host = (pieces["end"] - pieces["start"]) * (pieces["wait"] == 0) * (1 - change.pieces)
        return np.append(on_host, (work["end"] - work["start"]) * (1 - change.work))

    def time_saved(self, change: Change) -> float:
        """On the host and the device together, whether or not the step waits for it."""
        assert self.graph
        return float(self.savings(change).sum()) / self.graph.step_count

    def during(self, rows: Table) -> NDArray[np.bool_]:
        """For each piece, whether one of these spans of its thread holds it."""
        assert self.graph
        pieces = self.graph.pieces
        middles, is_held = (pieces["start"] + pieces["end"]) // 2, np.zeros(len(pieces), np.bool_)
        for thread in np.unique(rows["thread"]).tolist():
            held = Intervals.union(spans(rows[rows["thread"] == thread]))
            is_held |= (pieces["thread"] == thread) & held.hold(middles)
        return is_held

    def waits_of(self, test: Callable[[Origin], bool]) -> NDArray[np.bool_]:
        """For each edge, whether it ends a wait that such an origin blocked its thread with."""
        assert self.graph
        edges = self.graph.edges
        return np.isin(edges["wait"], BLOCKING) & (self.share(edges["cause"], test) > 0)

    @cached_property
    def asked(self) -> Table:
        """The tasks that the program's threads sent in `periods`, by thread and then by time."""
        assert self.hooks
        (start, end, _), tasks = self.periods, self.hooks.tasks
        is_program = np.array([one.role == "program" for one in self.hooks.threads])
        own = tasks[is_program[tasks["sender"]] & (tasks["sent"] >= start) & (tasks["sent"] < end)]
        return np.asarray(own[np.lexsort((own["sent"], own["sender"]))])

    @cached_property
    def _launches_by_function(self) -> Mapping[str, Counter[Line]]:
        counts: dict[str, Counter[Line]] = defaultdict(Counter)
        for one in self.shares:
            for frame in own_frames(one.origin.stack) if one.origin else ():
                assert frame.place
                counts[function_of(frame)][frame.place] += one.launches
        return counts

    @cached_property
    def _computing_functions(self) -> set[str]:
        heavy = (one.origin.stack for one in self.shares if one.origin and one.flops)
        return {function_of(frame) for stack in heavy for frame in own_frames(stack)}

    def line_to_change(self, stack: Stack) -> Frame | None:
        """The innermost line of a function that also does the step's main work. What it calls,
        such as a function that loads weights, is not wrong in itself."""
        frames = own_frames(stack)
        least = _MAIN_SHARE * sum(one.launches for one in self.shares)
        for frame in frames:
            counts = self._launches_by_function.get(function_of(frame), Counter())
            assert frame.place
            is_main = counts.total() - counts[frame.place] >= least > 0
            if is_main or function_of(frame) in self._computing_functions:
                return frame
        return frames[0] if frames else None
