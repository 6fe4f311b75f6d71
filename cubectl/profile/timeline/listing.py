"""One step's launches, in order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.model.launches import Launches, Timer
from cubectl.profile.model.operations import Family
from cubectl.profile.model.trace import Trace, shape_text
from cubectl.profile.steps.finding import NO_STEPS, NO_STEPS_FIX, find_steps
from cubectl.profile.steps.model import AUTOMATIC, StepRule
from cubectl.units import counted


@dataclass(frozen=True)
class ListedLaunch:
    """A log gives no `at_ns`, `gap_ns`, `stream` or `grid`."""

    name: str
    variant: str
    description: str | None
    family: Family
    duration_ns: int | None
    at_ns: int | None = None
    """From the step's first launch."""
    gap_ns: int | None = None
    """How long no kernel ran before it."""
    stream: int | None = None
    grid: str | None = None


@dataclass(frozen=True)
class StepListing:
    timer: Timer
    step: int
    steps: int
    launches: tuple[ListedLaunch, ...]
    notes: tuple[str, ...] = ()


def list_step(launches: Launches, number: int, rule: StepRule = AUTOMATIC) -> StepListing:
    """`number` counts from 1."""
    if not (steps := find_steps(launches, rule)):
        raise InputError(NO_STEPS, path=launches.name, fix=NO_STEPS_FIX)
    if number > len(steps):
        problem = f"there is no step {number}; it has {counted(len(steps), 'step')}"
        raise InputError(problem, path=launches.name, fix=f"name one from 1 to {len(steps)}")
    own = steps.launches_of(number - 1)
    if not len(own):
        raise InputError(
            f"the records of step {number} are lost", path=launches.name, fix="name another"
        )
    durations = launches.durations_ns[own]
    clocks: list[tuple[Any, ...]] = [()] * len(own)
    if isinstance(launches, Trace):
        starts = launches.starts_ns[own] - launches.starts_ns[own[0]]
        reach = np.maximum.accumulate(starts + np.maximum(durations, 0))
        gaps = np.maximum(starts - np.append(0, reach[:-1]), 0)
        setups = launches.setups[launches.setup_ids[own]]
        grids = map(shape_text, setups["grid"].tolist())
        clocks = [
            *zip(starts.tolist(), gaps.tolist(), setups["stream"].tolist(), grids, strict=True)
        ]
    names = (launches.variants[variant] for variant in launches.variant_ids[own])
    listed = (
        ListedLaunch(
            name.kernel,
            name.variant,
            name.description or None,
            name.family,
            duration if duration >= 0 else None,
            *clock,
        )
        for name, duration, clock in zip(names, durations.tolist(), clocks, strict=True)
    )
    return StepListing(launches.timer, number, len(steps), tuple(listed))
