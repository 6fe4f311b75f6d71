"""Runs every finding on a run, predicts each gain by a replay, and ranks them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice import (
    batching,
    building,
    computing,
    feeding,
    from_timeline,
    gradients,
    growing,
    keeping,
    looping,
    repeating,
    waiting,
)
from cubectl.profile.advice.case import Case, Circumstances
from cubectl.profile.advice.model import Explanation, Finding, Heavy, WhatIf
from cubectl.profile.advice.suspect import MEASURE, Suspect
from cubectl.profile.advice.what_if import Question, change_for
from cubectl.profile.host.building import graph_of
from cubectl.profile.host.graph import Graph
from cubectl.profile.host.threads import host_time
from cubectl.profile.model.origins import Line, plain_stack
from cubectl.profile.origins.layers import layers_of
from cubectl.profile.origins.shares import Part
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.findings import WORTH_ADVICE
from cubectl.profile.timeline.model import DeviceTimeline
from cubectl.units import counted, format_duration

MOST_FINDINGS = 5
_MOST_HEAVY = 3
_MOST_BETWEEN_STEPS = 0.25
# A fix whose gain cannot be predicted rarely wins all that is at stake.
_WORTH_OF_A_STAKE = 0.5
# Of a step. A mistake that is sure to gain more comes before any general remark.
_GENERAL_WORTH = 0.04

_FINDERS = (
    waiting.waits_for_the_device,
    feeding.uploads,
    feeding.starving_loader,
    feeding.host_code,
    growing.changing_shapes,
    keeping.unused_graphs,
    keeping.leaks,
    gradients.unused_gradients,
    computing.few_blocks,
    computing.slow_matmuls,
    looping.items_one_by_one,
    batching.loops_within_a_step,
    repeating.same_results,
    repeating.new_models,
    computing.busiest_line,
    building.debug_build,
    building.fusion_off,
    building.no_compilation_cache,
    building.logging_on,
    building.lesser_device,
    from_timeline.timeline_findings,
    from_timeline.lone_compilation,
)
# Of a gain. The replay gives each thread a processor, so more than this takes enough of them.
_MOST_FROM_OVERLAP = 0.25
# A finding that another tells with its cause.
_TOLD_BY = {
    "leak": {"kept_graph", "needless_autodiff"},
    "allocating": {"leak", "kept_graph", "needless_autodiff"},
    "recompiling": {"growth", "changing_shapes"},
    "late_compilation": {"growth", "changing_shapes"},
}


def explain(
    account: Account,
    timeline: DeviceTimeline,
    circumstances: Circumstances,
    questions: Sequence[Question] = (),
) -> Explanation:
    recorded = account.steps and graph_of(account.lane.whole, account.steps, account.lane.place)
    recorded = recorded if isinstance(recorded, Graph) and recorded.measured_ns else None
    graph = recorded and recorded.without_recording()
    case = Case(account, timeline, graph, circumstances)
    is_trusted = bool(recorded and recorded.is_trusted)
    suspects = _without_echoes([one for finder in _FINDERS for one in finder(case)])
    weighed = list(_ranked(suspects, case, is_trusted))
    ranked = tuple(one.finding for one in weighed)
    changes = [change_for(question, case) if graph else None for question in questions]

    def as_a_step(one: Graph | None) -> int | None:
        return round(case.step_ns * one.unchanged_ns / one.measured_ns) if one else None

    return Explanation(
        bound=timeline.verdict.bound,
        thread=host_time(recorded).bound if recorded and is_trusted and case.hooks else None,
        verdict=timeline.verdict.text,
        steps=timeline.steps.steady,
        step_ns=case.step_ns,
        replay_ns=as_a_step(recorded),
        alone_ns=as_a_step(graph),
        account=timeline.account,
        findings=ranked[:MOST_FINDINGS],
        omitted=len(ranked[MOST_FINDINGS:]),
        what_if=tuple(
            WhatIf(*question, graph.gain_ns(change) if graph and change and is_trusted else None)
            for question, change in zip(questions, changes, strict=True)
        ),
        heaviest=_heaviest(case),
        notes=tuple(_doubts(case, recorded, weighed[:MOST_FINDINGS])),
    )


def _without_echoes(suspects: list[Suspect]) -> list[Suspect]:
    kinds = {one.kind for one in suspects}
    growing_kinds = ("growth", "leak", "kept_graph", "needless_autodiff")
    has_growing_line = any(one.kind in growing_kinds and one.line for one in suspects)
    stalling = ("loader", "host_code", "large_read_back")
    named_stall = max((one.lost_ns for one in suspects if one.kind in stalling), default=0)
    uploading = {one.line for one in suspects if one.kind == "recurring_upload"}
    return [
        one
        for one in suspects
        if not _TOLD_BY.get(one.kind, set()) & kinds
        and not (one.kind in ("host_code", "loader") and one.line in uploading)
        and not (one.kind == "growth" and has_growing_line and not one.line)
        and not (one.kind in ("periodic_stall", "stalls") and one.lost_ns < 2 * named_stall)
    ]


class _Weighed(NamedTuple):
    rank: tuple[bool, float, float]
    suspect: Suspect
    finding: Finding
    lacks_processors: bool


def _ranked(suspects: Iterable[Suspect], case: Case, is_trusted: bool) -> Iterator[_Weighed]:
    """Best first, without those at a better one's line or about the time that it saves."""
    weighed = filter(None, (_weighed(one, case, is_trusted) for one in suspects))
    places: set[Line | None] = set()
    is_told: NDArray[np.bool_] = np.zeros(1, np.bool_)
    for one in sorted(weighed, key=lambda one: one.rank, reverse=True):
        suspect, finding = one.suspect, one.finding
        is_echo = finding.place in places and finding.place is not None
        if suspect.change and case.graph:
            savings = case.savings(suspect.change)
            is_echo |= 2 * (savings * is_told).sum() > savings.sum()
            if not is_echo and not suspect.is_general and not suspect.is_urgent:
                is_told = is_told | (savings > 0)
        if suspect.is_urgent or not is_echo:
            places |= {None if suspect.is_urgent else finding.place}
            yield one


def _weighed(one: Suspect, case: Case, is_trusted: bool) -> _Weighed | None:
    """None if it is not worth a change."""
    replayed = case.graph.gain_ns(one.change) if one.change and case.graph else None
    if lacks_processors := case.is_crowded and _needs_overlap(one, case, replayed or 0):
        one = one._replace(is_predictable=False)
    gain, lost = one.gain_ns, min(one.lost_ns, case.step_ns)
    most: float
    if replayed is not None:
        # Even a replay that is off tells what the device hides.
        most = max(replayed, 0)
        gain = most if one.is_predictable and is_trusted else gain
        worth = most if one.is_predictable else _WORTH_OF_A_STAKE * most
        lost = lost if gain is not None else min(lost, most)
    else:
        most = gain or lost
        worth = gain or _WORTH_OF_A_STAKE * lost
        gain = gain if is_trusted else None
    # What costs no time in a step, such as a slow start, is told last.
    if most < WORTH_ADVICE * case.step_ns and not one.is_urgent and (one.lost_ns or one.change):
        return None
    line = one.line
    text = case.text_of(line) if line else None
    finding = Finding(
        kind=one.kind,
        place=line.place if line else None,
        text=text.strip() if text else None,
        stack=plain_stack(one.stack),
        evidence=one.evidence,
        fix=one.fix,
        lost_ns=round(lost),
        gain_ns=None if gain is None else round(min(gain, case.step_ns)),
    )
    capped = min(worth / 4, _GENERAL_WORTH * case.step_ns) if one.is_general else worth
    return _Weighed((one.is_urgent, capped, worth), one, finding, lacks_processors)


def _needs_overlap(one: Suspect, case: Case, gain_ns: int) -> bool:
    """It gains by letting threads work side by side, and not by doing less."""
    if one.kind in ("read_back", "sync", "loader"):
        return True
    if not one.change or not case.graph or not np.any(one.change.dropped):
        return False
    waiting_still = case.graph.gain_ns(one.change._replace(dropped=False))
    return waiting_still < (1 - _MOST_FROM_OVERLAP) * gain_ns


def _heaviest(case: Case) -> tuple[Heavy, ...]:
    if case.steady and case.shares:
        part = Part(case.steady, case.timeline.steps.steady or None, case.step_ns)
        view = (
            "module"
            if any(f.module for s in case.shares if s.origin for f in s.origin.stack)
            else "line"
        )
        rows = layers_of([part], view, case.circumstances.peak_gflops).rows  # type: ignore[arg-type]
        return tuple(Heavy(r.name, r.place, r.device_ns, r.peak_share) for r in rows[:_MOST_HEAVY])
    trace, time = case.account.lane.trace, case.account.steady_time
    own = trace.only(time.hold(trace.starts_ns))
    names, ids = np.unique([name.identity.function for name in trace.variants], return_inverse=True)
    times = np.bincount(ids[own.variant_ids], np.maximum(own.durations_ns, 0), len(names))
    return tuple(
        Heavy(str(names[at]), None, round(times[at] / case.step_count), None)
        for at in np.argsort(-times, kind="stable")[:_MOST_HEAVY].tolist()
        if times[at]
    )


def _share_between_steps(case: Case) -> float:
    steps = case.account.steps
    if not steps or not steps.spans or steps.are_requests:
        return 0
    starts, ends = (times[steps.settled :] for times in steps.spans)
    return float(1 - (ends - starts).sum() / max(ends[-1] - starts[0], 1))


def _doubts(case: Case, graph: Graph | None, shown: Sequence[_Weighed]) -> Iterator[str]:
    if any(one.lacks_processors for one in shown):
        yield (
            f"with {counted(case.circumstances.processors or 0, 'processor')}, the threads cannot "
            f"all run at once, so waiting less may even lose time; {MEASURE}"
        )
    if (share := _share_between_steps(case)) > _MOST_BETWEEN_STEPS:
        yield (
            f"{share:.0%} of the time lies between the steps, and is not explained; if they are "
            "an inner loop's, choose the outer one with --step-at or --steps"
        )
    if not case.account.steps:
        yield "the run has no steps, so nothing was replayed"
    elif not graph:
        yield "no gain is predicted, as the recording does not say what each thread did"
    elif not graph.is_trusted:
        yield (
            f"an unchanged replay gives {format_duration(graph.unchanged_ns)} for a step of "
            f"{format_duration(graph.measured_ns)}, so it predicts no gain: something that was not "
            "recorded holds the step up"
        )
