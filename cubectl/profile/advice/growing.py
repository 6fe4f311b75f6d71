"""Shapes that change from step to step."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import itemgetter

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.model import Kind
from cubectl.profile.advice.stacks import at, own_frames
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.model.origins import Origin, Stack
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.timeline.causes import Cause
from cubectl.profile.timeline.findings import WORTH_ADVICE
from cubectl.units import format_duration

_SAMPLED_STEPS = 12
_FEWEST_SHAPES = 3


def changing_shapes(case: Case) -> Iterator[Suspect]:
    """The first line of a step whose shapes differ between steps. The others follow from it."""
    steps, trace = case.account.steps, case.trace
    if not steps or not trace or not case.hooks or steps.are_requests:
        return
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
    varying = (
        own for own, by_step in sizes.items() if len(set(by_step.values())) >= _FEWEST_SHAPES
    )
    if (root := next(varying, None)) is None:
        return
    elements = list(sizes[root].values())
    grows = bool((np.diff(elements) > 0).all())
    compiling = int(case.account.steady_sums.causes[Cause.COMPILING]) / case.step_count
    growth = sum(f.lost_per_step_ns for f in case.timeline.verdict.findings if f.fault == "growth")
    lost: float
    effects = [f"compiling for new shapes takes {format_duration(compiling)} a step"] * bool(
        compiling
    )
    effects += [f"steps grow by {format_duration(growth)} on average"] * bool(growth)
    evidence = (
        f"its result {'grows' if grows else 'varies'} from {min(elements):,} to "
        f"{max(elements):,} elements over the steps"
    )
    fix = "pad it to a few fixed sizes"
    if grows:
        fix = "allocate the longest once and `slice_assign` into it, and feed only what is new"
    kind: Kind = "growth" if grows else "changing_shapes"
    origin, line = origins[root], root[0]
    is_gathered = origin.operation is not None and origin.operation.name == "Cat"
    if not is_gathered and (fed := _changing_input(case)):
        origin, line = fed, case.line_to_change(fed.stack) or line
        evidence = evidence.replace("its result", "what is computed from it")
    gain = compiling + growth - (0 if grows else _padding_ns(case, sizes[root]))
    if gain >= WORTH_ADVICE * case.step_ns:
        evidence, lost = f"{evidence}; {' and '.join(effects)}", compiling + growth
        yield Suspect(kind, evidence, fix, lost, origin.stack, line, gain_ns=gain)
    elif grows and case.graph and is_gathered:
        copying = (own for own in varying if (op := origins[own].operation) and op.name == "Cat")
        change = case.scaled(at([root, *copying]), 0)
        evidence, lost = f"{evidence}, and all of it is copied in each", case.time_saved(change)
        yield Suspect(kind, evidence, fix, lost, origin.stack, root[0], change, False)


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
