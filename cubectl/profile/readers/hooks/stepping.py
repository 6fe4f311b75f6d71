"""Gives each launch the step that the optimizer, or else the loop around the model, puts it in."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Cause, Origin, Stack, main_origin, own_part
from cubectl.profile.model.pipeline import Doing, Hooks
from cubectl.profile.model.trace import Table

_FOLLOWS, _IS_APART, _HAS_OWN_TIME = range(3)
_FEWEST_TURNS = 4
_NEARLY_ALL = 0.9
# Lines that do little, and only once in so many turns of an inner loop, report on that loop.
_SLIGHT_SHARE, _LOGGING_PERIOD = 0.05, 10


def ends_of_steps(
    hooks: Hooks, is_own: NDArray[np.bool_], cause: Callable[[int], Cause]
) -> Integers:
    """On the clock of the program's threads. `is_own` marks the threads of one process."""
    calls = hooks.doing(Doing.OPTIMIZER)
    if len(calls := calls[is_own[calls["thread"]]]):
        return _optimizer_ends(calls, cause)
    launches = hooks.launches[["asked", "asker", "cause"]]
    counts = np.bincount(launches["asker"], minlength=len(is_own)) * is_own
    if counts.max() < _NEARLY_ALL * counts.sum() or not counts.any():
        return np.empty(0, np.int64)  # A server's requests overlap.
    is_main = launches["asker"] == counts.argmax()
    transfers = hooks.doing(Doing.UPLOAD, Doing.READ, Doing.SYNC)
    transfers = transfers[transfers["thread"] == counts.argmax()]
    times = np.append(launches["asked"][is_main], transfers["start"])
    order = np.argsort(times, kind="stable")
    causes = np.append(launches["cause"][is_main], transfers["cause"])
    inputs = transfers["cause"][transfers["doing"] == Doing.UPLOAD]
    return _loop_ends(times[order], causes[order], inputs, cause)


def _optimizer_ends(calls: Table, cause: Callable[[int], Cause]) -> Integers:
    """Of several optimizers, as in a GAN, the rarest ends the step, and of those the later."""
    by_caller: dict[object, list[int]] = {}
    for number, end in calls[["cause", "end"]].tolist():
        origin = main_origin(cause(number))
        caller = own_part(origin.stack) if origin else ()
        by_caller.setdefault(caller, []).append(end)
    if not (repeated := [ends for ends in by_caller.values() if len(ends) > 1]):
        return np.empty(0, np.int64)
    # A run can stop between two optimizers of one step.
    rarest = [ends for ends in repeated if len(ends) <= min(map(len, repeated)) + 1]
    return np.sort(max(rarest, key=min))


def _loop_ends(
    times: Integers, cause_ids: Integers, uploading: Integers, cause: Callable[[int], Cause]
) -> Integers:
    """Without an optimizer: the turns of the outermost loop of the user's, if each calls the model
    once. The events are one thread's launches and transfers, in order. Empty if that is unclear."""
    numbers, ids = np.unique(cause_ids, return_inverse=True)
    paths = [_callers(main_origin(cause(number))) for number in numbers.tolist()]
    weights, is_open = np.bincount(ids), np.array([bool(path) for path in paths])
    for depth in range(max(map(len, paths), default=0)):
        lines = np.array([p[depth].line or 0 if len(p) > depth else 0 for p in paths]) * is_open
        if not (heaviest := int(np.bincount(lines, weights * (lines > 0)).argmax())):
            break
        is_here = lines[ids] > 0
        sequence, moments = lines[ids][is_here], times[is_here]
        enters = np.append(True, sequence[1:] != sequence[:-1])
        turns = np.bincount(sequence[enters])
        if turns[heaviest] < _FEWEST_TURNS:
            is_open &= lines == heaviest
            continue
        if not any(frame.module for path in paths for frame in path):
            repeats = np.median(weights[lines == heaviest])
            fed = lines[np.isin(numbers, uploading)]
            return _plain_loop_ends(sequence, moments, heaviest, repeats, fed)
        is_modules = [any(frame.module for frame in path[depth + 1 :]) for path in paths]
        models = np.unique(lines[np.array(is_modules) & (lines > 0)])
        keeps_pace = np.abs(turns - turns[heaviest]) <= 1
        is_in_module = paths[int((lines == heaviest).argmax())][depth].module
        if (
            is_in_module
            or heaviest not in models
            or not all(keeps_pace[models] | (turns[models] == 1))
        ):
            break
        begins = moments[enters & (sequence == keeps_pace.argmax())]
        return np.append(begins[1:] - 1, moments[keeps_pace[sequence]][-1])
    return np.empty(0, np.int64)


def _plain_loop_ends(
    lines: Integers, moments: Integers, heaviest: int, repeats: float, fed: Integers
) -> Integers:
    """Of a program without a model, such as a simulation: the turns of its rarest lines. Each call
    within the `heaviest` line is made `repeats` times in all. The `fed` lines upload."""
    enters = np.append(True, lines[1:] != lines[:-1])
    turns = np.bincount(lines[enters])
    count = turns[turns >= _FEWEST_TURNS].min()
    keeps_pace = np.abs(turns - count) <= 1
    paced = np.flatnonzero(keeps_pace)
    is_slight = (keeps_pace[lines] & (lines != heaviest)).mean() < _SLIGHT_SHARE
    takes_input = np.isin(paced[paced != heaviest], fed).any()
    if repeats >= _LOGGING_PERIOD * count and is_slight and not takes_input:
        return np.empty(0, np.int64)
    if paced[0] <= heaviest:
        begins = moments[enters & (lines == paced[0])][1:]
    else:
        begins = moments[1:][enters[1:] & (lines[:-1] == paced[-1])]
    last = moments[keeps_pace[lines]][-1]
    return np.append(begins[begins <= last] - 1, last)


def _callers(origin: Origin | None) -> Stack:
    """Empty for the backward pass, whose stacks do not say where the loop is."""
    if not origin or origin.phase == "backward":
        return ()
    return tuple(frame for frame in reversed(origin.stack) if frame.is_own or frame.module)


def steps_of(
    ends: Integers, asked: Integers, cause_ids: NDArray[np.int32], cause: Callable[[int], Cause]
) -> NDArray[np.int32]:
    """For launches in the order in which they ran. A loader works ahead, so its launches, and
    those of metrics, go with the model's next."""
    used = np.flatnonzero(np.bincount(cause_ids))
    kinds = np.zeros(used[-1] + 1, np.int8)
    for number in used.tolist():
        if (origin := main_origin(cause(number))) and origin.phase not in ("data", "other"):
            kinds[number] = _IS_APART if origin.is_validation else _HAS_OWN_TIME
    kinds = kinds[cause_ids]
    steps = np.searchsorted(ends, asked).astype(np.int32)
    steps[(steps == len(ends)) | (kinds == _IS_APART)] = -1
    leaders = np.where(kinds == _FOLLOWS, len(steps), np.arange(len(steps), dtype=np.int32))
    following = np.minimum.accumulate(leaders[::-1])[::-1]
    return np.append(steps, np.int32(-1))[following]
