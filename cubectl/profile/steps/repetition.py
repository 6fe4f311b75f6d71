"""Finds the unit that a sequence of launches repeats.

An anchor is a kernel, or a short run of kernels, that comes once in each unit. The best one cuts
most of the sequence into pieces that hold the same kernels.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import positions_by_id
from cubectl.profile.model.launches import Integers

Ids = NDArray[np.int32]
Hashes = NDArray[np.uint64]

# The anchor is chosen on this many launches, so that a step may have a third as many.
WINDOW = 1 << 18
_ANCHOR_LENGTHS = (1, 4, 16)
_MOST_COUNTS, _ANCHORS_OF_A_COUNT = 48, 3
_LEAST_COVERAGE = 0.5
_NEARLY_ALL, _NEARLY_AS_LONG = 0.9, 0.99
_ALIKE_IN_LENGTH, _ALIKE_IN_ORDER = 0.2, 0.8
_COMPARED_PIECES = 8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Anchor:
    symbols: Ids
    """The whole sequence, as variants or as kernels."""
    pattern: Ids
    positions: Integers
    """Within the window."""
    is_typical: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    """For each piece between two positions."""
    period: int = 0
    coverage: float = 0
    is_exact: bool = True
    """Otherwise its pieces are only alike."""

    def occurrences(self) -> tuple[Integers, int]:
        """Where it begins a unit in the whole sequence, and the usual length of one."""
        found = np.flatnonzero(self.symbols[: 1 - len(self.pattern) or None] == self.pattern[0])
        for offset, symbol in enumerate(self.pattern[1:], start=1):
            found = found[self.symbols[found + offset] == symbol]
        whole = found[:-1][np.diff(found) == self.period]
        # Pieces that never meet are only a stretch of the unit, with the rest between them.
        if self.is_exact and len(whole) > 1 and (period := np.diff(whole).min()) > self.period:
            return np.intersect1d(found, np.append(whole, whole[-1] + period)), int(period)
        return found, self.period


def contents(symbols: Ids, starts: Integers, ends: Integers) -> Hashes:
    """Equal for pieces that hold the same symbols, in any order, as streams overtake each other."""
    codes = np.random.PCG64(0).random_raw(symbols.max() + 1)
    sums = np.zeros(len(symbols) + 1, np.uint64)
    np.cumsum(codes.take(symbols), out=sums[1:])
    return sums[ends] - sums[starts]


def most_common(values: Hashes) -> NDArray[np.bool_]:
    distinct, counts = np.unique(values, return_counts=True)
    return np.isin(values, distinct[counts.argmax()])


def find_anchor(variants: Ids, kernels: Ids, host_syncs: Integers) -> Anchor | None:
    """`host_syncs` are the launches before which the host waited or moved data, if known."""
    start = max((len(variants) - WINDOW) // 2, 0)
    window = slice(start, start + WINDOW)
    syncs = host_syncs[(host_syncs >= start) & (host_syncs < window.stop)] - start
    anchors = [
        anchor
        for symbols in (variants, kernels)[: 1 if np.array_equal(variants, kernels) else 2]
        for pattern, positions in _candidates(symbols[window])
        if (anchor := _judged(Anchor(symbols, pattern, positions), kernels[window]))
    ]
    return _step_among(anchors, kernels[window], syncs) if anchors else None


def _candidates(symbols: Ids) -> Iterator[tuple[Ids, Integers]]:
    """Patterns that occur equally often are mostly of one loop, so a few of each count do."""
    for length in _ANCHOR_LENGTHS:
        if len(symbols) < 3 * length:
            return
        count = len(symbols) - length + 1
        hashes = np.zeros(count, np.uint64)
        for offset in range(length):
            hashes = (hashes + symbols[offset : offset + count].astype(np.uint64)) * _MULTIPLIER
        _, firsts, ids, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        frequencies, members = np.unique(counts[counts > 2], return_counts=True)
        chosen = [
            pattern
            for frequency in frequencies[np.argsort(-frequencies * members)[:_MOST_COUNTS]]
            for alike in [np.flatnonzero(counts == frequency)]
            for pattern in alike[np.argsort(firsts[alike])[:_ANCHORS_OF_A_COUNT]].tolist()
        ]
        numbers = np.full(len(counts), len(chosen), np.int32)
        numbers[chosen] = range(len(chosen))
        for positions in positions_by_id(numbers.take(ids), len(chosen) + 1)[:-1]:
            yield symbols[positions[0] : positions[0] + length], positions


def _judged(anchor: Anchor, kernels: Ids) -> Anchor | None:
    """By the pieces that hold the same kernels or, where shapes vary, nearly the same."""
    positions, lengths = anchor.positions, np.diff(anchor.positions)
    period = int((np.bincount(lengths) * np.arange(lengths.max() + 1)).argmax())
    # Pieces with the same kernels are equally long, which is far quicker to test.
    is_typical = lengths == period
    if _coverage(is_typical, period, len(kernels)) >= _LEAST_COVERAGE:
        pieces = np.flatnonzero(is_typical)
        is_typical[pieces] = most_common(
            contents(kernels, positions[pieces], positions[pieces + 1])
        )
    if not (is_exact := _coverage(is_typical, period, len(kernels)) >= _LEAST_COVERAGE):
        period = int(np.sort(lengths)[len(lengths) // 2])
        is_typical = np.abs(lengths - period) <= _ALIKE_IN_LENGTH * period
        if is_typical.mean() < _LEAST_COVERAGE or not _are_alike(kernels, positions, is_typical):
            return None
    coverage = _coverage(is_typical, period, len(kernels))
    if coverage < _LEAST_COVERAGE:
        return None
    return replace(
        anchor, is_typical=is_typical, period=period, coverage=coverage, is_exact=is_exact
    )


def _are_alike(kernels: Ids, positions: Integers, is_typical: NDArray[np.bool_]) -> bool:
    """Whether neighbouring pieces launch mostly the same kernels, in the same order."""
    pieces = np.flatnonzero(is_typical)[-_COMPARED_PIECES:]
    texts = (kernels[positions[at] : positions[at + 1]].tolist() for at in pieces)
    runs = [Counter(zip(text, text[1:], text[2:], strict=False)) for text in texts]
    shares = [(a & b).total() / max(a.total(), b.total(), 1) for a, b in pairwise(runs)]
    # Among a few kernels, any long piece holds every order of three.
    is_ordered = all(len(one) < len(set(chain(*one))) ** 3 / 3 for one in runs)
    return len(shares) > 2 and is_ordered and float(np.median(shares)) >= _ALIKE_IN_ORDER


def _coverage(is_typical: NDArray[np.bool_], period: float, length: int) -> float:
    """What lies before the first anchor and after the last makes up one more unit."""
    count = int(is_typical.sum())
    return min((count + 1) * period / length, 1.0) if count > 1 else 0.0


def _step_among(anchors: list[Anchor], kernels: Ids, syncs: Integers) -> Anchor:
    """Layers repeat within a step, and steps within a round that ends in an evaluation."""
    best: dict[int, Anchor] = {}
    for anchor in sorted(anchors, key=lambda one: len(one.positions)):
        if anchor.period not in best or anchor.coverage > best[anchor.period].coverage:
            best[anchor.period] = anchor
    step, *shorter = sorted(best.values(), key=lambda one: -one.period)
    for inner in shorter:
        is_rival = inner.period > _NEARLY_AS_LONG * step.period and inner.coverage > step.coverage
        if is_rival or _is_a_step(inner, step, kernels, syncs):
            step = inner
    return step


def _is_a_step(inner: Anchor, outer: Anchor, kernels: Ids, syncs: Integers) -> bool:
    piece = int(np.flatnonzero(outer.is_typical)[0])
    start, end = outer.positions[piece : piece + 2]
    units = inner.positions[:-1][inner.is_typical]
    repeats = int(((units >= start) & (units < end)).sum())
    if repeats < 2:
        return False  # Only a stretch of the outer one.
    inner_syncs, outer_syncs = (_share_with_syncs(one, syncs) for one in (inner, outer))
    if max(inner_syncs, outer_syncs) > _NEARLY_ALL:
        return inner_syncs > _NEARLY_ALL  # A step takes data from the host, or gives it a result.
    if not inner.is_exact:
        return False
    size = kernels.max() + 1
    unit = np.bincount(kernels[units[0] : units[0] + inner.period], minlength=size)
    rest = np.maximum(np.bincount(kernels[start:end], minlength=size) - repeats * unit, 0)
    # A backward pass repeats as often as the layers do.
    for layers in (repeats, repeats + 1):
        whole = np.bincount(kernels[start:end], minlength=size) - layers * unit
        if (
            layers > 3
            and 3 * whole[(whole >= layers) & (whole % layers < 2)].sum() > 2 * rest.sum()
        ):
            return False
    # An evaluation runs the step's own kernels. What surrounds layers, such as a head, does not.
    is_evaluation = np.count_nonzero(unit) > 2 and rest[unit > 0].sum() >= _NEARLY_ALL * rest.sum()
    return bool(is_evaluation) or repeats > len(outer.positions)


def _share_with_syncs(anchor: Anchor, syncs: Integers) -> float:
    counts = np.diff(np.searchsorted(syncs, anchor.positions, side="right"))
    return float((counts[anchor.is_typical] > 0).mean())
