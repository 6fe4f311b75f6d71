"""Which lines gained samples between two sampled runs."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from cubectl.profile.lines.model import LineProfile, is_generated
from cubectl.profile.lines.ranking import Line, rank_lines

_LEAST_GAIN = 0.005  # Of all samples.
_ENOUGH_FOR_A_RATIO = 100
_LEAST_RATIOS = 3


@dataclass(frozen=True)
class LineGain:
    file: str
    line: int
    """In the second run."""
    text: str | None
    share_before: float
    share_after: float
    gain: float
    """The samples beyond what the other lines' growth explains, as a share of the first run's."""
    reason: str | None


class _Key(NamedTuple):
    file: str
    text_or_number: str | int
    occurrence: int


def gained_lines(before: LineProfile, after: LineProfile, threshold: float) -> tuple[LineGain, ...]:
    """Largest gain first. A line has to outgrow the typical line by `threshold` and by its error.

    Shares alone would name every other line when one gets faster, and counts alone every line
    when the second run is longer.
    """
    old, new = (_by_key(_as_sampled(side)) for side in (before, after))
    old_total, new_total = (sum(line.count for line in side.values()) for side in (old, new))
    if not old_total or not new_total:
        return ()
    ratios = [
        line.count / old[key].count
        for key, line in new.items()
        if key in old and min(line.count, old[key].count) >= _ENOUGH_FOR_A_RATIO
    ]
    scale = statistics.median(ratios) if len(ratios) >= _LEAST_RATIOS else new_total / old_total
    gains = []
    for key, line in new.items():
        was, error = (old[key].share, old[key].error) if key in old else (0.0, 0.0)
        weight = new_total / scale / old_total  # Of the second run, were it as long as the first.
        gain = line.share * weight - was
        # Twice the 95% interval, since thousands of lines are tested.
        noise = 2 * math.hypot(error, line.error * weight)
        if gain > max(noise, threshold * was, _LEAST_GAIN) and line.share > was:
            gains.append(
                LineGain(line.file, line.line, line.text, was, line.share, gain, line.reason)
            )
    return tuple(sorted(gains, key=lambda one: -one.gain))


def _as_sampled(profile: LineProfile) -> LineProfile:
    """A line is held against itself, so its samples need no common unit."""
    runs = [[weight._replace(ns=None) for weight in run] for run in profile.runs]
    return replace(profile, runs=runs, is_timed=False)


def _by_key(profile: LineProfile) -> dict[_Key, Line]:
    """A Rust line is known by its text, since an edit moves the lines below it."""
    seen: Counter[tuple[str, str | int]] = Counter()
    keyed = {}
    for line in sorted(rank_lines(profile).lines, key=lambda line: (line.file, line.line)):
        text = None if is_generated(line.file) else line.text
        identity = line.file, line.line if text is None else text.strip()
        keyed[_Key(*identity, seen[identity])] = line
        seen[identity] += 1
    return keyed
