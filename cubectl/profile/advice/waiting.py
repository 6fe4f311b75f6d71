"""Read-backs and syncs, which make the program wait until the device has run dry."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case, Suspect, at
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.origins import Frame, Origin
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.model.trace import Table
from cubectl.units import format_duration, format_size

_LARGE_BYTES = 1 << 16


def waits_for_the_device(case: Case) -> Iterator[Suspect]:
    if not case.hooks or not case.graph:
        return
    calls, steps = case.doing(Doing.READ, Doing.SYNC), case.periods[2]
    sites: dict[tuple[Frame, int], list[tuple[Origin, Table]]] = defaultdict(list)
    for origin, rows in case.by_stack(calls):
        for doing in np.unique(rows["doing"]).tolist():
            if line := case.line_to_change(origin.stack):
                sites[line, doing].append((origin, rows[rows["doing"] == doing]))
    for (line, doing), found in sites.items():
        rows = np.sort(np.concatenate([rows for _, rows in found]), order="start")
        origins, count = [origin for origin, _ in found], len(rows) / steps
        is_result = count < 1.5 and _ends_the_step(case, rows, calls)
        size = int(rows["value"].sum() / steps) if doing == Doing.READ else 0
        if is_result and size >= _LARGE_BYTES:
            yield _large_read(case, origins, line, size)
        elif not is_result or case.trains:
            yield _wait(case, origins, line, count, Doing(doing), is_result)


def _ends_the_step(case: Case, rows: Table, calls: Table) -> bool:
    """Its thread asks for all of a step's launches before it, and none after it."""
    assert case.graph
    assert case.trace
    excerpt, steps = case.graph.excerpt, case.graph.excerpt.steps
    launches = case.trace.only(steps.members[steps.stop[excerpt.numbers] - 1])
    askers, asked = launches.hook_column("asker"), launches.hook_column("asked")
    firsts = []
    for thread, time in zip(askers.tolist(), asked.tolist(), strict=True):
        later = calls["start"][(calls["thread"] == thread) & (calls["start"] >= time)]
        firsts += later[:1].tolist()
    return bool(firsts) and bool(np.isin(firsts, rows["start"]).mean() > 0.5)


def _wait(
    case: Case, origins: list[Origin], line: Frame, count: float, doing: Doing, is_result: bool
) -> Suspect:
    assert case.graph
    pieces, edges, test = case.graph.pieces, case.graph.edges, at(one.stack for one in origins)
    blocking = (State.FOR_REPLY, State.FOR_DEVICE)
    dropped = np.isin(edges["wait"], blocking) & (case.share(edges["cause"], test) > 0)
    change = case.scaled(test, 0)
    is_program = [thread for thread, actor in case.graph.actors.items() if actor.role == "program"]
    waited = np.isin(pieces["wait"], blocking) & np.isin(pieces["thread"], is_program)
    waited &= np.asarray(change.pieces) < 1
    lost = int((pieces["end"] - pieces["start"])[waited].sum()) / case.graph.step_count
    often = "once" if round(count, 1) == 1 else f"{count:.3g} times"
    what = "reads a value back" if doing == Doing.READ else "syncs"
    fix = "remove the `sync()`: work on one stream runs in order without it"
    if is_result:
        fix = "keep it as a tensor, and read it only every tenth step or so"
    elif doing == Doing.READ:
        fix = "drop the check, or keep the values as tensors and read them once, at the step's end"
    return Suspect(
        "read_back" if doing == Doing.READ else "sync",
        f"{what} {often} a step and waits {format_duration(lost)} for it; the device then has "
        "nothing queued",
        fix,
        lost,
        origins[0].stack,
        line,
        change._replace(dropped=dropped),
    )


def _large_read(case: Case, origins: list[Origin], line: Frame, size: int) -> Suspect:
    """The copy, and what the program then computes from it before its next operation."""
    assert case.graph
    test, pieces = at(one.stack for one in origins), case.graph.pieces
    is_own = case.share(pieces["cause"], test) > 0
    is_after = np.zeros(len(pieces), np.bool_)
    ends = is_own & (pieces["wait"] == State.FOR_DEVICE)
    for last in np.flatnonzero(ends[:-1] & ~ends[1:]).tolist():
        following = pieces[last + 1 : last + 8]
        is_after[last + 1 + int((following["end"] - following["start"]).argmax())] = True
    work = case.graph.excerpt.work
    is_copy = (work["launch"] < 0) & (case.share(work["cause"], test) > 0)
    change = Change(
        np.where(is_after & (pieces["state"] == State.WORKING), 0.0, 1.0), 1.0 - is_copy
    )
    lost = case.time_saved(change)
    return Suspect(
        "large_read_back",
        f"reads {format_size(size)} back in each step; the copy and the code after it take "
        f"{format_duration(lost)}",
        "reduce it on the device first, with `argmax`, `topk` or `sum`, and read only the result",
        lost,
        origins[0].stack,
        line,
        change,
    )
