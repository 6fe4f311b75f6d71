"""A run's launches by kernel, with warm-up set apart from steady state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.model.columns import positions_by_id
from cubectl.profile.model.identity import is_calibration
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.log import Log
from cubectl.profile.model.names import Grouping, KernelName
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.trace import Trace, shape_text

Warmup = int | Literal["auto"]

_MOST_AUTO_WARMUP = 3
_FEWEST_TO_JUDGE = 4


@dataclass(frozen=True, eq=False)
class KernelTimes:
    """One kernel's launches in one or more runs."""

    variants: frozenset[KernelName]
    first_ns: int | None
    warmup: Integers
    steady: Integers
    untimed: int = 0
    table_launches: int = 0
    table_ns: int = 0


RunTimes = Mapping[str, KernelTimes]


def _leading_warmup(launches: Launches, durations: Integers, warmup: Warmup) -> int:
    if warmup != "auto":
        return warmup
    # A log's first launch holds its compilation. A device's does not, unless it is a CPU.
    if isinstance(launches, Trace) and not launches.is_software:
        return 0
    count = int(isinstance(launches, Log))
    # A CPU or a driver may finish compiling during the next launches. A large input looks the
    # same, except that it comes again.
    while count < _MOST_AUTO_WARMUP and len(later := durations[count + 1 :]) >= _FEWEST_TO_JUDGE:
        slow = int(durations[count])
        if slow <= 2 * int(later.max()) or slow <= 10 * np.median(later):
            break
        count += 1
    return count


def _cold_marks(launches: Launches, warmup: Warmup) -> NDArray[np.bool_]:
    cold = launches.has_role(Role.TRIAL) & (warmup != 0)
    if isinstance(launches, Log) and warmup != 0:
        cold[launches.after_compilation] = True
    return cold


def _by_variant(
    launches: Launches, warmup: Warmup
) -> Iterator[tuple[int, Integers, Integers, NDArray[np.bool_], int]]:
    """In order of first launch: the variant; the positions, times and warm-up marks of its timed
    launches; and the number of untimed ones. CubeCL's and the runtime's own are left out."""
    has_untimed = launches.durations_ns.min(initial=0) < 0
    cold = _cold_marks(launches, warmup)
    has_cold = cold.any()
    is_own = launches.has_role(Role.PROGRAM, Role.TRIAL)
    groups = positions_by_id(launches.variant_ids, len(launches.variants))
    if not is_own.all():
        groups = [group[is_own[group]] for group in groups]
    times = map_in_threads(launches.durations_ns.take, groups, size=len)
    for variant, durations in enumerate(times):
        positions = own = groups[variant]
        if not len(own):
            continue
        if has_untimed:
            positions, durations = positions[durations >= 0], durations[durations >= 0]
        is_warmup = cold.take(positions) if has_cold else np.zeros(len(positions), np.bool_)
        is_warmup[: _leading_warmup(launches, durations, warmup)] = True
        yield variant, positions, durations, is_warmup, len(own) - len(positions)


def warmup_marks(launches: Launches, warmup: Warmup) -> NDArray[np.bool_]:
    """For each launch, whether it is warm-up. Few variants need more than their first marked."""
    is_own = launches.has_role(Role.PROGRAM, Role.TRIAL) & (launches.durations_ns >= 0)
    marks = _cold_marks(launches, warmup) & is_own
    is_device = isinstance(launches, Trace) and not launches.is_software
    if not is_own.any() or warmup == 0 or (warmup == "auto" and is_device):
        return marks
    positions, count = np.flatnonzero(is_own), len(launches.variants)
    ids = launches.variant_ids[positions]
    positions = positions[np.argsort(ids.astype(np.min_scalar_type(count)), kind="stable")]
    sizes = np.bincount(ids)
    sizes = sizes[sizes > 0]
    starts, times = np.cumsum(sizes) - sizes, launches.durations_ns[positions]
    least = _leading_warmup(launches, times[:0], warmup)
    leading = np.minimum(sizes, min(least, len(times)))
    if warmup == "auto":
        for n in np.flatnonzero(sizes > least + _FEWEST_TO_JUDGE):
            if times[starts[n] + least] > 2 * times[starts[n] + sizes[n] - 1]:
                leading[n] = _leading_warmup(launches, times[starts[n] :][: sizes[n]], warmup)
    ranks = np.arange(leading.sum()) - np.repeat(np.cumsum(leading) - leading, leading)
    marks[positions[np.repeat(starts, leading) + ranks]] = True
    return marks


def kernel_times(
    launches: Launches, group_by: Grouping = "kernel", warmup: Warmup = "auto"
) -> RunTimes:
    """Warm-up is each variant's first launches, autotune's trials, and any launch in a log that
    follows its compilation."""
    parts: dict[str, list[KernelTimes]] = defaultdict(list)
    is_as_logged = group_by == "logged"  # CubeCL's table sets nothing apart.
    launches = replace(launches, roles=None) if is_as_logged else launches
    shapes = _Shapes(launches) if group_by == "shape" else None
    for variant, positions, durations, is_warmup, untimed in _by_variant(launches, warmup):
        name = launches.variants[variant]
        for suffix, chosen in shapes.split(positions) if shapes else [("", slice(None))]:
            times, is_cold = durations[chosen], is_warmup[chosen]
            first = int(times[0]) if len(times) else None
            part = KernelTimes(frozenset([name]), first, times[is_cold], times[~is_cold], untimed)
            parts[name.grouped(group_by) + suffix].append(part)
            untimed = 0
    none = np.empty(0, np.int64)
    for variant, row in launches.table_only.items() if isinstance(launches, Log) else ():
        name = launches.variants[variant]
        if is_as_logged or not is_calibration(name):
            part = KernelTimes(frozenset([name]), None, none, none, 0, row.launches, row.total_ns)
            parts[name.grouped(group_by)].append(part)
    return {name: _pooled(parts.pop(name)) for name in list(parts)}


class _Shapes:
    """Splits launches by their grid."""

    def __init__(self, launches: Launches) -> None:
        if not isinstance(launches, Trace):
            problem, fix = "a log does not give each launch's grid", "record with --timer gpu"
            raise InputError(problem, path=launches.name, fix=fix)
        grids, by_setup = np.unique(launches.setups["grid"], axis=0, return_inverse=True)
        self._ids = by_setup.astype(np.int32).take(launches.setup_ids)
        self._suffixes = [f" [{shape_text(grid) or 'grid unknown'}]" for grid in grids.tolist()]

    def split(self, positions: Integers) -> list[tuple[str, Integers | slice]]:
        present, ids = np.unique(self._ids.take(positions), return_inverse=True)
        if not len(present):
            return [("", slice(None))]
        groups = positions_by_id(ids.astype(np.int32), len(present))
        return [(self._suffixes[shape], at) for shape, at in zip(present, groups, strict=True)]


def _pooled(parts: Sequence[KernelTimes]) -> KernelTimes:
    if len(parts) == 1:
        return parts[0]
    return KernelTimes(
        variants=frozenset().union(*(part.variants for part in parts)),
        first_ns=next((part.first_ns for part in parts if part.first_ns is not None), None),
        warmup=np.concatenate([part.warmup for part in parts]),
        steady=np.concatenate([part.steady for part in parts]),
        untimed=sum(part.untimed for part in parts),
        table_launches=sum(part.table_launches for part in parts),
        table_ns=sum(part.table_ns for part in parts),
    )


def pooled_runs(runs: Iterable[RunTimes]) -> Iterator[tuple[str, KernelTimes]]:
    parts: dict[str, list[KernelTimes]] = defaultdict(list)
    for run in runs:
        for name, times in run.items():
            parts[name].append(times)
    return ((name, _pooled(found)) for name, found in parts.items())
