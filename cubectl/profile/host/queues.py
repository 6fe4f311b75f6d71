"""Forms the batches of Burn's queues anew, for a change that takes tasks or waits away.

A server runs tasks in batches of 32, or fewer if a sender waits for its reply. A batch begins once
its last task has been sent, and a task can be sent once the batch before its own has begun.
"""

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.trace import Table

BATCH_SIZE = 32

# `sent` and `start` are nodes, and the rows are in order of `start`. A task that `flushes` ended a
# batch that was not full. `waking_ns` is how long its server usually takes to notice a batch.
TASK = np.dtype(
    [
        *[(name, "i8") for name in ("server", "sender", "sent", "start", "cause", "waking_ns")],
        ("flushes", "?"),
    ]
)


def queue_edges(
    tasks: Table, slots: NDArray[np.floating], replies: Integers, is_kept: NDArray[np.bool_]
) -> tuple[Integers, Integers, Integers]:
    """Sources, targets and lags. Each task takes some `slots`, 0 if it is gone. `replies` are the
    nodes at which tasks that were waited for ended, and `is_kept` says which waits stay."""
    awaited = np.maximum(tasks["start"].searchsorted(replies) - 1, 0)
    flushes = tasks["flushes"] & (slots > 0.5)
    flushes[awaited] = False
    flushes[awaited[is_kept]] = True
    stays = (slots > 0) | flushes
    tasks, slots, flushes = tasks[stays], slots[stays], flushes[stays]
    is_servers_first = np.diff(tasks["server"], prepend=-1) != 0
    batches = _batches(slots, is_servers_first | np.roll(flushes, 1))
    heads = np.flatnonzero(np.diff(batches, prepend=-1))
    shares = batches * (tasks["sender"].max(initial=0) + 1) + tasks["sender"]
    firsts = np.unique(shares, return_index=True)[1]
    lasts = len(shares) - 1 - np.unique(shares[::-1], return_index=True)[1]
    firsts = firsts[~is_servers_first[heads[batches[firsts]]]]
    starts, sent = tasks["start"][heads], tasks["sent"]
    return (
        np.append(sent[lasts], starts[batches[firsts] - 1]),
        np.append(starts[batches[lasts]], sent[firsts]),
        np.append(tasks["waking_ns"][lasts], np.zeros(len(firsts), np.int64)),
    )


def _batches(slots: NDArray[np.floating], is_fresh: NDArray[np.bool_]) -> Integers:
    """Each task's number of batch. One that `is_fresh` meets an empty queue."""
    taken = slots.cumsum() - slots
    taken -= np.maximum.accumulate(np.where(is_fresh, taken, 0))
    is_head = is_fresh | (np.diff(taken.round(3) // BATCH_SIZE, prepend=0) != 0)
    return np.asarray(is_head.cumsum() - 1)
