"""Who holds each buffer on the device, from when to when."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cubectl.profile.model.origins import Cause
from cubectl.profile.model.pipeline import Change
from cubectl.profile.model.trace import Table

NEVER = np.iinfo(np.int64).max
HOLDING = np.dtype(
    [("start", "i8"), ("end", "i8"), ("bytes", "i8"), ("cause", "i4"), ("is_parameter", "?")]
)


def holdings_of(changes: Table, cause: Callable[[int], Cause]) -> Table:
    """A buffer is held by the cause of its allocation, and then by each operation that writes a
    tensor to it, since Burn works in place where it can."""

    def is_computed(number: int) -> bool:
        """A fused block also binds the views among its operations."""
        return any(origin.weight for origin in cause(number))

    kinds = changes["change"]
    made = changes[kinds == Change.ALLOCATED]
    made = made[np.unique(made["buffer"], return_index=True)[1]]
    if not len(made):
        return np.empty(0, HOLDING)

    def rows_of(table: Table) -> tuple[Table, Any]:
        at = np.minimum(np.searchsorted(made["buffer"], table["buffer"]), len(made) - 1)
        is_known = made["buffer"][at] == table["buffer"]
        return table[is_known], at[is_known]

    ends = np.full(len(made), NEVER)
    freed, at = rows_of(changes[kinds == Change.FREED])
    ends[at] = np.maximum(freed["time"], made["time"][at])

    bound, at = rows_of(changes[(kinds == Change.WRITTEN) | (kinds == Change.VIEWED)])
    causes = np.unique(bound["cause"])
    computing = causes[np.array([is_computed(cause) for cause in causes.tolist()], np.bool_)]
    takes_over = (bound["change"] == Change.WRITTEN) & np.isin(bound["cause"], computing)
    uses = changes[kinds == Change.PARAMETER]
    is_parameter = np.isin(bound["value"], uses["value"][uses["value"] > 0] - 1)
    # The last step's new parameters are never used, but come from the same line as the others.
    is_parameter |= takes_over & np.isin(bound["cause"], bound["cause"][is_parameter & takes_over])

    # Each buffer's events in order. The fusion thread binds a buffer before that is allocated.
    owners = np.concatenate([np.arange(len(made)), at])
    order = np.argsort(owners, kind="stable")
    begins = np.append(np.ones(len(made), np.bool_), takes_over)[order]
    # Without fusion a parameter names its buffer.
    marks = np.append(np.isin(made["buffer"], uses["buffer"][uses["value"] == 0]), is_parameter)
    is_parameter = np.logical_or.reduceat(marks[order], np.flatnonzero(begins))
    order = order[begins]
    owners, holdings = owners[order], np.empty(len(order), HOLDING)
    times = np.append(made["time"], bound["time"])[order]
    holdings["start"] = np.clip(times, made["time"][owners], ends[owners])
    is_last = np.append(owners[1:] != owners[:-1], True)
    holdings["end"] = np.where(is_last, ends[owners], np.roll(holdings["start"], -1))
    holdings["bytes"] = made["value"][owners]
    holdings["cause"] = np.append(made["cause"], bound["cause"])[order]
    holdings["is_parameter"] = is_parameter
    return holdings[holdings["end"] > holdings["start"]]


def held_at(holdings: Table, moment: int) -> Table:
    return holdings[(holdings["start"] <= moment) & (holdings["end"] > moment)]


def levels(holdings: Table) -> tuple[Any, Any]:
    """The moments at which the bytes in use change, and the bytes from each on."""
    ended = holdings[holdings["end"] < NEVER]
    times = np.concatenate([holdings["start"], ended["end"]])
    order = np.argsort(times, kind="stable")
    times, sums = times[order], np.cumsum(np.append(holdings["bytes"], -ended["bytes"])[order])
    is_last = np.append(times[1:] != times[:-1], True)[: len(times)]
    return times[is_last], sums[is_last]
