"""Pairs the launches that a probe timed with those that the hooks saw.

On CUDA the driver's call lies within the hooks' launch. wgpu holds launches back, so on Vulkan the
call lies within a submission, whose launches the hooks list in order.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import pieces
from cubectl.profile.model.launches import Integers, Role
from cubectl.profile.model.names import base_name
from cubectl.profile.model.trace import Table, Trace
from cubectl.profile.readers.hooks.tables import holding


def joined(
    trace: Trace,
    process: int,
    launches: Table,
    submitted: Table,
    system_ids: Integers,
    name_of: Callable[[int], str],
) -> tuple[Integers, Integers]:
    """Indexes of the trace's launches, and the row of `launches` for each. Both tables are the
    hooks' own rows, and `system_ids` has the id of each of their threads."""
    is_candidate = (trace.setups["process"] == process)[trace.setup_ids]
    timed = np.flatnonzero(is_candidate & ~trace.has_role(Role.RUNTIME))
    if not len(timed) or not len(launches):
        return timed[:0], timed[:0]
    spans = submitted if len(submitted) else launches
    rows = holding(
        spans,
        system_ids.take(spans["thread"], mode="clip"),
        trace.issued_ns(timed),
        trace.setups["thread"][trace.setup_ids[timed]],
    )
    timed, rows = timed[rows >= 0], rows[rows >= 0]
    if not len(submitted):
        agrees = _agree(trace, timed, launches, rows, name_of)
        return timed[agrees], rows[agrees]
    timed, submissions, rows = _by_position(timed, rows, submitted, launches)
    agrees = _agree(trace, timed, launches, rows, name_of)
    # One pair that differs shows that the others of its submission may be off by one.
    is_sound = ~np.isin(submissions, submissions[~agrees])
    return timed[is_sound], rows[is_sound]


def _by_position(
    timed: Integers, lasts: Integers, submitted: Table, launches: Table
) -> tuple[Integers, Integers, Integers]:
    """`lasts` are the last rows of each launch's submission. Positions count from there, because a
    window may have opened when a submission had already been begun."""
    order = np.argsort(lasts, kind="stable")
    timed, lasts = timed[order], lasts[order]
    positions = lasts - (np.searchsorted(lasts, lasts, side="right") - 1 - np.arange(len(lasts)))
    positions = np.maximum(positions, -1)
    numbers = submitted["number"][positions]
    by_number = np.argsort(launches["number"], kind="stable")
    rows = by_number.take(np.searchsorted(launches["number"][by_number], numbers), mode="clip")
    is_known = (positions >= 0) & (submitted["start"][positions] == submitted["start"][lasts])
    is_known &= launches["number"][rows] == numbers
    return timed[is_known], lasts[is_known], rows[is_known]


def _agree(
    trace: Trace, timed: Integers, launches: Table, rows: Integers, name_of: Callable[[int], str]
) -> NDArray[np.bool_]:
    """Whether each pair has one kernel's name, and one grid where both know it."""
    agrees = np.empty(len(timed), np.bool_)
    for piece in pieces(len(timed)):
        seen, own = launches[rows[piece]], timed[piece]
        pairs = trace.variant_ids[own].astype(np.int64) << 32 | seen["name"]
        distinct, ids = np.unique(pairs, return_inverse=True)
        alike = [
            is_same_kernel(trace.variants[pair >> 32].kernel, name_of(pair & 0xFFFFFFFF))
            for pair in distinct.tolist()
        ]
        grids = trace.setups["grid"][trace.setup_ids[own]]
        has_grid = (grids == np.column_stack([seen["x"], seen["y"], seen["z"]])).all(axis=1)
        agrees[piece] = np.array(alike)[ids] & (has_grid | (grids[:, 0] == 0) | (seen["x"] == 0))
    return agrees


def is_same_kernel(timed: str, type_path: str) -> bool:
    """The driver's name is the function's, but its generics cannot always be told from it."""
    one, other = (base_name(name).replace("_", "").casefold() for name in (timed, type_path))
    return bool(one and other) and (one.startswith(other) or other.startswith(one))
