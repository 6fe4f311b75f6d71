"""The ranks of a distributed job: which one the others wait for, and for how long."""

from collections.abc import Sequence

import numpy as np

from cubectl.profile.model.launches import Integers
from cubectl.profile.timeline import model
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.causes import IDLE, Cause
from cubectl.profile.timeline.findings import WORTH_ADVICE


def ranks_among(accounts: Sequence[Account]) -> tuple[model.Rank, ...]:
    """The files name them. In one file, they are the devices that communicate."""
    numbers = accounts[0].lane.whole.ranks
    if numbers:
        by_rank = {numbers[one.lane.place[0]]: one for one in reversed(accounts)}
    else:
        communicating = (one for one in accounts if one.span_sums.communication_ns)
        by_rank = dict(enumerate(sorted(communicating, key=lambda one: one.lane.place[::-1])))
    if len(by_rank) < 2:
        return ()
    ranks, members = zip(*sorted(by_rank.items(), key=lambda pair: pair[0]), strict=True)
    waits = _waits(members)
    step_ns = members[0].total_ns / members[0].steady.sum()
    straggler = int(waits.argmin()) if np.ptp(waits) >= WORTH_ADVICE * step_ns > 0 else None
    return tuple(
        model.Rank(
            rank=rank,
            process=account.lane.place[0],
            device=account.lane.place[1],
            step_ns=account.total_ns // steps,
            compute_ns=int(causes[Cause.KERNELS]) // steps,
            communication_ns=int(account.steady_sums.communication_ns) // steps,
            exposed_ns=int(causes[Cause.COMMUNICATION]) // steps,
            idle_ns=int(causes[IDLE].sum()) // steps,
            waits_ns=int(waits[at]),
            is_straggler=at == straggler,
        )
        for at, (rank, account) in enumerate(zip(ranks, members, strict=True))
        for causes, steps in [(account.steady_sums.causes, int(account.steady.sum()))]
    )


def _waits(accounts: Sequence[Account]) -> Integers:
    """For each, in a step. A collective ends on all ranks together, so the last to enter it spends
    the least time there, and the rest of the others' time is their wait. No clocks are compared."""
    steps = np.array([account.steady.sum() for account in accounts])
    times = [_collectives(account) for account in accounts]
    if len(set(map(len, times))) == 1:
        return np.asarray((times - np.min(times, axis=0)).sum(axis=1) // steps)
    totals = np.array([own.sum() for own in times]) // steps
    return np.asarray(totals - totals.min())


def _collectives(account: Account) -> Integers:
    trace = account.lane.trace
    own = trace.only(account.lane.communicates[trace.variant_ids])
    issued = own.issued_ns()
    order = np.argsort(issued, kind="stable")
    return np.maximum(own.durations_ns[order][account.steady_time.hold(issued[order])], 0)
