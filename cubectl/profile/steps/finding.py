"""Finds the steps of a run from the best evidence: an option, markers, or else repetition."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError, NotFoundError
from cubectl.profile.model.columns import pieces
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.log import Log
from cubectl.profile.model.names import named_by
from cubectl.profile.model.trace import HostWork, Place, Trace
from cubectl.profile.steps.markers import are_marked_as_layers, marked_steps
from cubectl.profile.steps.model import AUTOMATIC, Cut, StepRule, Steps
from cubectl.profile.steps.sequence import Sequence
from cubectl.profile.steps.streams import repeated_steps

NO_STEPS = "the launches do not repeat, so there are no steps"
NO_STEPS_FIX = "record four steps or more, or name the kernel that begins one with --step-at"
SLOW_START = 1.5
"""A first step that takes so much longer than the others is start-up."""
# Beside one compilation, a few kernels may be loaded from the cache.
_LONE_SHARE = 0.9


def find_steps(
    launches: Launches, rule: StepRule = AUTOMATIC, place: Place | None = None
) -> Steps | None:
    """By default where the most kernel time is."""
    is_main = True
    if isinstance(launches, Trace) and not launches.is_empty:
        is_main, place = place in (None, launches.places[0]), place or launches.places[0]
    sequence, process = Sequence.of(launches, place), place[0] if place else None
    if rule.at:
        first = np.flatnonzero(_matching(launches, rule.at)[sequence.variants])
        cut = Cut(sequence.members, first, np.append(first, len(sequence))[1:], "option")
        return _completed(cut, sequence, process) if len(cut) else None
    if not len(sequence):
        return None
    if rule.total:
        counts = []
        for cut in _every_reading(sequence, process):
            if len(cut) == rule.total:
                return _completed(replace(cut, source="option"), sequence, process)
            counts.append(len(cut))
        if is_main:
            known = ", ".join(f"{count:,}" for count in sorted(set(counts) - {0}))
            problem = f"the launches cannot be read as {rule.total:,} steps"
            raise InputError(problem, path=launches.name, fix=f"take one of {known}, or --step-at")
    if marked := marked_steps(sequence, process):
        return _completed(marked, sequence, process)
    if not (found := repeated_steps(sequence)) or are_marked_as_layers(found.best, sequence):
        return None
    rivals = {len(cut): cut for cut in found.rivals if len(cut) != len(found.best)}
    alternatives = tuple(_completed(cut, sequence, process) for cut in rivals.values())
    return replace(_completed(found.best, sequence, process), alternatives=alternatives)


def _every_reading(sequence: Sequence, process: int | None) -> Iterator[Cut]:
    if marked := marked_steps(sequence, process):
        yield marked
    if found := repeated_steps(sequence):
        yield from (found.best, *found.rivals)
        yield from found.others()
    for bounds in (np.union1d(sequence.read_backs, [0]), np.array([0, len(sequence)])):
        yield Cut(sequence.members, bounds[:-1], bounds[1:])


def _matching(launches: Launches, pattern: str) -> Integers:
    wanted = named_by(pattern, launches.variants)
    if not any(wanted):
        fix = "`cubectl profile summary --group-by variant` lists the names"
        raise NotFoundError(f"no kernel matches --step-at {pattern}", path=launches.name, fix=fix)
    return np.array(wanted)


def _completed(cut: Cut, sequence: Sequence, process: int | None) -> Steps:
    if sequence.trace and not cut.spans:
        cut = replace(cut, spans=_on_the_device(cut, replace(sequence, members=cut.members)))
    novel = _steps_with_news(cut, sequence)
    settled = _settled(cut, novel, sequence.launches, process)
    steady = np.arange(len(cut)) >= settled
    if sequence.trace and cut.spans:
        # Burn's fusion may find one more plan at any time. Compiling it is late start-up.
        compiling = steady * _compiling_ns(cut, sequence.trace, process)
        is_lone = compiling.max() > _LONE_SHARE * compiling.sum()
        if is_lone and steady.sum() > 1 and compiling.argmax() in novel:
            steady[compiling.argmax()] = False
        is_whole = steady & _have_all_records(cut, sequence.trace, process)
        steady = is_whole if is_whole.any() else steady & (cut.sizes > 0)
    shared = {field.name: getattr(cut, field.name) for field in fields(Cut)}
    outside = len(sequence) - int(cut.sizes.sum())
    return Steps(**shared, settled=settled, steady=steady, outside=outside)


def _on_the_device(cut: Cut, sequence: Sequence) -> tuple[Integers, Integers]:
    """A step begins when the work before it has ended, so it holds the wait for its own input."""
    assert sequence.trace
    ends = np.maximum.accumulate(sequence.finished_ns(cut.stop))
    starts = sequence.finished_ns(np.maximum(cut.first, 1))
    starts[cut.first == 0] = sequence.trace.starts_ns[cut.members[0]]
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    return np.minimum(starts, ends), ends


def _steps_with_news(cut: Cut, sequence: Sequence) -> Integers:
    """Those with a kernel's first launch, or with trials."""
    launches = sequence.launches
    firsts = np.full(len(launches.variants), len(launches.variant_ids))
    for piece in pieces(len(sequence)):
        is_new = (firsts == len(launches.variant_ids))[sequence.variants[piece]]
        np.minimum.at(firsts, sequence.variants[piece][is_new], sequence.members[piece][is_new])
    trials = firsts[:0]
    if launches.roles is not None:
        trials = np.flatnonzero(launches.has_role(Role.TRIAL, Role.CALIBRATION))
    novelties = np.concatenate([firsts[firsts < len(launches.variant_ids)], trials])
    if cut.are_requests and cut.spans and sequence.trace:
        # All that are in hand wait for a compilation.
        moments = np.sort(sequence.trace.issued_ns(novelties))
        return np.flatnonzero(np.diff(moments.searchsorted(cut.spans), axis=0)[0])
    begins = np.maximum.accumulate(cut.members[np.minimum(cut.first, len(cut.members) - 1)])
    return np.maximum(np.searchsorted(begins, novelties, side="right") - 1, 0)


def _settled(cut: Cut, novel: Integers, launches: Launches, process: int | None) -> int:
    """Start-up lasts while steps bring news. If all do, it is the first step."""
    quiet = int(np.isin(np.arange(len(cut) + 1), novel).argmin())
    # Burn's fusion settles over a few steps, with quiet ones among them.
    if 4 * (last := int(novel.max(initial=-1)) + 1) <= len(cut):
        quiet = last
    settled = quiet if 2 * quiet <= len(cut) else min(1, len(cut) - 1)
    is_warm = isinstance(launches, Trace) and launches.is_window
    if cut.source != "markers" and not is_warm:
        return settled
    # A profiler's markers often begin after the warm-up, so being first proves nothing.
    # Neither does it in a window, whose first step may only be cut short.
    while settled > is_warm and not _is_cold(cut, settled - 1, launches, process):
        settled -= 1
    return settled


def _is_cold(cut: Cut, step: int, launches: Launches, process: int | None) -> bool:
    own = cut.launches_of(step)
    if isinstance(launches, Log):
        later = launches.durations_ns[cut.launches_of((step + 1 + len(cut)) // 2)]
        is_slow = launches.durations_ns[own].sum() > SLOW_START * later.sum()
        return bool(is_slow or np.isin(launches.after_compilation, own).any())
    assert isinstance(launches, Trace)
    assert cut.spans
    durations = cut.spans[1] - cut.spans[0]
    is_slow = durations[step] > SLOW_START * np.median(durations[step + 1 :])
    return bool(is_slow or _compiling_ns(cut, launches, process)[step])


def _compiling_ns(cut: Cut, trace: Trace, process: int | None) -> Integers:
    """By the step in which each compilation begins. One of no length counts too."""
    assert cut.spans
    host = trace.host
    own = host[(host["process"] == process) & (host["kind"] == HostWork.COMPILING)]
    so_far = np.append(0, np.cumsum(own["end"] - own["start"] + 1))
    before, after = so_far[np.searchsorted(own["start"], cut.spans)]
    return np.asarray(after - before)


def _have_all_records(cut: Cut, trace: Trace, process: int | None) -> NDArray[np.bool_]:
    assert cut.spans
    before, after = np.searchsorted(trace.moments_without_times(process), cut.spans)
    return np.asarray(before == after)
