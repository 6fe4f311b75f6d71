"""What `profile timeline` reports. Times in `at_ns` count from the first device activity."""

from dataclasses import dataclass
from typing import Literal, cast

from cubectl.profile.model.launches import Timer
from cubectl.profile.readers.text_log.memory import MemoryReport
from cubectl.profile.steps.model import Source
from cubectl.profile.timeline.causes import Cause

CauseName = Literal[
    "kernels",
    "communication",
    "copies",
    "compiling",
    "allocating",
    "blocked",
    "graph",
    "launching",
    "fusion",
    "loading",
    "own_code",
    "unknown",
]
Bound = Literal["kernels", "communication", "launches", "waits", "copies"]
Fault = Literal[
    "read_back",
    "host_stall",
    "leak",
    "recompiling",
    "late_compilation",
    "allocating",
    "blocked",
    "graph_gaps",
    "pageable_upload",
    "communication",
    "straggler",
    "periodic_stall",
    "stalls",
    "slowdown",
    "growth",
]


def cause_name(cause: int) -> CauseName:
    return cast(CauseName, Cause(cause).name.lower())


@dataclass(frozen=True)
class Part:
    cause: CauseName
    ns: int


@dataclass(frozen=True)
class Totals:
    """Of the steady steps, or of the span if there are none. The parts add up, largest first."""

    total_ns: int
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Communication:
    """The kernels of NCCL and RCCL, over the whole span."""

    total_ns: int
    exposed_ns: int
    """With no other kernel beside them."""


@dataclass(frozen=True)
class Idle:
    """Idle time by its cause."""

    compiling_ns: int = 0
    allocating_ns: int = 0
    blocked_ns: int = 0
    graph_ns: int = 0
    launching_ns: int = 0
    fusion_ns: int = 0
    loading_ns: int = 0
    own_code_ns: int = 0
    unknown_ns: int = 0


@dataclass(frozen=True)
class Gap:
    at_ns: int
    duration_ns: int
    host: CauseName
    """What takes most of it."""
    before: str | None
    after: str | None
    step: int | None
    range: str | None
    """The innermost that covers most of it."""


@dataclass(frozen=True)
class RecurringGap:
    """The gaps in steady state between the same two kernels, for the same reason."""

    count: int
    total_ns: int
    median_ns: int
    host: CauseName
    """What takes most of it."""
    before: str | None
    after: str | None
    range: str | None


@dataclass(frozen=True)
class Transfers:
    count: int = 0
    bytes: int | None = 0
    """Null where the source gives no sizes."""
    total_ns: int = 0
    bytes_per_second: float | None = None


@dataclass(frozen=True, kw_only=True)
class Copies(Transfers):
    """Fills are in no other figure here."""

    to_device: Transfers
    to_host: Transfers
    within_device: Transfers
    between_devices: Transfers
    other: Transfers
    fills: Transfers


@dataclass(frozen=True)
class Step:
    """`kernels_ns`, `communication_ns`, `copies_ns` and `idle` add up to `duration_ns`."""

    number: int
    at_ns: int
    duration_ns: int
    launches: int
    kernels_ns: int
    communication_ns: int
    copies_ns: int
    idle: Idle
    busy_share: float
    copies: int
    copied_bytes: int
    read_backs: int
    waits: int
    waited_ns: int
    """How long the host waited for the device."""
    compilations: int


@dataclass(frozen=True)
class Alternative:
    """Another way to read the launches as steps. `--steps` takes its count."""

    count: int
    median_ns: int | None


@dataclass(frozen=True)
class Steps:
    """Where launches do not repeat, `count` is 0 and the rest null. A server's steps are its
    requests, and their times its latency."""

    count: int = 0
    source: Source | None = None
    launches: int | None = None
    """In one steady step."""
    median_ns: int | None = None
    mean_ns: int | None = None
    p95_ns: int | None = None
    p99_ns: int | None = None
    max_ns: int | None = None
    steady: int = 0
    launches_outside: int = 0
    """The program's launches in no step, as in setting up and in evaluations."""
    set_apart: tuple[int, ...] = ()
    """The numbers of steps after start-up that are not steady: they lack records, or one alone
    compiles a new kernel."""
    between_ns: int = 0
    """The time between steady steps, which is in none."""
    alternatives: tuple[Alternative, ...] = ()
    """Empty if the reading is sure."""
    requests_per_second: float | None = None
    concurrency: float | None = None
    """How many requests a server has in hand on average, while it has any."""
    median_step: Step | None = None
    outliers: tuple[Step, ...] = ()
    """The steps that stand out most, by their time or their launches."""


@dataclass(frozen=True)
class StartUp:
    """From the first use of the driver to the first steady step. The parts add up to the whole."""

    total_ns: int
    steps: int
    compiling_ns: int
    compilations: int
    trials_ns: int
    trials: int
    calibration_ns: int
    other_ns: int
    remedies: tuple[str, ...]


@dataclass(frozen=True)
class Memory:
    """What the driver handed out: CubeCL's pool pages, not tensors."""

    peak_bytes: int
    peak_at_ns: int
    growth_per_step_bytes: int | None
    levels_off: bool | None
    """False if it rises to the end, by 4 MiB and 5% at least. Null with too few steps to tell."""
    over_time: tuple[tuple[int, int], ...]
    """`at_ns` and bytes, thinned to the highest of each stretch."""


@dataclass(frozen=True)
class Evidence:
    """The figures of a finding. Each fault has some of them."""

    fault: Fault
    lost_ns: int
    """In all steady steps together."""
    cause: CauseName | None = None
    range: str | None = None
    count: int | None = None
    bytes: int | None = None
    rank: int | None = None
    period: int | None = None
    """In steps."""
    onset: int | None = None
    """The number of the first slow step."""
    slope_ns: int | None = None
    usual_ns: int | None = None
    slow_ns: int | None = None
    more_launches: int | None = None
    """In a slow step, if that does more work than a usual one and so is no stall."""


@dataclass(frozen=True, kw_only=True)
class Finding(Evidence):
    lost_per_step_ns: int
    text: str
    fix: str


@dataclass(frozen=True)
class Rank:
    """Times are those of a mean steady step."""

    rank: int
    process: int
    device: int
    step_ns: int
    compute_ns: int
    communication_ns: int
    exposed_ns: int
    idle_ns: int
    waits_ns: int
    """How much longer it stays in collectives than the last rank to enter each."""
    is_straggler: bool


@dataclass(frozen=True)
class Verdict:
    bound: Bound
    most_gain: float
    """The share of a step, or of the run, that removing the bound could save."""
    text: str
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Activity:
    """`span_ns` is `busy_ns` + `idle_ns`. Busy is the union of kernels, copies and fills."""

    span_ns: int
    busy_ns: int
    idle_ns: int
    launches: int
    account: Totals
    communication: Communication
    copies: Copies
    steps: Steps
    start_up: StartUp | None
    memory: Memory | None
    verdict: Verdict


@dataclass(frozen=True)
class DeviceTimeline(Activity):
    """One process on one device, in one run."""

    run: int
    process: int
    device: int
    device_name: str | None
    idle: Idle
    largest_gaps: tuple[Gap, ...]
    recurring_gaps: tuple[RecurringGap, ...]


@dataclass(frozen=True)
class Timeline(Activity):
    """Times, launches, copies and `steps.count` are of the whole input. The other figures are those
    of `devices[main]`."""

    timer: Timer
    runs: int
    wall_ns: int | None
    """Of the recorded command, where the input is a run."""
    ranks: tuple[Rank, ...]
    """Empty unless the run is a job of several."""
    devices: tuple[DeviceTimeline, ...]
    main: int
    """In the run whose step time is the median, the busiest device or the rank that waits most."""
    memory_log: tuple[MemoryReport, ...]
    """The first, the fullest and the last report of CubeCL's own memory log."""
    notes: tuple[str, ...]
