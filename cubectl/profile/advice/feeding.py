"""How data reaches the device: uploads, loaders, and host code that the device waits for."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.sampled import line_during, sleep_before
from cubectl.profile.advice.stacks import (
    among,
    in_a_module,
    makes_a_parameter,
    own_frames,
    through,
    uploads_for_itself,
)
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.origins import Frame, Origin, own_frame
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.model.trace import Table, spans
from cubectl.units import format_duration, format_size


def uploads(case: Case) -> Iterator[Suspect]:
    """Of data that is the same in each step."""
    if not case.hooks or not case.graph:
        return
    sites: dict[Frame, list[tuple[Origin, Table]]] = defaultdict(list)
    has_input = False
    has_model = any(one.origin and in_a_module(one.origin.stack) for one in case.shares)
    for origin, rows in case.by_stack(case.doing(Doing.UPLOAD)):
        if uploads_for_itself(origin.stack):
            continue
        if _is_a_batch(case, rows) or not _recurs(case, origin, rows):
            has_input = True
        elif line := case.line_to_change(origin.stack):
            sites[line].append((origin, rows))
    for line, found in sites.items():
        stack, rows = found[0][0].stack, np.concatenate([rows for _, rows in found])
        count = max(round(len(rows) / case.periods[2]), 1)
        size = round(count * rows["value"].mean())
        evidence = f"uploads the same {format_size(size)} in each step"
        evidence += f", in {count:,} pieces" * (count > 1)
        fix = "make the tensor once, before the loop, and keep it on the device"
        if is_weights := makes_a_parameter(stack):
            evidence += ", as parameters"
            fix = "load the weights once, before the loop, and keep them on the device"
        # A model that no new data reaches is in a benchmark, and this may stand for its input.
        is_input = has_model and not (has_input or is_weights or in_a_module(stack))
        fix = f"unless it stands for the real input, {fix}" if is_input else fix
        loads_here = is_weights and not any(
            one.flops and one.origin and through(line)(one.origin) for one in case.shares
        )
        change = case.scaled(through(line) if loads_here else among(o for o, _ in found), 0)
        lost = case.time_saved(change)
        yield Suspect(
            "recurring_upload", evidence, fix, lost, stack, line, change, is_general=is_input
        )


def _recurs(case: Case, origin: Origin, uploads: Table) -> bool:
    """The hooks do not look at data that comes straight from a file, as weights may."""
    contents = case.doing(Doing.CONTENT)
    prints = contents["value"][np.isin(contents["cause"], uploads["cause"])]
    if not len(prints):
        return makes_a_parameter(origin.stack)
    counts = np.unique(prints, return_counts=True)[1]
    # Threads and queues blur where the steps begin and end.
    return bool(np.median(counts) >= max(0.8 * case.periods[2], 2))


def _is_a_batch(case: Case, uploads: Table) -> bool:
    assert case.hooks
    loads = case.hooks.doing(Doing.LOAD)
    loads = loads[loads["thread"] == uploads["thread"][0]]
    return bool(Intervals.union(spans(loads)).hold(uploads["start"]).all())


def starving_loader(case: Case) -> Iterator[Suspect]:
    if not case.hooks or not (graph := case.graph):
        return
    pieces, loads = graph.pieces, case.doing(Doing.LOAD)
    lengths = pieces["end"] - pieces["start"]
    waited = int(lengths[pieces["wait"] == State.FOR_LOADER].sum()) / graph.step_count
    if not len(loads) or not waited:
        return
    is_loading = np.isin(pieces["thread"], loads["thread"]) & (pieces["state"] == State.WORKING)
    causes, ids = np.unique(pieces["cause"][is_loading], return_inverse=True)
    ranked = causes[np.argsort(-np.bincount(ids, lengths[is_loading]))].tolist()
    stack = next((one.stack for one in map(case.origin, ranked) if one and one.place), ())
    seen = line_during(case, case.hooks.doing(Doing.LOAD), stack)
    each, workers = int((loads["end"] - loads["start"]).mean()), len(np.unique(loads["thread"]))
    yield Suspect(
        "loader",
        f"the step waits {format_duration(waited)} for its batch: {workers} "
        f"{'worker takes' if workers == 1 else 'workers take'} {format_duration(each)} for each, "
        f"most of it {'at' if seen else 'before'} this line",
        "raise `num_workers`, or move the decoding and augmenting out of the batcher",
        waited,
        seen.stack if seen else stack,
        seen.line if seen else own_frame(stack),
        Change(dropped=graph.edges["wait"] == State.FOR_LOADER, pieces=1.0 - is_loading),
    )


def host_code(case: Case) -> Iterator[Suspect]:
    """Long stretches of the program's own, between two of its operations."""
    if not case.hooks or not (graph := case.graph):
        return
    pieces, steps = graph.pieces, case.periods[2]
    threads = [thread for thread, actor in graph.actors.items() if actor.role == "program"]
    quiet, batches = case.quiet, case.doing(Doing.UPLOAD)
    quiet = quiet[np.isin(quiet["thread"], threads)]
    # A server's threads sleep until a request comes.
    states = (
        (State.WORKING,) if graph.excerpt.steps.are_requests else (State.WORKING, State.SLEEPING)
    )
    is_open = np.isin(pieces["thread"], threads) & np.isin(pieces["state"], states)
    sites: dict[Frame, list[tuple[Origin, Table]]] = defaultdict(list)
    for origin, rows in case.by_stack(quiet):
        sites[own_frames(origin.stack)[0]].append((origin, rows))
    for line, found in sites.items():
        origin, rows = found[0][0], np.concatenate([rows for _, rows in found])
        if (rows["end"] - rows["start"]).sum() < 0.02 * case.step_ns * steps:
            continue
        is_own = is_open & case.during(rows)
        change = Change(1.0 - is_own)
        lost = case.time_saved(change)
        is_batch = bool(np.isin(batches["cause"], rows["cause"]).any())
        is_fed = is_batch and case.trains and not in_a_module(origin.stack)
        asleep = 2 * rows["value"].sum() > (rows["end"] - rows["start"]).sum()
        seen = line_during(case, rows, origin.stack)
        seen = seen or (sleep_before(case, origin.stack) if asleep else None)
        yield Suspect(
            "loader" if is_fed else "host_code",
            f"the program {'sleeps or waits' if asleep else 'computes'} for "
            f"{format_duration(lost)} a step {'at' if seen else 'before'} this line, "
            "and launches nothing",
            "make that data in other threads, as `DataLoaderBuilder::num_workers` does"
            if is_fed
            else "take that out of the step, or run it in another thread",
            lost,
            seen.stack if seen else origin.stack,
            seen.line if seen else line,
            change,
            # Inference may need the result before it can go on.
            is_predictable=is_fed or bool(seen and (asleep or case.trains)),
        )
