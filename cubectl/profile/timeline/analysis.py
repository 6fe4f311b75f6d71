"""Puts the timeline of one or more runs together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Launches, Timer
from cubectl.profile.model.trace import Table, Trace, spans
from cubectl.profile.readers.text_log.memory import MemoryReport
from cubectl.profile.steps.model import AUTOMATIC, StepRule
from cubectl.profile.timeline import figures, model, wording
from cubectl.profile.timeline.account import Account, accounts_of, as_trace
from cubectl.profile.timeline.causes import BUSY, Cause
from cubectl.profile.timeline.findings import WORTH_ADVICE, evidence_in
from cubectl.profile.timeline.ranks import ranks_among
from cubectl.profile.timeline.start_up import start_up_of
from cubectl.units import counted, format_duration

_WORTH_A_NOTE = 0.1


def device_timeline(
    account: Account, run: int = 1, ranks: Sequence[model.Rank] = ()
) -> model.DeviceTimeline:
    lane, span = account.lane, account.span_sums
    steps, memory = figures.step_totals(account), figures.memory_figures(account)
    totals = figures.totals_of(account.steady_sums.causes)
    found = _with_straggler(evidence_in(account, memory), account, ranks)
    bound, bound_ns = _bound(account)
    return model.DeviceTimeline(
        span_ns=lane.span[1] - lane.span[0],
        busy_ns=account.busy_ns,
        idle_ns=lane.span[1] - lane.span[0] - account.busy_ns,
        launches=len(lane.trace.starts_ns),
        account=totals,
        communication=model.Communication(
            int(span.communication_ns), int(span.causes[Cause.COMMUNICATION])
        ),
        copies=figures.copy_totals(lane.copies),
        steps=steps,
        start_up=start_up_of(account),
        memory=memory,
        verdict=model.Verdict(
            bound,
            most_gain=bound_ns / (totals.total_ns or 1),
            text=wording.verdict_text(bound, totals, steps),
            findings=tuple(wording.described(one, steps) for one in found),
        ),
        run=run,
        process=lane.place[0],
        device=lane.place[1],
        device_name=lane.trace.devices.get(lane.place[1]),
        idle=figures.idle_of(span.causes),
        largest_gaps=figures.largest_gaps(account),
        recurring_gaps=figures.recurring_gaps(account),
    )


def _bound(account: Account) -> tuple[model.Bound, int]:
    """The device's side or the host's, whichever takes longer, and then its largest part."""
    causes = account.steady_sums.causes.tolist()
    on_the_device = sum(causes[BUSY]) + causes[Cause.GRAPH]
    on_the_host = account.total_ns - on_the_device
    spread = max(
        causes[Cause.LAUNCHING] + causes[Cause.FUSION],
        int(account.steady_sums.short_gaps_ns) - causes[Cause.GRAPH],
    )
    parts: dict[model.Bound, int] = {"launches": spread, "waits": on_the_host - spread}
    if on_the_device >= on_the_host:
        parts = {
            "kernels": causes[Cause.KERNELS] + causes[Cause.GRAPH],
            "communication": causes[Cause.COMMUNICATION],
            "copies": causes[Cause.COPIES],
        }
    return max(parts.items(), key=lambda part: part[1])


def _with_straggler(
    found: list[model.Evidence], account: Account, ranks: Sequence[model.Rank]
) -> list[model.Evidence]:
    """Communication that only waits for another rank is that rank's fault."""
    own = next((one for one in ranks if (one.process, one.device) == account.lane.place), None)
    straggler = next((one for one in ranks if one.is_straggler), None)
    if not own or not straggler or own is straggler:
        return found
    lost = min(own.waits_ns - straggler.waits_ns, own.exposed_ns) * int(account.steady.sum())
    least = WORTH_ADVICE * account.total_ns
    if lost < least:
        return found
    rest = [
        replace(one, lost_ns=one.lost_ns - lost) if one.fault == "communication" else one
        for one in found
    ]
    found = [one for one in rest if one.fault != "communication" or one.lost_ns >= least]
    found.append(model.Evidence("straggler", lost, rank=straggler.rank))
    return sorted(found, key=lambda one: -one.lost_ns)


class TimelineBuilder:
    """Is given one run at a time, so that they need not fit in memory together."""

    def __init__(self, rule: StepRule = AUTOMATIC) -> None:
        self._rule = rule
        self._devices: list[model.DeviceTimeline] = []
        self._leading: list[tuple[int, tuple[model.Rank, ...]]] = []
        self._copies: list[Table] = []
        self._span_ns = self._busy_ns = 0
        self._timer: Timer = "log"
        self._has_calls = True
        self._notes: list[str] = []

    def add(self, launches: Launches) -> Account:
        """Returns the account that speaks for the run: the busiest, or the rank that waits most."""
        trace = as_trace(launches)
        accounts = accounts_of(trace, self._rule)
        if ranks := ranks_among(accounts):
            waiting = max(ranks, key=lambda rank: rank.waits_ns)
            accounts.sort(key=lambda one: one.lane.place != (waiting.process, waiting.device))
        self._leading.append((len(self._devices), ranks))
        self._devices += (device_timeline(one, len(self._leading), ranks) for one in accounts)
        span_ns, busy_ns = _span_and_busy(trace, accounts)
        self._span_ns += span_ns
        self._busy_ns += busy_ns
        self._copies.append(trace.copies)
        self._timer = trace.timer
        # Those that a program did not wait for before it ended leave no gap.
        is_timed = trace.durations_ns >= 0
        last = int(trace.starts_ns.max(where=is_timed, initial=0))
        if untimed := int(np.count_nonzero(~is_timed & (trace.starts_ns <= last))):
            lacking = counted(untimed, "launch has", "launches have")
            self._notes.append(f"{trace.name}: {lacking} no times, so the device seems idler")
        self._has_calls &= trace.leads_ns is not None
        return accounts[0]

    def timeline(
        self,
        *,
        wall_ns: int | None = None,
        memory_log: Sequence[MemoryReport] = (),
        notes: Iterable[str] = (),
    ) -> model.Timeline:
        devices = self._devices
        ranked = sorted(
            self._leading, key=lambda one: devices[one[0]].steps.mean_ns or devices[one[0]].span_ns
        )
        middle, ranks = ranked[(len(ranked) - 1) // 2]
        main = devices[middle]
        return model.Timeline(
            span_ns=self._span_ns,
            busy_ns=self._busy_ns,
            idle_ns=self._span_ns - self._busy_ns,
            launches=sum(device.launches for device in devices),
            account=main.account,
            communication=main.communication,
            copies=figures.copy_totals(np.concatenate(self._copies)),
            steps=replace(main.steps, count=sum(devices[n].steps.count for n, _ in self._leading)),
            start_up=main.start_up,
            memory=main.memory,
            verdict=main.verdict,
            timer=self._timer,
            runs=len(self._leading),
            wall_ns=wall_ns,
            ranks=ranks,
            devices=tuple(devices),
            main=middle,
            memory_log=_first_fullest_and_last(memory_log),
            notes=(*notes, *self._notes, *_doubts(main, self._has_calls)),
        )


def _span_and_busy(trace: Trace, accounts: Sequence[Account]) -> tuple[int, int]:
    starts, ends = np.array([account.lane.span for account in accounts]).T
    # Ranks whose times do not meet were recorded by clocks that do not agree.
    if len(accounts) == 1 or (trace.ranks and starts.max() > ends.min()):
        return int(ends[0] - starts[0]), accounts[0].busy_ns
    timed = trace.only(trace.durations_ns >= 0)
    kernels = timed.starts_ns, timed.starts_ns + timed.durations_ns
    busy = Intervals.union(kernels, spans(trace.copies))
    return busy.span_ns, busy.total_ns


def _first_fullest_and_last(reports: Sequence[MemoryReport]) -> tuple[MemoryReport, ...]:
    if not reports:
        return ()
    fullest = max(range(len(reports)), key=lambda at: reports[at].in_use_bytes)
    return tuple(reports[at] for at in sorted({0, fullest, len(reports) - 1}))


def _doubts(main: model.DeviceTimeline, has_calls: bool) -> Iterator[str]:
    if others := main.steps.alternatives:
        readings = " or ".join(
            f"{one.count:,} of {format_duration(one.median_ns or 0)}" for one in others
        )
        yield (
            f"the launches can be read as {main.steps.count:,} steps, as here, or as {readings}; "
            "choose with --steps N, or name a step's first kernel with --step-at"
        )
    unknown = sum(part.ns for part in main.account.parts if part.cause == "unknown")
    if unknown > _WORTH_A_NOTE * main.account.total_ns:
        why = (
            "the work had been issued, and the device did not start it; another process or rank "
            "may have held it up"
            if has_calls
            else "the recording lacks the calls that issued the launches; `cubectl run` has them, "
            "and so has a trace of the CUDA or HIP API"
        )
        yield f"{unknown / main.account.total_ns:.0%} of the time has no recorded cause: {why}"


def analyze_timeline(
    runs: Iterable[Launches], *, step_at: str | None = None, steps: int | None = None
) -> model.Timeline:
    """Where the time of each step went, with start-up, copies, memory and a verdict."""
    builder = TimelineBuilder(StepRule(step_at, steps))
    notes: list[str] = []
    for launches in runs:
        builder.add(launches)
        notes += (f"{launches.name}: {note}" for note in launches.notes)
    return builder.timeline(notes=notes)
