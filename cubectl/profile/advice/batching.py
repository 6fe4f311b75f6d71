"""Loops over a tensor's pieces, whose turns the flow of tensors shows to be independent."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.computing import filled_shares
from cubectl.profile.advice.looping import TINY_NS, needless_waits, small_operations
from cubectl.profile.advice.stacks import among, calls_a_tensor_method
from cubectl.profile.advice.stretch import MOST, name_of
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Frame, Origin, own_frame
from cubectl.profile.model.pipeline import Doing

_FEWEST_TURNS = 4


def loops_within_a_step(case: Case) -> Iterator[Suspect]:
    """Short ones show in the order of operations alone, and the others only in their flow."""
    short = list(small_operations(case))
    yield from short
    yield from _independent_turns(case, {one.line for one in short})


def _independent_turns(case: Case, told: set[Frame | None]) -> Iterator[Suspect]:
    # Micro-batches are meant to be apart.
    if not (stretch := case.stretch) or len(case.doing(Doing.BACKWARD)) > 1.5 * case.periods[2]:
        return
    is_cut = stretch.where(lambda one: name_of(one) == "Slice" and calls_a_tensor_method(one.stack))
    is_cut &= stretch.is_forward
    counts = np.bincount(stretch.calls, is_cut)[stretch.calls]
    is_cut &= counts >= MOST * _FEWEST_TURNS * stretch.steps
    if not is_cut.any():
        return
    turns = stretch.flow.turns((is_cut * (stretch.calls + 1)).tolist())
    loops = np.array([stretch.calls[one.first] if one else -1 for one in turns])
    for loop in np.unique(loops[loops >= 0]).tolist():
        is_cutting = is_cut & (stretch.calls == loop)
        sizes = Counter(turn.first for at in np.flatnonzero(is_cutting) if (turn := turns[at]))
        count = min(np.median(list(sizes.values())), is_cutting.sum() / stretch.steps)
        body = stretch.origins(is_body := stretch.whole_calls(loops == loop))
        cut, each = stretch.origins(is_cutting)[0], round(is_body.sum() / stretch.steps)
        # A recurrence also cuts its input up, but computes nothing from one piece alone.
        computes = any(one.weight and name_of(one) != "Slice" for one in body)
        is_new = own_frame(cut.stack) not in told or any(one.flops for one in body)
        if round(count) >= _FEWEST_TURNS and computes and is_new:
            starts = stretch.flow.operations["time"][is_cutting]
            yield _as_one_batch(case, cut, body, round(count), each, starts)


def _as_one_batch(
    case: Case, cut: Origin, body: list[Origin], turns: int, operations: int, starts: Integers
) -> Suspect:
    assert case.graph
    test, work = among(body), case.graph.excerpt.work
    change = case.scaled(test, 1 / turns)
    # A kernel takes the other turns in no more time for as long as the device has room.
    is_tiny = work["end"] - work["start"] <= TINY_NS
    times = np.maximum(change.work, filled_shares(case) * ~is_tiny)
    change = change._replace(work=times, dropped=needless_waits(case, test, starts, turns))
    return Suspect(
        "small_launches",
        f"a loop of {turns} turns cuts a tensor up and makes {operations:,} operations a step, "
        "none of which uses another turn's result",
        "do it on the whole tensor at once, with that dimension as a batch",
        case.time_saved(change),
        cut.stack,
        own_frame(cut.stack),
        change,
    )
