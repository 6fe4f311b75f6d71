"""What a baseline keeps of a run's account."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.comparison.measurements import Alternative, Figures, ProcessFigures
from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.trace import CopyKind, Trace
from cubectl.profile.steps.model import StepRule
from cubectl.profile.timeline.run_figures import LaneFigures, run_figures


@dataclass(frozen=True, eq=False)
class Overview:
    figures: Figures
    rates: NDArray[np.float64]
    """For each variant, its launches in an average steady step of the busiest process."""


def overview_of(launches: Launches, rule: StepRule) -> Overview:
    found = run_figures(launches, rule)
    main, *others = map(_process, found.lanes)
    wholes = [lane.whole for lane in found.lanes if lane.whole]
    is_untimed = (launches.durations_ns < 0) & launches.has_role(Role.PROGRAM)
    kinds = launches.copies["kind"] if isinstance(launches, Trace) else None
    figures = Figures(
        **vars(main),
        others=tuple(others),
        peak_bytes=found.peak_memory_bytes,
        read_backs=_total(whole.read_backs for whole in wholes),
        downloads=None if kinds is None else int((kinds == CopyKind.TO_HOST).sum()),
        upload_bytes=_total(whole.uploaded_bytes for whole in wholes),
        copy_ns=_total(whole.copies_ns for whole in wholes),
        untimed=int(is_untimed.sum()),
        trials=int(launches.has_role(Role.TRIAL).sum()),
    )
    rates = np.zeros(len(launches.variants))
    for steps in (lane.steps for lane in found.lanes if lane.steps and main.steps):
        # With what lies between them, such as evaluations, since a longer run has more of that too.
        own = steps.members[steps.first[steps.settled] : steps.stop[-1]]
        counts = sums_by_id(launches.variant_ids[own], len(rates))
        rates += counts / (len(steps) - steps.settled) * len(steps) / (main.steps or 1)
    return Overview(figures, rates)


def _total(parts: Iterable[int | None]) -> int | None:
    values = list(parts)
    return sum(filter(None, values)) if values and None not in values else None


def _process(lane: LaneFigures) -> ProcessFigures:
    totals, steady = lane.totals, lane.steady

    def in_a_step(amount: int | None) -> float | None:
        return round(amount / totals.steady, 4) if amount is not None and totals.steady else None

    return ProcessFigures(
        steps=totals.count or None,
        step_launches=totals.launches,
        step_ns=totals.median_ns,
        idle_share=lane.idle_share,
        mean_step_ns=totals.mean_ns,
        p95_step_ns=totals.p95_ns,
        slowest_step_ns=totals.max_ns,
        step_source=totals.source,
        alternatives=tuple(Alternative(one.count, one.median_ns) for one in totals.alternatives),
        is_server=bool(lane.steps and lane.steps.are_requests),
        step_read_backs=in_a_step(steady.read_backs if steady else None),
        step_upload_bytes=in_a_step(steady.uploaded_bytes if steady else None),
        step_copy_ns=in_a_step(steady.copies_ns if steady else None),
    )
