"""Ranks kernels by where the time went."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.model.launches import Integers, Launches, Role, Timer, exact_sum
from cubectl.profile.model.names import (
    Grouping,
    KernelName,
    base_name,
    is_wanted,
    nothing_matches,
)
from cubectl.profile.model.operations import Family, crate_of, family_of, folded
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.model.times import KernelTimes, RunTimes, Warmup, kernel_times, pooled_runs
from cubectl.profile.origins.lines import KernelLine
from cubectl.units import format_duration

SortKey = Literal["steady", "total", "launches", "first", "min", "median", "p95", "max", "name"]

_APART: dict[Role, Literal["trial", "calibration", "runtime"]] = {
    Role.TRIAL: "trial",
    Role.CALIBRATION: "calibration",
    Role.RUNTIME: "runtime",
}
_LEAST_FLOOR_NS, _MOST_FLOOR_NS = 4_000, 200_000
_NEAR_FLOOR = 2


@dataclass(frozen=True)
class KernelSummary:
    """`min_ns` to `max_ns` describe steady state, and are null where no launch of it is known."""

    name: str
    launches: int
    total_ns: int
    share: float
    first_ns: int | None
    min_ns: int | None
    median_ns: int | None
    p95_ns: int | None
    max_ns: int | None
    steady_launches: int
    steady_ns: int
    steady_share: float
    warmup_launches: int
    warmup_ns: int
    untimed_launches: int
    table_only_launches: int
    """Launches known only from a table's sums. They count as steady state."""
    variants: int
    path: str | None = None
    """The kernel's Rust type without its generics, where the compilation log gave it."""
    crate: str | None = None
    family: Family = "other"
    ops: tuple[str, ...] = ()
    """What a fused kernel computes, if the row's variants agree."""
    description: str | None = None
    """`ops`, with repeats folded."""


@dataclass(frozen=True)
class FamilyTotal:
    family: Family
    launches: int
    total_ns: int
    steady_ns: int
    steady_share: float


@dataclass(frozen=True)
class Apart:
    """Launches that are not the program's own work. Trials are among their kernels' warm-up; the
    others are in no row and no total."""

    role: Literal["trial", "calibration", "runtime"]
    launches: int
    total_ns: int


@dataclass(frozen=True)
class Omitted:
    """What a filter left out of `kernels`."""

    kernels: int = 0
    launches: int = 0
    total_ns: int = 0


@dataclass(frozen=True)
class Summary:
    """The totals count every launch, whatever `kernels` leaves out."""

    runs: int
    launches: int
    total_ns: int
    warmup_ns: int
    steady_ns: int
    hot_spot: str | None
    """The kernel with the most steady-state time."""
    kernels: tuple[KernelSummary, ...]
    omitted: Omitted
    notes: tuple[str, ...]
    timer: Timer = field(default="log", kw_only=True)
    """What measured the times."""
    families: tuple[FamilyTotal, ...] = field(default=(), kw_only=True)
    apart: tuple[Apart, ...] = field(default=(), kw_only=True)
    steps: int | None = field(default=None, kw_only=True)
    """With --per-step, the steady steps that all figures cover. Divide by it for one step."""
    never_steady: str | None = field(default=None, kw_only=True)
    """A kernel that took longer than the hot spot, all of it in warm-up."""
    lines: dict[str, tuple[KernelLine, ...]] = field(default_factory=dict, kw_only=True)
    """With --match and origins, the lines that each kernel comes from."""


def percentiles(steady: Integers) -> tuple[int | None, int | None, int | None, int | None]:
    count = len(steady)
    if not count:
        return None, None, None, None
    ordered = np.sort(steady)
    median = (int(ordered[(count - 1) // 2]) + int(ordered[count // 2])) // 2
    nearest_rank = -(-95 * count // 100)
    return int(ordered[0]), median, int(ordered[nearest_rank - 1]), int(ordered[-1])


def _kernel_summary(kernel: tuple[str, KernelTimes]) -> KernelSummary:
    name, times = kernel
    steady_launches = len(times.steady) + times.table_launches
    steady_ns, warmup_ns = exact_sum(times.steady) + times.table_ns, exact_sum(times.warmup)
    fastest, median, p95, slowest = percentiles(times.steady)
    path, ops = shared_facts(times.variants)
    return KernelSummary(
        name=name,
        launches=steady_launches + len(times.warmup) + times.untimed,
        total_ns=steady_ns + warmup_ns,
        share=0.0,
        first_ns=times.first_ns,
        min_ns=fastest,
        median_ns=median,
        p95_ns=p95,
        max_ns=slowest,
        steady_launches=steady_launches,
        steady_ns=steady_ns,
        steady_share=0.0,
        warmup_launches=len(times.warmup),
        warmup_ns=warmup_ns,
        untimed_launches=times.untimed,
        table_only_launches=times.table_launches,
        variants=len({variant.variant for variant in times.variants}),
        path=path,
        crate=path and crate_of(path),
        family=family_of(base_name(min(times.variants).kernel), path),
        ops=ops,
        description=folded(ops) or None,
    )


def shared_facts(variants: Iterable[KernelName]) -> tuple[str | None, tuple[str, ...]]:
    """The path and the operations of a row, where its variants have the same."""
    paths = {variant.path.partition("<")[0] for variant in variants if variant.path}
    ops = {variant.ops for variant in variants}
    return paths.pop() if len(paths) == 1 else None, ops.pop() if len(ops) == 1 else ()


def _families(kernels: Sequence[KernelSummary]) -> tuple[FamilyTotal, ...]:
    members: dict[Family, list[KernelSummary]] = {}
    for kernel in kernels:
        members.setdefault(kernel.family, []).append(kernel)
    totals = (
        FamilyTotal(
            family,
            launches=sum(kernel.launches for kernel in own),
            total_ns=sum(kernel.total_ns for kernel in own),
            steady_ns=sum(kernel.steady_ns for kernel in own),
            steady_share=sum(kernel.steady_share for kernel in own),
        )
        for family, own in members.items()
    )
    return tuple(sorted(totals, key=lambda total: (-total.steady_ns, total.family)))


def summarize_times(runs: Sequence[RunTimes], notes: Iterable[str] = ()) -> Summary:
    pooled = pooled_runs(runs)
    kernels = list(map_in_threads(_kernel_summary, pooled, size=lambda pair: len(pair[1].steady)))
    total_ns = sum(kernel.total_ns for kernel in kernels)
    steady_ns = sum(kernel.steady_ns for kernel in kernels)
    ranked = tuple(
        replace(
            kernel,
            share=kernel.total_ns / (total_ns or 1),
            steady_share=kernel.steady_ns / (steady_ns or 1),
        )
        for kernel in sorted(
            kernels, key=lambda k: (-k.steady_ns, -k.total_ns, -k.launches, k.name)
        )
    )
    return Summary(
        runs=len(runs),
        launches=sum(kernel.launches for kernel in kernels),
        total_ns=total_ns,
        warmup_ns=total_ns - steady_ns,
        steady_ns=steady_ns,
        hot_spot=ranked[0].name if steady_ns else None,
        kernels=ranked,
        omitted=Omitted(),
        notes=(*notes, *_caveats(kernels)),
        families=_families(ranked),
    )


def _caveats(kernels: Sequence[KernelSummary]) -> Iterable[str]:
    untimed = sum(kernel.untimed_launches for kernel in kernels)
    if untimed and untimed == sum(kernel.launches for kernel in kernels):
        yield "the log has counts but no times (level minimal); use debug.option profile-medium"
    elif untimed:
        yield f"{untimed:,} of the launches were not measured; they are counted, but add no time"
    if tabled := sum(kernel.table_only_launches for kernel in kernels):
        yield (
            f"{tabled:,} of the launches are known only from tables, which give no percentiles "
            "and no warm-up; use debug.option profile-medium"
        )


class Pool:
    """Keeps of each run only what its summary needs, so that runs need not fit in memory."""

    def __init__(self, group_by: Grouping = "kernel", warmup: Warmup = "auto") -> None:
        self.runs: list[RunTimes] = []
        self.steps = 0
        self._group_by, self._warmup = group_by, warmup
        self._timers: dict[Timer, str] = {}
        self._launches: Counter[Role] = Counter()
        self._ns: Counter[Role] = Counter()

    def add(self, launches: Launches) -> None:
        self._timers.setdefault(launches.timer, launches.name)
        if len(self._timers) > 1:
            both = " and ".join(f"{name} by {timer}" for timer, name in self._timers.items())
            fix = "name runs of one timer, as two do not measure the same thing"
            raise InputError(f"the times cannot be pooled: {both}", fix=fix)
        self.runs.append(kernel_times(launches, self._group_by, 0 if self.steps else self._warmup))
        for role in _APART if launches.roles is not None else ():
            durations = launches.durations_ns[launches.has_role(role)]
            self._launches[role] += len(durations)
            self._ns[role] += exact_sum(np.maximum(durations, 0))

    def summary(self, notes: Iterable[str] = ()) -> Summary:
        summary = summarize_times(self.runs, notes)
        timer: Timer = next(iter(self._timers), "log")
        apart = (Apart(word, self._launches[role], self._ns[role]) for role, word in _APART.items())
        hottest_ns = summary.kernels[0].steady_ns if summary.kernels else 0
        cold = [k for k in summary.kernels if not k.steady_launches and k.total_ns > hottest_ns]
        # A candidate that lost is never steady either, but the program does not launch it.
        cold = [k for k in cold if not self._launches[Role.TRIAL] or k.launches <= len(self.runs)]
        return replace(
            summary,
            timer=timer,
            steps=self.steps or None,
            apart=tuple(one for one in apart if one.launches),
            never_steady=max(cold, key=lambda kernel: kernel.total_ns).name if cold else None,
            notes=(*summary.notes, *(_floor_note(summary) if timer == "log" else ())),
        )


def _floor_note(summary: Summary) -> Iterable[str]:
    """Kernels that differ in their work, yet all take about as long, show the log's own cost."""
    medians = sorted(k.median_ns for k in summary.kernels if k.median_ns and k.steady_launches > 2)
    if len(medians) > 2 and _LEAST_FLOOR_NS <= medians[0] <= _MOST_FLOOR_NS:
        at_floor = sum(median <= _NEAR_FLOOR * medians[0] for median in medians)
        if 2 * at_floor > len(medians):
            yield (
                f"{at_floor} of {len(medians)} kernels take about {format_duration(medians[0])}, "
                "which is likely the log's floor, its own wait for each launch; "
                "`cubectl run --timer gpu` gives their true times"
            )


def summarize(
    logs: Iterable[Launches], *, group_by: Grouping = "kernel", warmup: Warmup = "auto"
) -> Summary:
    """Pool the launches of `logs`, each one run with its own warm-up. Hottest kernel first."""
    pool, notes = Pool(group_by, warmup), []
    for log in logs:
        pool.add(log)
        notes += [f"{log.name}: {note}" for note in log.notes]
    return pool.summary(notes)


def select(
    summary: Summary, *, sort: SortKey = "steady", match: Sequence[str] = (), top: int | None = None
) -> Summary:
    kernels = [kernel for kernel in summary.kernels if is_wanted(kernel.name, match, kernel.ops)]
    if match and not kernels:
        raise nothing_matches(match)
    if sort == "name":
        kernels.sort(key=lambda kernel: kernel.name)
    else:
        column = "launches" if sort == "launches" else f"{sort}_ns"
        kernels.sort(key=lambda kernel: -(getattr(kernel, column) or 0))
    shown = tuple(kernels[:top])
    omitted = Omitted(
        kernels=len(summary.kernels) - len(shown),
        launches=summary.launches - sum(kernel.launches for kernel in shown),
        total_ns=summary.total_ns - sum(kernel.total_ns for kernel in shown),
    )
    return replace(summary, kernels=shown, omitted=omitted)
