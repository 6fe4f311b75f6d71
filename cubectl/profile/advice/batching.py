"""Loops whose turns the flow of tensors shows to be independent."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.computing import filled_shares
from cubectl.profile.advice.looping import TINY_NS, needless_waits, small_operations
from cubectl.profile.advice.stacks import among, calls_a_tensor_method
from cubectl.profile.advice.stretch import MOST, Stretch, name_of
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import own_frame
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.origins.flow import Turn

_FEWEST_TURNS = 4


class _Loop(NamedTuple):
    is_start: NDArray[np.bool_]
    """For each of the stretch's operations, whether it begins a turn."""
    is_body: NDArray[np.bool_]
    turns: int
    is_joined: bool
    """`cat` or `stack` takes the results of its turns."""


def loops_within_a_step(case: Case) -> Iterator[Suspect]:
    """Short ones show in the order of operations alone, and the others only in their flow."""
    short = list(small_operations(case))
    yield from short
    # Micro-batches are meant to be apart.
    if not (stretch := case.stretch) or len(case.doing(Doing.BACKWARD)) > 1.5 * case.periods[2]:
        return
    is_cut = stretch.where(lambda one: name_of(one) == "Slice" and calls_a_tensor_method(one.stack))
    is_told = np.zeros_like(is_cut)
    for loop in _loops(stretch, is_cut):
        is_told |= loop.is_body
        line = own_frame(stretch.origins(loop.is_start)[0].stack)
        has_flops = any(one.flops for one in stretch.origins(loop.is_body))
        if has_flops or all(one.line != line for one in short):
            yield _as_one_batch(case, stretch, loop, "cuts a tensor up", "that dimension")
    is_shared = stretch.flow.shares_its_input(stretch.calls) >= _FEWEST_TURNS
    # Layers also take one mask each, but nothing gathers their results.
    for loop in _loops(stretch, is_shared & ~is_cut & ~is_told):
        if loop.is_joined:
            yield _as_one_batch(case, stretch, loop, "starts each from one tensor", "the turns")


def _loops(stretch: Stretch, may_start: NDArray[np.bool_]) -> Iterator[_Loop]:
    may_start = may_start & stretch.is_forward
    counts = np.bincount(stretch.calls, may_start)[stretch.calls]
    may_start &= counts >= MOST * _FEWEST_TURNS * stretch.steps
    if not may_start.any():
        return
    turns = stretch.flow.turns((may_start * (stretch.calls + 1)).tolist())
    loops = _loop_numbers(stretch, turns)
    joins = np.flatnonzero(stretch.where(lambda one: name_of(one) == "Cat")).tolist()
    gathered = ({turns[one]: one for one in stretch.flow.inputs[at] if one >= 0} for at in joins)
    joined = {loops[one] for own in gathered if len(own) >= _FEWEST_TURNS for one in own.values()}
    for loop in np.unique(loops[loops >= 0]).tolist():
        is_start = may_start & (stretch.calls == loop) & (loops == loop)
        sizes = Counter(turn.first for at in np.flatnonzero(is_start) if (turn := turns[at]))
        count = round(min(np.median(list(sizes.values())), is_start.sum() / stretch.steps))
        is_body = stretch.whole_calls(loops == loop)
        # A recurrence also cuts its input up, but computes nothing from one piece alone.
        computes = any(one.weight and name_of(one) != "Slice" for one in stretch.origins(is_body))
        if count >= _FEWEST_TURNS and computes:
            yield _Loop(is_start, is_body, count, loop in joined)


def _loop_numbers(stretch: Stretch, turns: list[Turn | None]) -> Integers:
    """For each operation, the first call of its loop's turns, or -1."""
    calls = stretch.calls
    loops = np.array([calls[one.first] if one else -1 for one in turns])
    for at in reversed(range(len(loops))):
        for one in stretch.flow.inputs[at] if loops[at] >= 0 else ():
            # A layer also prepares its weights in each turn.
            if one >= 0 > loops[one] and calls[one] == calls[at]:
                loops[one] = loops[at]
            # A turn may begin on several lines, as with a query and a key.
            elif one >= 0 and 0 <= loops[one] != loops[at]:
                loops[loops == loops[one]] = loops[at]
    return loops


def _as_one_batch(case: Case, stretch: Stretch, loop: _Loop, start: str, batch: str) -> Suspect:
    assert case.graph
    test, work = among(stretch.origins(loop.is_body)), case.graph.excerpt.work
    change = case.scaled(test, 1 / loop.turns)
    # A kernel takes the other turns in no more time for as long as the device has room.
    is_tiny = work["end"] - work["start"] <= TINY_NS
    times = np.maximum(change.work, filled_shares(case) * ~is_tiny)
    starts = stretch.flow.operations["time"][loop.is_start]
    change = change._replace(work=times, dropped=needless_waits(case, test, starts, loop.turns))
    stack = stretch.origins(loop.is_start)[0].stack
    return Suspect(
        "small_launches",
        f"a loop of {loop.turns} turns {start} and makes "
        f"{round(loop.is_body.sum() / stretch.steps):,} operations a step, none of which uses "
        "another turn's result",
        f"do it on the whole tensor at once, with {batch} as a batch",
        case.time_saved(change),
        stack,
        own_frame(stack),
        change,
    )
