"""Finds the steps of a run, with no markers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubectl.errors import InputError, NotFoundError
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.names import base_name, is_wanted
from cubectl.profile.model.trace import CopyKind, HostWork, Trace
from cubectl.profile.steps.cutting import GapsBefore, cut_steps
from cubectl.profile.steps.repetition import Ids, contents, find_anchor, most_common

Place = tuple[int, int]
"""A process and a device."""

NO_STEPS = "the launches do not repeat, so there are no steps"
NO_STEPS_FIX = "record four steps or more, or name the kernel that begins one with --step-at"
_FEWEST_STEPS = 3


@dataclass(frozen=True, eq=False)
class Steps:
    """Of one process on one device. What lies between two steps, as an evaluation, is in none."""

    members: Integers
    """The indexes of the program's launches there."""
    first: Integers
    """For each step, where it begins in `members`."""
    stop: Integers
    steady: NDArray[np.bool_]
    """The steps after start-up that launch the usual kernels."""
    settled: int
    """The first step after start-up."""

    def __len__(self) -> int:
        return len(self.first)

    @property
    def starts(self) -> Integers:
        """The index of each step's first launch."""
        return self.members[self.first]

    @property
    def ends(self) -> Integers:
        return self.members[self.stop - 1] + 1

    @property
    def launches(self) -> int:
        """In a steady step."""
        return int(np.median((self.stop - self.first)[self.steady]))

    def numbers(self, count: int) -> Ids:
        """For each of the run's `count` launches, its step from 1, or 0."""
        marks = np.zeros(len(self.members) + 1, np.int32)
        marks[self.first] += np.arange(1, len(self) + 1, dtype=np.int32)
        marks[self.stop] -= np.arange(1, len(self) + 1, dtype=np.int32)
        numbers = np.zeros(count, np.int32)
        numbers[self.members] = np.cumsum(marks[:-1], dtype=np.int32)
        return numbers


def places_of(trace: Trace) -> list[Place]:
    """The one with the most kernel time first."""
    by_setup = np.bincount(trace.setup_ids, np.maximum(trace.durations_ns, 1), len(trace.setups))
    times: dict[Place, float] = {}
    for place, time in zip(trace.setups[["process", "device"]].tolist(), by_setup, strict=True):
        times[place] = times.get(place, 0) + time
    for place in np.unique(trace.copies[["process", "device"]]).tolist():
        times.setdefault(place, 0)
    return sorted(times, key=lambda place: (-times[place], place))


def is_at(table: NDArray[np.void], place: Place) -> NDArray[np.bool_]:
    is_there: NDArray[np.bool_] = (table["process"] == place[0]) & (table["device"] == place[1])
    return is_there


def find_steps(
    launches: Launches, step_at: str | None = None, place: Place | None = None
) -> Steps | None:
    """By default where the most kernel time is. `step_at` is a pattern, as for --match."""
    is_member = launches.has_role(Role.PROGRAM)
    if isinstance(launches, Trace) and not launches.is_empty:
        place = place or places_of(launches)[0]
        is_member &= is_at(launches.setups, place).take(launches.setup_ids)
    members = np.flatnonzero(is_member)
    variants = launches.variant_ids[is_member]
    numbers: dict[str, int] = {}
    by_variant = [numbers.setdefault(base_name(n.kernel), len(numbers)) for n in launches.variants]
    kernels = np.array(by_variant, np.int32).take(variants)
    if step_at:
        first = np.flatnonzero(_matching(launches, step_at).take(variants))
        stop = np.append(first[1:], len(members))
    elif len(members) and (
        anchor := find_anchor(variants, kernels, _host_syncs(launches, members, place))
    ):
        gaps = GapsBefore(launches, members) if isinstance(launches, Trace) else None
        first, stop = cut_steps(anchor, kernels, gaps)
        # The first step may differ, so of three the other two are all the evidence.
        if len(first) < _FEWEST_STEPS + (len(set((stop - first)[1:3])) > 1):
            return None
    else:
        return None
    if not len(first):
        return None
    settled = _settled(launches, members, variants, first)
    steady = np.arange(len(first)) >= settled
    is_usual = most_common(contents(kernels, first[settled:], stop[settled:]))
    if 2 * is_usual.sum() > len(is_usual):
        steady[settled:] = is_usual
    return Steps(members, first, stop, steady, settled)


def _matching(launches: Launches, pattern: str) -> NDArray[np.bool_]:
    names = launches.variants
    wanted = [
        is_wanted(n.kernel, [pattern]) or is_wanted(n.variant, [pattern], n.ops) for n in names
    ]
    if not any(wanted):
        fix = "`cubectl profile summary --group-by variant` lists the names"
        raise NotFoundError(f"no kernel matches --step-at {pattern}", path=launches.name, fix=fix)
    return np.array(wanted)


def _host_syncs(launches: Launches, members: Integers, place: Place | None) -> Integers:
    if not isinstance(launches, Trace) or place is None:
        return members[:0]
    copies, host = launches.copies[is_at(launches.copies, place)], launches.host
    waited = host["end"][(host["process"] == place[0]) & (host["kind"] == HostWork.WAITING)]
    moments = np.concatenate([copies["start"][copies["kind"] == CopyKind.TO_HOST], waited])
    if len(moments) < 3:
        # Uploads say less, since a runtime makes some of its own.
        moments = copies["start"][copies["kind"] == CopyKind.TO_DEVICE]
    after = np.searchsorted(launches.starts_ns, moments)
    return np.unique(np.searchsorted(members, after))


def _settled(launches: Launches, members: Integers, variants: Ids, first: Integers) -> int:
    """Start-up lasts while steps bring new kernels or trials. If all do, it is the first step."""
    firsts = np.full(len(launches.variants), len(members))
    firsts[variants[::-1]] = np.arange(len(members))[::-1]
    trials = np.flatnonzero(launches.has_role(Role.TRIAL, Role.CALIBRATION))
    novelties = np.concatenate([firsts[firsts < len(members)], np.searchsorted(members, trials)])
    has_news = np.zeros(len(first) + 1, np.bool_)
    has_news[np.maximum(np.searchsorted(first, novelties, side="right") - 1, 0)] = True
    quiet = int(has_news.argmin())
    return quiet if 2 * quiet <= len(first) else min(1, len(first) - 1)


def steady_part(launches: Launches, step_at: str | None) -> tuple[Launches, int]:
    """The launches of the steady steps, and how many steps those are."""
    if not (found := _steps_everywhere(launches, step_at)):
        raise InputError(NO_STEPS, path=launches.name, fix=NO_STEPS_FIX)
    # Other devices' launches are added only where they keep pace.
    count, is_kept = int(found[0].steady.sum()), np.zeros(len(launches.variant_ids), np.bool_)
    for steps in found:
        if steps.steady.sum() == count:
            is_kept |= np.append(False, steps.steady).take(steps.numbers(len(is_kept)))
    columns = ["variant_ids", "durations_ns"]
    columns += ["starts_ns", "setup_ids"] if isinstance(launches, Trace) else []
    kept: dict[str, Any] = {column: getattr(launches, column)[is_kept] for column in columns}
    kept |= {} if isinstance(launches, Trace) else {"table_only": {}}
    return replace(launches, roles=None, **kept), count


def step_numbers(launches: Launches, step_at: str | None) -> Ids:
    """For each launch, its step on its own device from 1, or 0."""
    numbers = np.zeros(len(launches.variant_ids), np.int32)
    for steps in _steps_everywhere(launches, step_at):
        numbers += steps.numbers(len(numbers))
    return numbers


def _steps_everywhere(launches: Launches, step_at: str | None) -> list[Steps]:
    places: list[Any] = places_of(launches) if isinstance(launches, Trace) else [None]
    return [steps for place in places if (steps := find_steps(launches, step_at, place))]
