"""The steps of one process on one device."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers

Source = Literal["option", "markers", "repetition"]
Ids = NDArray[np.signedinteger]


class StepRule(NamedTuple):
    """What the user said about steps."""

    at: str | None = None
    """A pattern, as for --match. Each launch of such a kernel begins a step."""
    total: int | None = None
    """Of the possible readings, take the one with so many steps."""


AUTOMATIC = StepRule()


@dataclass(frozen=True, eq=False)
class Cut:
    """Step N holds `members[first[N]:stop[N]]`. What lies between steps is in none."""

    members: Ids
    """Indexes of the program's launches."""
    first: Integers
    stop: Integers
    source: Source = "repetition"
    spans: tuple[Integers, Integers] | None = None
    """When each step begins and ends. A log does not tell."""
    workers: Integers | None = None
    """For a server's requests, which overlap in time, a number for who served each."""

    @property
    def are_requests(self) -> bool:
        return self.workers is not None

    def __len__(self) -> int:
        return len(self.first)

    @property
    def sizes(self) -> Integers:
        return self.stop - self.first

    def launches_of(self, step: int) -> Ids:
        return self.members[self.first[step] : self.stop[step]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Steps(Cut):
    settled: int
    """The first step after start-up."""
    steady: NDArray[np.bool_]
    """The steps after start-up, but for those that lack records."""
    outside: int
    """The program's launches in no step."""
    alternatives: tuple["Steps", ...] = ()
    """Other readings that the launches allow. Empty if this one is sure."""

    @property
    def launches(self) -> int:
        """In the median steady step."""
        return int(np.median(self.sizes[self.steady]))

    @property
    def durations_ns(self) -> Integers | None:
        """Of the steady steps."""
        return (self.spans[1] - self.spans[0])[self.steady] if self.spans else None

    def numbers(self, count: int) -> NDArray[np.int32]:
        """For each of the run's `count` launches, its step from 1, or 0."""
        marks = np.zeros(len(self.members) + 1, np.int32)
        marks[self.first] += np.arange(1, len(self) + 1, dtype=np.int32)
        marks[self.stop] -= np.arange(1, len(self) + 1, dtype=np.int32)
        numbers = np.zeros(count, np.int32)
        numbers[self.members] = np.cumsum(marks[:-1], dtype=np.int32)
        return numbers
