"""When two sides that take turns have been measured often enough."""

from collections.abc import Iterator

from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.judging import KERNEL_TIME, time_of
from cubectl.profile.comparison.results import Diff
from cubectl.profile.comparison.ruling import Reason

# The numbers of pairs after which the data is judged. The risk is shared among these looks.
LOOKS = (6, 10, 16, 26, 42, 68, 110)
FEWEST_PAIRS = 4

_SHARE_THAT_MATTERS = 0.1
_WORTH_SETTLING = 0.3


def base_goes_first(pair: int) -> bool:
    """The Thue-Morse order, AB BA BA AB ..., which no steady drift or rhythm favours."""
    return pair.bit_count() % 2 == 0


def _watched(diff: Diff) -> Iterator[tuple[str, Change, float]]:
    """What must be cleared, and the rise that must be ruled out."""
    bar = 2 * max(diff.threshold, 0.01)
    if diff.overall:
        yield KERNEL_TIME, diff.overall, bar
        least_ns = _SHARE_THAT_MATTERS * (diff.overall.base_ns or 0)
        for row in diff.kernels:
            is_hot = (row.base_ns or 0) * row.base_launches >= least_ns
            if is_hot or (row.change or 0) > _WORTH_SETTLING:
                yield row.name, time_of(row), bar
    for name, change in diff.gated_clocks.items():
        yield name, change, bar if diff.wall_gated else 2 * bar  # The host adds its noise.


def is_settled(diff: Diff) -> bool:
    """More pairs could not change the gate's answer."""
    if diff.ruling.outcome != "pass":
        return diff.ruling.outcome != "undecided"
    return all(
        time.change is None or (time.change < diff.threshold and _is_under(time.change_high, bar))
        for _, time, bar in _watched(diff)
    )


def unsettled(diff: Diff) -> Iterator[Reason]:
    """When there can be no more pairs, what may still hide a regression. This is the last look,
    so one bound of 95% is enough."""
    for name, time, bar in _watched(diff):
        if time.change is not None and not _is_under(time.at_most, bar):
            yield Reason("out_of_time", name, time=time, new=diff.new_runs)


def _is_under(bound: float | None, bar: float) -> bool:
    return bound is not None and bound < bar
