"""Cuts a sequence of launches into the turns of a loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.steps.model import Cut, Ids
from cubectl.profile.steps.nesting import choose_step, trades_in_each_turn
from cubectl.profile.steps.repetition import (
    ALIKE,
    Loop,
    contents,
    find_loops,
    hold_the_usual_kernels,
)
from cubectl.profile.steps.sequence import Sequence

_LEAST_LIKENESS, _SURE_LIKENESS = 0.7, 0.9
_SAMPLED_STEPS = 64
_FEWEST_STEPS = 3
_ALIKE_IN_LENGTH = 0.1
_MOST_LAYERS = 128


class Readings(NamedTuple):
    best: Cut
    rivals: list[Cut]
    """Those that the launches allow as well."""
    others: Callable[[], list[Cut]]
    """Loops that are surely not the step, unless the user says so."""


def readings_of(sequence: Sequence) -> Readings | None:
    if not (loops := find_loops(sequence.variants, sequence.kernels)):
        return None
    choice = choose_step(loops, sequence)
    best = _mended(_turns(choice.step, sequence), sequence)
    # The first step may differ, so of three the other two are all the evidence.
    if len(best) < _FEWEST_STEPS + (len(set(best.sizes[1:3])) > 1):
        return None
    rivals = [cut for loop in choice.rivals if (cut := _turns(loop, sequence))]
    is_wrapped = best.first[0] > 0 and best.stop[-1] < len(sequence) and len(best) <= _MOST_LAYERS
    if sequence.trace and is_wrapped and not trades_in_each_turn(choice.step, sequence):
        # One pass through a model: its embedding, its layers and its head.
        rivals.append(Cut(sequence.members, np.array([0]), np.array([len(sequence)])))
    return Readings(best, rivals, lambda: [_turns(loop, sequence) for loop in choice.others])


def _mended(cut: Cut, sequence: Sequence) -> Cut:
    """Steps that hold now one read-back and now several, each after the same kernels, were cut
    at an anchor that chance gave to some."""
    reads = sequence.read_backs
    held = np.diff(np.searchsorted(reads, [cut.first, cut.stop], side="right"), axis=0)[0]
    if len(reads) <= len(cut) or not len(cut) or (held == np.median(held)).mean() > _SURE_LIKENESS:
        return cut
    bounds = np.union1d(reads, [0])
    is_alike = hold_the_usual_kernels(sequence.variants, bounds[:-1], bounds[1:], likeness=1)
    return Cut(cut.members, bounds[:-1], bounds[1:]) if is_alike[1:].all() else cut


def _turns(loop: Loop, sequence: Sequence) -> Cut:
    lengths = np.diff(loop.positions)
    is_other = np.abs(lengths - loop.period) > _ALIKE_IN_LENGTH * loop.period
    if is_other[loop.is_typical].any():
        return Cut(sequence.members, *_uneven_turns(loop, sequence, sequence.kernels))
    even = Cut(sequence.members, *_even_turns(loop, sequence))
    if is_other.mean() < _ALIKE_IN_LENGTH:
        return even
    # Turns of another length are evaluations, unless they launch all that the usual ones do.
    uneven = Cut(sequence.members, *_uneven_turns(loop, sequence, sequence.variants, likeness=1))
    has_many_lengths = len(np.unique(uneven.sizes[1:])) > 2
    return uneven if len(uneven) + has_many_lengths > len(even) else even


def _uneven_turns(
    loop: Loop, sequence: Sequence, symbols: Ids, likeness: float = ALIKE
) -> tuple[Integers, Integers]:
    """Each ends at its one read-back. With more, it begins at the one that comes a fixed way
    before its anchor, or else at that."""
    found, reads = loop.occurrences()[0], sequence.read_backs
    held = np.searchsorted(reads, found, side="right")
    lags = found - np.append(reads, 0)[held - 1]
    back = int(np.median(lags))
    first = np.maximum(found - back * (2 * (lags == back).sum() > len(lags)), 0)
    if (np.diff(held) == 1).mean() > _SURE_LIKENESS:
        is_first_begun = held[0] == 0 and lags[0] > np.median(lags[1:]) == lags[1:].max()
        first = np.append(reads[reads < len(sequence)], first[:1] if is_first_begun else 0)
    first = np.union1d(first, [0])
    stop = np.append(first[1:], len(sequence))
    is_step = hold_the_usual_kernels(symbols, first, stop, likeness)
    return first[is_step], stop[is_step]


def _even_turns(anchor: Loop, sequence: Sequence) -> tuple[Integers, Integers]:
    kernels = sequence.kernels
    found, period = anchor.occurrences()
    whole = found[:-1][np.diff(found) == period]
    model = whole[len(whole) // 2] if len(whole) else found[len(found) // 2]
    cycle = kernels[model : model + period]
    # Each guess can mislead, as an evaluation at the end begins like a step; the best one wins.
    backs = [
        -_phase(cycle, kernels[found[-1] :], whole, sequence) % period,
        _agreeing(cycle[::-1], kernels[: found[0]][::-1]) % period,
        0,
    ]
    reads = sequence.read_backs
    if len(own := reads[(reads > model) & (reads <= model + period)]) == 1:
        backs.insert(0, int(model - own[0]) % period)
    cuts = [_cut(cycle, kernels, found, back) for back in dict.fromkeys(backs)]
    first, stop = max(cuts, key=lambda cut: (len(cut[0]), (cut[1] - cut[0] >= period).sum()))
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
    stop = np.append(first[1:], len(kernels))
    is_double = np.abs(stop - first - 2 * len(cycle)) <= _ALIKE_IN_LENGTH / 2 * len(cycle)
    first = np.union1d(first, stop[is_double] - len(cycle))
    stop = np.append(first[1:], len(kernels))
    is_step = _are_like(cycle, kernels, first, stop)
    # A recording may stop within a step.
    is_step[-1] &= stop[-1] - first[-1] >= _SURE_LIKENESS * len(cycle)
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


def _phase(cycle: Ids, tail: Ids, whole: Integers, sequence: Sequence) -> int:
    """How far after the anchor a step begins. A program ends with the end of one; and between
    two, the device waits for the host."""
    ending = _agreeing(cycle, tail) % len(cycle)
    if not sequence.trace or not len(whole):
        return ending
    sampled = whole[-_SAMPLED_STEPS:, None] + np.arange(len(cycle))
    usual = np.median(sequence.gaps_before(sampled), axis=0)
    is_clear = usual.max() > 4 * max(usual[ending], np.median(usual))
    return int(usual.argmax()) if is_clear else ending


def _likeness(cycle: Ids, piece: Ids) -> tuple[float, int]:
    """The share of the cycle's launches that `piece` holds, and how many kernels it lacks."""
    size = int(max(cycle.max(), piece.max())) + 1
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
