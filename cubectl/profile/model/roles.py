"""Tells the program's launches from those that CubeCL makes for itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.identity import EntryPoint, hash_of, is_calibration
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.trace import HostWork, Trace

L = TypeVar("L", bound=Launches)

_TRIAL_REACH = 64
_LEAST_RECURRENCES = 3
_NEARLY_ALL = 0.8
_TRIALS, _SAMPLES = 13, 10


@lru_cache(maxsize=1)  # Repeats mostly have the same variants.
def _roles_of(variants: tuple[KernelName, ...]) -> list[Role]:
    return [Role.CALIBRATION if is_calibration(name) else Role.PROGRAM for name in variants]


def roles_by_name(
    variants: Sequence[KernelName], variant_ids: NDArray[np.int32]
) -> NDArray[np.int8] | None:
    roles = _roles_of(tuple(variants))
    return np.array(roles, np.int8)[variant_ids] if any(roles) else None


def with_trials(launches: L, is_trial: NDArray[np.bool_]) -> L:
    if not is_trial.any():
        return launches
    roles = np.zeros(len(is_trial), np.int8) if launches.roles is None else launches.roles.copy()
    roles[is_trial & (roles == Role.PROGRAM)] = Role.TRIAL
    return replace(launches, roles=roles)


def _trials_among_timed(trace: Trace, is_timed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Autotune's trials, among the launches that the program itself timed.

    The tuner warms each candidate up and samples it, goes on with the winner, and tunes a shape
    once. Timed launches that lack any of this are the program's own benchmark.
    """
    ids, is_trial = trace.variant_ids, np.zeros_like(is_timed)
    timed = np.flatnonzero(is_timed)
    bursts: list[list[int]] = []
    for run in np.split(timed, np.flatnonzero(np.diff(timed) > 1) + 1):
        first, at = int(run[0]), int(run[0])
        candidates = set(ids[timed[np.searchsorted(timed, first) :][:_TRIAL_REACH]].tolist())
        earliest = max(first - _TRIAL_REACH, bursts[-1][1] if bursts else 0)
        while at > earliest and ids[at - 1] in candidates:
            at -= 1
        if bursts and at == bursts[-1][1]:
            bursts[-1][1] = int(run[-1]) + 1
        else:
            bursts.append([at, int(run[-1]) + 1])
    shapes = [np.unique(trace.setup_ids[start:stop]).tobytes() for start, stop in bursts]
    recurrences = Counter(shapes)
    for (start, stop), shape in zip(bursts, shapes, strict=True):
        has_winner = np.isin(ids[stop : stop + _TRIAL_REACH], ids[start:stop]).any()
        is_sampled = (np.unique(ids[start:stop], return_counts=True)[1] > 1).mean() > _NEARLY_ALL
        is_trial[start:stop] = is_sampled and has_winner and recurrences[shape] < _LEAST_RECURRENCES
    return is_trial


def _trials_between_waits(
    variant_ids: NDArray[np.int32], starts: Integers, waits: Integers
) -> NDArray[np.bool_]:
    """Up to 0.10 on CUDA and HIP, the host's clock times a candidate: 3 launches, then 10 that
    it waits for. The winner's first real launch may follow at once."""
    is_trial = np.zeros(len(variant_ids), np.bool_)
    bounds = np.flatnonzero(np.diff(variant_ids, prepend=-1, append=-1))
    lengths = np.diff(bounds)
    for first in bounds[:-1][(lengths == _TRIALS) | (lengths == _TRIALS + 1)].tolist():
        samples = starts[first + _TRIALS - _SAMPLES : first + _TRIALS]
        is_trial[first : first + _TRIALS] = np.diff(np.searchsorted(waits, samples)).all()
    return is_trial


def with_device_trials(
    trace: Trace, entry_points: list[EntryPoint], is_timed: NDArray[np.bool_]
) -> Trace:
    """Other programs than CubeCL time their launches too, but not to choose among them."""
    pairs = zip(trace.variants, entry_points, strict=True)
    is_cubecl = np.array([name.logged != entry_point.name for name, entry_point in pairs], np.bool_)
    ids = trace.variant_ids
    if is_timed.any():
        is_timed = is_timed & is_cubecl[ids]
        return with_trials(trace, _trials_among_timed(trace, is_timed)) if is_timed.any() else trace
    is_old = is_cubecl.any() and not any(hash_of(one.name) for one in entry_points)
    if trace.timer != "vulkan" and is_old:
        waits = np.sort(trace.host["end"][trace.host["kind"] == HostWork.WAITING])
        return with_trials(trace, _trials_between_waits(ids, trace.starts_ns, waits))
    return trace


def with_wgpu_checks(trace: Trace, is_indirect: NDArray[np.bool_]) -> Trace:
    """wgpu checks an indirect dispatch with one invocation of `main`, just before it.
    `is_indirect` is for each setup."""
    if trace.timer != "vulkan" or not is_indirect.any():
        return trace
    is_main = np.array([name.kernel == "main" for name in trace.variants]).take(trace.variant_ids)
    is_single = (trace.setups["grid"] == 1).all(axis=1) & (trace.setups["block"] <= 1).all(axis=1)
    is_check = is_main & is_single.take(trace.setup_ids)
    is_check &= np.append(is_indirect.take(trace.setup_ids[1:]), False)
    roles = np.where(is_check, Role.RUNTIME, Role.PROGRAM if trace.roles is None else trace.roles)
    return replace(trace, roles=roles.astype(np.int8))
