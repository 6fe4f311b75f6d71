"""Bytes in use on the device by step, what holds them at the peak, and what piles up."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import (
    Attributed,
    Line,
    Origin,
    Stack,
    StackFrame,
    main_origin,
    own_part,
    plain_stack,
)
from cubectl.profile.model.trace import Table, Trace, spans
from cubectl.profile.origins.holdings import held_at, holdings_of, levels
from cubectl.profile.origins.naming import work_of
from cubectl.profile.steps.model import Steps

Kind = Literal["parameters", "gradients", "optimizer_state", "activations", "other"]
_BY_PHASE: dict[str, Kind] = {
    "backward": "gradients",
    "optimizer": "optimizer_state",
    "forward": "activations",
    "data": "activations",
}
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class StepMemory:
    step: int
    peak_bytes: int
    end_bytes: int


@dataclass(frozen=True)
class Split:
    parameters_bytes: int
    gradients_bytes: int
    """All that the backward pass made."""
    optimizer_state_bytes: int
    activations_bytes: int
    """All that the forward pass and the loaders made, such as a decoder's cache."""
    other_bytes: int
    """Made before the window opened, or by no phase."""


@dataclass(frozen=True)
class Holder:
    place: Line | None
    stack: tuple[StackFrame, ...]
    bytes: int
    buffers: int
    kind: Kind
    name: str


@dataclass(frozen=True)
class Leak:
    place: Line | None
    stack: tuple[StackFrame, ...]
    callers: tuple[Line, ...]
    """The user's lines on the stack, innermost first."""
    bytes_per_step: int
    buffers_per_step: float
    name: str


@dataclass(frozen=True)
class DeviceMemory:
    source: Literal["hooks", "driver"]
    """The hooks see the bytes in use in CubeCL's pools, and a driver only the pools' pages."""
    peak_bytes: int
    peak_step: int | None
    steps: tuple[StepMemory, ...]
    split: Split | None = None
    holders: tuple[Holder, ...] = ()
    leaks: tuple[Leak, ...] = ()
    tuning_peak_bytes: int | None = None
    """The peak with autotune's own buffers, where that is higher. All else leaves them out."""


def memory_of(trace: Trace, steps: Steps | None) -> DeviceMemory | None:
    """None if the trace has no allocations."""
    bounds = _bounds(trace, steps)
    holdings, with_tuning = None, 0
    if isinstance(trace, Attributed) and trace.hooks:
        holdings = holdings_of(trace.hooks.buffers, trace.cause)
        if len(holdings) and trace.hooks.tuning.total_ns:
            with_tuning, (starts, ends) = int(levels(holdings)[1].max()), spans(holdings)
            holdings = holdings[trace.hooks.tuning.within(starts, ends) < ends - starts]
    if holdings is not None and len(holdings):
        times, sums = levels(holdings)
    elif len(trace.memory):
        holdings, times, sums = None, trace.memory["time"], np.cumsum(trace.memory["bytes"])
    else:
        return None
    peak = len(sums) - 1 - int(sums[::-1].argmax())  # The latest, which a window knows best.
    in_step = int(np.searchsorted(bounds, times[peak], side="right"))
    peak_step = in_step if 0 < in_step < len(bounds) else None
    figures = int(sums[peak]), peak_step, _by_step(times, sums, bounds)
    if holdings is None:
        return DeviceMemory("driver", *figures)
    assert isinstance(trace, Attributed)
    holders = _holders(trace, held_at(holdings, int(times[peak])))
    sizes: Counter[str] = Counter()
    for holder in holders:
        sizes[f"{holder.kind}_bytes"] += holder.bytes
    split = Split(**{name: sizes[name] for name in Split.__annotations__})
    settled = bounds[max(steps.settled, 1) : -1] if steps else bounds
    leaks, higher = _leaks(trace, holdings, settled), with_tuning > figures[0]
    return DeviceMemory("hooks", *figures, split, holders, leaks, with_tuning if higher else None)


def _bounds(trace: Trace, steps: Steps | None) -> Integers:
    """When the device's thread began each step, and ended the last: it also allocates."""
    if steps is None:
        return np.empty(0, np.int64)
    launches = steps.members[np.append(steps.first, steps.stop[-1] - 1)]
    chosen = trace.only(launches)
    times = chosen.hook_column("start") if isinstance(chosen, Attributed) else chosen.issued_ns()
    return np.maximum.accumulate(times)


def _by_step(times: Integers, sums: Integers, bounds: Integers) -> tuple[StepMemory, ...]:
    sums, at = np.append(0, sums), np.searchsorted(times, bounds, side="right").tolist()
    return tuple(
        StepMemory(number, int(sums[first : last + 1].max()), int(sums[last]))
        for number, (first, last) in enumerate(pairwise(at), start=1)
    )


def _holders(trace: Attributed, held: Table) -> tuple[Holder, ...]:
    """One for each kind and stack of the user's, with the whole stack of its largest buffer."""
    groups: dict[tuple[Kind, Stack], list[tuple[int, Origin]]] = defaultdict(list)
    for size, cause, is_parameter in held[["bytes", "cause", "is_parameter"]].tolist():
        origin = main_origin(trace.cause(cause)) or Origin(())
        kind = _BY_PHASE.get(origin.phase, "other")
        groups["parameters" if is_parameter else kind, own_part(origin.stack)].append(
            (size, origin)
        )
    holders = []
    for (kind, _), buffers in groups.items():
        origin = max(buffers, key=lambda pair: pair[0])[1]
        size, stack = sum(size for size, _ in buffers), plain_stack(origin.stack)
        holders.append(Holder(origin.place, stack, size, len(buffers), kind, work_of(origin)))
    return tuple(sorted(holders, key=lambda holder: (-holder.bytes, str(holder.place))))


def _leaks(trace: Attributed, holdings: Table, bounds: Integers) -> tuple[Leak, ...]:
    """Stacks whose buffers of early and late steps are all still there when the last step begins.
    What is in flight varies, so those of the step before that one do not count."""
    if len(bounds) < _FEWEST_STEPS + 2:
        return ()
    kept, before = held_at(holdings, int(bounds[-1])), held_at(holdings, int(bounds[0]))
    growth = kept["bytes"].sum() - before["bytes"].sum()
    kept = kept[(kept["start"] >= bounds[0]) & (kept["start"] < bounds[-2])]
    made_in, steps = np.searchsorted(bounds, kept["start"], side="right") - 1, len(bounds) - 2
    groups: dict[Stack, list[tuple[int, int, Origin]]] = defaultdict(list)
    for (size, cause), step in zip(
        kept[["bytes", "cause"]].tolist(), made_in.tolist(), strict=True
    ):
        if origin := main_origin(trace.cause(cause)):
            groups[own_part(origin.stack)].append((size, step, origin))
    leaks = []
    for stack, buffers in groups.items():
        sizes, numbers, origins = zip(*buffers, strict=True)
        is_spread = len(set(numbers)) >= _FEWEST_STEPS and min(numbers) < steps / 2 <= max(numbers)
        # A long queue also holds buffers of many steps, but frees as much as it takes.
        if is_spread and 2 * growth >= sum(sizes):
            origin = origins[sizes.index(max(sizes))]
            callers = tuple(filter(None, (frame.place for frame in stack)))
            rates = round(sum(sizes) / steps), round(len(sizes) / steps, 2)
            frames = plain_stack(origin.stack)
            leaks.append(Leak(origin.place, frames, callers, *rates, work_of(origin)))
    return tuple(sorted(leaks, key=lambda leak: (-leak.bytes_per_step, str(leak.place))))
