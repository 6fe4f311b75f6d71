"""A run as the findings look at it, and what they are given to do so."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.model import Kind
from cubectl.profile.host.graph import Change, Graph
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed, Frame, Line, Origin, Stack, main_origin
from cubectl.profile.model.pipeline import Build, Doing, Hooks
from cubectl.profile.model.trace import Table
from cubectl.profile.origins.shares import Share, shares_of
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.model import DeviceTimeline

# A function whose lines make this much of the launches is the step's own, and no helper.
_MAIN_SHARE = 0.1


@dataclass(frozen=True)
class Circumstances:
    """What the recording itself does not say."""

    logging: str | None = None
    """The setting by which CubeCL's log was on."""
    has_compilation_cache: bool | None = None
    better_device: str | None = None
    peak_gflops: float | None = None
    find_line: Callable[[str, Sequence[str]], Frame | None] = field(default=lambda *_: None)
    """The one line of some of the project's files that matches a regular expression."""


class Suspect(NamedTuple):
    """A finding whose gain is yet to be worked out."""

    kind: Kind
    evidence: str
    fix: str
    lost_ns: float
    stack: Stack = ()
    line: Frame | None = None
    change: Change | None = None
    """The program as it would be after the fix."""
    is_predictable: bool = True
    """Otherwise the change is the most that the fix could do."""
    gain_ns: float | None = None
    """Where it takes no replay."""
    is_urgent: bool = False
    """It is a fault whatever the step gains, as a leak is."""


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
    def trains(self) -> bool:
        return any(one.origin and one.origin.phase == "optimizer" for one in self.shares)

    @cached_property
    def periods(self) -> tuple[int, int, float]:
        """An interval of the program's own time, and how many steps it holds."""
        assert self.graph
        excerpt, steps = self.graph.excerpt, self.graph.excerpt.steps
        firsts = excerpt.trace.only(steps.members[steps.first[excerpt.numbers]])
        asked = np.sort(
            firsts.hook_column("asked") if isinstance(firsts, Attributed) else firsts.issued_ns()
        )
        if len(asked) == 1:
            return excerpt.start, excerpt.end, 1
        return int(asked[0]), int(asked[-1]), len(asked) - 1

    def doing(self, *kinds: Doing) -> Table:
        """The hooks' spans in `periods`."""
        assert self.hooks
        rows, (start, end, _) = self.hooks.doing(*kinds), self.periods
        return rows.compress((rows["start"] >= start) & (rows["start"] < end))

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
        """All work of some origins, on the host and the device, takes `factor` times as long."""
        assert self.graph
        causes = self.graph.pieces["cause"], self.graph.excerpt.work["cause"]
        pieces, work = (1 - (1 - factor) * self.share(column, test) for column in causes)
        return Change(pieces, work)

    def time_saved(self, change: Change) -> float:
        """On the host and the device together, whether or not the step waits for it."""
        assert self.graph
        pieces, work = self.graph.pieces, self.graph.excerpt.work
        saved = (
            (pieces["end"] - pieces["start"]) * (pieces["wait"] == 0) * (1 - change.pieces)
        ).sum()
        saved += ((work["end"] - work["start"]) * (1 - change.work)).sum()
        return float(saved) / self.graph.step_count

    @cached_property
    def _launches_by_function(self) -> Mapping[str, Counter[Line]]:
        counts: dict[str, Counter[Line]] = defaultdict(Counter)
        for one in self.shares:
            for frame in own_frames(one.origin.stack) if one.origin else ():
                assert frame.place
                counts[function_of(frame)][frame.place] += one.launches
        return counts

    def line_to_change(self, stack: Stack) -> Frame | None:
        """The innermost line of a function that also does the step's main work. What it calls,
        such as a function that loads weights, is not wrong in itself."""
        frames = own_frames(stack)
        least = _MAIN_SHARE * sum(one.launches for one in self.shares)
        for frame in frames:
            counts = self._launches_by_function.get(function_of(frame), Counter())
            assert frame.place
            if counts.total() - counts[frame.place] >= least > 0:
                return frame
        return frames[0] if frames else None


def own_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if frame.place)


def function_of(frame: Frame) -> str:
    """A closure counts as the function that holds it."""
    return frame.function.partition("::{")[0]


def at(stacks: Iterable[Stack]) -> Callable[[Origin], bool]:
    """Whether an origin has one of these stacks, by the user's own lines."""
    wanted = {own_frames(stack) for stack in stacks}
    return lambda origin: own_frames(origin.stack) in wanted


def through(place: Line) -> Callable[[Origin], bool]:
    return lambda origin: any(frame.place == place for frame in origin.stack)


def setting_apart(culprits: Iterable[Stack], others: Iterable[Stack]) -> Frame | None:
    """The innermost own line that all culprits pass through, and none of the others does."""
    first, *rest = map(own_frames, culprits)
    common = {frame.place for frame in first}.intersection(
        *({f.place for f in one} for one in rest)
    )
    common -= {frame.place for stack in others for frame in stack}
    return next((frame for frame in first if frame.place in common), None)
