"""Work on columns of millions of launches, a piece at a time, so that none is copied whole."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

PIECE = 1 << 16


def pieces(length: int) -> Iterator[slice]:
    return (slice(start, start + PIECE) for start in range(0, length, PIECE))


def sums_by_id(
    ids: NDArray[Any], count: int, values: NDArray[np.int64] | None = None
) -> NDArray[np.int64]:
    """For each id below `count`, the sum of its positive values, or how often it occurs."""
    sums = np.zeros(count, np.int64)
    for piece in pieces(len(ids)):
        np.add.at(sums, ids[piece], 1 if values is None else np.maximum(values[piece], 0))
    return sums


def where(marks: NDArray[np.bool_]) -> NDArray[np.int32]:
    """`np.flatnonzero` in half the memory."""
    found, count = np.empty(np.count_nonzero(marks), np.int32), 0
    for piece in pieces(len(marks)):
        own = np.flatnonzero(marks[piece]) + piece.start
        found[count : count + len(own)] = own
        count += len(own)
    return found


def positions_by_id(ids: NDArray[Any], count: int) -> list[NDArray[np.int64]]:
    """For each id below `count`, where it occurs."""
    keys = ids.astype(np.min_scalar_type(count))  # numpy sorts narrow keys in linear time.
    order = np.argsort(keys, kind="stable")
    return np.split(
        order, np.searchsorted(keys, np.arange(1, count, dtype=keys.dtype), sorter=order)
    )


def first_equal_rows(rows: NDArray[np.uint64]) -> NDArray[np.int64]:
    """For each row, the first that equals it. Sorting, as `np.unique` does, is far slower.

    The first row with a hash stands for all that have it. Those that differ from it go again.
    """
    firsts = waiting = np.arange(len(rows))
    random = np.random.default_rng(0)
    while len(rows):
        bits = len(rows).bit_length()
        factors = random.integers(1 << 64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1)
        slots = (np.einsum("ij,j->i", rows, factors) >> np.uint64(64 - bits)).view(np.int64)
        table = np.full(1 << bits, len(rows))
        np.minimum.at(table, slots, np.arange(len(rows)))
        found = table.take(slots)
        unequal = np.unique(np.flatnonzero(rows != rows.take(found, axis=0)) // rows.shape[1])
        if waiting is firsts:
            firsts = found
        else:
            firsts[waiting] = waiting[found]
        rows, waiting = rows[unequal], waiting[unequal]
    return firsts


def numbered(firsts: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """From `first_equal_rows`: the distinct rows in order, and which of them each row is."""
    distinct = np.flatnonzero(firsts == np.arange(len(firsts)))
    ids = np.empty(len(firsts), np.int64)
    ids[distinct] = np.arange(len(distinct))
    return distinct, ids.take(firsts)


def sort_together(keys: NDArray[np.int64], *others: NDArray[Any]) -> None:
    """Sorts in place, and stably. Keys that are nearly in order are sorted a stretch at a time."""
    parts = list(pieces(len(keys)))
    least_later = np.minimum.accumulate([keys[part].min() for part in reversed(parts)])[::-1]
    settled = 0
    for number, part in enumerate(parts):
        stretch = slice(settled, part.stop)
        own = keys[stretch]
        if (own[1:] < own[:-1]).any():
            order = np.argsort(own, kind="stable")
            for column in (keys, *others):
                column[stretch] = column[stretch][order]
        if number + 1 < len(parts):
            settled += int(np.searchsorted(own, least_later[number + 1], side="right"))
