"""A baseline of version 1 does not say how its runs were reduced. Its numbers show it."""

from collections import Counter
from dataclasses import replace
from typing import Literal

import numpy as np

from cubectl.profile.comparison.measurements import Measurements
from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.names import portable_name
from cubectl.profile.model.times import kernel_times


def warmup_of(baseline: Measurements, launches: Launches) -> int | Literal["auto"]:
    """From what it set apart for each variant."""
    variants = Counter(portable_name(name.kernel) for name in set(launches.variants))
    least = min(
        (
            (kernel.launches - kernel.steady_launches) // (variants[portable_name(name)] or 1)
            for run in baseline.runs
            for name, kernel in run.items()
            if kernel.median_ns is not None
        ),
        default=1,
    )
    is_none = not any(k.total_ns > k.steady_ns for run in baseline.runs for k in run.values())
    return least if least > 1 or is_none else "auto"


def with_roles_as_in(
    baseline: Measurements, launches: Launches, warmup: int | Literal["auto"]
) -> Launches:
    """It took trials and calibration for the program's launches, where its runs had any."""
    if launches.roles is None or not np.any(launches.roles != Role.PROGRAM):
        return launches
    stored = [
        Counter({portable_name(name): kernel.steady_launches for name, kernel in run.items()})
        for run in baseline.runs
    ]

    def distance(reading: Launches) -> int:
        times = kernel_times(reading, "kernel", warmup)
        own = Counter({portable_name(name): len(one.steady) for name, one in times.items()})
        return min((((own - run) + (run - own)).total() for run in stored), default=0)

    return min((launches, replace(launches, roles=None)), key=distance)
