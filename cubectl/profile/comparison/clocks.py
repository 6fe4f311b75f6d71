"""Compares steps, or a server's requests, where both sides were cut into them alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from cubectl.profile.comparison import alignment
from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.measurements import Measurements, ProcessFigures
from cubectl.profile.comparison.timing import compare_totals
from cubectl.profile.comparison.verdicts import Rules

_COUNT_TOLERANCE = 0.02

_Runs = Sequence[ProcessFigures | None]


@dataclass(frozen=True)
class StepDiff:
    """Of the process that fared worst."""

    median: Change | None = None
    mean: Change | None = None
    is_server: bool = False
    unlike: tuple[int, int] | None = None
    """The steps of each side, if some process was not cut alike on both."""


def compare_steps(base: Measurements, new: Measurements, rules: Rules) -> StepDiff:
    before, after = _by_process(base), _by_process(new)
    if not (base.has_clock and new.has_clock and (before or after)):
        return StepDiff()
    if not (before and after):
        return StepDiff(unlike=(_usual_count(before), _usual_count(after)))
    rules = rules.shared_by(2 * min(len(before), len(after)))
    has_same_step = alignment.has_same_step(base, new)
    medians, means, unlike, is_server = [], [], None, False
    for old, young in zip(before, after, strict=False):
        if not (kept := _cut_alike(old, young, has_same_step, is_paired=rules.is_paired)):
            unlike = _usual_count([old]), _usual_count([young])
            continue
        is_server |= kept[1][0].is_server
        # The mean is the steady time over the count, so it holds whichever reading is right.
        is_sure = not any(run.alternatives for side in kept for run in side)
        times = [[run.mean_step_ns or 0 for run in side] for side in kept]
        if has_means := all(map(all, times)):
            means.append(compare_totals(times[0], times[1], rules))
        times = [[run.step_ns or 0 for run in side] for side in kept]
        if is_sure or not has_means:
            medians.append(compare_totals(times[0], times[1], rules))
    return StepDiff(_worst(medians), _worst(means), is_server, unlike)


def _by_process(side: Measurements) -> list[_Runs]:
    """Processes have no lasting names. Pairing them in order of their step can shrink a change,
    but never invents one."""
    runs = [
        sorted((one for one in run.processes if one.step_ns), key=lambda one: -(one.step_ns or 0))
        for run in side.figures
    ]
    count = median_low(map(len, runs)) if runs else 0
    return [[run[rank] if rank < len(run) else None for run in runs] for rank in range(count)]


def _usual_count(processes: Sequence[_Runs]) -> int:
    return median_low(run.steps or 0 for run in processes[0] if run) if processes else 0


def _is_near(count: int | None, usual: int) -> bool:
    return abs((count or 0) - usual) <= _COUNT_TOLERANCE * usual


def _cut_alike(
    base: _Runs, new: _Runs, has_same_step: bool, *, is_paired: bool
) -> tuple[list[ProcessFigures], list[ProcessFigures]] | None:
    """A repeat that was cut unlike the others is left out, if most remain."""
    runs = [run for run in (*base, *new) if run]
    if len({run.is_server for run in runs}) > 1:
        return None
    is_evident = all(run.step_source == "markers" or run.is_server for run in runs)
    counts = _usual_count([base]), _usual_count([new])
    if not (is_evident or has_same_step or _is_near(*counts)):
        return None
    fits = [
        [bool(run and (is_evident or _is_like(run, side, usual))) for run in side]
        for side, usual in zip((base, new), counts, strict=True)
    ]
    if is_paired:
        fits = [list(map(all, zip(*fits, strict=True)))] * 2
    old, young = (
        [run for run, is_fit in zip(side, own, strict=True) if run and is_fit]
        for side, own in zip((base, new), fits, strict=True)
    )
    return (old, young) if 2 * len(old) > len(base) and 2 * len(young) > len(new) else None


def _is_like(run: ProcessFigures, side: _Runs, usual: int) -> bool:
    """A program that runs for a set time makes a varying number of the same step."""
    launches = median_low(one.step_launches or 0 for one in side if one)
    return _is_near(run.steps, usual) or _is_near(run.step_launches, launches)


def _worst(changes: Sequence[Change]) -> Change | None:
    def badness(change: Change) -> tuple[bool, bool, float]:
        return change.verdict == "slower", change.undecided, change.change or 0

    return max(changes, key=badness, default=None)
