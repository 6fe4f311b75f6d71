"""Sets of time intervals as columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers


@dataclass(frozen=True, eq=False)
class Intervals:
    """In order, and apart from each other."""

    starts: Integers
    ends: Integers

    @classmethod
    def union(cls, *parts: tuple[Integers, Integers]) -> Self:
        """Each part is starts and ends, which may overlap."""
        parts = tuple(part for part in parts if len(part[0])) or parts[:1]
        starts, ends = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        if (starts[1:] > ends[:-1]).all():
            return cls(np.ascontiguousarray(starts), np.ascontiguousarray(ends))
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            starts, ends = starts[order], ends[order]
        reach = np.maximum.accumulate(ends)
        is_apart = starts[1:] > reach[:-1]
        return cls(starts[np.append(True, is_apart)], reach[np.append(is_apart, True)])

    @cached_property
    def _before(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.ends - self.starts)])

    @property
    def total_ns(self) -> int:
        return int(self._before[-1])

    @property
    def span_ns(self) -> int:
        return int(self.ends[-1] - self.starts[0]) if len(self.starts) else 0

    def within(self, starts: Integers, ends: Integers) -> Integers:
        """How much of each other interval these cover."""
        return self.until(ends) - self.until(starts)

    def complement(self, start: int, end: int, cuts: Integers) -> "Intervals":
        """What these leave of an interval, cut at `cuts`, which are in order."""
        starts = np.maximum(np.append(start, self.ends), start)
        ends = np.minimum(np.append(self.starts, end), end)
        is_gap = starts < ends
        starts, ends = starts[is_gap], ends[is_gap]
        cuts = cuts[slice(*np.searchsorted(cuts, [start, end]))]
        at = np.searchsorted(starts, cuts)
        is_inside = at > np.searchsorted(ends, cuts, side="right")
        at, cuts = at[is_inside], cuts[is_inside]
        return Intervals(np.insert(starts, at, cuts), np.insert(ends, at - 1, cuts))

    def touching(self, starts: Integers, ends: Integers) -> Integers:
        """The indexes of the other intervals, which are in order and apart, that these meet."""
        if not len(starts):
            return starts
        own = slice(self.ends.searchsorted(starts[0]), self.starts.searchsorted(ends[-1]))
        firsts, stops = (
            ends.searchsorted(self.starts[own], "right"),
            starts.searchsorted(self.ends[own]),
        )
        opened, closed = (np.bincount(at, minlength=len(starts) + 1) for at in (firsts, stops))
        return np.flatnonzero(np.cumsum(opened - closed)[:-1] > 0)

    def hold(self, moments: Integers) -> NDArray[np.bool_]:
        begun = np.searchsorted(self.starts, moments, side="right")
        is_held: NDArray[np.bool_] = begun > np.searchsorted(self.ends, moments, side="right")
        return is_held

    def until(self, times: Integers) -> Integers:
        """How much these cover before each time."""
        if not len(self.starts):
            return np.zeros_like(times)
        begun = np.searchsorted(self.starts, times, side="right")
        unfinished = np.where(begun > 0, np.maximum(self.ends[begun - 1] - times, 0), 0)
        return self._before[begun] - unfinished
