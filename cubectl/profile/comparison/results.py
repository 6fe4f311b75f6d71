"""What a comparison finds."""

from dataclasses import dataclass, field
from typing import Literal

from cubectl.profile.comparison.alignment import Lengths
from cubectl.profile.comparison.causes import Cause
from cubectl.profile.comparison.change import Change, Verdict
from cubectl.profile.comparison.measurements import Executed, Source
from cubectl.profile.comparison.ruling import Outcome, Ruling
from cubectl.profile.comparison.usage import Usage
from cubectl.profile.lines.changes import LineGain
from cubectl.profile.model.launches import Timer
from cubectl.profile.origins.changes import LineChange

WALL_TIME = "wall time"


@dataclass(frozen=True, kw_only=True)
class KernelDiff(Change):
    """The times are of one steady-state launch, and the launches are those of one run."""

    name: str
    statistic: Literal["median", "mean", "work"]
    """The mean stands in where there is no median, or where only some launches changed."""
    base_launches: float
    new_launches: float
    launch_change: float
    delta_ns: int
    """Steady-state time lost in each run, or gained if negative."""
    kernel: str | None = None
    """For a variant or a shape, its kernel."""
    description: str | None = None

    @property
    def has_changed(self) -> bool:
        is_more = abs(self.launch_change) >= 1
        return is_more or self.undecided or self.verdict not in ("same", "unclear")


@dataclass(frozen=True)
class LineDiff:
    line: str
    """`FILE:LINE`."""
    base_instructions: int
    new_instructions: int


@dataclass(frozen=True)
class WorkChange:
    """What a kernel, a variant or all of them executed in one run of each side."""

    name: str
    verdict: Verdict
    base: Executed
    new: Executed
    metric: str
    """The count that decides the verdict."""
    change: float | None
    """Of that count, as a fraction of the base. Null if the base has none."""
    kernel: str | None = None
    description: str | None = None
    lines: tuple[LineDiff, ...] = ()
    """Those that gained the most instructions."""


@dataclass(frozen=True)
class WorkDiff:
    threshold: float
    overall: WorkChange
    kernels: tuple[WorkChange, ...]
    variants: tuple[WorkChange, ...]
    """Of the kernels that have several."""


@dataclass(frozen=True)
class Diff:
    base_runs: int
    new_runs: int
    threshold: float
    confidence: float
    """Holds for all intervals together."""
    kernels: tuple[KernelDiff, ...] = ()
    overall: Change | None = None
    """The steady-state kernel time of one run, summed from every launch."""
    wall: Change | None = None
    notes: tuple[str, ...] = ()
    ruling: Ruling = field(default_factory=Ruling)
    """What `--check` makes of it."""
    gate: Outcome = "pass"
    reasons: tuple[str, ...] = ()
    """The ruling's outcome, and its reasons as sentences."""
    variants: tuple[KernelDiff, ...] = ()
    """Of the kernels that have several."""
    causes: tuple[Cause, ...] = ()
    """They add up to the change in `overall`."""
    warmup: Change | None = None
    """The time of one run's launches before steady state. Never gated."""
    step: Change | None = None
    """The median step on the device's clock, idle time included, or a request's latency."""
    mean_step: Change | None = None
    """Likewise. It sees a stall in a few steps, which the median does not."""
    is_server: bool = False
    step_gated: bool = False
    wall_gated: bool = False
    device_time: Change | None = None
    """Kernels and copies together, where the copies grew."""
    usage: tuple[Usage, ...] = ()
    work: WorkDiff | None = None
    lines: tuple[LineGain, ...] | None = None
    """Those that gained samples, where both sides were sampled. Never gated."""
    origins: tuple[LineChange, ...] = ()
    """The user's lines whose device time changed, where both sides have origins. Never gated."""
    steps: Lengths | None = None
    timer: Timer | None = None
    paired: bool = False
    base: Source = field(default_factory=Source)
    new: Source = field(default_factory=Source)

    @property
    def slower(self) -> list[str]:
        rows = (*self.kernels, *self.variants)
        return [row.name for row in rows if row.verdict == "slower"]

    @property
    def step_clocks(self) -> dict[str, Change]:
        what = "latency" if self.is_server else "step"
        named = {f"the median {what}": self.step, f"the mean {what}": self.mean_step}
        return {name: change for name, change in named.items() if change}

    @property
    def clocks(self) -> dict[str, Change]:
        """Times that hold the host's work too."""
        return self.step_clocks | ({WALL_TIME: self.wall} if self.wall else {})

    @property
    def gated_clocks(self) -> dict[str, Change]:
        return {
            name: change
            for name, change in self.clocks.items()
            if (self.wall_gated if name == WALL_TIME else self.step_gated)
        }
