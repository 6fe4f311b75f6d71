"""Puts the timeline of one or more runs together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Launches, Timer
from cubectl.profile.model.trace import Table, Trace
from cubectl.profile.readers.text_log.memory import MemoryReport
from cubectl.profile.steps.finding import places_of
from cubectl.profile.timeline import figures, model
from cubectl.profile.timeline.lane import Lane
from cubectl.profile.timeline.verdict import verdict_of


def as_trace(launches: Launches) -> Trace:
    if not isinstance(launches, Trace):
        fix = "record with `cubectl run --timer gpu`; `summary --per-step` works on a log"
        raise InputError("CubeCL's log has no timestamps", path=launches.name, fix=fix)
    if launches.durations_ns.max(initial=-1) < 0:
        fix = "see `cubectl doctor`"
        raise InputError("none of its launches has a time", path=launches.name, fix=fix)
    return launches


def device_timeline(lane: Lane, run: int = 1) -> model.DeviceTimeline:
    steps, memory = figures.step_totals(lane), figures.memory_figures(lane)
    busy, origin = lane.busy, figures.origin(lane)
    return model.DeviceTimeline(
        span_ns=busy.span_ns,
        busy_ns=busy.total_ns,
        idle_ns=busy.span_ns - busy.total_ns,
        launches=len(lane.starts),
        copies=figures.copy_totals(lane.copies),
        steps=steps,
        start_up=figures.start_up_figures(lane),
        memory=memory,
        verdict=verdict_of(lane, steps, memory),
        run=run,
        process=lane.place[0],
        device=lane.place[1],
        device_name=lane.trace.devices.get(lane.place[1]),
        idle=figures.idle_within(lane, origin, origin + busy.span_ns),
        largest_gaps=figures.largest_gaps(lane),
        recurring_gaps=figures.recurring_gaps(lane),
    )


class TimelineBuilder:
    """Is given one run at a time, so that they need not fit in memory together."""

    def __init__(self, step_at: str | None = None) -> None:
        self._step_at = step_at
        self._devices: list[model.DeviceTimeline] = []
        self._busiest: list[int] = []
        self._copies: list[Table] = []
        self._notes: list[str] = []
        self._span_ns = self._busy_ns = 0
        self._timer: Timer = "log"

    def add(self, launches: Launches) -> Lane:
        """Returns the run's busiest lane."""
        trace = as_trace(launches)
        lanes = [Lane(trace, place, self._step_at) for place in places_of(trace)]
        self._busiest.append(len(self._devices))
        self._devices += (device_timeline(lane, len(self._busiest)) for lane in lanes)
        busy = lanes[0].busy
        if len(lanes) > 1:
            busy = Intervals.union(*((lane.busy.starts, lane.busy.ends) for lane in lanes))
        self._span_ns += busy.span_ns
        self._busy_ns += busy.total_ns
        self._copies.append(trace.copies)
        self._timer = trace.timer
        if not len(trace.host):
            self._notes.append(
                f"{trace.name} has no calls of the host's, so a long gap counts as its own code "
                "even if it compiled, allocated or waited"
            )
        return lanes[0]

    def timeline(
        self,
        *,
        wall_ns: int | None = None,
        memory_log: Sequence[MemoryReport] = (),
        notes: Iterable[str] = (),
    ) -> model.Timeline:
        devices = self._devices
        ranked = sorted(
            self._busiest, key=lambda n: devices[n].steps.median_ns or devices[n].span_ns
        )
        main = devices[middle := ranked[(len(ranked) - 1) // 2]]
        return model.Timeline(
            span_ns=self._span_ns,
            busy_ns=self._busy_ns,
            idle_ns=self._span_ns - self._busy_ns,
            launches=sum(device.launches for device in devices),
            copies=figures.copy_totals(np.concatenate(self._copies)),
            steps=replace(main.steps, count=sum(devices[n].steps.count for n in self._busiest)),
            start_up=main.start_up,
            memory=main.memory,
            verdict=main.verdict,
            timer=self._timer,
            runs=len(self._busiest),
            wall_ns=wall_ns,
            devices=tuple(devices),
            main=middle,
            memory_log=(*memory_log[:1], *memory_log[1:][-1:]),
            notes=(*notes, *self._notes, *_growth_notes(d for d in devices if d.run == main.run)),
        )


def _growth_notes(devices: Iterable[model.DeviceTimeline]) -> Iterator[str]:
    for device in devices:
        if device.memory and device.memory.levels_off is False:
            yield f"memory on device {device.device} never levels off, so a longer run may fail"


def analyze_timeline(runs: Iterable[Launches], *, step_at: str | None = None) -> model.Timeline:
    """Busy and idle time, steps, start-up, copies, memory and a verdict, from device times."""
    builder = TimelineBuilder(step_at)
    notes: list[str] = []
    for launches in runs:
        builder.add(launches)
        notes += (f"{launches.name}: {note}" for note in launches.notes)
    return builder.timeline(notes=notes)
