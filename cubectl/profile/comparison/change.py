"""How one time differs between two sides."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["slower", "faster", "same", "unclear", "added", "removed"]


@dataclass(frozen=True)
class Change:
    """`change` is a fraction of the base: 0.3 is 30% slower. The interval needs a test."""

    base_ns: int | None = None
    new_ns: int | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    verdict: Verdict = "unclear"
    runs_needed: int | None = None
    """For `unclear`, the runs a side that should settle it."""
    undecided: bool = False
    """It may be much slower, and the runs cannot tell. No gate passes that."""
    at_most: float | None = None
    """The change is under this, with 95% confidence."""
