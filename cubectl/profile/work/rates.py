"""Work over time: how fast a kernel computes and moves bytes, and what bounds it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cubectl.profile.model.columns import positions_by_id
from cubectl.profile.model.launches import Integers, Role
from cubectl.profile.model.names import KernelName, identity_of
from cubectl.profile.model.trace import Trace
from cubectl.profile.work.model import Peaks, Size, Work, added

Bound = Literal["memory", "arithmetic", "launch"]

TYPICAL_FLOPS_PER_BYTE = 20
"""Taken for the ratio of the two peaks, where they are not known."""


@dataclass(frozen=True)
class Rates:
    time_ns: int
    """The launches that were counted, each at the median time of its variant and grid."""
    gflops: float
    gb_per_s: float
    gflops_share: float | None
    """Of the device's peak."""
    gb_per_s_share: float | None
    bound: Bound


class Medians:
    """The median launch of each variant and grid, over timed runs."""

    def __init__(self) -> None:
        self._times: defaultdict[tuple[str, Size], list[Integers]] = defaultdict(list)

    def add(self, trace: Trace) -> None:
        is_usable = trace.has_role(Role.PROGRAM) & (trace.durations_ns >= 0)
        if trace.is_software:  # It compiles in the first launch.
            is_usable[np.unique(trace.variant_ids, return_index=True)[1]] = False
        for setup, at in enumerate(positions_by_id(trace.setup_ids, len(trace.setups))):
            at = at[is_usable[at]]
            grid = tuple(trace.setups["grid"][setup].tolist())
            for variant in np.unique(trace.variant_ids[at]).tolist():
                own = at[trace.variant_ids[at] == variant]
                self._times[_key(trace.variants[variant]), grid].append(trace.durations_ns[own])

    def of(self, name: KernelName, grid: Size) -> float | None:
        times = self._times.get((_key(name), grid))
        return float(np.median(np.concatenate(times))) if times else None


def _key(name: KernelName) -> str:
    """A run with a warm-up knows more of a name than one without, and both know its hash."""
    return identity_of(name.variant).variant_key or name.variant


def rates_of(
    timed: Iterable[tuple[Work, float | None]], peaks: Peaks, launch_ns: int
) -> Rates | None:
    """From work with the median time of its launches. None unless all of it has one."""
    pairs = list(timed)
    if any(median is None for _, median in pairs):
        return None
    work = added(work for work, _ in pairs)
    time_ns = sum(part.launches * (median or 0) for part, median in pairs)
    if not time_ns:
        return None
    gflops, gb_per_s = work.flops / time_ns, work.bytes_moved / time_ns
    peak_gflops = peaks.matrix_gflops if 2 * work.matrix_flops > work.flops else peaks.gflops
    balance = peak_gflops / peaks.gb_per_s if peak_gflops and peaks.gb_per_s else None
    bound: Bound = "memory"
    if time_ns <= 2 * launch_ns * work.launches:
        bound = "launch"
    elif work.flops >= (balance or TYPICAL_FLOPS_PER_BYTE) * work.bytes_moved:
        bound = "arithmetic"
    return Rates(
        time_ns=round(time_ns),
        gflops=gflops,
        gb_per_s=gb_per_s,
        gflops_share=gflops / peak_gflops if peak_gflops else None,
        gb_per_s_share=gb_per_s / peaks.gb_per_s if peaks.gb_per_s else None,
        bound=bound,
    )
