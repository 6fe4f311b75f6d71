"""Cuts a sequence of launches into steps, given the anchor that each step holds."""

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import Trace
from cubectl.profile.steps.repetition import Anchor, Ids, contents

_LEAST_LIKENESS, _SURE_LIKENESS = 0.7, 0.9
_SAMPLED_STEPS = 64


class GapsBefore:
    """How long the device was without a kernel before some of the launches."""

    def __init__(self, trace: Trace, members: Integers) -> None:
        self._trace, self._members = trace, members

    def __getitem__(self, positions: Integers) -> Integers:
        own, previous = self._members[positions], self._members[positions - 1]
        starts = self._trace.starts_ns
        return np.maximum(starts[own] - starts[previous] - self._trace.durations_ns[previous], 0)


def cut_steps(anchor: Anchor, kernels: Ids, gaps: GapsBefore | None) -> tuple[Integers, Integers]:
    """Where each step begins and stops."""
    found, period = anchor.occurrences()
    whole = found[:-1][np.diff(found) == period]
    model = whole[len(whole) // 2] if len(whole) else found[len(found) // 2]
    cycle = kernels[model : model + period]
    # Each guess can mislead, as an evaluation at the end begins like a step; the best one wins.
    backs = [
        -_phase(cycle, kernels[found[-1] :], whole, gaps) % period,
        _agreeing(cycle[::-1], kernels[: found[0]][::-1]) % period,
        0,
    ]
    cuts = [_cut(cycle, kernels, found, back) for back in dict.fromkeys(backs)]
    first, stop = max(cuts, key=lambda cut: len(cut[0]))
    # A first step that is unlike the others sets things up as it goes, so it began earlier.
    if len(first) and first[0] < len(cycle):
        is_usual = np.array_equal(np.sort(kernels[first[0] : stop[0]]), np.sort(cycle))
        first[0] *= is_usual
    return first, stop


def _cut(cycle: Ids, kernels: Ids, anchors: Integers, back: int) -> tuple[Integers, Integers]:
    """The steps, if each begins `back` launches before an anchor."""
    first = np.unique(np.maximum(np.concatenate([[0], anchors - back]), 0))
    if back and len(kernels) - anchors[-1] > len(cycle) - back:
        first = np.append(first, anchors[-1] + len(cycle) - back)
    # A step with other shapes may lack the anchor, and lie in one piece with the step before.
    units, rest = np.divmod(np.diff(first, append=len(kernels)), len(cycle))
    first = np.union1d(first, first[(units == 2) & (rest == 0)] + len(cycle))
    stop = np.append(first[1:], len(kernels))
    is_step = _are_like(cycle, kernels, first, stop)
    # What a first step adds can cut it into pieces that are each too small.
    if (leading := int(is_step.argmax())) and is_step.any():
        share, lacking = _likeness(cycle, kernels[: first[leading]])
        is_step[0] = share >= _LEAST_LIKENESS and lacking <= 1
        stop[0] = first[leading]
    return _without_evaluations(cycle, kernels, first[is_step], stop[is_step])


def _agreeing(one: Ids, other: Ids) -> int:
    """How many launches the two begin with alike, but for a few that another shape swaps."""
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    return length if 20 * differs.sum() <= length else int(differs.argmax())


def _phase(cycle: Ids, tail: Ids, whole: Integers, gaps: GapsBefore | None) -> int:
    """How far after the anchor a step begins. A program ends with the end of one; and between
    two, the device waits for the host."""
    ending = _agreeing(cycle, tail) % len(cycle)
    if gaps is None or not len(whole):
        return ending
    sampled = whole[-_SAMPLED_STEPS:, None] + np.arange(len(cycle))
    usual = np.median(gaps[sampled], axis=0)
    is_clear = usual.max() > 4 * max(usual[ending], np.median(usual))
    return int(usual.argmax()) if is_clear else ending


def _likeness(cycle: Ids, piece: Ids) -> tuple[float, int]:
    """The share of the cycle's launches that `piece` holds, and how many kernels it lacks."""
    size = max(cycle.max(), piece.max()) + 1
    usual, own = np.bincount(cycle, minlength=size), np.bincount(piece, minlength=size)
    return np.minimum(usual, own).sum() / len(cycle), int((own[usual > 0] == 0).sum())


def _are_like(cycle: Ids, kernels: Ids, first: Integers, stop: Integers) -> NDArray[np.bool_]:
    """Which pieces are steps. An evaluation may hold most of one, but lacks the optimizer."""
    _, examples, kinds = np.unique(
        contents(kernels, first, stop), return_index=True, return_inverse=True
    )
    likenesses = (_likeness(cycle, kernels[first[at] : stop[at]]) for at in examples.tolist())
    are_like = [
        share >= (_SURE_LIKENESS if lacking else _LEAST_LIKENESS) for share, lacking in likenesses
    ]
    return np.array(are_like).take(kinds)


def _without_evaluations(
    cycle: Ids, kernels: Ids, first: Integers, stop: Integers
) -> tuple[Integers, Integers]:
    """A piece that is a whole usual step and then more, or more and then a step, is cut to it."""
    longer = np.flatnonzero(stop - first > len(cycle))
    if len(longer):
        usual = contents(cycle, np.array([0]), np.array([len(cycle)]))
        leads = contents(kernels, first[longer], first[longer] + len(cycle)) == usual
        trails = contents(kernels, stop[longer] - len(cycle), stop[longer]) == usual
        is_long = (stop - first)[longer] > 1.1 * len(cycle)
        stop[longer[leads & is_long]] = first[longer[leads & is_long]] + len(cycle)
        first[longer[trails & ~leads]] = stop[longer[trails & ~leads]] - len(cycle)
    return first, stop
