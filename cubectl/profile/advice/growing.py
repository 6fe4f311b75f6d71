"""What changes from step to step: shapes, memory, and autodiff graphs that nothing uses."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case, Suspect, at, own_frames, setting_apart
from cubectl.profile.advice.model import Kind
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.origins import Frame, Origin, Stack
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.timeline.causes import Cause
from cubectl.profile.timeline.findings import WORTH_ADVICE
from cubectl.units import format_duration, format_size

_SAMPLED_STEPS = 12
_FEWEST_SHAPES = 3
_KEEPING = r"\.(?:push|push_back|push_front|insert)\("
_ASSIGNMENT = re.compile(r"\s*(?:let (?:mut )?)?(\w+)(?::[^=]+)? = ")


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
    origin = origins[root]
    if compiling + growth >= WORTH_ADVICE * case.step_ns:
        evidence, lost = f"{evidence}; {' and '.join(effects)}", compiling + growth
        yield Suspect(kind, evidence, fix, lost, origin.stack, root[0], gain_ns=lost)
    elif grows and case.graph and origin.operation and origin.operation.name == "Cat":
        copying = (own for own in varying if (op := origins[own].operation) and op.name == "Cat")
        change = case.scaled(at([root, *copying]), 0)
        evidence, lost = f"{evidence}, and all of it is copied in each", case.time_saved(change)
        yield Suspect(kind, evidence, fix, lost, origin.stack, root[0], change, False)


def unused_graphs(case: Case) -> Iterator[Suspect]:
    """Autodiff tracks operations whose backward pass never runs."""
    if not case.hooks or not (graph := case.graph):
        return
    start, end, steps = case.periods
    nodes = case.hooks.nodes
    nodes = nodes[(nodes["time"] >= start) & (nodes["time"] < end)]
    used = {own_frames(one.stack) for one, _ in case.by_stack(nodes[nodes["used_up"]])}
    made = [(one.stack, len(rows)) for one, rows in case.by_stack(nodes[~nodes["used_up"]])]
    if made and not len(case.hooks.doing(Doing.BACKWARD)):
        files = sorted({frame.file or "" for stack, _ in made for frame in own_frames(stack)})
        threads = [thread for thread, actor in graph.actors.items() if actor.role == "program"]
        is_own = np.isin(graph.pieces["thread"], threads) & (graph.pieces["state"] == State.WORKING)
        yield Suspect(
            "needless_autodiff",
            f"autodiff tracks {sum(count for _, count in made) / steps:,.0f} operations a step, "
            "and no backward pass ever runs; it also keeps their inputs, which stops fusing",
            "run on the plain device: leave out `.autodiff()`, or use `model.valid()`",
            case.time_saved(Change(1.0 - is_own)),
            made[0][0],
            case.circumstances.find_line(r"\.autodiff\(\)", files)
            or case.line_to_change(made[0][0]),
            is_urgent=True,
        )
        return
    unused = [(stack, count) for stack, count in made if own_frames(stack) not in used]
    line = setting_apart((stack for stack, _ in unused), used) if len(unused) > 2 else None
    if line and line.place:
        leaks = [one for one in _leaks(case) if line.place in one[1]]
        kept = sum(size for size, _, _ in leaks)
        yield Suspect(
            "kept_graph" if kept else "needless_autodiff",
            f"autodiff tracks {sum(count for _, count in unused) / steps:,.0f} operations a step "
            "here that no backward pass uses"
            + f", and their graph is kept: memory grows by {format_size(kept)} a step"
            * bool(kept),
            "evaluate with `model.valid()` on the plain device",
            0,
            unused[0][0],
            line,
            is_urgent=bool(kept),
        )


def _leaks(case: Case) -> list[tuple[int, tuple[object, ...], Stack]]:
    stacks = {
        tuple(frame.place for frame in own_frames(one.origin.stack)): one.origin.stack
        for one in case.shares
        if one.origin
    }
    return [
        (leak.bytes_per_step, leak.callers, stacks.get(leak.callers, ()))
        for leak in (case.memory.leaks if case.memory else ())
    ]


def leaks(case: Case) -> Iterator[Suspect]:
    """Scalars that are kept for a plot are no leak: it has to matter within 10,000 steps."""
    if not case.hooks or not (found := _leaks(case)):
        return
    size = sum(size for size, _, _ in found)
    if case.memory and 10_000 * size < case.memory.peak_bytes:
        return
    stack = found[0][2]
    keeper = _keeper(case, stack)
    what = "this line keeps tensors" if keeper else "tensors made here outlive their step"
    yield Suspect(
        "leak",
        f"{what}: memory grows by {format_size(size)} a step",
        "find what holds the result, such as a list, and " * (not keeper)
        + "keep a number instead, or only the last few",
        0,
        stack,
        keeper or setting_apart([one for _, _, one in found if one] or [stack], ()),
        is_urgent=True,
    )


def _keeper(case: Case, stack: Stack) -> Frame | None:
    """The line that puts the result of one of these lines into a collection."""
    for frame in own_frames(stack):
        if re.search(_KEEPING, text := frame.text or ""):
            return frame
        if named := _ASSIGNMENT.match(text):
            pattern = rf"{_KEEPING}.*\b{named[1]}\b"
            if found := case.circumstances.find_line(pattern, [frame.file or ""]):
                return found
    return None
