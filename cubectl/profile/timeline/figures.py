"""An account's figures, as `profile timeline` reports them."""

from typing import Any

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers, exact_sum
from cubectl.profile.model.trace import CopyKind, HostWork, Table, spans
from cubectl.profile.origins.memory import memory_of
from cubectl.profile.timeline import model
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.causes import BUSY, IDLE, Cause
from cubectl.profile.timeline.lane import Lane

_MOST_LISTED = 5
_MOST_POINTS = 200
_FEWEST_STEPS_FOR_A_LEAK = 4
_LEAST_LEAK = 4 << 20  # On Vulkan, CubeCL's pool for metadata alone creeps up by some KiB a step.
_STANDS_OUT = 1.5


def totals_of(causes: Integers) -> model.Totals:
    parts = [model.Part(model.cause_name(cause), int(causes[cause])) for cause in Cause]
    return model.Totals(int(causes.sum()), tuple(sorted(parts, key=lambda part: -part.ns)))


def idle_of(causes: Integers) -> model.Idle:
    return model.Idle(*causes[IDLE].tolist())


def _sides(lane: Lane, gaps: Table) -> tuple[Integers, Integers]:
    """The variants launched last before each gap, and first after it, or -1."""
    starts, ids = lane.trace.starts_ns, lane.trace.variant_ids
    before, after = np.searchsorted(starts, gaps["start"]) - 1, np.searchsorted(starts, gaps["end"])
    sides = np.full((2, len(gaps)), -1)
    for side, at in zip(sides, (before, after), strict=True):
        is_there = (at >= 0) & (at < len(ids))
        side[is_there] = ids[at[is_there]]
    return sides[0], sides[1]


def _name(lane: Lane, variant: int) -> str | None:
    return lane.trace.variants[variant].variant if variant >= 0 else None


def largest_gaps(account: Account) -> tuple[model.Gap, ...]:
    lane, gaps = account.lane, account.gaps
    gaps = gaps[np.argsort(gaps["start"] - gaps["end"], kind="stable")[:_MOST_LISTED]]
    steps = np.searchsorted(account.starts, gaps["start"], side="right")
    steps[(gaps["start"] >= np.append(0, account.ends)[steps]) | (not account.steps)] = 0
    ranges = lane.host.range_over(gaps["start"], gaps["end"], gaps["thread"])
    return tuple(
        model.Gap(
            at_ns=int(gap["start"]) - lane.span[0],
            duration_ns=int(gap["end"] - gap["start"]),
            host=model.cause_name(gap["cause"]),
            before=_name(lane, before),
            after=_name(lane, after),
            step=int(step) or None,
            range=name,
        )
        for gap, before, after, step, name in zip(
            gaps, *_sides(lane, gaps), steps, ranges, strict=True
        )
    )


def recurring_gaps(account: Account) -> tuple[model.RecurringGap, ...]:
    lane, gaps = account.lane, account.gaps[account.steady_time.hold(account.gaps["start"])]
    lengths = gaps["end"] - gaps["start"]
    # Those under the mean hold little, and they are most.
    chosen = lengths >= int(lengths.mean()) if len(lengths) else slice(None)
    gaps, lengths = gaps[chosen], lengths[chosen]
    before, after = _sides(lane, gaps)
    shape = (len(lane.trace.variants) + 1,) * 2 + (len(Cause),)
    keys = np.ravel_multi_index((before + 1, after + 1, gaps["cause"]), shape)
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    totals = np.bincount(groups, lengths) * (counts > 2)
    found = []
    for group in np.argsort(-totals, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(totals))]:
        own = np.flatnonzero(groups == group)
        one = gaps[own[[len(own) // 2]]]
        found.append(
            model.RecurringGap(
                count=len(own),
                total_ns=int(lengths[own].sum()),
                median_ns=int(np.median(lengths[own])),
                host=model.cause_name(one["cause"][0]),
                before=_name(lane, before[own[0]]),
                after=_name(lane, after[own[0]]),
                range=lane.host.range_over(one["start"], one["end"], one["thread"])[0],
            )
        )
    return tuple(found)


def _transfers(copies: Table) -> model.Transfers:
    size = None if (copies["bytes"] < 0).any() else exact_sum(copies["bytes"])
    time = exact_sum(np.maximum(copies["end"] - copies["start"], 0))
    return model.Transfers(len(copies), size, time, size * 1e9 / time if size and time else None)


def copy_totals(copies: Table) -> model.Copies:
    kinds = np.where(np.isin(copies["kind"], list(CopyKind)), copies["kind"], CopyKind.OTHER)
    by_kind: dict[str, Any] = {
        kind.name.lower(): _transfers(copies[kinds == kind]) for kind in CopyKind
    }
    by_kind["fills"] = by_kind.pop("fill")
    return model.Copies(**vars(_transfers(copies[kinds != CopyKind.FILL])), **by_kind)


def step_figures(account: Account, index: int) -> model.Step:
    assert account.steps
    lane, row = account.lane, account.rows[index]
    start, end = int(account.starts[index]), int(account.ends[index])

    def during(table: Table) -> Table:
        return table[slice(*np.searchsorted(table["start"], [start, end]))]

    copies, waits = during(lane.copies), during(lane.host_work(HostWork.WAITING))
    copies = copies[copies["kind"] != CopyKind.FILL]
    return model.Step(
        number=index + 1,
        at_ns=start - lane.span[0],
        duration_ns=end - start,
        launches=int(account.steps.sizes[index]),
        kernels_ns=int(row[Cause.KERNELS]),
        communication_ns=int(row[Cause.COMMUNICATION]),
        copies_ns=int(row[Cause.COPIES]),
        idle=idle_of(row),
        busy_share=int(row[BUSY].sum()) / (end - start) if end > start else 1.0,
        copies=len(copies),
        copied_bytes=int(np.maximum(copies["bytes"], 0).sum()),
        read_backs=len(during(lane.read_backs)),
        waits=len(waits),
        waited_ns=Intervals.union(spans(waits)).total_ns,
        compilations=int(account.compilations[index]),
    )


def percentile(durations: Integers, percent: int) -> int:
    """By nearest rank."""
    return int(np.sort(durations)[-(-percent * len(durations) // 100) - 1])


def step_totals(account: Account) -> model.Steps:
    if not (steps := account.steps):
        return model.Steps()
    every, steady = account.durations_ns, np.flatnonzero(account.steady)
    durations, median = every[steady], int(np.median(every[steady]))
    oddness = np.maximum(every / (median or 1), steps.sizes / (steps.launches or 1))
    odd = np.argsort(-oddness, kind="stable")[:_MOST_LISTED]
    elapsed = int(account.ends[steady].max() - account.starts[steady[0]])
    middle = int(steady[np.argsort(durations, kind="stable")[len(steady) // 2]])
    return model.Steps(
        count=len(steps),
        source=steps.source,
        launches=steps.launches,
        median_ns=median,
        mean_ns=int(durations.sum()) // len(durations),
        p95_ns=percentile(durations, 95),
        p99_ns=percentile(durations, 99),
        max_ns=int(durations.max()),
        steady=len(steady),
        launches_outside=steps.outside,
        set_apart=tuple((np.flatnonzero(~account.steady) + 1)[steps.settled :].tolist()),
        between_ns=elapsed - account.total_ns,
        alternatives=tuple(
            model.Alternative(len(other), int(np.median(times)))
            for other in steps.alternatives
            if (times := other.durations_ns) is not None
        ),
        requests_per_second=len(steady) * 1e9 / (elapsed or 1) if steps.are_requests else None,
        concurrency=int(durations.sum()) / (account.total_ns or 1) if steps.are_requests else None,
        median_step=step_figures(account, middle),
        outliers=tuple(
            step_figures(account, at) for at in np.sort(odd[oddness[odd] > _STANDS_OUT]).tolist()
        ),
    )


def memory_figures(account: Account) -> model.Memory | None:
    lane, levels = account.lane, account.memory_levels
    if not len(levels):
        return None
    growth = levels_off = None
    if account.steps and len(account.steps) - account.steps.settled >= _FEWEST_STEPS_FOR_A_LEAK:
        at_ends = account.memory_at_ends[account.steps.settled :]
        growth = int(at_ends[-1] - at_ends[0]) // (len(at_ends) - 1)
        # A pool takes a page now and then, so growth is a new high in both halves of the run.
        rises = np.flatnonzero(np.diff(np.maximum.accumulate(at_ends)) > 0)
        is_late = len(rises) > 1 and len(at_ends) - rises[-1] <= 2 * np.diff(rises).max() + 2
        is_large = at_ends[-1] - at_ends[0] >= max(_LEAST_LEAK, levels.max() // 20)
        levels_off = not (is_large and is_late and rises[-1] >= (len(at_ends) - 1) // 2)
    if levels_off is False and (tensors := memory_of(lane.whole, account.steps)):
        # A pool also grows for a new size, as in validation. The hooks see what is really kept.
        levels_off = tensors.source == "hooks" and not tensors.leaks
    stretches = np.array_split(np.arange(len(levels)), min(len(levels), _MOST_POINTS))
    points = [int(at[levels[at].argmax()]) for at in stretches]
    times = lane.memory["time"] - lane.span[0]
    over_time = tuple((int(times[at]), int(levels[at])) for at in points)
    peak_at_ns, peak = max(over_time, key=lambda point: point[1])
    return model.Memory(peak, peak_at_ns, growth, levels_off, over_time)
