"""Loops within a step that do, an item or a row at a time, what could be done at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import (
    among,
    at,
    function_of,
    in_a_module,
    makes_a_parameter,
    own_frames,
    prints_a_tensor,
    uploads_for_itself,
)
from cubectl.profile.advice.suspect import MEASURE, Suspect
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Frame, Origin
from cubectl.profile.model.pipeline import Doing, Work
from cubectl.profile.model.trace import Table
from cubectl.units import format_size

_FEWEST_TURNS, _LONGEST_BODY = 8, 16
_SMALL_BYTES = 1 << 18
# Such a kernel would take a whole batch in about the same time.
TINY_NS = 10_000
_SLICING = re.compile("Slice|Select|Gather|Scatter")


class _Loop(NamedTuple):
    body: list[Origin]
    turns: int

    @property
    def has_flops(self) -> bool:
        return any(one.flops for one in self.body)

    def is_joined_by(self, origin: Origin) -> bool:
        """As `cat` or `stack` joins the turns' results, in a function that the loop is in."""
        frames, operation = own_frames(origin.stack), origin.operation
        functions = {function_of(frame) for frame in own_frames(self.body[0].stack)}
        is_join = operation and operation.name == "Cat" and len(operation.inputs) >= _FEWEST_TURNS
        return bool(is_join and frames and function_of(frames[0]) in functions)


def items_one_by_one(case: Case) -> Iterator[Suspect]:
    """Each turn begins with a small upload."""
    if not case.hooks or not (graph := case.graph):
        return
    sites: dict[Frame, list[_Loop]] = defaultdict(list)
    uploads, steps = case.doing(Doing.UPLOAD), case.periods[2]
    for origin, rows in case.by_stack(uploads):
        is_plain = not in_a_module(origin.stack) and not makes_a_parameter(origin.stack)
        is_small = len(rows) >= _FEWEST_TURNS * steps and rows["value"].mean() < _SMALL_BYTES
        is_plain = is_plain and not uploads_for_itself(origin.stack)
        if is_plain and is_small and (loop := _loop_from(case, origin, rows["cause"])):
            sites[own_frames(origin.stack)[0]].append(loop)
    for line, loops in sites.items():
        test, turns = _within(loops), loops[0].turns
        own = uploads[case.share(uploads["cause"], test) > 0]
        evidence = (
            f"uploads {format_size(int(own['value'].sum() / steps))} a step in "
            f"{len(own) / steps:,.0f} pieces"
        )
        fix = "gather the items into one `TensorData` on the host, and upload that"
        change, work = case.scaled(test, 1 / turns), graph.excerpt.work
        # The items must still be made.
        making = case.quiet[np.isin(case.quiet["cause"], own["cause"])]
        pieces = np.where(case.during(making), 1.0, change.pieces)
        times = np.where(work["end"] - work["start"] <= TINY_NS, change.work, 1.0)
        reads = bool((case.share(case.doing(Doing.READ)["cause"], test) > 0).any())
        if loops[0].has_flops:
            origins = filter(None, (one.origin for one in case.shares))
            # Layers that each upload a mask are a loop too, but nothing gathers their results.
            if not reads and not any(map(loops[0].is_joined_by, origins)):
                continue
            evidence += ", and computes on each by itself" + " and reads its result" * reads
            fix = "if the items do not depend on each other, take them as one batch"
        sent = case.hooks.doing(Doing.UPLOAD)
        starts = sent["start"][case.share(sent["cause"], test) > 0]
        dropped = needless_waits(case, test, starts, turns)
        change = change._replace(pieces=pieces, work=times, dropped=dropped)
        lost = case.time_saved(change)
        yield Suspect("small_uploads", evidence, fix, lost, loops[0].body[0].stack, line, change)


def needless_waits(
    case: Case, test: Callable[[Origin], bool], starts: Integers, turns: int
) -> NDArray[np.bool_]:
    """Those of all turns but one, which the batch must still wait for."""
    assert case.graph
    turn = starts.searchsorted(case.graph.moments[case.graph.edges["target"]])
    return np.asarray(case.waits_of(test) & (turn % turns != 0))


def _loop_from(case: Case, origin: Origin, causes: Integers) -> _Loop | None:
    """Most of its uploads are as many tasks apart, and no backward pass lies between them."""
    tasks = case.asked[np.isin(case.asked["work"], (Work.OPERATION, Work.UPLOAD, Work.READ))]
    starts = np.flatnonzero((tasks["work"] == Work.UPLOAD) & np.isin(tasks["cause"], causes))
    if len(starts) < _FEWEST_TURNS:
        return None
    is_turn = np.diff(starts) == np.bincount(np.diff(starts)).argmax()
    first = int(is_turn.argmax())
    between = map(case.origin, tasks["cause"][starts[first] + 1 : starts[first + 1]].tolist())
    body = [origin, *(one for one in between if one and one.place)]
    turns = min(len(starts) // max(int((~is_turn).sum()), 1), len(starts) // case.periods[2])
    is_forward = all(one.phase not in ("backward", "optimizer") for one in body)
    return _Loop(body, int(turns)) if is_forward and 2 * turns >= _FEWEST_TURNS else None


def _within(loops: list[_Loop]) -> Callable[[Origin], bool]:
    """With what joins the turns, and prepares each for that."""
    inside = at(one.stack for loop in loops for one in loop.body)
    functions = {function_of(own_frames(loop.body[0].stack)[0]) for loop in loops}

    def test(origin: Origin) -> bool:
        frames, operation = own_frames(origin.stack), origin.operation
        is_near = frames and function_of(frames[0]) in functions
        is_view = is_near and operation and not operation.weight
        return inside(origin) or bool(is_view) or any(one.is_joined_by(origin) for one in loops)

    return test


def small_operations(case: Case) -> Iterator[Suspect]:
    if not case.hooks or not case.graph:
        return
    tasks = case.asked[np.isin(case.asked["work"], (Work.OPERATION, Work.LAUNCH))]
    causes, ids = np.unique(tasks["cause"], return_inverse=True)
    origins = [case.origin(cause) or Origin(()) for cause in causes.tolist()]
    kinds: dict[object, int] = {}
    keys = ((one.stack, one.fields, one.operation and one.operation.name) for one in origins)
    symbols = np.array([kinds.setdefault(key, len(kinds)) for key in keys], np.int64)[ids]
    sites: dict[Frame, list[_Loop]] = defaultdict(list)
    for first, period, turns in _repeats(symbols):
        loop = _Loop([origins[number] for number in ids[first : first + period].tolist()], turns)
        is_plain = all(one.place and one.phase in ("forward", "data") for one in loop.body)
        is_plain = is_plain and not prints_a_tensor(loop.body[0].stack)
        own = tasks[first : first + period * turns]
        if is_plain and not loop.has_flops and not _spans_steps(case, own):
            sites[own_frames(loop.body[0].stack)[0]].append(loop)
    for line, loops in sites.items():
        turns, body = int(np.median([loop.turns for loop in loops])), loops[0].body
        operations = sum(loop.turns * len(loop.body) for loop in loops) / case.periods[2]
        slices = any(_SLICING.search(one.operation.name) for one in body if one.operation)
        slices = slices and not _is_a_recurrence(case, loops)
        distinct = list({tuple(one.stack for one in loop.body): loop for loop in loops}.values())
        change = case.scaled(_within(distinct), 1 / turns)
        yield Suspect(
            "small_launches",
            f"a loop of {turns} turns makes {operations:,.0f} small operations a step",
            "do it on the whole tensor at once, along that dimension"
            if slices
            else f"do the same with fewer operations; {MEASURE}",
            case.time_saved(change),
            body[0].stack,
            line,
            change,
            is_predictable=slices,
        )


def _spans_steps(case: Case, tasks: Table) -> bool:
    """Where a step has few operations, the steps themselves look like a loop's turns."""
    starts, askers = case.step_starts
    is_within = (starts >= tasks["sent"][0]) & (starts <= tasks["sent"][-1])
    return bool((is_within & (askers == tasks["sender"][0])).sum() > 2)


def _is_a_recurrence(case: Case, loops: list[_Loop]) -> bool:
    """Each turn needs the last one's result, for more than adding to it or writing into it."""
    if not (stretch := case.stretch):
        return False
    is_own = stretch.where(among(one for loop in loops for one in loop.body)) & stretch.is_forward
    longest = max(loop.turns + len(loop.body) for loop in loops)
    return stretch.flow.longest_chain(is_own.tolist()) > longest


def _repeats(symbols: Integers) -> Iterator[tuple[int, int, int]]:
    """The start, period and turns of each stretch that repeats, with its shortest period."""
    is_taken = np.zeros(len(symbols), np.bool_)
    for period in range(1, _LONGEST_BODY + 1):
        is_same = (symbols[period:] == symbols[:-period]) & ~is_taken[period:]
        edges = np.flatnonzero(np.diff(is_same, prepend=False, append=False)).reshape(-1, 2)
        for first, stop in edges[
            edges[:, 1] - edges[:, 0] >= period * (_FEWEST_TURNS - 1)
        ].tolist():
            is_taken[first : stop + period] = True
            yield first, period, (stop - first) // period + 1
