"""Shapes that change from step to step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.keeping import early_allocations
from cubectl.profile.advice.model import Kind
from cubectl.profile.advice.stacks import at, own_frames
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.origins import Origin, Stack
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.timeline.causes import Cause
from cubectl.units import format_duration

_SAMPLED_STEPS = 12
_FEWEST_SHAPES = 3
# About what a kernel takes for a single token, however little that is to compute.
_SMALL_KERNEL_NS = 10_000


class _Varying(NamedTuple):
    origin: Origin
    sizes: Mapping[int, int]
    """The elements of its result, by step."""

    @property
    def is_joining(self) -> bool:
        return self.origin.operation is not None and self.origin.operation.name == "Cat"


def changing_shapes(case: Case) -> Iterator[Suspect]:
    """The first line of a step whose shapes differ between steps. The others follow from it."""
    if not (varying := _varying(case)):
        return
    root, elements = varying[0], list(varying[0].sizes.values())
    grows = bool((np.diff(elements) > 0).all()) and not case.trains
    compiling = int(case.account.steady_sums.causes[Cause.COMPILING]) / case.step_count
    growth = sum(f.lost_per_step_ns for f in case.timeline.verdict.findings if f.fault == "growth")
    fed = None if root.is_joining else _changing_input(case)
    evidence = (
        f"{'what is computed from it' if fed else 'its result'} {'grows' if grows else 'varies'} "
        f"from {min(elements):,} to {max(elements):,} elements over the steps"
    )
    if compiling:
        evidence += f"; compiling for new shapes takes {format_duration(compiling)} a step"
    if growth:
        evidence += f"; steps grow by {format_duration(growth)} on average"
    if not grows:
        fix, gain = "pad it to a few fixed sizes", compiling - _padding_ns(case, root.sizes)
    elif _is_all_redone(case, varying):
        fix = "feed only what is new, and keep the rest in a cache of a fixed size"
        gain = _gain_at_a_fixed_size(case, varying, growth) or compiling + growth
    else:
        fix = "allocate the longest once, and `slice_assign` into it"
        joins = [one for one in varying if one.is_joining]
        gain = _gain_at_a_fixed_size(case, joins, growth) or compiling
    stack = (fed or root.origin).stack
    line = case.line_to_change(stack) if fed else own_frames(stack)[0]
    kind: Kind = "growth" if grows else "changing_shapes"
    # Also where it gains nothing, since it then overrules what the timeline would advise.
    gain = max(gain, 1)
    yield Suspect(kind, evidence, fix, max(compiling + growth, gain), stack, line, gain_ns=gain)


def _varying(case: Case) -> list[_Varying]:
    """In the order of a step."""
    steps, trace = case.account.steps, case.trace
    if not steps or not trace or not case.hooks or steps.are_requests:
        return []
    steady = np.flatnonzero(steps.steady)
    sampled = steady[np.unique(np.linspace(0, len(steady) - 1, _SAMPLED_STEPS).astype(int))]
    sizes: dict[Stack, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    origins: dict[Stack, Origin] = {}
    for step in sampled.tolist():
        for cause in dict.fromkeys(trace.cause_ids[steps.launches_of(step)].tolist()):
            for origin in trace.cause(cause):
                if origin.operation and origin.place and origin.phase in ("forward", "data"):
                    origins.setdefault(own := own_frames(origin.stack), origin)
                    size = sum(one.elements for one in origin.operation.outputs)
                    sizes[own][step] = max(sizes[own][step], size)
    found = (_Varying(origins[own], by_step) for own, by_step in sizes.items())
    return [one for one in found if len(set(one.sizes.values())) >= _FEWEST_SHAPES]


def _is_all_redone(case: Case, varying: list[_Varying]) -> bool:
    """With a cache, only the attention over it grows, and the other matmuls do not."""
    test = at(one.origin.stack for one in varying)
    matmuls = [(one.origin, one.launches) for one in case.shares if one.origin and one.flops]
    growing = sum(launches for origin, launches in matmuls if test(origin))
    return 2 * growing > sum(launches for _, launches in matmuls)


def _gain_at_a_fixed_size(case: Case, shrinking: list[_Varying], growth: float) -> float | None:
    """Nothing would be compiled, no new size would crowd the pools, and these would do little."""
    if not (graph := case.graph):
        return None
    work = graph.excerpt.work
    is_own = case.share(work["cause"], at(one.origin.stack for one in shrinking)) > 0
    small = _SMALL_KERNEL_NS / np.maximum(work["end"] - work["start"], _SMALL_KERNEL_NS)
    pieces = early_allocations(case) * (graph.pieces["state"] != State.COMPILING)
    # The replay is of the last steps. Unless steps grow, they differ from the mean one by noise.
    mean_step = graph.unchanged_ns * (case.step_ns / graph.measured_ns if growth else 1)
    return mean_step - graph.step_ns(Change(pieces, np.where(is_own, small, 1.0)))


def _padding_ns(case: Case, sizes: Mapping[int, int]) -> float:
    """How much longer the steps with the largest sizes take, compiling aside."""
    rows = case.account.rows
    times = rows.sum(axis=1) - rows[:, Cause.COMPILING]
    largest = sorted(sizes, key=sizes.__getitem__)[-_FEWEST_SHAPES:]
    return max(float(np.median(times[largest]) - np.median(times[case.account.steady])), 0)


def _changing_input(case: Case) -> Origin | None:
    """The largest upload whose size differs between steps."""
    uploads = case.by_stack(case.doing(Doing.UPLOAD)) if case.graph else ()
    changing = [
        (origin, int(rows["value"].sum()))
        for origin, rows in uploads
        if len(np.unique(rows["value"])) >= _FEWEST_SHAPES and len(rows) < 2 * case.periods[2]
    ]
    return max(changing, key=itemgetter(1))[0] if changing else None
