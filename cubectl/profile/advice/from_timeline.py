"""The timeline's findings, with a gain where a replay can give one. Few name a line."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import own_frames, setting_apart
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.origins import Origin, Stack, own_frame
from cubectl.profile.model.trace import HostWork, Table, spans
from cubectl.profile.origins.shares import shares_of
from cubectl.profile.timeline.model import Finding
from cubectl.units import format_duration

# The hooks tell these better, with their lines.
_TOLD_BY_THE_HOOKS = ("read_back", "host_stall", "leak", "pageable_upload")
_ONLY_LOST_TIME = ("recompiling", "periodic_stall")
# A shared machine makes some steps slow whatever the program does.
_MORE_THAN_NOISE = 0.1
_GENERAL = ("stalls", "slowdown", "late_compilation")


def timeline_findings(case: Case) -> Iterator[Suspect]:
    for found in case.timeline.verdict.findings:
        if case.hooks and case.graph and found.fault in _TOLD_BY_THE_HOOKS:
            continue
        if found.fault == "stalls" and found.lost_per_step_ns < _MORE_THAN_NOISE * case.step_ns:
            continue
        origin = _compiled_for(case) if "compil" in found.fault else None
        if found.fault == "recompiling" and origin and not _has_a_new_shape(case):
            yield _late(case, f"{found.text}, though no shape is new", found.lost_per_step_ns)
            continue
        if found.more_launches:
            yield _extra_work(case, found)
            continue
        allocates = "allocating" in (found.fault, found.cause)
        line = case.line_matching(r"memory_cleanup\(") if allocates else None
        is_only_lost_time = found.fault in _ONLY_LOST_TIME and (line or not allocates)
        yield Suspect(
            found.fault,
            found.text,
            found.fix,
            found.lost_per_step_ns,
            origin.stack if origin else (),
            own_frame(origin.stack) if origin else line,
            _change(case, found),
            is_predictable=found.fault != "host_stall" or "batch" in found.fix,
            # Usual steps show what the slow ones would take without it.
            gain_ns=found.lost_per_step_ns if is_only_lost_time else None,
            is_urgent=found.fault == "leak",
            is_general=found.fault in _GENERAL,
        )


def _extra_work(case: Case, found: Finding) -> Suspect:
    """At the line that only the steps with more launches pass through."""
    assert case.account.steps
    steady = np.flatnonzero(case.account.steps.steady)
    by_size = steady[np.argsort(case.account.steps.sizes[steady], kind="stable")].tolist()
    usual, slow = by_size[len(by_size) // 4], by_size[-1 - (found.count or 0) // 2]
    known, in_slow = _launches_by_stack(case, usual), _launches_by_stack(case, slow)
    new = {stack: count for stack, count in in_slow.items() if stack not in known}
    line = setting_apart(new.items(), known)
    return Suspect(
        found.fault,
        found.text,
        found.fix,
        found.lost_per_step_ns,
        next((stack for stack in new if line in stack), ()),
        line,
        is_general=True,
    )


def _launches_by_stack(case: Case, step: int) -> Counter[Stack]:
    counts = Counter[Stack]()
    if case.trace and case.account.steps:
        for one in shares_of(case.trace.only(case.account.steps.launches_of(step))):
            counts[own_frames(one.origin.stack) if one.origin else ()] += one.launches
    return counts


def lone_compilation(case: Case) -> Iterator[Suspect]:
    """It is in no steady step, so it gains a step nothing."""
    steps = case.timeline.steps
    for step in steps.outliers:
        lost = step.idle.compiling_ns
        if step.number in steps.set_apart and lost >= max(case.account.total_ns, 10**9):
            what = f"step {step.number} stops for {format_duration(lost)} to compile a new kernel"
            yield _late(case, what, 0)


def _late(case: Case, evidence: str, lost_ns: int) -> Suspect:
    stack = origin.stack if (origin := _compiled_for(case)) else ()
    line = own_frame(stack)
    fix = "it happens once for each kernel, so run that code once before the steps that count"
    if case.circumstances.has_compilation_cache is False:
        fix = "it happens once for each kernel, and far quicker with the compilation cache on"
    return Suspect("late_compilation", evidence, fix, lost_ns, stack, line, is_general=True)


def _longest_compilation(case: Case) -> Table | None:
    """The hooks' launch, of those after start-up."""
    if not case.hooks or not (steps := case.account.steps):
        return None
    rows = case.hooks.launches
    rows = rows[rows["compiled"] & (rows["start"] >= case.account.starts[steps.settled])]
    return rows[(rows["end"] - rows["start"]).argmax()] if len(rows) else None


def _compiled_for(case: Case) -> Origin | None:
    launch = _longest_compilation(case)
    return None if launch is None else case.origin(int(launch["cause"]))


def _has_a_new_shape(case: Case) -> bool:
    """Otherwise fusion has only found another plan for operations that ran before."""
    assert case.hooks
    assert case.trace
    launch, rows = _longest_compilation(case), case.hooks.launches
    assert launch is not None
    before = np.unique(rows["cause"][rows["start"] < launch["start"]]).tolist()
    known = {(one.place, one.operation) for cause in before for one in case.trace.cause(cause)}
    places = {place for place, _ in known}
    return any(
        one.place in places and (one.place, one.operation) not in known
        for one in case.trace.cause(int(launch["cause"]))
    )


def _change(case: Case, found: Finding) -> Change | None:
    if not (graph := case.graph):
        return None
    lane = case.account.lane
    if found.fault == "allocating":
        return _without(case, lane.host_work(HostWork.ALLOCATING))
    if found.fault == "host_stall" and found.range:
        ranges = lane.host.ranges
        return _without(case, ranges[ranges["name"] == lane.whole.span_names.index(found.range)])
    if found.fault == "host_stall":
        # The longest stretch of each step, but for what it takes to issue any launch.
        pieces = graph.pieces
        lengths = (pieces["end"] - pieces["start"]) * (pieces["state"] == State.WORKING)
        return Change(1.0 - (lengths >= found.lost_per_step_ns / 2))
    if found.fault == "read_back":
        edges, work = graph.edges, graph.excerpt.work
        is_wait = edges["wait"] == State.FOR_DEVICE
        steps = np.searchsorted(
            case.account.starts, work["start"][edges["source"][is_wait]], "right"
        )
        dropped = is_wait.copy()
        dropped[is_wait] = np.diff(steps, append=-1) == 0
        return Change(dropped=dropped)
    return None


def _without(case: Case, rows: Table) -> Change:
    assert case.graph
    pieces = case.graph.pieces
    covered = Intervals.union(spans(rows)).within(*spans(pieces)) / (
        pieces["end"] - pieces["start"]
    )
    is_issuer = np.isin(
        pieces["thread"],
        [t for t, one in case.graph.actors.items() if one.role in ("host", "device")],
    )
    return Change(1 - covered * is_issuer)
