"""One side's measurements as matrices: a row for each kernel, a column for each run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Self

import numpy as np

from cubectl.profile.comparison.measurements import KernelRun
from cubectl.profile.comparison.statistics import Flags, Floats, Values, ratio, row_means

_ABSENT = KernelRun()
_SUMS = ("launches", "total_ns", "steady_launches", "steady_ns", "step_launches")


def merged(kernels: Iterable[KernelRun]) -> KernelRun:
    """Sums merge, and percentiles do not."""
    parts = list(kernels)
    return KernelRun(**{key: sum(getattr(part, key) for part in parts) for key in _SUMS})


@dataclass(frozen=True)
class Columns:
    """The fields of `KernelRun`, NaN for None."""

    launches: Floats
    total_ns: Floats
    steady_launches: Floats
    steady_ns: Floats
    min_ns: Floats
    median_ns: Floats
    p95_ns: Floats
    step_launches: Floats
    added_steps: Floats
    """For each run, the steps that make it as long as the longest of both sides."""
    step_ns: float

    @classmethod
    def of(
        cls,
        runs: Sequence[Mapping[str, KernelRun]],
        rows: Sequence[Sequence[str]],
        added_steps: Floats,
        step_ns: float,
    ) -> Self:
        firsts = [names[0] if names else "" for names in rows]
        lumped = [(row, names) for row, names in enumerate(rows) if len(names) != 1]
        cells = np.empty((len(runs), len(rows) * len(KernelRun._fields)))
        for number, run in enumerate(runs):
            found = list(map(run.get, firsts, repeat(_ABSENT)))
            for row, names in lumped:
                found[row] = merged(run[name] for name in names if name in run)
            cells[number] = np.fromiter(chain.from_iterable(found), float, cells.shape[1])
        fields = cells.reshape(len(runs), len(rows), len(KernelRun._fields)).T
        return cls(
            **dict(zip(KernelRun._fields, fields, strict=True)),
            added_steps=added_steps,
            step_ns=step_ns,
        )

    @cached_property
    def mean_ns(self) -> Floats:
        return ratio(self.steady_ns, self.steady_launches)

    @cached_property
    def all_launches(self) -> Floats:
        """In a run of the common length."""
        return self.launches + self.added_steps * self.step_launches

    @cached_property
    def timed_launches(self) -> Floats:
        """The steady ones among those."""
        lengthened = self.steady_launches + self.added_steps * self.step_launches
        return np.where(self.steady_launches > 0, lengthened, 0)

    @cached_property
    def cost_ns(self) -> Floats:
        """Their time."""
        return self.steady_ns * np.nan_to_num(ratio(self.timed_launches, self.steady_launches))

    @property
    def lacks_medians(self) -> Flags:
        """Tables give none, and a median of 0 says only that the timer is coarse."""
        return np.asarray(((self.steady_launches > 0) & ~(self.median_ns > 0)).any(axis=1))

    @property
    def is_constant(self) -> Flags:
        """Rounding averages out only over launches that were not all rounded alike."""
        return ~np.asarray((self.mean_ns > self.min_ns).any(axis=1))

    @property
    def rounding_ns(self) -> Floats:
        """The noise that the timer's step gives each row's time in one run."""
        if not self.step_ns:
            return np.zeros(len(self.launches))
        fraction = row_means(self.mean_ns) / self.step_ns % 1
        variance = fraction * (1 - fraction) * row_means(self.timed_launches)
        return np.nan_to_num(self.step_ns * np.sqrt(variance))

    def medians(self) -> Values:
        return Values(np.where(self.median_ns > 0, self.median_ns, np.nan))

    def means(self) -> Values:
        # A sum of zeros is under one step, and has no logarithm.
        least = ratio(np.array(max(self.step_ns, 1) / 2), self.steady_launches)
        noise = ratio(self.rounding_ns, row_means(self.cost_ns))
        return Values(np.maximum(self.mean_ns, least), noise)

    def totals(self) -> Values:
        """The steady time of each run, as one row."""
        totals = np.maximum(self.cost_ns.sum(axis=0, keepdims=True), max(self.step_ns, 1) / 2)
        return Values(totals, float(np.linalg.norm(self.rounding_ns) / totals.mean()))
