"""Steps by repetition where a program has several streams: one leads, or all serve requests."""

from dataclasses import replace

import numpy as np

from cubectl.profile.model.columns import sums_by_id
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Attributed
from cubectl.profile.model.trace import NO_THREAD, CopyKind, Trace
from cubectl.profile.steps.by_origin import named_by_origin, requests_of, workers_of
from cubectl.profile.steps.cutting import Readings, readings_of
from cubectl.profile.steps.model import Cut
from cubectl.profile.steps.sequence import Sequence

_LEADING_SHARE = 2 / 3
_FEWEST_REQUESTS = 3
# Beside the busiest stream. A learner's metrics, on a stream of their own, take far less.
_LEAST_WORKER_SHARE = 0.05


def repeated_steps(sequence: Sequence) -> Readings | None:
    if isinstance(trace := sequence.trace, Attributed) and trace.hooks and trace.cause_ids.any():
        sequence = named_by_origin(sequence, trace)
        workers = {
            one.members[0]: (one, waits) for one, waits in workers_of(sequence, trace, trace.hooks)
        }
        serving = _serving(
            [one for one, waits in workers.values() if len(waits) >= _FEWEST_REQUESTS], trace
        )
        if requests := _joined(
            [requests_of(*workers[one.members[0]], trace.hooks) for one in serving]
        ):
            return Readings(requests, [], list)
    if not trace or len(np.unique(trace.setups["stream"])) < 2:
        return readings_of(sequence)
    streams, by_setup = np.unique(trace.setups["stream"], return_inverse=True)
    ids = by_setup.astype(np.min_scalar_type(len(streams)))[trace.setup_ids][sequence.members]
    if requests := _requests(sequence, trace, streams[np.unique(ids)]):
        return Readings(requests, [], list)
    counts = sums_by_id(ids, len(streams))
    if _LEADING_SHARE * len(sequence) <= counts.max() < len(sequence):
        leader = sequence.on_stream(int(streams[counts.argmax()]))
        if found := readings_of(leader):
            return Readings(
                _with_other_streams(found.best, sequence),
                [_with_other_streams(cut, sequence) for cut in found.rivals],
                lambda: [_with_other_streams(cut, sequence) for cut in found.others()],
            )
    return readings_of(sequence)


def _with_other_streams(cut: Cut, sequence: Sequence) -> Cut:
    """Their launches belong to the step that the leader is in."""
    first = np.searchsorted(sequence.members, cut.members[cut.first])
    stop = np.searchsorted(sequence.members, cut.members[cut.stop - 1]) + 1
    stop[:-1] = np.where(cut.stop[:-1] == cut.first[1:], first[1:], stop[:-1])
    return replace(cut, members=sequence.members, first=first, stop=stop)


def _requests(sequence: Sequence, trace: Trace, streams: Integers) -> Cut | None:
    """A worker takes its own results from its own stream, while another works too."""
    copies, setups = sequence.copies, trace.setups
    read_streams = copies["stream"][copies["kind"] == CopyKind.TO_HOST]
    workers = []
    for stream in streams.tolist():
        threads = np.unique(setups["thread"][setups["stream"] == stream])
        is_alone = not np.isin(setups["thread"][setups["stream"] != stream], threads).any()
        waits = sequence.waits[np.isin(sequence.waits["thread"], threads[threads != NO_THREAD])]
        if max((read_streams == stream).sum(), len(waits) * is_alone) >= _FEWEST_REQUESTS:
            own = sequence.on_stream(stream)
            own_copies = own.copies[own.copies["stream"] == stream]
            workers.append(replace(own, copies=own_copies, waits=waits))
    return _joined([_of_a_worker(one, trace) for one in _serving(workers, trace)])


def _serving(workers: list[Sequence], trace: Trace) -> list[Sequence]:
    """Those that do a fair part of the work, at the same time as another."""
    times = [int(np.maximum(trace.durations_ns[one.members], 0).sum()) for one in workers]
    workers = [
        w for w, ns in zip(workers, times, strict=True) if ns >= _LEAST_WORKER_SHARE * max(times)
    ]
    if len(workers) < 2:
        return []
    lives = np.array([trace.starts_ns[one.members[[0, -1]]] for one in workers])
    meets = (lives[:, None, 0] < lives[:, 1]) & (lives[:, 0] < lives[:, None, 1])
    return [one for one, count in zip(workers, meets.sum(axis=1), strict=True) if count > 1]


def _joined(cuts: list[Cut]) -> Cut | None:
    if len(cuts) < 2 or min(map(len, cuts)) < _FEWEST_REQUESTS:
        return None
    offsets = np.cumsum([0, *(len(cut.members) for cut in cuts)])
    first = np.concatenate([cut.first + at for cut, at in zip(cuts, offsets, strict=False)])
    stop = np.concatenate([cut.stop + at for cut, at in zip(cuts, offsets, strict=False)])
    starts, ends = np.concatenate([cut.spans for cut in cuts if cut.spans], axis=1)
    order = np.argsort(starts, kind="stable")
    members = np.concatenate([cut.members for cut in cuts])
    workers = np.repeat(np.arange(len(cuts)), list(map(len, cuts)))[order]
    return Cut(
        members, first[order], stop[order], "repetition", (starts[order], ends[order]), workers
    )


def _of_a_worker(worker: Sequence, trace: Trace) -> Cut:
    """A request lasts until its result has been read."""
    bounds = np.union1d(worker.read_backs, [0])
    cut = Cut(worker.members, bounds[:-1], bounds[1:])
    # Requests end in a read-back each, but may hold more.
    if (found := readings_of(worker)) and 2 * len(found.best) <= len(cut):
        cut = found.best
    ends = worker.finished_ns(cut.stop)
    starts = trace.issued_ns(worker.members[cut.first])
    uploads = worker.copies[worker.copies["kind"] == CopyKind.TO_DEVICE]
    earliest = np.where(cut.first > 0, worker.finished_ns(np.maximum(cut.first, 1)), starts)
    following = np.searchsorted(uploads["start"], earliest)
    starts = np.minimum(starts, np.append(uploads["issued"], starts.max(initial=0))[following])
    # A pause that is shorter than the device's part prepares the request. A longer one awaits it.
    if np.median(starts - earliest) < np.median(ends - starts):
        starts = np.minimum(starts, earliest)
    return replace(cut, spans=(starts, ends))
