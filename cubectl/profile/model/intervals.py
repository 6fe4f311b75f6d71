"""Sets of time intervals as columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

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
        if not len(starts):
            return cls(starts, ends)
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
        return self._until(ends) - self._until(starts)

    def longest_from(self, starts: Integers, ends: Integers) -> Integers:
        """For each other interval, in order, the longest of these that starts in it."""
        at = np.searchsorted(starts, self.starts, side="right") - 1
        is_inside = (at >= 0) & (self.starts < ends[at])
        longest = np.zeros_like(starts)
        np.maximum.at(longest, at[is_inside], (self.ends - self.starts)[is_inside])
        return longest

    def _until(self, times: Integers) -> Integers:
        if not len(self.starts):
            return np.zeros_like(times)
        begun = np.searchsorted(self.starts, times, side="right")
        unfinished = np.where(begun > 0, np.maximum(self.ends[begun - 1] - times, 0), 0)
        return self._before[begun] - unfinished
