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
