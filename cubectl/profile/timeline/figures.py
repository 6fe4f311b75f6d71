"""The figures of one lane, section by section."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers, Launches, Role, exact_sum
from cubectl.profile.model.trace import CopyKind, HostWork, Table, Trace
from cubectl.profile.steps.finding import find_steps, places_of
from cubectl.profile.timeline import model
from cubectl.profile.timeline.lane import Cause, Lane, spans

_MOST_LISTED = 5
_MOST_POINTS = 200
_FEWEST_STEPS_FOR_A_LEAK = 4
_LEAST_LEAK = 4 << 20  # On Vulkan, CubeCL's pool for metadata alone creeps up by some KiB a step.


def _state(cause: int) -> model.HostState:
    return cast(model.HostState, Cause(cause).name.lower())


def _name(lane: Lane, variant: int) -> str | None:
    return lane.trace.variants[variant].variant if variant >= 0 else None


def origin(lane: Lane) -> int:
    return int(lane.busy.starts[0])


def idle_within(lane: Lane, start: int, end: int) -> model.Idle:
    gaps = lane.gaps
    own = slice(np.searchsorted(gaps.ends, start, side="right"), np.searchsorted(gaps.starts, end))
    lengths = np.minimum(gaps.ends[own], end) - np.maximum(gaps.starts[own], start)
    return model.Idle(*(int(lengths[gaps.causes[own] == cause].sum()) for cause in Cause))


def largest_gaps(lane: Lane) -> tuple[model.Gap, ...]:
    gaps, lengths = lane.gaps, lane.gaps.ends - lane.gaps.starts
    count = min(_MOST_LISTED, len(lengths))
    chosen = np.argpartition(-lengths, count - 1)[:count] if count else np.empty(0, np.int64)
    chosen = chosen[np.lexsort((chosen, -lengths[chosen]))]
    starts, (step_starts, step_ends) = gaps.starts[chosen], lane.step_spans
    steps = np.searchsorted(step_starts, starts, side="right")
    steps[starts >= np.append(0, step_ends)[steps]] = 0
    columns = (starts, lengths[chosen], gaps.causes[chosen], steps)
    sides = lane.variant_before(starts), lane.variant_after(gaps.ends[chosen])
    return tuple(
        model.Gap(
            at - origin(lane), ns, _state(why), _name(lane, old), _name(lane, new), step or None
        )
        for at, ns, why, step, old, new in zip(*(c.tolist() for c in columns + sides), strict=True)
    )


def recurring_gaps(lane: Lane) -> tuple[model.RecurringGap, ...]:
    gaps = lane.gaps
    since = np.searchsorted(gaps.starts, steady_since(lane))
    lengths = gaps.ends[since:] - gaps.starts[since:]
    # Those under the mean hold little, and they are most.
    chosen = np.flatnonzero(lengths >= int(lengths.mean())) if len(lengths) else lengths
    lengths, chosen = lengths[chosen], chosen + since
    old, new = lane.variant_before(gaps.starts[chosen]), lane.variant_after(gaps.ends[chosen])
    shape = (len(lane.trace.variants) + 1,) * 2 + (len(Cause),)
    keys = np.ravel_multi_index((old + 1, new + 1, gaps.causes[chosen]), shape)
    distinct, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    totals = np.bincount(groups, lengths) * (counts > 2)
    found = []
    for group in np.argsort(-totals, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(totals))]:
        before, after, cause = map(int, np.unravel_index(distinct[group], shape))
        own = lengths[groups == group]
        names = _name(lane, before - 1), _name(lane, after - 1)
        found.append(
            model.RecurringGap(len(own), int(own.sum()), int(np.median(own)), _state(cause), *names)
        )
    return tuple(found)


def steady_since(lane: Lane) -> int:
    return int(lane.step_spans[0][lane.steps.settled]) if lane.steps else origin(lane)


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


def counts_in_steps(lane: Lane, moments: Integers, chosen: Integers) -> Integers:
    starts, ends = (column[chosen] for column in lane.step_spans)
    return np.searchsorted(moments, ends) - np.searchsorted(moments, starts)


def step_figures(lane: Lane, index: int) -> model.Step:
    assert lane.steps
    starts, ends = (column[index : index + 1] for column in lane.step_spans)
    start, end = int(starts[0]), int(ends[0])

    def during(table: Table) -> Table:
        return table[slice(*np.searchsorted(table["start"], [start, end]))]

    kernels_ns, busy_ns = (int(one.within(starts, ends)[0]) for one in (lane.kernels, lane.busy))
    copies, host = during(lane.copies), during(lane.host)
    copies, waits = copies[copies["kind"] != CopyKind.FILL], host[host["kind"] == HostWork.WAITING]
    return model.Step(
        number=index + 1,
        at_ns=start - origin(lane),
        duration_ns=end - start,
        launches=int(lane.steps.stop[index] - lane.steps.first[index]),
        kernels_ns=kernels_ns,
        copies_ns=busy_ns - kernels_ns,
        idle=idle_within(lane, start, end),
        busy_share=busy_ns / (end - start) if end > start else 1.0,
        copies=len(copies),
        copied_bytes=int(np.maximum(copies["bytes"], 0).sum()),
        read_backs=int(counts_in_steps(lane, lane.read_backs, np.array([index]))[0]),
        waits=len(waits),
        waited_ns=Intervals.union(spans(waits)).total_ns,
        compilations=int((host["kind"] == HostWork.COMPILING).sum()),
    )


def step_totals(lane: Lane) -> model.Steps:
    if not (steps := lane.steps):
        return model.Steps()
    durations = lane.step_spans[1] - lane.step_spans[0]
    ordered = lane.timed_steps[np.argsort(durations[lane.timed_steps], kind="stable")]
    usual = durations[ordered]
    median = int(np.median(usual))
    excess = durations - median
    sizes = steps.stop - steps.first
    is_slow = excess > max(median / 2, 6 * np.median(np.abs(usual - median)))
    odd = np.flatnonzero(is_slow | (sizes != steps.launches))
    odd = np.sort(odd[np.argsort(-excess[odd], kind="stable")[:_MOST_LISTED]])
    return model.Steps(
        count=len(steps),
        launches=steps.launches,
        median_ns=median,
        p95_ns=int(usual[-(-95 * len(usual) // 100) - 1]),
        steady=int(steps.steady.sum()),
        launches_outside=len(steps.members) - int(sizes.sum()),
        median_step=step_figures(lane, int(ordered[len(ordered) // 2])),
        outliers=tuple(step_figures(lane, index) for index in odd.tolist()),
    )


def memory_figures(lane: Lane) -> model.Memory | None:
    if not len(lane.memory):
        return None
    times, levels = lane.memory["time"], np.cumsum(lane.memory["bytes"])
    growth = levels_off = None
    if lane.steps and len(lane.steps) - lane.steps.settled >= _FEWEST_STEPS_FOR_A_LEAK:
        starts = lane.step_spans[0][lane.steps.settled :]
        at_starts = np.append(0, levels)[np.searchsorted(times, starts)]
        growth = int(at_starts[-1] - at_starts[0]) // (len(starts) - 1)
        # A pool takes a page now and then, so growth is a new high in both halves of the run.
        rises = np.flatnonzero(np.diff(np.maximum.accumulate(at_starts)) > 0)
        is_late = len(rises) > 1 and len(starts) - rises[-1] <= 2 * np.diff(rises).max() + 2
        is_large = at_starts[-1] - at_starts[0] >= max(_LEAST_LEAK, levels.max() // 20)
        levels_off = not (is_large and is_late and rises[-1] >= (len(starts) - 1) // 2)
    stretches = np.array_split(np.arange(len(levels)), min(len(levels), _MOST_POINTS))
    points = [int(at[levels[at].argmax()]) for at in stretches]
    over_time = tuple((int(times[at]) - origin(lane), int(levels[at])) for at in points)
    peak_at_ns, peak = max(over_time, key=lambda point: point[1])
    return model.Memory(peak, peak_at_ns, growth, levels_off, over_time)


def start_up_figures(lane: Lane) -> model.StartUp | None:
    """Without steps, start-up ends with the last compilation or trial."""
    compilations = lane.host_work(HostWork.COMPILING)
    is_trial, is_calibration = lane.has_role(Role.TRIAL), lane.has_role(Role.CALIBRATION)
    if lane.steps:
        end = steady_since(lane)
    else:
        ends = np.concatenate([compilations["end"], lane.ends[is_trial | is_calibration]])
        end = min(int(ends.max(initial=0)), int(lane.busy.ends[-1]))
    first = origin(lane)
    began = min(first, int(lane.host["start"][0])) if len(lane.host) else first
    if end <= began:
        return None
    count = int(np.searchsorted(lane.starts, end))
    starts, ends = lane.starts[:count], np.minimum(lane.ends[:count], end)
    compiling = [(lane.gaps.of(Cause.COMPILING).starts, lane.gaps.of(Cause.COMPILING).ends)]
    if (compilations["start"] < first).any():
        compiling.append((np.array([began]), np.array([first])))
    variants, firsts = np.unique(lane.variant_ids[:count], return_index=True)
    if lane.trace.is_software:
        compiling.append((starts[firsts], ends[firsts]))
    # A trial or a calibration also takes the idle time before it.
    waited_from = np.minimum(np.append(first, np.maximum.accumulate(ends)[:-1]), starts)[:count]
    parts, covered = [], list(compiling)
    for chosen in (None, is_trial[:count], is_calibration[:count]):
        covered += [] if chosen is None else [(waited_from[chosen], ends[chosen])]
        parts.append(int(Intervals.union(*covered).within(np.array([began]), np.array([end]))[0]))
    compiling_ns, trials_ns, calibration_ns = np.diff(parts, prepend=0).tolist()
    return model.StartUp(
        total_ns=end - began,
        steps=lane.steps.settled if lane.steps else 0,
        compiling_ns=compiling_ns,
        compilations=len(variants) if compiling_ns else 0,
        trials_ns=trials_ns,
        trials=int(is_trial[:count].sum()),
        calibration_ns=calibration_ns,
        other_ns=end - began - parts[-1],
        remedies=_remedies(lane.trace, end - began, compiling_ns, trials_ns, calibration_ns),
    )


def _remedies(trace: Trace, total: int, *parts: int) -> tuple[str, ...]:
    if trace.timer not in ("cuda", "vulkan") or not any(
        n.kernel[:1].isupper() for n in trace.variants
    ):
        return ()  # They are CubeCL's.
    texts = (
        "compilation: with `cache = true` under [compilation] in cubecl.toml, only loading is left",
        "autotune: its results are kept in target/, unless CUBECL_AUTOTUNE_CACHE is false or the "
        "`persistence` feature is off; CUBECL_AUTOTUNE_LEVEL=minimal tunes fewer shapes",
        "calibration: it is kept likewise, unless CUBECL_THROUGHPUT_CACHE is false",
    )
    return tuple(text for text, part in zip(texts, parts, strict=True) if 20 * part > total)


@dataclass(frozen=True)
class RunFigures:
    """What budgets limit. Each is None where the run does not tell."""

    steps: int | None = None
    step_launches: int | None = None
    step_ns: int | None = None
    """The median step on the device's clock."""
    idle_share: float | None = None
    """Of steady state, or of the whole span if there are no steps."""
    peak_memory_bytes: int | None = None


def run_figures(launches: Launches, step_at: str | None = None) -> RunFigures:
    """Of the busiest device, but for memory, which is of the fullest."""
    if not isinstance(launches, Trace):
        steps = find_steps(launches, step_at)
        return RunFigures(len(steps), steps.launches) if steps else RunFigures()
    places = places_of(launches)
    lane = Lane(launches, places[0], step_at)
    starts, ends = (column[lane.timed_steps] for column in lane.step_spans)
    if not lane.steps:
        starts, ends = lane.busy.starts[:1], lane.busy.ends[-1:]
    span = int((ends - starts).sum())
    memory = launches.memory
    peaks = (memory["bytes"][memory["device"] == device].cumsum() for _, device in places)
    return RunFigures(
        steps=len(lane.steps) if lane.steps else None,
        step_launches=lane.steps.launches if lane.steps else None,
        step_ns=int(np.median(ends - starts)) if lane.steps else None,
        idle_share=1 - int(lane.busy.within(starts, ends).sum()) / span if span else None,
        peak_memory_bytes=max((int(levels.max()) for levels in peaks if len(levels)), default=None),
    )
