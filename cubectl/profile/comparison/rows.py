"""Sums and percentiles of all of a run's rows at once, since a run may have 50,000 of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError
from cubectl.profile.comparison.measurements import KernelRun
from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.identity import is_calibration
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.log import Log
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.times import Warmup, warmup_marks
from cubectl.profile.model.trace import Trace, shape_text

Ids = NDArray[np.int32]

_FEW = 64  # Rows with fewer launches are sorted together.


@dataclass(frozen=True, eq=False)
class Cells:
    """The program's launches, each in a cell: its variant, or its variant with one grid."""

    variants: Ids
    suffixes: Sequence[str] | None
    """For each cell, its variant, and its grid as the end of a name."""
    launches: Integers
    totals_ns: list[int]
    step_launches: NDArray[np.float64]
    steady_ids: Ids
    steady_ns: Integers
    """For each steady launch, its cell and its time."""
    tables: dict[int, tuple[int, int]]
    """By cell, the launches that only a log's table tells of, and their time."""

    @classmethod
    def of(
        cls, launches: Launches, warmup: Warmup, rates: NDArray[np.float64], *, by_shape: bool
    ) -> Self:
        """`rates` is each variant's launches in a step."""
        ids, times = launches.variant_ids, launches.durations_ns
        variants, suffixes = np.arange(len(launches.variants), dtype=np.int32), None
        if by_shape:
            ids, variants, suffixes = _shapes(launches)
        is_steady = ~warmup_marks(launches, warmup) & (times >= 0)
        if not (is_own := launches.has_role(Role.PROGRAM, Role.TRIAL)).all():
            ids, times, is_steady = ids[is_own], times[is_own], is_steady[is_own]
        counts = sums_by_id(ids, len(variants))
        # A shape has its share of its variant's launches.
        shares = counts / np.maximum(np.bincount(variants, counts)[variants], 1)
        tables = {
            variant: (row.launches, row.total_ns)
            for variant, row in (launches.table_only.items() if isinstance(launches, Log) else ())
            if not is_calibration(launches.variants[variant])
        }
        totals = _exact_sums(ids, len(variants), times)
        steady = ids[is_steady], times[is_steady]
        return cls(variants, suffixes, counts, totals, rates[variants] * shares, *steady, tables)

    def reduced(self, names: Sequence[str], rows: Ids) -> dict[str, KernelRun]:
        """`rows` has, for each cell, its index in `names`."""
        count, ids = len(names), rows.take(self.steady_ids)
        sizes = sums_by_id(ids, count)
        launches, steady = sums_by_id(rows, count, self.launches).tolist(), sizes.tolist()
        steady_ns, total_ns = _exact_sums(ids, count, self.steady_ns), [0] * count
        for row, ns in zip(rows.tolist(), self.totals_ns, strict=True):
            total_ns[row] += ns
        for cell, (more, ns) in self.tables.items():
            row = rows[cell]
            launches[row], steady[row] = launches[row] + more, steady[row] + more
            total_ns[row], steady_ns[row] = total_ns[row] + ns, steady_ns[row] + ns
        rates = np.bincount(rows, self.step_launches, count).round(4).tolist()
        percentiles = _percentiles(ids, self.steady_ns, sizes)
        fields = zip(launches, total_ns, steady, steady_ns, *percentiles, rates, strict=True)
        runs = zip(names, map(KernelRun._make, fields), strict=True)
        return dict(runs) if all(launches) else {name: run for name, run in runs if run.launches}


def _shapes(launches: Launches) -> tuple[Ids, Ids, list[str]]:
    if not isinstance(launches, Trace):
        problem, fix = "a log does not give each launch's grid", "record with --timer gpu"
        raise InputError(problem, path=launches.name, fix=fix)
    grids, by_setup = np.unique(launches.setups["grid"], axis=0, return_inverse=True)
    keys = launches.variant_ids.astype(np.int64) * len(grids) + by_setup.take(launches.setup_ids)
    cells, ids = np.unique(keys, return_inverse=True)
    texts = [f" [{shape_text(grid) or 'grid unknown'}]" for grid in grids.tolist()]
    suffixes = [texts[grid] for grid in (cells % len(grids)).tolist()]
    return ids.astype(np.int32), (cells // len(grids)).astype(np.int32), suffixes


def _exact_sums(ids: Ids, count: int, times: Integers) -> list[int]:
    """Halves are added apart where the sum could overflow."""
    if int(times.max(initial=0)) * len(times) < 1 << 63:
        return list(sums_by_id(ids, count, times).tolist())
    halves = (sums_by_id(ids, count, half) for half in np.divmod(np.maximum(times, 0), 1 << 32))
    return [(high << 32) + low for high, low in zip(*(h.tolist() for h in halves), strict=True)]


def _percentiles(ids: Ids, times: Integers, sizes: Integers) -> list[list[int | None]]:
    """Each row's least time, its median and its 95th percentile by nearest rank."""
    if not len(times):
        return [[None] * len(sizes)] * 3
    # numpy sorts narrow keys in linear time.
    ordered = times.take(np.argsort(ids.astype(np.min_scalar_type(len(sizes))), kind="stable"))
    starts, is_few = np.cumsum(sizes) - sizes, sizes < _FEW
    among_few = np.repeat(is_few, sizes)
    few = ordered[among_few]
    ordered[among_few] = few[np.lexsort((few, np.repeat(np.flatnonzero(is_few), sizes[is_few])))]
    many = (ordered[starts[row] :][: sizes[row]] for row in np.flatnonzero(~is_few))
    list(map_in_threads(np.ndarray.sort, many, size=len))

    def at(ranks: Integers | int) -> Integers:
        return ordered.take(starts + ranks, mode="clip")

    low, high = at((sizes - 1) // 2), at(sizes // 2)
    columns = at(0), low + (high - low) // 2, at(-(-95 * sizes // 100) - 1)
    if sizes.all():
        return [column.tolist() for column in columns]
    return [
        np.where(sizes > 0, column.astype(object), np.array(None)).tolist() for column in columns
    ]
