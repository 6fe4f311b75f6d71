"""What outlives its use: tensors that pile up, and autodiff graphs that nothing uses."""

import math
import re
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import assigned, at, own_frames, setting_apart, through
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.host.graph import Change, Factors
from cubectl.profile.host.script import State
from cubectl.profile.model.origins import Frame, Origin, Stack, own_frame
from cubectl.profile.model.pipeline import Doing, Work
from cubectl.units import format_size

_KEEPING = r"\.(?:push|push_back|push_front|insert)\("
# Operations in a step. Fewer may be a metric's, which keeps no model's graph.
_FEWEST_UNUSED = 4
# Of a run's allocations: the first, made while its pools were still small.
_EARLY_SHARE = 0.05


def unused_graphs(case: Case) -> Iterator[Suspect]:
    """Autodiff tracks operations whose backward pass never runs."""
    if not case.hooks or not case.graph:
        return
    start, end, steps = case.periods
    nodes = case.hooks.nodes
    nodes = nodes[(nodes["time"] >= start) & (nodes["time"] < end)]
    used = {own_frames(one.stack) for one, _ in case.by_stack(nodes[nodes["used_up"]])}
    made = [(one.stack, len(rows)) for one, rows in case.by_stack(nodes[~nodes["used_up"]])]
    if made and not len(case.hooks.doing(Doing.BACKWARD)):
        yield _without_a_backward_pass(case, made)
        return
    unused = [(stack, count) for stack, count in made if own_frames(stack) not in used]
    count = sum(count for _, count in unused) / steps
    line = setting_apart(unused, used) if count >= _FEWEST_UNUSED else None
    if line and line.place:
        leaks = [one for one in _leaks(case) if line.place in one[1]]
        kept = sum(size for size, _, _ in leaks)
        change = _without_tracking(case, through(line))
        suspect = Suspect(
            "kept_graph" if kept else "needless_autodiff",
            f"autodiff tracks {count:,.0f} operations a step here that no backward pass uses",
            "evaluate with `model.valid()` on the plain device",
            case.time_saved(change),
            next(stack for stack, _ in unused if line in stack),
            line,
            change,
            is_predictable=False,
        )
        yield _leaking(case, suspect, ", and their graph is kept", kept) if kept else suspect


def _without_tracking(case: Case, test: Callable[[Origin], bool]) -> Change:
    """At best, these origins would cost the program's own threads nothing."""
    assert case.graph
    pieces = case.graph.pieces
    threads = [thread for thread, actor in case.graph.actors.items() if actor.role == "program"]
    is_own = np.isin(pieces["thread"], threads) & (pieces["state"] == State.WORKING)
    return Change(1 - is_own * case.share(pieces["cause"], test))


def _without_a_backward_pass(case: Case, made: list[tuple[Stack, int]]) -> Suspect:
    count = sum(count for _, count in made) / case.periods[2]
    suspect = Suspect(
        "needless_autodiff",
        f"autodiff tracks {count:,.0f} operations a step, and no backward pass ever runs; it also "
        "keeps their inputs, which stops fusing",
        "run on the plain device: leave out `.autodiff()`, or use `model.valid()`",
        case.time_saved(_without_tracking(case, at(stack for stack, _ in made))),
        made[0][0],
        case.line_matching(r"\.autodiff\(\)") or case.line_to_change(made[0][0]),
        is_urgent=True,
    )
    kept = sum(size for size, _, _ in _leaks(case))
    return _leaking(case, suspect, "", kept) if kept else suspect


def _leaking(case: Case, suspect: Suspect, how: str, size: int) -> Suspect:
    evidence = f"{suspect.evidence}{how}: memory grows by {format_size(size)} a step"
    suspect = suspect._replace(evidence=evidence, is_urgent=True)
    if not case.graph:
        return suspect
    pieces = early_allocations(case)
    if suspect.kind == "kept_graph":
        pieces = pieces * ~_tidying(case)
    change = Change(pieces)
    return suspect._replace(lost_ns=case.time_saved(change), change=change, is_predictable=True)


def _tidying(case: Case) -> NDArray[np.bool_]:
    """The pieces after each backward pass's last node, in which Burn visits all that are kept."""
    assert case.hooks
    assert case.graph
    passes, nodes = case.hooks.doing(Doing.BACKWARD), case.hooks.nodes
    for thread in np.unique(passes["thread"]).tolist():
        used = nodes["time"][nodes["used_up"] & (nodes["thread"] == thread)]
        own = passes["thread"] == thread
        last = np.append(used, 0)[used.searchsorted(passes["end"][own]) - 1]
        passes["start"][own] = np.maximum(passes["start"][own], last)
    is_quiet = case.during(case.hooks.doing(Doing.QUIET))
    return np.asarray(case.during(passes) & is_quiet & (case.graph.pieces["wait"] == 0))


def early_allocations(case: Case) -> Factors:
    """For each piece, if allocating took as long as it did at first. CubeCL searches all of a pool
    for each allocation, so whatever is kept slows them all."""
    assert case.hooks
    assert case.graph
    tasks = case.hooks.tasks[case.hooks.tasks["work"] == Work.ALLOCATE]
    times, is_recent = tasks["end"] - tasks["start"], tasks["end"] > case.graph.excerpt.start
    if not is_recent.any():
        return 1.0
    # Many of those asked the driver for a page, which stops once the pools are large enough.
    usual = np.median(times[: math.ceil(_EARLY_SHARE * len(times))])
    factor = min(usual / max(times[is_recent].mean(), 1), 1)
    return np.where(case.during(tasks[is_recent]), factor, 1.0)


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
    suspect = Suspect(
        "leak",
        what,
        "find what holds the result, such as a list, and " * (not keeper)
        + "keep a number instead, or only the last few",
        0,
        stack,
        keeper or _maker(case, [(one, size) for size, _, one in found]) or own_frame(stack),
    )
    yield _leaking(case, suspect, "", size)


def _maker(case: Case, leaking: list[tuple[Stack, int]]) -> Frame | None:
    """A line that all work passes through, as in `main`, tells nothing."""
    stacks = [set(own_frames(one.origin.stack)) for one in case.shares if one.origin]
    own = [one for one in stacks if one]
    return setting_apart(leaking, [tuple(set.intersection(*own))] if own else [])


def _keeper(case: Case, stack: Stack) -> Frame | None:
    """The line that puts the result of one of these lines into a collection."""
    for frame in own_frames(stack):
        if re.search(_KEEPING, text := case.text_of(frame) or ""):
            return frame
        if names := assigned(text):
            pattern = rf"{_KEEPING}.*\b(?:{'|'.join(names)})\b"
            if found := case.circumstances.find_line(pattern, [frame.file or ""]):
                return found
    return None
