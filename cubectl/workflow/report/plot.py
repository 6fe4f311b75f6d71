"""Lays plots out as SVG path data. Labels are placed by the page, so that they keep their size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from cubectl.profile.kernels.series import Series
from cubectl.profile.timeline.model import Memory
from cubectl.units import format_duration, format_size

WIDTH, HEIGHT = 1000, 150
_MARGIN = 0.06  # Of the axis, so that no dot is cut.
_MOST_TICKS = 5

Ticks = tuple[tuple[int, str], ...]


@dataclass(frozen=True)
class Plot:
    launches: int
    ticks: Ticks
    run_starts: str
    warmup_dots: str
    steady_dots: str
    band: str
    """From the quickest to the slowest launch of each bucket, when there are too many for dots."""
    median_line: str
    base_y: int | None


def launch_plot(series: Series, base_ns: int | None) -> Plot:
    times = [ns for _, ns in series.warmup] + ([base_ns] if base_ns else [])
    times += [ns for bucket in series.steady for ns in (bucket.min_ns, bucket.max_ns)]
    low, high = (math.log10(max(ns, 1)) for ns in (min(times), max(times)))
    # A narrow axis would make a few percent of jitter look like a storm.
    padding = max((0.6 - (high - low)) / 2, _MARGIN * (high - low))
    low, high = low - padding, high + padding

    def x(position: float) -> int:
        return round(WIDTH * (position + 0.5) / series.launches)

    def y(ns: float) -> int:
        return round(HEIGHT * (high - math.log10(max(ns, 1))) / (high - low))

    def line(points: Iterable[tuple[int, int]]) -> str:
        return "M" + " ".join(f"{x(position)},{y(ns)}" for position, ns in points)

    def dots(points: Iterable[tuple[int, int]]) -> str:
        return "".join(f"M{x(position)},{y(ns)}h0" for position, ns in points)

    medians = [(bucket.position, bucket.median_ns) for bucket in series.steady]
    outline = [(bucket.position, bucket.max_ns) for bucket in series.steady]
    outline += [(bucket.position, bucket.min_ns) for bucket in reversed(series.steady)]
    return Plot(
        launches=series.launches,
        ticks=tuple((y(ns), format_duration(ns)) for ns in _round_times(low, high)),
        run_starts="".join(f"M{x(start - 0.5)},0v{HEIGHT}" for start in series.run_starts),
        warmup_dots=dots(series.warmup),
        steady_dots="" if series.is_thinned else dots(medians),
        band=line(outline) if series.is_thinned else "",
        median_line=line(medians) if series.is_thinned else "",
        base_y=y(base_ns) if base_ns else None,
    )


def _round_times(low: float, high: float) -> list[int]:
    powers = range(max(math.floor(low), 0), math.ceil(high) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        times = [step * 10**power for power in powers for step in steps]
        times = [ns for ns in times if low <= math.log10(ns) <= high]
        if len(times) <= _MOST_TICKS:
            break
    return times[:: math.ceil(len(times) / _MOST_TICKS) or 1]


@dataclass(frozen=True)
class MemoryPlot:
    ticks: Ticks
    line: str
    area: str


def memory_plot(memory: Memory, span_ns: int) -> MemoryPlot:
    """From the first device activity to the last."""
    top = max(memory.peak_bytes, 1) * (1 + _MARGIN)

    def y(size: int) -> int:
        return round(HEIGHT * (1 - max(size, 0) / top))

    stairs = "".join(
        f"H{round(WIDTH * min(max(at_ns / (span_ns or 1), 0), 1))}V{y(size)}"
        for at_ns, size in memory.over_time
    )
    line, step = f"M0,{HEIGHT}{stairs}H{WIDTH}", 1 << max(int(top / 2).bit_length() - 1, 0)
    sizes = range(0, math.ceil(top), step)
    ticks = tuple((y(size), format_size(size).replace(".0 ", " ")) for size in sizes)
    return MemoryPlot(ticks, line, f"{line}V{HEIGHT}Z")
