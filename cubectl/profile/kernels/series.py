"""Each kernel's launch times in the order of the runs, thinned out for a plot."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import positions_by_id
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.times import Warmup, warmup_marks


@dataclass(frozen=True)
class Bucket:
    """Neighbouring steady-state launches. `position` counts the kernel's launches from 0."""

    position: int
    min_ns: int
    median_ns: int
    max_ns: int


@dataclass(frozen=True)
class Series:
    launches: int
    run_starts: tuple[int, ...]
    warmup: tuple[tuple[int, int], ...]
    """The position and time of the slowest warm-up launches."""
    steady: tuple[Bucket, ...]
    is_thinned: bool


class SeriesBuilder:
    def __init__(self, warmup: Warmup, row_of: Callable[[KernelName], str]) -> None:
        self._warmup, self._row_of = warmup, row_of
        self._runs: dict[str, list[tuple[Integers, NDArray[np.bool_]]]] = defaultdict(list)

    def add(self, launches: Launches) -> None:
        numbers: dict[str, int] = {}
        by_variant = [numbers.setdefault(self._row_of(n), len(numbers)) for n in launches.variants]
        row_ids = np.array(by_variant, np.int32)[launches.variant_ids]
        durations, marks = launches.durations_ns, warmup_marks(launches, self._warmup)
        is_shown = (durations >= 0) & launches.has_role(Role.PROGRAM, Role.TRIAL)
        for name, own in zip(numbers, positions_by_id(row_ids, len(numbers)), strict=False):
            if len(timed := own[is_shown[own]]):
                self._runs[name].append((durations[timed], marks[timed]))

    def series(self, kernel: str, most_points: int) -> Series | None:
        """None for a kernel that has no launch with a time of its own."""
        if not (runs := self._runs.get(kernel)):
            return None
        durations, is_warmup = (np.concatenate(column) for column in zip(*runs, strict=True))
        cold, steady = np.flatnonzero(is_warmup), np.flatnonzero(~is_warmup)
        cold = np.sort(cold[np.argsort(-durations[cold], kind="stable")[: most_points // 4]])
        groups = np.array_split(steady, min(len(steady), most_points)) if len(steady) else []
        starts = np.cumsum([len(times) for times, _ in runs])[:-1].tolist()
        return Series(
            launches=len(durations),
            run_starts=tuple(starts) if len(starts) < most_points // 4 else (),
            warmup=tuple(zip(cold.tolist(), durations[cold].tolist(), strict=True)),
            steady=tuple(_bucket(group, durations[group]) for group in groups),
            is_thinned=len(steady) > most_points,
        )


def _bucket(positions: Integers, durations: Integers) -> Bucket:
    ordered, middle = np.sort(durations), len(durations) // 2
    return Bucket(int(positions[middle]), int(ordered[0]), int(ordered[middle]), int(ordered[-1]))
