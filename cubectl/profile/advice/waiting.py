"""Read-backs and syncs, which make the program wait until the device has run dry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from cubectl.profile.advice.case import BATCH_BYTES, BLOCKING, SAME_MOMENT_NS, Case
from cubectl.profile.advice.model import Kind
from cubectl.profile.advice.stacks import (
    at,
    calls_a_tensor_method,
    comes_before,
    in_a_library_s_module,
    own_frames,
    prints_a_tensor,
)
from cubectl.profile.advice.stretch import MOST, name_of
from cubectl.profile.advice.suspect import MEASURE, Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.origins import Frame, Origin, Stack
from cubectl.profile.model.pipeline import Doing, Work
from cubectl.profile.model.tensor_operations import Operation
from cubectl.profile.model.trace import Table
from cubectl.profile.origins.naming import called
from cubectl.units import format_duration, format_size

_LARGE_BYTES, _SCALAR_BYTES = 1 << 16, 8
# Without autotune, one thread walks each row of an `argmax` (docs/performance.md).
_UNTUNED_ELEMENT_NS = 31
_CHOOSING = re.compile("Arg|Top|Sort|Categorical|Multinomial")
_SAVING = re.compile(r"burn_(?:pack|store)::|Record")

# A choice is a token or an action. The program goes on with that, or with a step's result. A detour
# is Burn's own, for an operation that it does on the host, and a round trip the program's.
Purpose = Literal[
    "sync", "scalar", "values", "large", "saving", "detour", "round_trip", "choice", "result"
]


class _Site(NamedTuple):
    """The calls that one stack makes."""

    purpose: Purpose
    stacks: tuple[Stack, ...]
    """That of the call, and before it any that asked for the data: `into_data` copies nothing."""
    calls: Table
    computing: Operation | None
    """The last before the call."""


def waits_for_the_device(case: Case) -> Iterator[Suspect]:
    if not case.hooks or not case.graph:
        return
    calls, groups = case.doing(Doing.READ, Doing.SYNC), defaultdict(list)
    for origin, rows in case.by_stack(calls):
        for doing in np.unique(rows["doing"]).tolist():
            site = _site(case, origin, rows[rows["doing"] == doing], calls)
            groups[site.purpose, own_frames(site.stacks[0])[0]].append(site)
    special = {"large": _large_read, "saving": _large_read}
    special |= {"detour": _detour, "round_trip": _round_trip}
    for (purpose, innermost), sites in groups.items():
        if purpose not in ("choice", "result"):
            lines = {case.line_to_change(site.stacks[0]) for site in sites}
            line = lines.pop() if len(lines) == 1 else innermost
            yield special.get(purpose, _needless_wait)(case, sites, line)


def _site(case: Case, origin: Origin, rows: Table, calls: Table) -> _Site:
    steps = case.periods[2]
    asking, computing = _lead_up(case, rows[-1], calls)
    is_last = len(rows) / steps < 1.5 and _ends_the_step(case, rows, calls)
    is_last = is_last and not _looks_up(case, origin)
    is_choice = computing and _CHOOSING.search(computing.name)
    purpose: Purpose = "scalar" if rows["value"].max() <= _SCALAR_BYTES else "values"
    if rows["doing"][0] == Doing.SYNC:
        purpose = "sync"
    elif any(_SAVING.search(frame.function) for frame in origin.stack):
        purpose = "saving"
    elif detour := _coming_back(case, rows):
        purpose, origin = "detour", detour
    elif purpose == "values" and not (is_last or is_choice) and _goes_back(case, origin, rows):
        purpose = "round_trip"
    elif rows["value"].mean() >= _LARGE_BYTES:
        purpose = "large"
    elif is_choice:
        purpose = "choice"
    if is_last and not case.trains and purpose not in ("large", "detour"):
        purpose = "result"
    return _Site(purpose, (*asking, origin.stack), rows, computing)


def _looks_up(case: Case, read: Origin) -> bool:
    """Its line reads a piece of a tensor that no step has made, so that is no step's result."""
    if not (stretch := case.stretch):
        return False
    is_there = stretch.where(at([read.stack]))
    names = set(map(name_of, stretch.origins(stretch.flow.leads_to(is_there))))
    return {"Slice"} <= names <= {"Slice", "Reshape"}


def _coming_back(case: Case, reads: Table) -> Origin | None:
    """That of a read whose tensor operation also uploads."""

    def by_call(rows: Table) -> dict[tuple[Stack, str], Origin]:
        origins = filter(None, map(case.origin, np.unique(rows["cause"]).tolist()))
        operations = (one for one in origins if calls_a_tensor_method(one.stack))
        return {(own_frames(one.stack), called(one.stack)): one for one in operations}

    uploads = by_call(case.doing(Doing.UPLOAD))
    return next((one for call, one in by_call(reads).items() if call in uploads), None)


def _goes_back(case: Case, read: Origin, rows: Table) -> bool:
    """An upload further up in the code is a loop's next input."""
    senders = [origin.stack for origin, _ in case.by_stack(_sent_back(case, rows))]
    return bool(senders) and not any(comes_before(one, read.stack) for one in senders)


def _sent_back(case: Case, reads: Table) -> Table:
    """The uploads that follow the reads, if nearly each has one of its size and nothing between."""
    uploads, found = case.doing(Doing.UPLOAD), []
    tasks = case.asked[np.isin(case.asked["work"], (Work.OPERATION, Work.LAUNCH, Work.READ))]
    for thread in np.unique(reads["thread"]).tolist():
        own, later = reads[reads["thread"] == thread], uploads[uploads["thread"] == thread]
        at = later["start"].searchsorted(own["end"])
        own, later = own[at < len(later)], later[at[at < len(later)]]
        sent = tasks["sent"][tasks["sender"] == thread]
        is_next = sent.searchsorted(own["end"], "right") >= sent.searchsorted(later["start"])
        found.append(later[is_next & (later["value"] == own["value"])])
    pairs = np.concatenate(found)
    return pairs if len(pairs) >= 0.8 * len(reads) else pairs[:0]


def _lead_up(case: Case, call: Table, calls: Table) -> tuple[list[Stack], Operation | None]:
    """The stacks that waited for a call's data, and the operation before them."""
    earlier = calls["end"][(calls["thread"] == call["thread"]) & (calls["end"] <= call["start"])]
    tasks = case.asked[case.asked["sender"] == call["thread"]]
    first, stop = tasks["sent"].searchsorted([earlier.max(initial=0), call["start"]], "right")
    asking: list[Stack] = []
    for task in tasks[first:stop][::-1]:
        origin = case.origin(int(task["cause"]))
        if task["work"] in (Work.OPERATION, Work.LAUNCH, Work.UPLOAD):
            return asking, origin.operation if origin else None
        is_read = origin and any("_data" in frame.function for frame in origin.stack)
        if task["work"] == Work.OTHER and origin and origin.place and is_read:
            asking.append(origin.stack)
    return asking, None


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


def _without(case: Case, sites: list[_Site], *more: Stack) -> Change:
    """With what their lines compute for the read. A layer that is called there stays."""
    is_there = at([*more, *(stack for site in sites for stack in site.stacks)])

    def test(origin: Origin) -> bool:
        return is_there(origin) and not origin.flops and not in_a_library_s_module(origin.stack)

    return case.scaled(test, 0)


def _needless_wait(case: Case, sites: list[_Site], line: Frame | None) -> Suspect:
    assert case.graph
    purpose, calls = sites[0].purpose, np.concatenate([site.calls for site in sites])
    pieces, change, count = case.graph.pieces, _without(case, sites), len(calls) / case.periods[2]
    is_waiting = np.isin(pieces["wait"], BLOCKING) & np.isin(pieces["thread"], calls["thread"])
    is_waiting &= np.asarray(change.pieces) < 1
    waited = int((pieces["end"] - pieces["start"])[is_waiting].sum()) / case.graph.step_count
    often = "once a step" if round(count, 1) == 1 else f"{count:.3g} times a step"
    if is_rare := count < MOST:
        often = f"in some steps, {len(calls):,} times in {round(case.periods[2]):,},"
    kind: Kind = "sync" if purpose == "sync" else "read_back"
    what = {"sync": "syncs", "scalar": "reads a value back"}.get(purpose, "reads values back")
    evidence = (
        f"{what} {often} and waits {format_duration(waited)}{' a step' * is_rare} for it; the "
        "device then has nothing queued"
    )
    fix = "drop it, or keep the values as tensors and read them once, at the step's end"
    if purpose == "sync":
        fix = "remove the `sync()`: work on one stream runs in order without it"
    elif prints_a_tensor(sites[0].stacks[-1]) and count >= 2:
        fix = "leave it out, or print its `to_data()`: printing a tensor reads each value by itself"
    elif is_rare:
        fix = "keep the values as tensors, and read them together and less often"
    elif case.trains and count < 1.5:
        fix = "keep it as a tensor, and read it only every tenth step or so"
    if purpose == "values":
        fix = f"unless the next operation needs them, {fix}"
    return Suspect(
        kind, evidence, fix, waited, sites[0].stacks[0], line, change, purpose != "values"
    )


def _detour(case: Case, sites: list[_Site], line: Frame | None) -> Suspect:
    stack, change = sites[0].stacks[-1], _without(case, sites)
    size = int(sum(site.calls["value"].sum() for site in sites) / case.periods[2])
    return Suspect(
        "read_back",
        f"Burn does `{called(stack)}` on the host, and copies {format_size(size)} a step there and "
        "back; the device then has nothing queued",
        f"use an operation that stays on the device, such as `argmax` or a mask; {MEASURE}",
        case.time_saved(change),
        stack,
        line,
        change,
        is_predictable=False,
    )


def _round_trip(case: Case, sites: list[_Site], line: Frame | None) -> Suspect:
    assert case.graph
    calls = np.concatenate([site.calls for site in sites])
    uploads = np.concatenate([_sent_back(case, site.calls) for site in sites])
    change = _without(case, sites, *(origin.stack for origin, _ in case.by_stack(uploads)))
    size = int(calls["value"].sum() / case.periods[2])
    return Suspect(
        "read_back",
        f"reads {format_size(size)} a step back, and uploads as much again; the device has nothing "
        "queued in between",
        "do what the host does to it with tensor operations, so that it stays on the device",
        case.time_saved(change),
        sites[0].stacks[0],
        line,
        change,
    )


def _large_read(case: Case, sites: list[_Site], line: Frame | None) -> Suspect:
    assert case.graph
    calls, saves = np.concatenate([site.calls for site in sites]), sites[0].purpose == "saving"
    pieces, change = case.graph.pieces, _without(case, sites)
    is_after = case.during(_code_after(case, calls)) & (pieces["state"] <= State.SLEEPING)
    change = change._replace(pieces=np.where(is_after, 0.0, change.pieces))
    size, lost = int(calls["value"].sum() / case.periods[2]), case.time_saved(change)
    evidence = (
        f"{'saves' if saves else 'reads back'} {format_size(size)} a step; the copy and the code "
        f"after it take {format_duration(lost)}"
    )
    fix, is_sure = "reduce it on the device first, as with `argmax` or `sum`", True
    if saves:
        fix = "save it less often"
    elif not _is_the_answer(case, calls):
        fix = f"read it less often, or {fix}"
    else:
        work, reducing = case.graph.excerpt.work, _reducing_ns(case, sites[0].computing)
        if 2 * case.time_saved(Change(1.0 - is_after)) < lost:
            # The program does little with the data, so it may well need all of it.
            fix, is_sure = f"if only a part is needed, slice or {fix}", False
        elif 2 * reducing > lost:
            fix += f", and turn on autotune, without which that takes {format_duration(reducing)}"
            fix, is_sure, reducing = f"{fix}; {MEASURE}", False, 0
        # The reduction takes the copy's place.
        is_copy = (np.asarray(change.work) < 1) & (work["launch"] < 0)
        times = np.where(is_copy, reducing / np.maximum(work["end"] - work["start"], 1), 1.0)
        change = Change(np.where(is_after | case.during(calls), change.pieces, 1.0), times)
    stack = sites[0].stacks[0]
    return Suspect("large_read_back", evidence, fix, lost, stack, line, change, is_sure)


def _is_the_answer(case: Case, calls: Table) -> bool:
    """To the step's input, so that a smaller result must still be waited for."""
    has_input = bool(len(case.doing(Doing.UPLOAD)))
    return (
        has_input
        and not case.trains
        and _ends_the_step(case, calls, case.doing(Doing.READ, Doing.SYNC))
    )


def _reducing_ns(case: Case, computing: Operation | None) -> int:
    """What it would take to reduce each row of the operation's result."""
    shape = computing.outputs[0].shape if computing and computing.outputs else ()
    is_tuned = case.build and case.build.has_autotune
    return _UNTUNED_ELEMENT_NS * shape[-1] if shape and not is_tuned else 0


def _code_after(case: Case, reads: Table) -> Table:
    """What a thread computes from the data, up to its next event. Making a batch is not that."""
    assert case.hooks
    quiet, uploads = case.quiet, case.hooks.doing(Doing.UPLOAD)
    waits = case.hooks.doing(Doing.WAITING_FOR_DEVICE)
    is_after = np.zeros(len(quiet), np.bool_)
    for thread in np.unique(reads["thread"]).tolist():
        own = waits[waits["thread"] == thread]
        begun = reads["start"][reads["thread"] == thread]
        ends = np.sort(np.append(own["end"], 0)[own["start"].searchsorted(begun)])
        since = quiet["start"] - np.append(ends, 0)[ends.searchsorted(quiet["start"], "right") - 1]
        is_after |= (quiet["thread"] == thread) & (since < SAME_MOMENT_NS)
    is_feeding = np.isin(quiet["cause"], uploads["cause"][uploads["value"] >= BATCH_BYTES])
    return quiet[is_after & ~(is_feeding & case.trains)]
