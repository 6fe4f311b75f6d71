"""Tells which of several nested loops is the step.

Layers and micro-batches repeat within a step, and steps within an epoch. What decides is the rest:
the launches of an outer turn that are no part of the inner loop.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.steps.model import Ids
from cubectl.profile.steps.repetition import Loop, window_of
from cubectl.profile.steps.sequence import Sequence

_NEARLY_ALL = 0.9
_MOST_MICRO_BATCHES = 8
_RERUN_SHARE = 0.6
_COMPARED_ROUNDS = 16
_WORTH_OF_EXACT, _WORTH_OF_A_READ = 0.15, 0.5
_LEAST_MEETING = 0.3


class Choice(NamedTuple):
    step: Loop
    rivals: list[Loop]
    """Loops that may be the step instead."""
    others: list[Loop]


@dataclass(frozen=True)
class _Evidence:
    turns: int
    """Of the inner loop, in one of the outer."""
    rounds: int
    has_own_kernels: bool
    """The rest launches something that the inner loop does not."""
    is_rerun: bool
    """The rest runs the inner loop's own kernels in their order, as an evaluation does."""
    inner_updates: bool
    rest_updates: bool
    inner_uploads: bool
    inner_reads: bool
    rest_reads: bool
    opens: bool
    """The rest leads into the inner loop, as an embedding does."""
    closes: bool
    """The rest goes on from the inner loop, as a head does."""


def choose_step(loops: list[Loop], sequence: Sequence) -> Choice:
    levels = _levels(loops, sequence)
    step, rivals = levels[0], []
    for inner in levels[1:]:
        if evidence := _evidence(inner, step, sequence):
            is_inner, is_sure = _is_the_step(evidence)
            if is_inner and _has_unlike_halves(step, inner, evidence, sequence):
                is_inner, is_sure = evidence.inner_updates, False
            if not is_sure:
                rivals.append(step if is_inner else inner)
            elif is_inner:
                rivals = []
            step = inner if is_inner else step
    return Choice(step, rivals, [loop for loop in levels if loop not in (step, *rivals)])


def _has_unlike_halves(outer: Loop, inner: Loop, found: _Evidence, sequence: Sequence) -> bool:
    """As two layers with a check each have, and a head whose result is read too."""
    reads = sequence.read_backs - window_of(len(sequence)).start
    in_a_turn = int(np.median(np.diff(np.searchsorted(reads, outer.positions, "right"))))
    is_pair = outer.is_exact and not inner.is_exact and found.turns == 2
    return is_pair and found.inner_reads and in_a_turn % 2 == 1


def _levels(loops: list[Loop], sequence: Sequence) -> list[Loop]:
    """The best anchor of each loop, outermost first."""
    reads = sequence.read_backs - window_of(len(sequence)).start

    def merit(loop: Loop) -> tuple[float, ...]:
        # Turns of varying length can be cut only at an anchor that begins one.
        before = np.searchsorted(reads, loop.positions, side="right") - 1
        lag = np.median(loop.positions - np.append(reads, 0)[before])
        coverage = round(loop.coverage, 2) + _WORTH_OF_EXACT * loop.is_exact
        coverage += _WORTH_OF_A_READ * ((np.diff(before) == 1).mean() > _NEARLY_ALL)
        return coverage, len(loop.positions) * (-1 if loop.is_exact else 1), -float(lag)

    # Turns that never meet are a stretch of some larger turn.
    whole = [
        loop for loop in loops if loop.is_typical[1:][loop.is_typical[:-1]].mean() >= _LEAST_MEETING
    ]
    levels: list[Loop] = []
    for loop in sorted(whole or loops, key=merit, reverse=True):
        if not any(_are_one_loop(loop, other) for other in levels):
            levels.append(loop)
    return sorted(levels, key=lambda loop: (-_mean_length(loop), len(loop.positions)))


def _mean_length(loop: Loop) -> float:
    return float(np.diff(loop.positions)[loop.is_typical].mean())


def _are_one_loop(one: Loop, other: Loop) -> bool:
    if one.is_exact and other.is_exact:
        return abs(one.period - other.period) <= 0.01 * one.period
    lengths = _mean_length(one), _mean_length(other)
    return abs(lengths[0] - lengths[1]) <= 0.25 * max(lengths)


def _is_the_step(found: _Evidence) -> tuple[bool, bool]:
    """Whether the inner loop is the step, and whether that is sure."""
    if found.inner_updates != found.rest_updates and found.inner_uploads:
        return found.inner_updates, True
    if found.rest_updates and not found.inner_updates:
        return False, True
    if not found.has_own_kernels or found.is_rerun:
        return True, True
    if found.inner_uploads:
        # An evaluation is there to be read. An update after micro-batches is not.
        is_update = not (found.inner_reads and found.rest_reads) and not found.inner_updates
        if is_update and found.turns <= _MOST_MICRO_BATCHES:
            return False, False
        return True, found.inner_reads or found.inner_updates or not found.rest_reads
    if found.opens and found.closes:
        return found.inner_updates and found.inner_reads, not found.inner_updates
    if found.inner_reads:
        return True, not found.opens
    if found.opens and found.rest_reads:
        return False, True
    # People log every fifth or tenth step, and run more steps than a model has layers.
    if found.turns < found.rounds and found.turns % 5:
        return False, True
    return found.turns >= found.rounds or found.turns % 10 == 0, False


def _evidence(inner: Loop, outer: Loop, sequence: Sequence) -> _Evidence | None:
    """None if the inner loop does not turn twice in the outer, and is only a stretch of it."""
    window = window_of(len(sequence))
    variants = sequence.variants[window]
    begins, ends = inner.positions[:-1][inner.is_typical], inner.positions[1:][inner.is_typical]
    turns = np.diff(np.searchsorted(begins, outer.positions))[outer.is_typical]
    counts = np.diff(np.searchsorted(inner.positions, outer.positions))[outer.is_typical]
    if (inner_turns := np.sort(counts)[len(counts) // 2]) < 2:
        return None
    if turns.mean() < 1 or (turns.max() < 2 and 2 * inner.period > _mean_length(outer)):
        return None
    marks = np.zeros(len(variants) + 1, np.int8)
    marks[begins] += 1
    marks[ends] -= 1
    in_turn = np.cumsum(marks[:-1]) > 0
    count = len(sequence.launches.variants)
    is_inner = _are_of_the_loop(variants, in_turn, count)

    start, end = _usual_rest(outer, begins, ends, len(variants))
    rest = variants[start:end]
    own = start + np.flatnonzero(~is_inner[rest])
    pairs, ids = np.unique(
        variants[:-1].astype(np.int64) * count + variants[1:], return_inverse=True
    )
    is_known_pair = _are_of_the_loop(ids, in_turn[:-1], len(pairs))[ids[start:end][:-1]]
    # The stretch also holds the one turn that the rest interrupts.
    extra = len(is_known_pair) - inner.period
    reruns = int(is_known_pair.sum()) - inner.period

    reads, uploads = (at - window.start for at in (sequence.read_backs, sequence.uploads))
    updates = np.flatnonzero(sequence.is_optimizer[variants]) + 1
    inner_reads = _share_holding(reads, begins, ends) > _NEARLY_ALL
    rest_reads = reads[(reads > start) & (reads <= end)]
    if len(reads) and not (inner.is_exact or inner_reads or len(own)):
        return None  # Only alike, and nothing tells that a turn is whole.
    if len(rest_reads):
        # A step ends where the host takes its result.
        is_fed = ((uploads >= rest_reads[-1]) & (uploads <= end)).any()
        opens = is_fed or (own >= rest_reads[-1]).any()
        closes = (own < rest_reads[-1]).any()
    else:
        is_own = np.isin(variants, variants[own]) & (len(variants) == len(sequence))
        opens, closes = is_own[: begins[0]].any(), is_own[ends[-1] :].any()
    return _Evidence(
        turns=int(inner_turns),
        rounds=len(outer.positions) * len(sequence) // len(variants),
        has_own_kernels=bool(len(own)),
        is_rerun=reruns > 2 and reruns >= _RERUN_SHARE * extra and is_inner.sum() > 2,
        inner_updates=_share_holding(updates, begins, ends) > 0.5,
        rest_updates=bool(sequence.is_optimizer[variants[own]].any()),
        inner_uploads=_share_holding(uploads, begins, ends) > _NEARLY_ALL,
        inner_reads=inner_reads,
        rest_reads=len(rest_reads) > inner_reads,
        opens=bool(opens),
        closes=bool(closes),
    )


def _are_of_the_loop(symbols: Ids, in_turn: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """For each symbol. A few turns, such as the first, may hold some of the rest."""
    within, in_all = (np.bincount(some, minlength=count) for some in (symbols[in_turn], symbols))
    return 4 * within > in_all


def _usual_rest(outer: Loop, begins: Integers, ends: Integers, length: int) -> tuple[int, int]:
    """The longest stretch without typical inner turns, in an outer turn that has the usual one."""
    starts, stops = np.append(0, ends), np.append(begins, length)
    rests = []
    for turn in np.flatnonzero(outer.is_typical)[-_COMPARED_ROUNDS:].tolist():
        since, until = outer.positions[turn : turn + 2]
        own = slice(np.searchsorted(stops, since, "right"), np.searchsorted(starts, until))
        lengths = stops[own] - starts[own]
        at = own.start + int(lengths.argmax()) if len(lengths) else 0
        rests.append((int(starts[at]), int(stops[at]) if len(lengths) else int(starts[at])))
    return sorted(rests, key=lambda rest: rest[1] - rest[0])[(len(rests) - 1) // 2]


def _share_holding(positions: Integers, begins: Integers, ends: Integers) -> float:
    after_begins, after_ends = (np.searchsorted(positions, at, "right") for at in (begins, ends))
    return float((after_ends > after_begins).mean())


def trades_in_each_turn(loop: Loop, sequence: Sequence) -> bool:
    """With the host, or with an optimizer. A layer does neither."""
    window = window_of(len(sequence))
    begins, ends = loop.positions[:-1][loop.is_typical], loop.positions[1:][loop.is_typical]
    shares = (
        _share_holding(at - window.start, begins, ends)
        for at in (sequence.read_backs, sequence.uploads)
    )
    turn = sequence.variants[window][begins[0] : ends[0]]
    return max(shares) > 0.5 or bool(sequence.is_optimizer[turn].any())
