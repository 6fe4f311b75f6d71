"""From the changes that were measured to the reasons for a ruling."""

from collections.abc import Iterator
from dataclasses import fields

from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.results import Diff, KernelDiff
from cubectl.profile.comparison.ruling import Reason

KERNEL_TIME = "a run's kernel time"
DEVICE_TIME = "the time of kernels and copies"


def time_of(row: KernelDiff) -> Change:
    return Change(**{field.name: getattr(row, field.name) for field in fields(Change)})


def reasons_in(diff: Diff) -> Iterator[Reason]:
    if overall := diff.overall:
        if overall.verdict == "slower":
            yield Reason("kernel_time", KERNEL_TIME, time=overall)
        elif overall.undecided:
            yield Reason("unsettled", KERNEL_TIME, time=overall)
        for row in (*diff.kernels, *diff.variants):
            if row.verdict == "slower":
                yield Reason("kernel", row.name, row.description, time=time_of(row))
            elif row.undecided:
                yield Reason("unsettled", row.name, row.description, time=time_of(row))
    if (both := diff.device_time) and overall and overall.verdict != "slower":
        if both.verdict == "slower":
            yield Reason("device_time", DEVICE_TIME, time=both)
        elif both.undecided and not overall.undecided:
            yield Reason("unsettled", DEVICE_TIME, time=both)
    for usage in diff.usage:
        if usage.gated and usage.verdict == "more":
            yield Reason(usage.resource, detail=usage.per, base=usage.base, new=usage.new)
    for name, change in diff.gated_clocks.items():
        if change.verdict == "slower":
            yield Reason("clock", name, time=change)
        elif change.undecided:
            yield Reason("unsettled", name, time=change)
    for work in (*diff.work.kernels, *diff.work.variants, diff.work.overall) if diff.work else ():
        if work.verdict == "slower":
            counts = (getattr(side, work.metric) for side in (work.base, work.new))
            yield Reason("work", work.name, work.metric, *counts)
    if diff.kernels and not any(row.change is not None for row in diff.kernels):
        yield Reason("nothing_in_common")
