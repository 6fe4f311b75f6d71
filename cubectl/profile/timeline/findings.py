"""What loses time in steady state. Each finding is a query of the account."""

import re
from collections.abc import Iterator

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.pipeline import Work
from cubectl.profile.model.trace import CopyKind, HostWork, Table, spans
from cubectl.profile.timeline import model
from cubectl.profile.timeline.account import SHORT_GAP_NS, Account
from cubectl.profile.timeline.causes import IDLE, Cause
from cubectl.profile.timeline.model import Evidence, cause_name
from cubectl.profile.timeline.trends import trends_of

WORTH_ADVICE = 0.02
# Where no range names it, a gap must take this much of a step.
# Burn itself holds back up to a third of a step, while it gathers operations to fuse.
_UNNAMED_STALL = 1 / 3
_BLOCKED_SHARE = 0.2
_TENSOR_SIZED = 1 << 16
# Of a step's launches.
_FUSION_VARIES_BY = 0.1
_MOSTLY = 0.8
_HOST_CAUSES = (Cause.LOADING, Cause.OWN_CODE, Cause.UNKNOWN)


def evidence_in(account: Account, memory: model.Memory | None) -> list[Evidence]:
    """The most lost time first. What loses too little to be worth a change is left out."""
    finders = (
        _recompiling,
        _allocating,
        _blocked,
        _read_backs,
        _stalls,
        _pageable,
        _on_the_device,
        _trends,
    )
    found = [one for finder in finders for one in finder(account)]
    found = [one for one in found if one.lost_ns >= WORTH_ADVICE * account.total_ns > 0]
    # New shapes take new pages too.
    if memory and memory.levels_off is False and all(one.fault != "recompiling" for one in found):
        found.append(Evidence("leak", 0, bytes=memory.growth_per_step_bytes))
    return sorted(found, key=lambda one: -one.lost_ns)


def _lost(account: Account, cause: Cause) -> int:
    return int(account.steady_sums.causes[cause])


def _steady_gaps(account: Account) -> Table:
    return account.gaps[account.steady_time.hold(account.gaps["start"])]


def _recompiling(account: Account) -> Iterator[Evidence]:
    steps = int(np.count_nonzero(account.compilations[account.steady]))
    if account.steps and steps:
        # The first evaluation, or a last short batch, compiles too; but only once.
        fault: model.Fault = "recompiling" if steps > 1 else "late_compilation"
        yield Evidence(fault, _lost(account, Cause.COMPILING), count=steps)


def _allocating(account: Account) -> Iterator[Evidence]:
    memory = account.lane.memory
    some, large = (
        np.median(account.counts(memory["time"][memory["bytes"] >= least])[account.steady])
        for least in (1, _TENSOR_SIZED)
    )
    # CubeCL 0.11 allocates a few bytes of metadata in each step on Vulkan, which no user can mend.
    # Where no device memory changes, the calls are for pinned memory.
    is_mendable = not len(memory) or large or (not some and _only_stages(account) is False)
    is_allocating = account.rows[account.steady, Cause.ALLOCATING] > 0
    if account.steps and is_mendable and is_allocating.mean() > 0.5:
        yield Evidence("allocating", _lost(account, Cause.ALLOCATING))


def _only_stages(account: Account) -> bool | None:
    """CubeCL makes and frees pinned memory for copies at its own pace, which no line can change.
    None without the hooks, which say what each call is for."""
    trace = account.lane.whole
    if not isinstance(trace, Attributed) or not trace.hooks:
        return None
    calls, tasks = account.lane.host_work(HostWork.ALLOCATING), trace.hooks.tasks
    starts = calls["start"][account.steady_time.hold(calls["start"])]
    copying = Intervals.union(spans(tasks[np.isin(tasks["work"], (Work.UPLOAD, Work.READ))]))
    return bool(copying.hold(starts).sum() > _MOSTLY * len(starts))


def _blocked(account: Account) -> Iterator[Evidence]:
    """Every wait for the device ends a little after its work, which is no fault."""
    lost, calls = _lost(account, Cause.BLOCKED), account.lane.host_work(HostWork.WAITING)
    if account.steps and lost >= _BLOCKED_SHARE * account.total_ns > 0:
        idle = Intervals(*spans(_steady_gaps(account))).within(*spans(calls))
        name = int(np.bincount(calls["name"], idle).argmax())
        yield Evidence("blocked", lost, range=account.lane.whole.span_names[name] or None)


def _read_backs(account: Account) -> Iterator[Evidence]:
    """The device runs dry after each. One a step, as for the loss, has to stay."""
    reads, gaps = account.lane.read_backs, account.gaps
    count = int(np.median(account.counts(reads["start"])[account.steady]))
    if count < 2 or not account.steps or account.steps.are_requests or not len(gaps):
        return
    gaps = gaps[gaps["cause"] != Cause.COMPILING]
    idle = Intervals(*spans(gaps))
    starts = account.lane.trace.starts_ns
    following = np.searchsorted(starts, reads["start"])
    # From the launch before to the launch after, unless either ran beside the copy.
    since = starts[np.maximum(following - 1, 0)]
    until = np.where(following < len(starts), starts[np.minimum(following, len(starts) - 1)], since)
    drained = idle.within(since, until)
    steps = np.searchsorted(account.starts, reads["start"], side="right") - 1
    is_extra = (np.diff(steps, append=-1) == 0) & account.steady_time.hold(reads["start"])
    yield Evidence("read_back", int(drained[is_extra].sum()), count=count)


def _stalls(account: Account) -> Iterator[Evidence]:
    """Gaps in a range that launches nothing, or else one long gap in each step."""
    gaps, lane = _steady_gaps(account), account.lane
    gaps = gaps[
        np.isin(gaps["cause"], _HOST_CAUSES) & (gaps["end"] - gaps["start"] >= SHORT_GAP_NS)
    ]
    ranges, idle, named_ns = lane.host.ranges, Intervals(*spans(gaps)), 0
    if len(ranges):
        issues = np.sort(lane.trace.issued_ns())
        launches = np.diff(np.searchsorted(issues, spans(ranges)), axis=0)[0]
        names = lane.host.range_over(gaps["start"], gaps["end"], gaps["thread"])
        for name in dict.fromkeys(filter(None, names)):
            is_own = ranges["name"] == lane.whole.span_names.index(name)
            if not launches[is_own].any() or re.search(r"(?i)load", name):
                own = Intervals.union(spans(ranges[is_own]))
                named_ns += (lost := int(idle.within(own.starts, own.ends).sum()))
                yield Evidence("host_stall", lost, range=name, cause="own_code")
    if not account.steps or account.steps.are_requests or not len(gaps):
        return
    longest = np.zeros(len(account.starts), np.int64)
    steps = np.searchsorted(account.starts, gaps["start"], side="right") - 1
    np.maximum.at(longest, steps, gaps["end"] - gaps["start"])
    # What only some steps have is a matter for `_trends`.
    usual = np.quantile(longest[account.steady], 0.25)
    lost = int(np.minimum(longest[account.steady], 2 * usual).sum())
    is_long = usual >= _UNNAMED_STALL * np.median(account.durations_ns[account.steady]) > 0
    if is_long and 2 * named_ns < lost:
        own = gaps[gaps["end"] - gaps["start"] == longest[steps]]
        cause = cause_name(int(np.bincount(own["cause"]).argmax()))
        yield Evidence("host_stall", lost, cause=cause, count=_uploads_after(account, own))


def _uploads_after(account: Account, gaps: Table) -> int:
    """How many of the gaps end with the upload of a batch, if most do."""
    uploads = account.uploads
    uploads = uploads[(uploads["bytes"] < 0) | (uploads["bytes"] >= _TENSOR_SIZED // 32)]
    starts = account.lane.trace.starts_ns
    batches = np.searchsorted(starts, uploads["start"])
    count = int(np.isin(np.searchsorted(starts, gaps["end"]), batches).sum())
    return count if 2 * count > len(gaps) else 0


def _pageable(account: Account) -> Iterator[Evidence]:
    """Only what no kernel hides counts: its share of the time in which copies run alone."""
    copies = account.lane.copies
    copies = copies[account.steady_time.hold(copies["start"])]
    times = copies["end"] - copies["start"]
    is_pageable = copies["is_pageable"] & (copies["kind"] == CopyKind.TO_DEVICE)
    if own_ns := int(times[is_pageable].sum()):
        lost = min(_lost(account, Cause.COPIES) * own_ns // int(times.sum()), own_ns)
        size = int(np.maximum(copies["bytes"][is_pageable], 0).sum())
        yield Evidence("pageable_upload", lost, count=int(is_pageable.sum()), bytes=size or None)


def _on_the_device(account: Account) -> Iterator[Evidence]:
    yield Evidence("communication", _lost(account, Cause.COMMUNICATION))
    yield Evidence("graph_gaps", _lost(account, Cause.GRAPH))


def _trends(account: Account) -> Iterator[Evidence]:
    if not account.steps:
        return
    numbers: Integers = np.flatnonzero(account.steady)
    rows = account.rows[numbers]
    # Compiling has a finding of its own.
    times = rows.sum(axis=1) - rows[:, Cause.COMPILING]
    for trend in trends_of(times):
        extra = rows[trend.is_slow].mean(axis=0) - rows[trend.is_usual].mean(axis=0)
        extra[Cause.COMPILING] = 0
        is_idle = 2 * extra[IDLE].sum() > extra.sum()
        # A longer input is more work, and no stall.
        is_stall = trend.kind in ("stalls", "periodic_stall")
        if account.steps.are_requests and is_stall:
            continue
        if trend.kind == "stalls" and not is_idle:
            continue
        cause = IDLE.start + int(extra[IDLE].argmax()) if is_idle else int(extra.argmax())
        if cause == Cause.ALLOCATING and trend.kind != "growth" and _only_stages(account):
            continue
        slow_ns, usual_ns = (int(np.median(times[at])) for at in (trend.is_slow, trend.is_usual))
        if trend.slope_ns:
            middle = int(times.mean())
            usual_ns, slow_ns = (
                middle + sign * trend.slope_ns * (len(times) - 1) // 2 for sign in (-1, 1)
            )
        sizes = account.steps.sizes[numbers]
        more = round(np.median(sizes[trend.is_slow]) - (size := np.median(sizes[trend.is_usual])))
        yield Evidence(
            trend.kind,
            trend.lost_ns,
            cause=cause_name(cause),
            count=int(trend.is_slow.sum()),
            period=trend.period,
            onset=None if trend.onset is None else int(numbers[trend.onset]) + 1,
            slope_ns=trend.slope_ns,
            usual_ns=max(usual_ns, int(times.min())) if trend.slope_ns else usual_ns,
            slow_ns=slow_ns,
            more_launches=more if is_stall and more > _FUSION_VARIES_BY * size else None,
        )
