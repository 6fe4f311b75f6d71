"""Shares out the device's time among origins."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.launches import Role
from cubectl.profile.model.origins import Attributed, Origin, apportioned, main_origin
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.steps.model import StepRule
from cubectl.profile.steps.selection import steady_part


class Share(NamedTuple):
    origin: Origin | None
    """None for launches that could not be joined."""
    device_ns: int
    launches: int
    """A fused launch counts for the origin that has most of it."""
    flops: int
    group: int = 0


class Part(NamedTuple):
    """The launches that stand for the program."""

    trace: Attributed
    steps: int | None
    """How many steady steps they are. None if they are the whole run."""
    step_ns: int | None = None
    """The steps' mean length."""


def part_of(trace: Attributed, rule: StepRule | None) -> Part:
    """The steady steps, or without a rule or without steps, all of the program's launches."""
    if rule is None or not (steps := find_steps(trace, rule)):
        return Part(trace.only(trace.has_role(Role.PROGRAM)), None)
    steady, count = steady_part(trace, rule)
    assert isinstance(steady, Attributed)
    lengths = None if steps.are_requests else steps.durations_ns
    return Part(steady, count, None if lengths is None else round(lengths.mean()))


def shares_of(trace: Attributed, groups: NDArray[Any] | None = None) -> Iterator[Share]:
    """They add up to the launches' time. With `groups`, each launch's, apart for each group.

    A fused kernel's time goes to its operations by their weights.
    """
    keys = trace.cause_ids if groups is None else groups.astype(np.int64) << 32 | trace.cause_ids
    distinct, found = np.unique(keys, return_inverse=True)
    ids, count = found.astype(np.int32), len(distinct)
    columns = (
        distinct,
        sums_by_id(ids, count, trace.durations_ns),
        sums_by_id(ids, count),
        sums_by_id(ids[trace.counts_flops], count),
    )
    for key, time, launches, runs in zip(*(column.tolist() for column in columns), strict=True):
        group, number = divmod(key, 1 << 32)
        if not (cause := trace.cause(number)):
            yield Share(None, time, launches, 0, group)
            continue
        main = cause.index(main_origin(cause))
        for at, part in enumerate(apportioned(time, [origin.weight for origin in cause])):
            operation = cause[at].operation
            flops = runs * operation.flops if operation else 0
            if part or at == main:
                yield Share(cause[at], part, launches if at == main else 0, flops, group)
