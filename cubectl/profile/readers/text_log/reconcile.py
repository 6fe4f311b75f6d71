"""A table repeats the trace lines before it. This finds the rows that repeat nothing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.table_row import Row


def uncovered_rows(
    tables: Sequence[tuple[int, list[Row]]],
    names: Sequence[str],
    name_ids: NDArray[np.int32],
    durations: Integers,
) -> tuple[list[Row], int]:
    """The sum by name of rows without trace lines, and how many rows have too few of them.

    Each table comes with the number of launches before it. Devices share a file unmarked, so the
    lines that one table leaves over may be what a later one repeats.
    """
    spare_launches: Counter[str] = Counter()
    spare_ns: Counter[str] = Counter()
    found: dict[str, Row] = {}
    start = disagreements = 0
    for end, rows in tables:
        traced = set()
        for name_id, launches, total in _sums(name_ids[start:end], durations[start:end]):
            traced.add(name := names[name_id])
            spare_launches[name] += launches
            spare_ns[name] += total
        for row in rows:
            name = row.name
            if spare_launches[name] >= row.launches and spare_ns[name] >= row.total_ns:
                spare_launches[name] -= row.launches
                spare_ns[name] -= row.total_ns
            elif name in traced:
                spare_launches[name] = spare_ns[name] = 0
                disagreements += 1
            else:
                before = found.get(name, Row(name, 0, 0))
                found[name] = Row(
                    name, before.launches + row.launches, before.total_ns + row.total_ns
                )
        start = end
    return list(found.values()), disagreements


def _sums(name_ids: NDArray[np.int32], durations: Integers) -> list[tuple[int, int, int]]:
    timed = durations >= 0
    name_ids = name_ids[timed]
    launches = np.bincount(name_ids)
    totals = np.zeros(len(launches), np.int64)
    np.add.at(totals, name_ids, durations[timed])
    present = np.flatnonzero(launches)
    columns = present.tolist(), launches[present].tolist(), totals[present].tolist()
    return list(zip(*columns, strict=True))
