"""Reduces the launches of each run to measurements."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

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
from cubectl.profile.comparison.overview import Overview, overview_of
from cubectl.profile.comparison.rows import Cells, Ids
from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.times import Warmup
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.model import StepRule
from cubectl.profile.work.model import CountedRun


class _Layout:
    """Which row each cell belongs to. Repeats mostly have the same variants, and share this."""

    def __init__(self, variants: Sequence[KernelName], cells: Cells, reduction: Reduction) -> None:
        names = [variants[variant] for variant in cells.variants.tolist()]
        finest = [name.variant for name in names]
        if cells.suffixes is not None:
            finest = [n.kernel + suffix for n, suffix in zip(names, cells.suffixes, strict=True)]
        grouping = "kernel" if reduction.splits_kernels else reduction.group_by
        self.parts: dict[str, Part] = {}
        is_there = cells.launches > 0
        is_there[list(cells.tables)] = True
        first: dict[str, KernelName] = {}
        for row, name in compress(zip(finest, names, strict=True), is_there.tolist()):
            is_alone = first.setdefault(row, name) == name
            self.parts[row] = Part(first[row].grouped(grouping), name.ops if is_alone else ())
        self.finest = _indexed(finest)
        kernels = [name.grouped(grouping) for name in names]
        self.kernels = None if reduction.splits_kernels or kernels == finest else _indexed(kernels)


def _indexed(names: Sequence[str]) -> tuple[list[str], Ids]:
    numbers: dict[str, int] = {}
    ids = np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
    return list(numbers), ids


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
        self._last: tuple[object, _Layout] | None = None

    def add(self, launches: Launches, overview: Overview) -> None:
        self._note_facts(launches)
        warmup = "auto" if self.reduction.warmup is None else self.reduction.warmup
        cells = Cells.of(
            launches, warmup, overview.rates, by_shape=self.reduction.group_by == "shape"
        )
        layout = self._layout(launches, cells)
        finest = cells.reduced(*layout.finest)
        self._figures.append(overview.figures)
        self._runs.append(cells.reduced(*layout.kernels) if layout.kernels else finest)
        if not self.reduction.splits_kernels:
            self._variants.append(finest)

    def _layout(self, launches: Launches, cells: Cells) -> _Layout:
        """It also notes the names, where they are not those of the run before."""
        ids, count = launches.variant_ids, len(launches.variants)
        tried, used = (
            (sums_by_id(ids[launches.has_role(role)], count) > 0).tolist()
            for role in (Role.TRIAL, Role.PROGRAM)
        )
        key = (
            launches.variants,
            tried,
            used,
            cells.variants.tobytes(),
            cells.suffixes,
            set(cells.tables),
        )
        if not self._last or self._last[0] != key:
            self._last = key, _Layout(launches.variants, cells, self.reduction)
            self._parts |= self._last[1].parts
            for marks, names in ((tried, self._tried), (used, self._used)):
                for name in compress(launches.variants, marks):
                    names.update((name.kernel, name.variant))
        return self._last[1]

    def _note_facts(self, launches: Launches) -> None:
        known = self._so_far
        if self._runs and known.timer != launches.timer:
            problem = f"was timed by {launches.timer}, and the runs before it by {known.timer}"
            raise InputError(problem, path=launches.name, fix="name runs of one timer")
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
        variants = ({n: run[n] for n in run if n in parts} for run in self._variants)
        return replace(
            self._so_far,
            runs=tuple(self._runs),
            variants=tuple(variants) if parts else (),
            parts=parts,
            figures=tuple(self._figures),
            only_tried=frozenset(self._tried - self._used),
        )


def _divisor(known: int, durations: Integers) -> int:
    for chunk in (durations[:1000], durations):  # A fine timer shows at once.
        if known != 1:
            known = math.gcd(known, int(np.gcd.reduce(chunk[chunk > 0])))
    return known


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
        reducer.add(launches, overview_of(launches, StepRule(step_at)))
    return reducer.measurements()
