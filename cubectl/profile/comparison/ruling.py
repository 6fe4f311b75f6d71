"""The gate's answer as a value. `wording` makes the sentences."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, get_args

from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.usage import Resource

Outcome = Literal["pass", "slower", "undecided", "incomparable"]

Obstacle = Literal[
    "crashed",
    "stopped",
    "missing_repeats",
    "empty_repeats",
    "lost_records",
    "nothing_counted",
    "autotuned_counts",
    "stale_run",
    "same_run",
    "other_machine",
    "only_base_timed",
    "only_new_timed",
    "only_base_counted",
    "only_samples",
]
"""Nothing that the runs show can be believed."""
Regression = Literal[
    Resource,
    "kernel",
    "kernel_time",
    "device_time",
    "work",
    "clock",
]
"""In the order in which a person would name them: a cause comes before its symptoms."""
Blindness = Literal["same_build", "unknown_build", "nothing_in_common"]
"""A regression could not have shown."""
Doubt = Literal[
    "unsettled",
    "out_of_time",
    "unwatched",
    "untimed",
    "uncounted",
    "cut_differently",
    "no_wall_time",
]
Kind = Literal[Obstacle, Regression, Blindness, Doubt]

_PRECEDENCE: tuple[tuple[Outcome, tuple[Kind, ...]], ...] = (
    ("incomparable", get_args(Obstacle)),
    ("slower", get_args(Regression)),
    ("incomparable", get_args(Blindness)),
    ("undecided", get_args(Doubt)),
)


@dataclass(frozen=True)
class Reason:
    kind: Kind
    subject: str | None = None
    """The kernel, measure, run or program that it is about."""
    detail: str | None = None
    """What the recording adds, such as a kernel's operations or how records were lost."""
    base: float | None = None
    new: float | None = None
    """Counts of the two sides, or the expected and the found."""
    time: Change | None = None


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome = "pass"
    reasons: tuple[Reason, ...] = ()
    """Those that decided the outcome, the foremost first."""

    @classmethod
    def of(cls, reasons: Iterable[Reason]) -> Self:
        found = list(dict.fromkeys(reasons))
        for outcome, kinds in _PRECEDENCE:
            if decisive := [reason for kind in kinds for reason in found if reason.kind == kind]:
                return cls(outcome, tuple(decisive))
        return cls()

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "slower": 1, "undecided": 1, "incomparable": 2}[self.outcome]
