"""What budgets and comparisons read of a run's account."""

from dataclasses import dataclass

import numpy as np

from cubectl.profile.model.launches import Integers, Launches, exact_sum
from cubectl.profile.model.log import Log
from cubectl.profile.model.trace import Table, Trace
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.steps.model import AUTOMATIC, StepRule, Steps
from cubectl.profile.steps.selection import steady_tables
from cubectl.profile.timeline import model
from cubectl.profile.timeline.account import Account, accounts_of
from cubectl.profile.timeline.figures import step_totals


@dataclass(frozen=True)
class Traffic:
    """Work of the device that is in no kernel's time."""

    read_backs: int
    uploaded_bytes: int | None
    """None where the source gives no sizes."""
    copies_ns: int
    """Of copies and fills."""
    untimed_launches: int


@dataclass(frozen=True, eq=False)
class LaneFigures:
    """One process on one device. A log is one, and has only steps."""

    totals: model.Steps
    """As `profile timeline` reports them."""
    steps: Steps | None
    """The launches of each step, the times of the steady ones, and the other readings."""
    process: int = 0
    """Its rank, or else its place among the run's processes in the order of their first work."""
    device: int = 0
    idle_share: float | None = None
    """Of the steady steps, or of the span if there are none. So is `steady`."""
    steady: Traffic | None = None
    whole: Traffic | None = None


@dataclass(frozen=True)
class RunFigures:
    lanes: tuple[LaneFigures, ...]
    """The busiest first."""
    peak_memory_bytes: int | None = None
    """On the fullest device, of the processes that ran there at one time."""


def run_figures(launches: Launches, rule: StepRule = AUTOMATIC) -> RunFigures:
    if isinstance(launches, Trace) and launches.durations_ns.max(initial=-1) >= 0:
        accounts = accounts_of(launches, rule)
        by_start = sorted(accounts, key=lambda account: account.lane.span[0])
        processes = dict.fromkeys(account.lane.place[0] for account in by_start)
        numbers = launches.ranks or {process: at for at, process in enumerate(processes)}
        lanes = tuple(_lane_figures(one, numbers[one.lane.place[0]]) for one in accounts)
        return RunFigures(lanes, peak_memory(accounts))
    totals = model.Steps()
    if steps := find_steps(launches, rule):
        totals = model.Steps(
            count=len(steps),
            source=steps.source,
            launches=steps.launches,
            steady=int(steps.steady.sum()),
            launches_outside=steps.outside,
            alternatives=tuple(model.Alternative(len(other), None) for other in steps.alternatives),
        )
    elif isinstance(launches, Log) and (tables := steady_tables(launches)):
        size = int(np.median([sum(row.launches for row in table.rows) for table in tables]))
        count = sum(bool(table.rows) for table in launches.tables)
        totals = model.Steps(count=count, source="markers", launches=size, steady=len(tables))
    return RunFigures((LaneFigures(totals, steps),))


def _lane_figures(account: Account, process: int) -> LaneFigures:
    lane, time = account.lane, account.steady_time
    untimed = lane.trace.starts_ns[lane.trace.durations_ns < 0]
    tables = lane.read_backs, account.uploads, lane.copies
    reads, uploads, copies = (table[time.hold(table["start"])] for table in tables)
    return LaneFigures(
        totals=step_totals(account),
        steps=account.steps,
        process=process,
        device=lane.place[1],
        idle_share=account.idle_share,
        steady=_traffic(reads, uploads, copies, untimed[time.hold(untimed)]),
        whole=_traffic(*tables, untimed),
    )


def _traffic(reads: Table, uploads: Table, copies: Table, untimed: Integers) -> Traffic:
    size = None if (uploads["bytes"] < 0).any() else exact_sum(uploads["bytes"])
    copies_ns = exact_sum(np.maximum(copies["end"] - copies["start"], 0))
    return Traffic(len(reads), size, copies_ns, len(untimed))


def peak_memory(accounts: list[Account]) -> int | None:
    """A process gives back all that it holds when it ends, which no record says."""
    changes: dict[int, list[Integers]] = {}
    for account in accounts:
        lane, levels = account.lane, account.memory_levels
        if len(levels):
            times = np.append(lane.memory["time"], max(lane.span[1], lane.memory["time"][-1]))
            # Ranks on other hosts have devices with the same number.
            device = lane.place[0] if lane.whole.ranks else lane.place[1]
            own = np.array([times, np.append(lane.memory["bytes"], -levels[-1])])
            changes.setdefault(device, []).append(own)
    merged = (np.concatenate(parts, axis=1) for parts in changes.values())
    peaks = (sizes[np.argsort(times, kind="stable")].cumsum().max() for times, sizes in merged)
    return max(map(int, peaks), default=None)
