"""How steps differ over a run: some stall, all slow down at one point, or they grow."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers

_FEWEST_STEPS, _FEWEST_EVENTS = 6, 3
_LEAST_FIT, _LEAST_RISE = 0.7, 0.1
_SLOWER_IN_A_RHYTHM, _SLOWER_ALONE = 0.15, 1.0
_MOSTLY = 0.7
_NEIGHBOURS = 9


class Trend(NamedTuple):
    kind: Literal["periodic_stall", "stalls", "slowdown", "growth"]
    is_slow: NDArray[np.bool_]
    is_usual: NDArray[np.bool_]
    """What the slow steps are compared with."""
    lost_ns: int
    period: int | None = None
    onset: int | None = None
    """The index of the first slow step."""
    slope_ns: int | None = None


def trends_of(durations: Integers) -> list[Trend]:
    if len(durations) < _FEWEST_STEPS:
        return []
    drift, level = _drift(durations.astype(np.float64))
    return [trend for trend in (drift, _stalls(durations - level, level, drift)) if trend]


def _drift(times: NDArray[np.float64]) -> tuple[Trend | None, NDArray[np.float64]]:
    """A line or one jump, whichever fits better, and the level that it gives each step."""
    count, flat = len(times), np.full(len(times), np.median(times))
    # Stalls would pull the fit, so each step is capped by its neighbours on either side.
    padded = np.pad(times, _NEIGHBOURS // 2, mode="reflect")
    around = np.median(np.lib.stride_tricks.sliding_window_view(padded, _NEIGHBOURS), axis=1)
    smooth = np.where(times > (1 + _SLOWER_IN_A_RHYTHM) * around, around, times)
    at = np.arange(count)
    line = np.polyval(np.polyfit(at, smooth, 1), at).astype(np.float64)
    sums = np.cumsum(smooth - smooth.mean())[:-1]
    scores = np.where(sums < 0, sums**2 / (at[1:] * (count - at[1:])), 0)
    onset = int(scores.argmax()) + 1
    jump = np.where(at < onset, np.median(smooth[:onset]), np.median(smooth[onset:]))
    line_error, jump_error = (float(((smooth - fit) ** 2).sum()) for fit in (line, jump))
    level = line if line_error < jump_error else jump
    spread = float(((smooth - smooth.mean()) ** 2).sum())
    is_clear = min(line_error, jump_error) < (1 - _LEAST_FIT) * spread
    if not is_clear:
        return None, flat
    first = max(float(level[0]), float(smooth.min()))
    if level[-1] < (1 + _LEAST_RISE) * first:
        return None, level
    lost = int(np.maximum(level - first, 0).sum())
    if level is line:
        quarter, slope = max(count // 4, 1), round(line[1] - line[0])
        return Trend("growth", at >= count - quarter, at < quarter, lost, slope_ns=slope), level
    if min(onset + 1, count - onset) < _FEWEST_EVENTS:
        return None, flat
    return Trend("slowdown", at >= onset, at < onset, lost, onset=onset), level


def _stalls(
    excess: NDArray[np.float64], level: NDArray[np.float64], drift: Trend | None
) -> Trend | None:
    # With a stall in every second step, the median may be a slow one.
    usual = np.quantile(excess, 0.25)
    excess, level = excess - usual, level + usual
    noise = 6 * float(np.median(np.abs(excess[excess <= np.quantile(excess, 0.45)])))
    for least in (_SLOWER_ALONE, _SLOWER_IN_A_RHYTHM):
        slow = np.flatnonzero(is_slow := excess > np.maximum(least * level, noise))
        if len(slow) >= _FEWEST_EVENTS:
            period = int(np.bincount(np.diff(slow)).argmax())
            is_regular = (np.diff(slow) == period).mean() >= _MOSTLY
            if period > 1 and is_regular and len(slow) * period >= len(excess) / 2:
                lost = int(excess[slow].sum() - len(slow) * np.median(excess[~is_slow]))
                return Trend("periodic_stall", is_slow, ~is_slow, lost, period=period)
    is_slow = excess > np.maximum(_SLOWER_ALONE * level, 2 * noise)
    # One slow step is the machine's doing, unless it takes a good part of the run.
    is_a_pattern = is_slow.sum() > 1 or excess[is_slow].sum() > _LEAST_RISE * level.sum()
    if is_a_pattern and not (drift and drift.kind == "growth"):
        return Trend("stalls", is_slow, ~is_slow, int(excess[is_slow].sum()))
    return None
