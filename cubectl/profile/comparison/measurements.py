"""What comparisons and budgets need of each run: a few numbers for each kernel."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import PurePath
from typing import Literal, NamedTuple, Self

from cubectl.profile.model.launches import Timer
from cubectl.profile.model.operations import folded

RowGrouping = Literal["variant", "kernel", "base", "shape"]


def digest_of(words: Iterable[str]) -> str:
    return sha256(os.fsencode("\0".join(words))).hexdigest()[:16]


class KernelRun(NamedTuple):
    """One kernel in one run. The percentiles are of steady state."""

    launches: int = 0
    total_ns: int = 0
    steady_launches: int = 0
    steady_ns: int = 0
    min_ns: int | None = None
    median_ns: int | None = None
    p95_ns: int | None = None
    step_launches: float = 0
    """Its launches in one step, on average. 0 in a run without steps."""


@dataclass(frozen=True)
class Executed:
    """What one kernel executed in one counted run."""

    launches: int = 0
    instructions: int = 0
    flops: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    atomics: int = 0
    barriers: int = 0

    @classmethod
    def sum(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*(vars(part).values() for part in parts), strict=True)))


class Part(NamedTuple):
    """A variant or a shape: the kernel that it is part of, and what it computes."""

    kernel: str
    ops: tuple[str, ...] = ()

    @property
    def description(self) -> str | None:
        return folded(self.ops) or None


@dataclass(frozen=True)
class Alternative:
    """Another way to cut the launches into steps."""

    count: int
    median_ns: int | None


@dataclass(frozen=True)
class ProcessFigures:
    """One process on one device. Each is null where the run does not tell."""

    steps: int | None = None
    step_launches: int | None = None
    step_ns: int | None = None
    """The median of the steady steps."""
    idle_share: float | None = None
    mean_step_ns: int | None = None
    p95_step_ns: int | None = None
    slowest_step_ns: int | None = None
    step_source: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    is_server: bool = False
    """Its steps are requests, and their times are latencies."""
    step_read_backs: float | None = None
    step_upload_bytes: float | None = None
    step_copy_ns: float | None = None


@dataclass(frozen=True)
class Figures(ProcessFigures):
    """One run: its busiest process, the others, and what holds for all together."""

    others: tuple[ProcessFigures, ...] = ()
    peak_bytes: int | None = None
    read_backs: int | None = None
    downloads: int | None = None
    """Copies to the host. Several in a row may be one read-back."""
    upload_bytes: int | None = None
    copy_ns: int | None = None
    untimed: int | None = None
    trials: int = 0

    @property
    def processes(self) -> tuple[ProcessFigures, ...]:
        return self, *self.others


@dataclass(frozen=True)
class Reduction:
    """How launches become rows. Two sides compare only if they were reduced alike."""

    group_by: RowGrouping = "kernel"
    warmup: int | Literal["auto"] | None = "auto"
    """Null in a baseline of version 1, which does not say."""
    step_at: str | None = None
    steps: int | None = None

    @property
    def splits_kernels(self) -> bool:
        return self.group_by in ("variant", "shape")


@dataclass(frozen=True)
class Source:
    """Which runs were read."""

    name: str = ""
    started: str | None = None
    """When the first was recorded, in ISO 8601."""
    commit: str | None = None
    dirty: bool = False
    program: str | None = None
    arguments: str | None = None
    """A digest of the command, since this is shared and an argument may be a secret."""

    def with_command(self, command: Sequence[str]) -> Self:
        program = PurePath(command[0]).name if command else None
        return replace(self, program=program, arguments=digest_of(command))


@dataclass(frozen=True)
class Attempt:
    """One repeat or one file, whatever came of it."""

    name: str
    status: int = 0
    ended: bool = True
    losses: tuple[str, ...] = ()
    """How its records show that some are missing."""
    autotune: str | None = None
    """How a counted repeat shows that it autotuned."""
    is_empty: bool = False
    """It was to be timed, and has no launch."""

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.status


@dataclass(frozen=True)
class Recording:
    """A run's folder, or a file by itself."""

    name: str
    attempts: tuple[Attempt, ...]
    planned: int = 1
    is_uncounted: bool = False
    """It was to be counted, and no kernel was."""
    changed_since: str | None = None
    """What differs in the working tree, where the run is to stand for that."""


@dataclass(frozen=True)
class Counts:
    """Counted runs of one program."""

    runs: tuple[Mapping[str, Executed], ...]
    """By variant."""
    parts: Mapping[str, Part]
    lines: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By kernel, the instructions that the first run executed at each `FILE:LINE`."""
    uncounted: tuple[str, ...] = ()
    """Kernels that ran as they were."""
    devices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measurements:
    """Runs of one program."""

    runs: tuple[Mapping[str, KernelRun], ...]
    wall_ns: tuple[int, ...] = ()
    machine: Mapping[str, str] | None = None
    cubecl: str | None = None
    variants: tuple[Mapping[str, KernelRun], ...] = ()
    """For each run, the variants that its rows hold."""
    parts: Mapping[str, Part] = field(default_factory=dict)
    """For those variants, or for the rows if the reduction splits kernels."""
    figures: tuple[Figures, ...] = ()
    counts: Counts | None = None
    reduction: Reduction = Reduction()
    timer: Timer = "log"
    step_ns: float = 0
    """The timer's step, where it is stated."""
    grain_ns: int = 0
    """The greatest divisor of all launch times."""
    devices: tuple[str, ...] = ()
    only_tried: frozenset[str] = frozenset()
    """Kernels and variants that autotune launched, and the program did not."""
    source: Source = Source()
    recordings: tuple[Recording, ...] = ()
    """How the runs came about. A baseline has none, as only whole runs become one."""

    @property
    def names(self) -> list[str]:
        return sorted(set[str]().union(*self.runs))

    @property
    def has_times(self) -> bool:
        return any(kernel.total_ns for run in self.runs for kernel in run.values())

    @property
    def steps(self) -> list[int] | None:
        """The number of steps in each run, if all have steps."""
        counts = [run.steps for run in self.figures if run.steps]
        return counts if counts and len(counts) == len(self.runs) else None

    @property
    def has_clock(self) -> bool:
        """Its launches have a start, and not only a length."""
        return any(run.idle_share is not None or run.step_ns for run in self.figures)

    @property
    def untimed(self) -> int | None:
        """The most launches of a run that have no time."""
        return max((run.untimed for run in self.figures if run.untimed is not None), default=None)
