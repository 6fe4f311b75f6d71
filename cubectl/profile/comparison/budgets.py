"""Limits on what a kernel, or a whole run, may cost."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from cubectl.profile.comparison.matching import grouped
from cubectl.profile.comparison.measurements import (
    Executed,
    Figures,
    KernelRun,
    Measurements,
    Part,
    ProcessFigures,
)
from cubectl.profile.comparison.wording import described, listed
from cubectl.profile.model.names import matches
from cubectl.profile.model.operations import computes
from cubectl.units import counted, format_duration, format_size

TimeMetric = Literal["median", "p95", "total", "share", "launches"]
WorkMetric = Literal["instructions", "flops", "bytes_read", "bytes_written"]
StepMetric = Literal["step_time", "step_median", "step_mean", "step_p95", "step_slowest"]
RunMetric = Literal["step_launches", StepMetric, "idle_share", "peak_memory"]
Metric = Literal[TimeMetric, WorkMetric, RunMetric]

_FIGURES = {
    "step_launches": "step_launches",
    "step_median": "step_ns",
    "step_mean": "mean_step_ns",
    "step_p95": "p95_step_ns",
    "step_slowest": "slowest_step_ns",
    "idle_share": "idle_share",
}
_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("median", "p95", "total", *get_args(StepMetric)), format_duration),
    **dict.fromkeys(("share", "idle_share"), "{:.1%}".format),
    "peak_memory": lambda size: format_size(int(size)),
}
_WHOLE_RUN = "the program"


@dataclass(frozen=True)
class Budget:
    """An inclusive limit for each kernel that matches a glob, or without one for the whole run.

    Times are in nanoseconds.
    """

    kernel: str | None
    metric: Metric
    limit: float


@dataclass(frozen=True)
class Reading:
    subject: str
    run: int
    """Counted from 1."""
    value: float | None
    is_warmup: bool = False
    """The kernel never reached steady state, so its warm-up stands in."""
    description: str | None = None
    steps: int | None = None
    """The value holds only if the run has so many steps, which is one reading of several."""


@dataclass(frozen=True)
class BudgetResult:
    budget: Budget
    readings: tuple[Reading, ...]
    """The worst run of each subject that has the metric, worst subject first."""
    unknown: tuple[str, ...]
    """Subjects that lack it in some run."""

    @property
    def over(self) -> list[Reading]:
        return [reading for reading in self.readings if (reading.value or 0) > self.budget.limit]

    @property
    def passed(self) -> bool:
        return bool(self.readings) and not (self.over or self.unknown)

    def describe(self) -> str:
        budget, metric = self.budget, self.budget.metric.replace("_", " ")
        shown = _FORMATS.get(budget.metric, "{:,.0f}".format)
        if self.over:
            over = [
                f"{described(r.subject, r.description)} has {shown(r.value or 0)} in run {r.run}"
                + (", all in warm-up" if r.is_warmup else "")
                + (f", if that has {r.steps:,} steps, which is not sure" if r.steps else "")
                for r in self.over
            ]
            return f"{metric} over {shown(budget.limit)}: {listed(over, '; ')}"
        if self.unknown:
            return f"no {metric} is known for {listed(self.unknown)}"
        if not self.readings:
            return f"no kernel matches {budget.kernel!r}"
        where = f" in {counted(len(self.readings), 'kernel')}" if budget.kernel else ""
        worst = shown(self.readings[0].value or 0)
        return f"{metric} at most {worst}{where}, within {shown(budget.limit)}"


def _chosen_variants(parts: Mapping[str, Part], pattern: str) -> set[str]:
    """By name or operations, those whose kernel the pattern does not name as a whole."""
    return {
        name
        for name, part in parts.items()
        if not matches(part.kernel, pattern)
        and (matches(name, pattern) or computes(part.ops, pattern))
    }


def _time_reading(subject: str, run: int, kernel: KernelRun, metric: str, run_ns: int) -> Reading:
    if metric in ("median", "p95") and kernel.total_ns and not kernel.steady_launches:
        return Reading(subject, run, kernel.total_ns / kernel.launches, is_warmup=True)
    is_timed = kernel.total_ns or kernel.steady_launches
    values = {
        "median": kernel.median_ns,
        "p95": kernel.p95_ns,
        "total": kernel.total_ns if is_timed else None,
        "share": kernel.total_ns / run_ns if is_timed and run_ns else None,
        "launches": kernel.launches,
    }
    return Reading(subject, run, values[metric])


def _time_readings(pattern: str, metric: str, measured: Measurements) -> Iterator[Reading]:
    kernels = {name for name in measured.names if matches(name, pattern)}
    totals = [sum(kernel.total_ns for kernel in run.values()) for run in measured.runs]
    variants = _chosen_variants(measured.parts, pattern)
    left_out = measured.only_tried if metric in ("median", "p95") else frozenset()
    for subjects, runs in ((kernels, measured.runs), (variants, measured.variants)):
        for index, run in enumerate(runs):
            for name in sorted((subjects - left_out) & run.keys()):
                yield _time_reading(name, index + 1, run[name], metric, totals[index])


def _work_readings(pattern: str | None, metric: str, measured: Measurements) -> Iterator[Reading]:
    if not (counts := measured.counts):
        yield Reading(_WHOLE_RUN, 1, None)
        return
    subjects = {_WHOLE_RUN: list(counts.parts)}
    if pattern:
        kernels = grouped(lambda name: counts.parts[name].kernel, counts.parts)
        subjects = {name: variants for name, variants in kernels.items() if matches(name, pattern)}
        subjects |= {name: [name] for name in _chosen_variants(counts.parts, pattern)}
    yield from (
        Reading(name, 1, None) for name in counts.uncounted if matches(name, pattern or "*")
    )
    for number, run in enumerate(counts.runs, start=1):
        for subject, variants in subjects.items():
            work = Executed.sum(run[name] for name in variants if name in run)
            yield Reading(subject, number, getattr(work, metric, None))


def _run_readings(metric: str, measured: Measurements) -> Iterator[Reading]:
    for number, run in enumerate(measured.figures or [Figures()], start=1):
        if metric == "peak_memory":
            yield Reading(_WHOLE_RUN, number, run.peak_bytes)
            continue
        # A helper that launches a few kernels once has no steps, and is idle by nature.
        processes = [one for one in run.processes if one.steps] or [run]
        for index, one in enumerate(processes, start=1):
            subject = f"process {index} of {len(processes)}" if processes[1:] else _WHOLE_RUN
            yield from (Reading(subject, number, v, steps=n) for v, n in _by_reading(metric, one))


def _by_reading(metric: str, one: ProcessFigures) -> Iterator[tuple[float | None, int | None]]:
    """The value, and the steps that it assumes. Where these are a guess, the limit must hold for
    each reading, so that no pass rests on the guess."""
    value: float | None = getattr(one, _FIGURES.get(metric, "step_ns"))
    if metric == "step_time" and value:
        value = max(value, one.mean_step_ns or 0)
    others = one.alternatives if metric != "idle_share" and value is not None else ()
    yield value, one.steps if others else None
    for other in others:
        longer = (one.steps or 0) / max(other.count, 1)
        if metric == "step_launches":
            yield (value or 0) * longer, other.count
        else:
            mean = 0 if metric == "step_median" else (one.mean_step_ns or 0) * longer
            yield max(mean, other.median_ns or 0), other.count


def _readings(budget: Budget, measured: Measurements) -> Iterator[Reading]:
    if budget.metric in get_args(RunMetric):
        return _run_readings(budget.metric, measured)
    if budget.metric in get_args(WorkMetric) or (measured.counts and not measured.runs):
        return _work_readings(budget.kernel, budget.metric, measured)
    return _time_readings(budget.kernel or "*", budget.metric, measured)


def apply_budget(budget: Budget, measured: Measurements) -> BudgetResult:
    readings = sorted(_readings(budget, measured), key=lambda reading: -(reading.value or 0))
    parts = measured.counts.parts if measured.counts and not measured.runs else measured.parts
    worst: dict[str, Reading] = {}
    for reading in readings:
        if reading.value is not None and reading.subject not in worst:
            part = parts.get(reading.subject)
            worst[reading.subject] = replace(reading, description=part and part.description)
    unknown = dict.fromkeys(reading.subject for reading in readings if reading.value is None)
    return BudgetResult(budget, tuple(worst.values()), tuple(unknown))
