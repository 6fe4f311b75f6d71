"""What `explain` reports. Times are those of one mean steady step."""

from dataclasses import dataclass
from typing import Literal

from cubectl.profile.host.threads import Bound as ThreadBound
from cubectl.profile.model.origins import Line, StackFrame
from cubectl.profile.timeline.model import Bound, Fault, Totals

Kind = Literal[
    Fault,
    "sync",
    "large_read_back",
    "recurring_upload",
    "small_uploads",
    "repeated_work",
    "loader",
    "host_code",
    "changing_shapes",
    "kept_graph",
    "needless_autodiff",
    "unused_gradients",
    "few_blocks",
    "slow_matmul",
    "small_launches",
    "debug_build",
    "fusion_off",
    "no_compilation_cache",
    "logging",
    "software_device",
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    place: Line | None
    """The line to change, which is not always the innermost."""
    text: str | None
    """That line."""
    stack: tuple[StackFrame, ...]
    evidence: str
    fix: str
    lost_ns: int
    """The time that it takes, or that is at stake."""
    gain_ns: int | None
    """Null where it cannot be predicted."""


@dataclass(frozen=True)
class WhatIf:
    target: str
    speed_up: float
    gain_ns: int | None


@dataclass(frozen=True)
class Heavy:
    name: str
    place: Line | None
    device_ns: int
    peak_share: float | None
    """Of the device's peak rate, for matmuls and convolutions."""


@dataclass(frozen=True)
class Explanation:
    bound: Bound
    """As `profile timeline` has it."""
    thread: ThreadBound | None
    """What has most of the critical path."""
    verdict: str
    steps: int
    step_ns: int
    """Without steps, the whole span."""
    replay_ns: int | None
    """The step in an unchanged replay. Gains are given only if it is within 3% of `step_ns`."""
    alone_ns: int | None
    """The same, without what the hooks cost."""
    account: Totals
    findings: tuple[Finding, ...]
    """Best first."""
    omitted: int
    what_if: tuple[WhatIf, ...]
    heaviest: tuple[Heavy, ...]
    notes: tuple[str, ...]
