"""When two sides that take turns have been measured often enough."""

from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.results import Diff

# The numbers of pairs after which the data is judged. The risk is shared among these looks.
LOOKS = (6, 10, 16, 26, 42, 68, 110)
FEWEST_PAIRS = 4

_SHARE_THAT_MATTERS = 0.1
_WORTH_SETTLING = 0.3


def base_goes_first(pair: int) -> bool:
    """The Thue-Morse order, AB BA BA AB ..., which no steady drift or rhythm favours."""
    return pair.bit_count() % 2 == 0


def _is_cleared(change: Change, threshold: float) -> bool:
    """Under the threshold, and surely under twice that."""
    if change.change is None or change.change_high is None:
        return change.change is None
    return change.change < threshold and change.change_high < 2 * max(threshold, 0.01)


def is_settled(diff: Diff) -> bool:
    """More pairs could not change the gate's answer."""
    if diff.ruling.outcome != "pass":
        return diff.ruling.outcome != "undecided"
    least_ns = _SHARE_THAT_MATTERS * ((diff.overall and diff.overall.base_ns) or 0)
    watched: list[Change | None] = [
        diff.overall,
        *diff.gated_clocks.values(),
    ]
    watched += (
        row
        for row in (diff.kernels if diff.overall else ())
        if (row.base_ns or 0) * row.base_launches >= least_ns or (row.change or 0) > _WORTH_SETTLING
    )
    return all(_is_cleared(change, diff.threshold) for change in watched if change)
