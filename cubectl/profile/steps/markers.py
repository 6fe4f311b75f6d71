"""Steps that the program marked: by ranges, by its optimizer, or by the tables of its log."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import pieces
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.log import Log
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.spans import STEP_NAMES, Nest, without_numbers
from cubectl.profile.model.trace import HostWork, Table, Trace, spans
from cubectl.profile.steps.model import Cut, Ids
from cubectl.profile.steps.sequence import Sequence

_OPTIMIZER = re.compile(r"(?i)^(?:## )?optim(?:izer)?(?:[ ._:]+step(?:#.*)?)?(?: ##)?$")
_EVALUATION = re.compile(r"(?i)(?<![a-z])(?:valid(?:ation|ate)?|eval(?:uation)?)(?![a-z])")
_NO_STEP = re.compile(r"(?i)layer|block|epoch|forward|backward|warm|nccl|load")
_LAYER = re.compile(r"(?i)(?:layer|block)s?[ ._\[]?\d")
_FEWEST_REPEATS = 3
_NEARLY_ALL = 0.98
# The host's clock times a step while the device keeps up with it.
_LONGEST_BACKLOG = 0.2
_NEGLIGIBLE = 0.02


def marked_steps(sequence: Sequence, process: int | None) -> Cut | None:
    launches = sequence.launches
    if isinstance(launches, Log):
        return _between_tables(sequence, launches)
    assert isinstance(launches, Trace)
    if isinstance(launches, Attributed) and launches.step_ids is not None:
        numbers = launches.step_ids[sequence.members]
        if cut := _cut(sequence, numbers, np.zeros(numbers.max(initial=-1) + 1, np.bool_))[0]:
            return cut
    host = launches.host
    ranges = host[(host["process"] == process) & (host["kind"] == HostWork.RANGE)]
    return next(filter(None, _readings(sequence, launches, ranges)), None) if len(ranges) else None


def are_marked_as_layers(cut: Cut, sequence: Sequence) -> bool:
    """A step passes through the same layers as the one before, as `block.3` tells."""
    if not (trace := sequence.trace):
        return False
    ranges = trace.host[trace.host["kind"] == HostWork.RANGE]
    ranges = ranges[ranges["process"] == trace.setups["process"][trace.setup_ids[cut.members[0]]]]
    names, counts = np.unique(ranges["name"], return_counts=True)
    counts = counts[[bool(_LAYER.search(trace.span_names[name])) for name in names.tolist()]]
    return 2 * len(counts) >= len(cut) and bool(2 * counts.max() < len(cut))


def _between_tables(sequence: Sequence, log: Log) -> Cut | None:
    """CubeCL prints a table at each `sync()`."""
    after = np.array([table.position for table in log.tables], sequence.members.dtype)
    bounds = np.union1d(np.searchsorted(sequence.members, after), [0])
    if len(bounds) <= _FEWEST_REPEATS or 2 * bounds[-1] < len(sequence):
        return None
    return Cut(sequence.members, bounds[:-1], bounds[1:], "markers")


def _readings(sequence: Sequence, trace: Trace, ranges: Table) -> Iterator[Cut | None]:
    """The surest first."""
    numbers: dict[str, list[int]] = {}
    for number in np.unique(ranges["name"]).tolist():
        numbers.setdefault(without_numbers(trace.span_names[number]), []).append(number)
    by_name = {name: ranges[np.isin(ranges["name"], own)] for name, own in numbers.items()}
    apart = [rows for name, rows in by_name.items() if _EVALUATION.search(name)]
    evaluations = Intervals.union(spans(ranges[:0]), *map(spans, apart))
    named = {name: rows for name, rows in by_name.items() if not _EVALUATION.search(name)}
    for pattern in STEP_NAMES:
        fitting = (rows for name, rows in named.items() if pattern.search(name))
        cuts = [_within(sequence, trace, rows, evaluations) for rows in fitting]
        # `train_step` may lie within `iteration`, which then holds more.
        yield max(filter(None, cuts), key=lambda cut: (cut.sizes.sum(), len(cut)), default=None)
    updates = [rows for name, rows in named.items() if _OPTIMIZER.match(name)]
    if updates:
        last = max(updates, key=lambda rows: (-len(rows), rows["end"].max()))
        yield _up_to(sequence, trace, np.unique(last["end"]), evaluations)
    for name, rows in sorted(named.items(), key=lambda pair: len(pair[1])):
        if len(rows) >= _FEWEST_REPEATS and not _NO_STEP.search(name):
            cut = _within(sequence, trace, rows, evaluations)
            yield cut if cut and cut.sizes.sum() >= _NEARLY_ALL * len(sequence) else None


def _within(sequence: Sequence, trace: Trace, rows: Table, evaluations: Intervals) -> Cut | None:
    """A launch belongs to the range that holds its call, on whichever thread that was made."""
    threads = np.unique(rows["thread"]).tolist()
    rows = np.concatenate([Nest(rows[rows["thread"] == one]).outermost().rows for one in threads])
    rows = rows[np.argsort(rows["start"], kind="stable")]
    starts, ends = spans(rows)
    if 2 * len(kept := np.flatnonzero(evaluations.within(starts, ends) < ends - starts)) > len(
        rows
    ):
        rows, starts, ends = rows[kept], starts[kept], ends[kept]
    are_requests = bool((starts[1:] < ends[:-1]).any()) and len(threads) > 1
    numbers = np.full(len(sequence), -1, np.int32)
    for piece in pieces(len(sequence)):
        members = sequence.members[piece]
        issued, issuers = trace.issued_ns(members), trace.setups["thread"][trace.setup_ids[members]]
        for thread in threads if are_requests else [None]:
            own = np.flatnonzero(rows["thread"] == thread) if are_requests else np.arange(len(rows))
            at = np.append(own, -1)[np.searchsorted(starts[own], issued, side="right") - 1]
            is_held = (at >= 0) & (issued < ends[at]) & ((issuers == thread) | (thread is None))
            numbers[piece][is_held] = at[is_held]
    lost = trace.lost["issued"][trace.lost["process"] == rows["process"][0]]
    has_lost = np.searchsorted(lost, ends) > np.searchsorted(lost, starts)
    cut, used = _cut(sequence, numbers, has_lost)
    if not cut.sizes.sum() or 2 * cut.sizes.sum() < _launches_from_first_to_last(numbers):
        return None
    starts, ends = starts[used], ends[used]
    if not are_requests:
        last = int(cut.members[cut.stop[-1] - 1])
        if trace.starts_ns[last] - ends[-1] > _LONGEST_BACKLOG * (ends[-1] - starts[0]):
            return cut
        # What the host does between two ranges, such as loading a batch, is the next step's.
        is_next = (cut.stop[:-1] == cut.first[1:]) & (np.diff(used) == 1)
        if (starts[1:] - ends[:-1])[is_next].sum() > _NEGLIGIBLE * (ends - starts).sum():
            starts = np.append(starts[0], np.where(is_next, ends[:-1], starts[1:]))
    return Cut(
        cut.members,
        cut.first,
        cut.stop,
        "markers",
        (starts, ends),
        rows["thread"][used] if are_requests else None,
    )


def _launches_from_first_to_last(numbers: Ids) -> int:
    """A single range must hold most of the run, or it marks some other thing."""
    is_held = numbers >= 0
    if numbers[is_held].min() == numbers.max():
        return len(numbers)
    return len(numbers) - int(is_held.argmax()) - int(is_held[::-1].argmax())


def _up_to(sequence: Sequence, trace: Trace, ends: Integers, evaluations: Intervals) -> Cut | None:
    """An optimizer's range ends a step."""
    numbers = np.empty(len(sequence), np.int32)
    for piece in pieces(len(sequence)):
        issued = trace.issued_ns(sequence.members[piece])
        at = np.searchsorted(ends, issued)
        numbers[piece] = np.where((at < len(ends)) & ~evaluations.hold(issued), at, -1)
    cut, _ = _cut(sequence, numbers, np.zeros(len(ends), np.bool_))
    return cut or None


def _cut(sequence: Sequence, numbers: Ids, has_lost: NDArray[np.bool_]) -> tuple[Cut, Integers]:
    """From each member's step, or -1; and which steps have launches. Members keep their order,
    but for those that a later step overtook."""
    is_held = numbers >= 0
    keys = np.where(is_held, 2 * numbers, 2 * np.maximum.accumulate(numbers) + 1)
    members = sequence.members
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, members = keys[order], members[order]
    wanted = 2 * np.arange(len(has_lost), dtype=keys.dtype)
    first, stop = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, side="right")
    used = np.flatnonzero((stop > first) | has_lost)
    return Cut(members, first[used], stop[used], "markers"), used
