"""A baseline of version 2 was reduced by older rules, and cannot be reduced again."""

from collections.abc import Mapping
from dataclasses import replace

from cubectl.profile.comparison.columns import merged
from cubectl.profile.comparison.measurements import KernelRun, Measurements

_Runs = tuple[Mapping[str, KernelRun], ...]


def is_older(side: Measurements) -> bool:
    return any(run.untimed is None for run in side.figures)


def alike(older: Measurements, other: Measurements) -> tuple[Measurements, Measurements]:
    """Both in a form that those rules and today's agree on."""
    if older.timer == "log" or not other.figures:
        return older, other
    ranks = len(other.figures[0].processes)
    if older.timer == "kineto" and ranks > 1 and len(older.runs) % ranks == 0:
        # Each rank's file was taken for a repeat.
        runs, variants = (_joined(side, ranks) for side in (older.runs, older.variants))
        older = replace(older, runs=runs, variants=variants, figures=older.figures[::ranks])
    runs, other_runs = _with_equal_trials(older.runs, other.runs)
    variants, other_variants = _with_equal_trials(older.variants, other.variants)
    return (
        replace(older, runs=runs, variants=variants),
        replace(other, runs=other_runs, variants=other_variants),
    )


def _joined(runs: _Runs, size: int) -> _Runs:
    groups = (runs[start : start + size] for start in range(0, len(runs), size))
    return tuple(
        {
            name: merged(run[name] for run in group if name in run)
            for name in set[str]().union(*group)
        }
        for group in groups
    )


def _with_equal_trials(older: _Runs, other: _Runs) -> tuple[_Runs, _Runs]:
    """Where the same launches hold other trials, only their sum compares."""
    if not (older and other):
        return older, other
    names = {
        name
        for name, old in older[0].items()
        if (new := other[0].get(name))
        and old.launches == new.launches
        and old.steady_launches != new.steady_launches
    }

    def whole(kernel: KernelRun) -> KernelRun:
        sums = kernel.launches, kernel.total_ns
        return KernelRun(*sums, *sums, step_launches=kernel.step_launches)

    before, after = (
        tuple({n: whole(k) if n in names else k for n, k in run.items()} for run in side)
        for side in (older, other)
    )
    return before, after
