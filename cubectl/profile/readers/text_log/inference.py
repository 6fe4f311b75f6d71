"""What a log does not mark: where a run begins, and which launches are autotune's trials."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.identity import Known
from cubectl.profile.model.launches import Integers

Ids = NDArray[np.int32]

_COLD_NS = 10_000_000  # No compilation is quicker.
_COLD_FACTOR = 10
_OPENING = 64
_SHORTEST_RUN = 8
_MOST_LAUNCHES = 13  # Of a candidate: CubeCL warms it up, and takes at most 10 samples.
_MOST_CANDIDATES = 32
_LONGEST_CANDIDATE = 3
_TRIAL_REACH = 4096


def find_restarts(
    ids: Ids, durations: Integers, compiled: Sequence[Known | None], compiled_at: Integers
) -> tuple[tuple[int, ...], Integers]:
    """Where later runs begin in a file that was appended to, and their cold launches."""
    none = np.empty(0, np.int64)
    if any(known and known.path for known in compiled):
        return _by_compilations(compiled, compiled_at, len(ids)), none
    opening = slice(_OPENING)
    _, firsts = np.unique(ids[opening], return_index=True)
    firsts = np.sort(firsts[durations[firsts] >= _COLD_NS])
    cold = [at for at in firsts.tolist() if _is_cold(ids, durations, at)]
    # One slow kernel could as well have met a large input again.
    if len(cold) < 2:
        return (), none
    starts = np.flatnonzero(ids[: len(ids) - cold[-1]] == ids[0])[1:]
    for at in cold:
        again = durations[starts + at]
        is_alike = (again > durations[at] // 3) & (again < durations[at] * 3)
        starts = starts[(ids[starts + at] == ids[at]) & is_alike]
    if np.diff([0, *starts, len(ids)]).min() < max(_SHORTEST_RUN, 4 * len(cold)):
        return (), none
    return tuple(starts.tolist()), (starts[:, None] + cold).ravel()


def _is_cold(ids: Ids, durations: Integers, at: int) -> bool:
    near = slice(_TRIAL_REACH)
    return bool(durations[at] > _COLD_FACTOR * np.median(durations[near][ids[near] == ids[at]]))


def _by_compilations(
    compiled: Sequence[Known | None], positions: Integers, launches: int
) -> tuple[int, ...]:
    """A run compiles its first kernel once, and then the same others. A second device in the
    same run does so too, but in between."""
    labels = [known and known.label for known in compiled]
    if len(set(labels)) < 2:
        return ()  # Up to 0.10, these could be variants of one kernel.
    period = next((n for n in range(2, len(labels)) if labels[n : n + 2] == labels[:2]), 0)
    if not period or compiled[period:] != compiled[:-period] or len(labels) % period:
        return ()
    starts = positions[period::period].tolist()
    sizes = np.diff([0, *starts, launches])
    return tuple(starts) if 2 * sizes.min() > sizes.max() else ()


def find_trials(ids: Ids, decisions: Integers) -> NDArray[np.bool_]:
    """The launches before each decision in which a few variants are tried over and over."""
    is_trial = np.zeros(len(ids), np.bool_)
    for previous, end in pairwise([0, *decisions.tolist()]):
        start = max(previous, end - _TRIAL_REACH)
        is_trial[end - _trial_count(ids[start:end]) : end] = True
    return is_trial


def _trial_count(before: Ids) -> int:
    """Going back from a decision. Candidates may take turns, but each is first launched twice in
    a row; a kernel of the program's loop is not."""
    backwards = before[::-1]
    is_repeated = np.zeros(len(before), np.bool_)
    for size in range(1, _LONGEST_CANDIDATE + 1):
        is_same = np.concatenate([[False], backwards[size:] == backwards[:-size], [False]])
        starts, stops = np.flatnonzero(np.diff(is_same)).reshape(-1, 2).T.tolist() or ([], [])
        # Up to 0.10, the variants of one kernel have one name.
        most = size * _MOST_LAUNCHES if size > 1 else _MOST_CANDIDATES * _MOST_LAUNCHES
        for start, stop in zip(starts, stops, strict=True):
            is_repeated[start : stop + size] |= size <= stop - start <= most
    tried: set[int] = set()
    doubtful: set[int] = set()
    length = 0
    for at, (variant, repeats) in enumerate(zip(backwards.tolist(), is_repeated, strict=True)):
        (tried if repeats else doubtful).add(variant)
        doubtful -= tried
        if repeats and not doubtful:
            length = at + 1
        elif len(doubtful) > _MOST_CANDIDATES:
            break
    return length
