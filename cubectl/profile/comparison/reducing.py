"""Reduces the launches of each run to measurements."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.comparison.measurements import (
    Attempt,
    Counts,
    Executed,
    Figures,
    KernelRun,
    Measurements,
    Part,
    Recording,
    Reduction,
    RowGrouping,
)
from cubectl.profile.kernels.summary import percentiles
from cubectl.profile.model.launches import Integers, Launches, Role, exact_sum
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.times import KernelTimes, RunTimes, Warmup, kernel_times, pooled_runs
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.timeline.figures import run_figures
from cubectl.profile.work.model import CountedRun

_FEW = 64  # Python adds so many faster than numpy starts to.


@dataclass(frozen=True)
class Overview:
    """A run's figures, and the launches at which its steps begin and the last one ends."""

    figures: Figures = field(default_factory=Figures)
    step_bounds: Integers | None = None


def overview_of(launches: Launches, step_at: str | None) -> Overview:
    steps = find_steps(launches, step_at)
    figures = Figures(len(steps), steps.launches) if steps else Figures()
    if isinstance(launches, Trace):
        found = run_figures(launches, step_at)
        figures = replace(
            figures,
            step_ns=found.step_ns,
            idle_share=found.idle_share,
            peak_bytes=found.peak_memory_bytes,
        )
    return Overview(figures, np.append(steps.starts, steps.ends[-1]) if steps else None)


class Reducer:
    """Takes one run at a time, so that only its numbers stay in memory."""

    def __init__(self, reduction: Reduction) -> None:
        self.reduction = reduction
        self._runs: list[dict[str, KernelRun]] = []
        self._variants: list[dict[str, KernelRun]] = []
        self._parts: dict[str, Part] = {}
        self._tried: set[str] = set()
        self._used: set[str] = set()
        self._figures: list[Figures] = []
        self._so_far = Measurements((), reduction=reduction)

    def add(self, launches: Launches, overview: Overview) -> None:
        self._note_facts(launches)
        grouping, warmup = self.reduction.group_by, self.reduction.warmup
        times = kernel_times(
            launches,
            "shape" if grouping == "shape" else "variant",
            "auto" if warmup is None else warmup,
        )
        rates = _step_rates(launches, overview.step_bounds)
        finest = _reduced(times, rates)
        parts = {}
        for row, found in times.items():
            name = min(found.variants, key=lambda name: name.variant)
            kernel = name.kernel if self.reduction.splits_kernels else name.grouped(grouping)
            parts[row] = Part(kernel, name.ops if len(found.variants) == 1 else ())
        self._figures.append(overview.figures)
        self._parts |= parts
        if self.reduction.splits_kernels:
            self._runs.append(finest)
            return
        sizes = Counter(part.kernel for part in parts.values())
        shared = ({part.kernel: times[v]} for v, part in parts.items() if sizes[part.kernel] > 1)
        alone = {part.kernel: finest[v] for v, part in parts.items() if sizes[part.kernel] == 1}
        self._runs.append(alone | _reduced(dict(pooled_runs(shared)), rates))
        self._variants.append(finest)

    def _note_facts(self, launches: Launches) -> None:
        known = self._so_far
        if self._runs and known.timer != launches.timer:
            problem = f"was timed by {launches.timer}, and the runs before it by {known.timer}"
            raise InputError(problem, path=launches.name, fix="name runs of one timer")
        for role, names in ((Role.TRIAL, self._tried), (Role.PROGRAM, self._used)):
            ids = launches.variant_ids[launches.has_role(role)]
            for name in map(launches.variants.__getitem__, np.flatnonzero(np.bincount(ids))):
                names.update((name.kernel, name.variant))
        devices = launches.devices.values() if isinstance(launches, Trace) else ()
        losses = (launches.incomplete,) if launches.incomplete else ()
        recording = Recording(launches.name, (Attempt(launches.name, losses=losses),))
        self._so_far = replace(
            known,
            timer=launches.timer,
            step_ns=max(known.step_ns, launches.step_ns),
            grain_ns=_divisor(known.grain_ns, launches.durations_ns),
            devices=tuple(sorted({*known.devices, *devices})),
            recordings=(*known.recordings, recording),
        )

    def measurements(self) -> Measurements:
        # A kernel that is its own only variant needs no second entry.
        varied = {part.kernel for name, part in self._parts.items() if name != part.kernel}
        parts = {name: part for name, part in self._parts.items() if part.kernel in varied}
        variants = tuple({n: run[n] for n in run if n in parts} for run in self._variants)
        return replace(
            self._so_far,
            runs=tuple(self._runs),
            variants=variants if parts else (),
            parts=parts,
            figures=tuple(self._figures),
            only_tried=frozenset(self._tried - self._used),
        )


def _divisor(known: int, durations: Integers) -> int:
    for chunk in (durations[:1000], durations):  # A fine timer shows at once.
        if known != 1:
            known = math.gcd(known, int(np.gcd.reduce(chunk[chunk > 0])))
    return known


def _step_rates(launches: Launches, bounds: Integers | None) -> dict[str, tuple[float, int]]:
    """By variant, its launches in an average step after the first, and in all."""
    if bounds is None or len(bounds) < 2:
        return {}
    bounds = bounds[1:] if len(bounds) > 2 else bounds
    ids, count = launches.variant_ids, len(launches.variants)
    in_steps = ids[bounds[0] : bounds[-1]]
    if launches.roles is not None:
        in_steps = in_steps[launches.roles[bounds[0] : bounds[-1]] == Role.PROGRAM]
    in_step = np.bincount(in_steps, minlength=count) / (len(bounds) - 1)
    rates: dict[str, tuple[float, int]] = {}
    totals = np.bincount(ids, minlength=count).tolist()
    for name, rate, total in zip(launches.variants, in_step.tolist(), totals, strict=True):
        earlier_rate, earlier_total = rates.get(name.variant, (0, 0))
        rates[name.variant] = earlier_rate + rate, earlier_total + total
    return rates


def _sum(durations: Integers) -> int:
    return exact_sum(durations) if len(durations) > _FEW else sum(durations.tolist())


def _reduced(times: RunTimes, rates: Mapping[str, tuple[float, int]]) -> dict[str, KernelRun]:
    def reduce(one: KernelTimes) -> KernelRun:
        steady, steady_ns = len(one.steady) + one.table_launches, _sum(one.steady) + one.table_ns
        launches = steady + len(one.warmup) + one.untimed
        own = [rates[variant] for variant in {name.variant for name in one.variants} if rates]
        # A shape has its share of its variants' launches.
        rate = launches * sum(rate for rate, _ in own) / (sum(total for _, total in own) or 1)
        sums = launches, steady_ns + _sum(one.warmup), steady, steady_ns
        return KernelRun(*sums, *percentiles(one.steady)[:3], round(rate, 4))

    reduced = map_in_threads(reduce, list(times.values()), size=lambda one: len(one.steady))
    return dict(zip(times, reduced, strict=True))


def reduce_counts(runs: Sequence[CountedRun]) -> Counts:
    reduced: list[dict[str, Executed]] = [{} for _ in runs]
    parts, uncounted = {}, set()
    lines: dict[str, Counter[str]] = defaultdict(Counter)
    for run, works in zip(runs, reduced, strict=True):
        for variant in run.variants:
            name = variant.name
            if variant.not_counted:
                uncounted.add(name.kernel)
            work = Executed(**{key: getattr(variant.total, key) for key in vars(Executed())})
            # Up to CubeCL 0.10, the variants of a kernel share its name.
            works[name.variant] = Executed.sum([work, works.get(name.variant, Executed())])
            parts[name.variant] = Part(name.kernel, name.ops)
            for stack, instructions in variant.by_stack.items() if run is runs[0] else ():
                if stack:
                    lines[name.kernel][f"{stack[-1].file}:{stack[-1].line}"] += instructions
    devices = tuple(sorted({device for run in runs for device in run.devices}))
    return Counts(tuple(reduced), parts, dict(lines), tuple(sorted(uncounted)), devices)


def measure(
    runs: Iterable[Launches],
    *,
    group_by: RowGrouping = "kernel",
    warmup: Warmup = "auto",
    step_at: str | None = None,
) -> Measurements:
    """Reduce runs of one program to a side for `compare`."""
    reducer = Reducer(Reduction(group_by, warmup, step_at))
    for launches in runs:
        reducer.add(launches, overview_of(launches, step_at))
    return reducer.measurements()
