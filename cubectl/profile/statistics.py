"""Welch's test on the logarithms of one value per run.

Launches of one run share its clocks, caches and neighbours, so they are not independent samples.
Logarithms turn "30% slower" into the same shift for fast and slow kernels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

FEWEST_RUNS = 3
# Runs that agree to the last digit have a coarse timer, not an absence of noise.
_LEAST_NOISE = 0.005
_MOST_RUNS = 1000


@dataclass(frozen=True)
class Sample:
    count: int
    mean: float
    variance: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        logs = [math.log(max(value, 1)) for value in values]
        mean = math.fsum(logs) / len(logs)
        variance = math.fsum((value - mean) ** 2 for value in logs) / max(len(logs) - 1, 1)
        return cls(len(logs), mean, max(variance, _LEAST_NOISE**2))

    @property
    def typical(self) -> int:
        """The geometric mean."""
        return round(math.exp(self.mean))


def half_width(base: Sample, new: Sample, alpha: float) -> float:
    """Of the two-sided confidence interval for `new.mean - base.mean`."""
    from scipy.special import stdtrit  # Slow to import, and a single pair of logs needs none.

    errors = [(sample.variance / sample.count, sample.count) for sample in (base, new)]
    variance = sum(error for error, _ in errors)
    freedom = variance**2 / sum(error**2 / (count - 1) for error, count in errors)
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance)


def runs_needed(base: Sample, new: Sample, alpha: float) -> int | None:
    """How many runs a side would confirm this change at this noise."""
    count = min(base.count, new.count) + 1
    while count <= _MOST_RUNS:
        sides = (Sample(count, sample.mean, sample.variance) for sample in (base, new))
        if half_width(next(sides), next(sides), alpha) < abs(new.mean - base.mean):
            return count
        count += 1 + count // 10
    return None
