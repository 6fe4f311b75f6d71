"""Finds the loops in a sequence of launches.

An anchor is a kernel, or a short run of kernels, that comes once in each turn of a loop. A good one
cuts most of the sequence into pieces that hold the same kernels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import pieces, positions_by_id
from cubectl.profile.model.launches import Integers
from cubectl.profile.steps.model import Ids

Hashes = NDArray[np.uint64]

# Loops are looked for in so many launches, so a step may have a third as many.
WINDOW = 1 << 18
ALIKE = 0.8
_ANCHOR_LENGTHS = (1, 4, 16)
_MOST_COUNTS, _ANCHORS_OF_A_COUNT = 48, 3
_LEAST_COVERAGE = 0.5
_EVEN, _NEARLY_ALL = 0.03, 0.85
_COMPARED_PIECES = 8
_LARGEST_TABLE = 1 << 22
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Loop:
    symbols: Ids
    """The whole sequence, as variants or as kernels."""
    pattern: Ids
    """The anchor."""
    positions: Integers
    """Where it begins, within the window."""
    is_typical: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    """For each piece between two positions."""
    period: int = 0
    coverage: float = 0
    is_exact: bool = True
    """Otherwise its pieces hold the same kernels, but not equally often."""

    def occurrences(self) -> tuple[Integers, int]:
        """Where the anchor begins a turn in the whole sequence, and the usual length of one."""
        found = np.flatnonzero(self.symbols[: 1 - len(self.pattern) or None] == self.pattern[0])
        for offset, symbol in enumerate(self.pattern[1:], start=1):
            found = found[self.symbols[found + offset] == symbol]
        whole = found[:-1][np.diff(found) == self.period]
        # Pieces that never meet are only a stretch of the turn, with the rest between them.
        if self.is_exact and len(whole) > 1 and (period := np.diff(whole).min()) > self.period:
            return np.intersect1d(found, np.append(whole, whole[-1] + period)), int(period)
        return found, self.period


def window_of(length: int) -> slice:
    start = max((length - WINDOW) // 2, 0)
    return slice(start, min(start + WINDOW, length))


def contents(symbols: Ids, starts: Integers, ends: Integers) -> Hashes:
    """Equal for pieces that hold the same symbols, in any order, as streams overtake each other."""
    codes = np.random.PCG64(0).random_raw(int(symbols.max()) + 1)
    points, ids = np.unique(np.concatenate([starts, ends]), return_inverse=True)
    sums, before = np.zeros(len(points), np.uint64), np.zeros(1, np.uint64)
    for piece in pieces(len(symbols)):
        running = np.cumsum(codes[symbols[piece]]) + before
        own = slice(*np.searchsorted(points, [piece.start, piece.stop], side="right"))
        sums[own], before = running[points[own] - piece.start - 1], running[-1:]
    return sums[ids[len(starts) :]] - sums[ids[: len(starts)]]


def _counts(kernels: Ids, starts: Integers, ends: Integers) -> NDArray[np.int32]:
    """How often each piece launches each kernel."""
    counts = np.zeros((len(starts), int(kernels.max()) + 1), np.int32)
    for row, start, end in zip(counts, starts.tolist(), ends.tolist(), strict=True):
        row[:] = np.bincount(kernels[start:end], minlength=len(row))
    return counts


def hold_the_usual_kernels(
    kernels: Ids, starts: Integers, ends: Integers, likeness: float = ALIKE
) -> NDArray[np.bool_]:
    """Which pieces launch nearly the same kernels as most do, however often."""
    present = _counts(kernels, starts, ends) > 0
    is_usual = present.mean(axis=0) >= 0.5
    shared, either = (present & is_usual).sum(axis=1), (present | is_usual).sum(axis=1)
    return np.asarray(shared >= likeness * either)


def find_loops(variants: Ids, kernels: Ids) -> list[Loop]:
    window = window_of(len(variants))
    own, seen = kernels[window], set()
    triples, loops = _hashes(own, 3), []
    for symbols in (variants,) if variants is kernels else (variants, kernels):
        for pattern, positions in _candidates(symbols[window]):
            if (key := positions.tobytes()) not in seen:
                seen.add(key)
                anchor = Loop(symbols, pattern, positions)
                if loop := _with_equal_turns(anchor, own) or _with_alike_turns(
                    anchor, own, triples
                ):
                    loops.append(loop)
    return loops


def _hashes(symbols: Ids, length: int) -> Hashes:
    """Of each run of `length` symbols."""
    count = max(len(symbols) - length + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(length):
        hashes = (hashes + symbols[offset : offset + count].astype(np.uint64)) * _MULTIPLIER
    return hashes


def _candidates(symbols: Ids) -> Iterator[tuple[Ids, Integers]]:
    """Patterns that occur equally often are mostly of one loop, so a few of each count do."""
    for length in _ANCHOR_LENGTHS:
        if len(symbols) < 3 * length:
            return
        _, firsts, ids, counts = np.unique(
            _hashes(symbols, length), return_index=True, return_inverse=True, return_counts=True
        )
        frequencies, members = np.unique(counts[counts > 2], return_counts=True)
        # The rarest are the outer loops, and the weightiest the inner.
        weightiest = frequencies[np.argsort(-frequencies * members)[:_MOST_COUNTS]]
        chosen = [
            pattern
            for frequency in np.union1d(weightiest, frequencies[:_ANCHORS_OF_A_COUNT])
            for alike in [np.flatnonzero(counts == frequency)]
            for ordered in [alike[np.argsort(firsts[alike])].tolist()]
            for pattern in dict.fromkeys([*ordered[: _ANCHORS_OF_A_COUNT - 1], ordered[-1]])
        ]
        numbers = np.full(len(counts), len(chosen), np.int32)
        numbers[chosen] = range(len(chosen))
        for positions in positions_by_id(numbers.take(ids), len(chosen) + 1)[:-1]:
            yield symbols[positions[0] : positions[0] + length], positions


def _with_equal_turns(anchor: Loop, kernels: Ids) -> Loop | None:
    positions, lengths = anchor.positions, np.diff(anchor.positions)
    period = int((np.bincount(lengths) * np.arange(lengths.max() + 1)).argmax())
    # Pieces with the same kernels are equally long, which is far quicker to test.
    is_typical = lengths == period
    if _coverage(lengths[is_typical], len(kernels)) < _LEAST_COVERAGE:
        return None
    chosen = np.flatnonzero(is_typical)
    held = contents(kernels, positions[chosen], positions[chosen + 1])
    distinct, counts = np.unique(held, return_counts=True)
    is_typical[chosen] = held == distinct[counts.argmax()]
    coverage = _coverage(lengths[is_typical], len(kernels))
    if coverage < _LEAST_COVERAGE:
        return None
    return replace(anchor, is_typical=is_typical, period=period, coverage=coverage)


def _with_alike_turns(anchor: Loop, kernels: Ids, triples: Hashes) -> Loop | None:
    """Other shapes swap a few kernels, and a longer input makes more turns of an inner loop."""
    positions, lengths = anchor.positions, np.diff(anchor.positions)
    if len(lengths) * (int(kernels.max()) + 1) > _LARGEST_TABLE or len(lengths) < 4:
        return None
    # Drawn by launch, so that a few long pieces count for more than many short ones.
    drawn = np.linspace(positions[0], positions[-1], _COMPARED_PIECES + 2)[1:-1]
    chosen = np.unique(np.maximum(np.searchsorted(positions, drawn) - 1, 1))
    orders, earlier = (
        [set(triples[positions[at] : positions[at + 1]].tolist()) for at in some]
        for some in (chosen, chosen - 1)
    )
    shares = [len(a & b) / max(len(a), len(b), 1) for a, b in zip(orders, earlier, strict=True)]
    if len(shares) < 3 or np.median(shares) < ALIKE:
        return None
    # Among a few kernels, any long piece holds every order of three.
    first = kernels[positions[chosen[0]] : positions[chosen[0] + 1]]
    if max(map(len, orders)) >= len(np.unique(first)) ** 3 / 2:
        return None
    # An anchor that some turns lack makes pieces of several, in which nothing comes equally often.
    counts = _counts(kernels, positions[:-1], positions[1:])
    usual = np.median(counts, axis=0)
    if ((counts == usual) & (usual > 0)).mean(axis=0).max() < _NEARLY_ALL:
        return None
    is_typical = hold_the_usual_kernels(kernels, positions[:-1], positions[1:])
    is_even = np.abs(lengths - np.median(lengths)) <= _EVEN * np.median(lengths)
    is_typical &= is_even if is_even.mean() > 0.5 else True
    coverage = _coverage(lengths[is_typical], len(kernels))
    if coverage < _LEAST_COVERAGE or is_typical.mean() < 0.5:
        return None
    period = int(np.median(lengths[is_typical]))
    return replace(anchor, is_typical=is_typical, period=period, coverage=coverage, is_exact=False)


def _coverage(typical_lengths: Integers, length: int) -> float:
    """What lies before the first anchor and after the last makes up one more turn."""
    if len(typical_lengths) < 2:
        return 0.0
    return min(float(typical_lengths.sum() + typical_lengths.mean()) / length, 1.0)
