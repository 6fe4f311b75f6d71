"""What `profile timeline` reports. Times in `at_ns` count from the first device activity."""

from dataclasses import dataclass
from typing import Literal

from cubectl.profile.model.launches import Timer
from cubectl.profile.readers.text_log.memory import MemoryReport

HostState = Literal["launching", "compiling", "allocating", "read_back", "own_code"]
Bound = Literal["kernels", "launches", "waits", "copies"]
Fault = Literal["read_back", "host_stall", "leak", "recompiling", "allocating"]


@dataclass(frozen=True)
class Idle:
    """Idle time by what the host was doing. `read_back_ns` follows a wait for the device."""

    launching_ns: int = 0
    compiling_ns: int = 0
    allocating_ns: int = 0
    read_back_ns: int = 0
    own_code_ns: int = 0


@dataclass(frozen=True)
class Gap:
    at_ns: int
    duration_ns: int
    host: HostState
    before: str | None
    after: str | None
    step: int | None


@dataclass(frozen=True)
class RecurringGap:
    """The gaps in steady state between the same two kernels, for the same reason."""

    count: int
    total_ns: int
    median_ns: int
    host: HostState
    before: str | None
    after: str | None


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
    """`kernels_ns`, `copies_ns` (with no kernel beside them) and `idle` add up to `duration_ns`."""

    number: int
    at_ns: int
    duration_ns: int
    launches: int
    kernels_ns: int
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
class Steps:
    """Where launches do not repeat, `count` is 0 and the rest null."""

    count: int = 0
    launches: int | None = None
    """In one steady step."""
    median_ns: int | None = None
    p95_ns: int | None = None
    steady: int = 0
    launches_outside: int = 0
    """The program's launches in no step, as in setting up and in evaluations."""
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
class Finding:
    fault: Fault
    text: str
    fix: str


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
    """Times, launches, copies and `steps.count` are of the whole input. The other figures of steps,
    start-up, memory and the verdict are those of `devices[main]`."""

    timer: Timer
    runs: int
    wall_ns: int | None
    """Of the recorded command, where the input is a run."""
    devices: tuple[DeviceTimeline, ...]
    main: int
    """The busiest device of the run whose step time, or else span, is the median."""
    memory_log: tuple[MemoryReport, ...]
    """The first and the last report of CubeCL's own memory log."""
    notes: tuple[str, ...]
