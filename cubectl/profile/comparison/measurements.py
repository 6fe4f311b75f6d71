"""What comparisons and budgets need of each run: a few numbers for each kernel."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from cubectl.profile.model.launches import Timer
from cubectl.profile.model.operations import folded

RowGrouping = Literal["variant", "kernel", "base", "shape"]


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
class Figures:
    """One run as a whole. Each is null where the run does not tell."""

    steps: int | None = None
    step_launches: int | None = None
    step_ns: int | None = None
    idle_share: float | None = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Reduction:
    """How launches become rows. Two sides compare only if they were reduced alike."""

    group_by: RowGrouping = "kernel"
    warmup: int | Literal["auto"] | None = "auto"
    """Null in a baseline of version 1, which does not say."""
    step_at: str | None = None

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
    command: tuple[str, ...] | None = None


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

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.status


@dataclass(frozen=True)
class Recording:
    """A run's folder, or a file by itself."""

    name: str
    attempts: tuple[Attempt, ...]
    planned: int = 1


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
    def step_times_ns(self) -> list[int] | None:
        """The median step of each run, if all have steps and a clock."""
        times = [run.step_ns for run in self.figures if run.step_ns]
        return times if len(times) == len(self.runs) else None
