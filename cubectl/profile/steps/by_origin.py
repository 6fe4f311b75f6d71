"""With the hooks, a launch is known by the user's lines that asked for it, and by its thread.

Layers that launch the same kernels then differ, and a change of shape or of fusion does not.
"""

from dataclasses import replace

import numpy as np

from cubectl.profile.model.names import KernelName
from cubectl.profile.model.origins import Attributed, main_origin
from cubectl.profile.model.pipeline import Doing, Hooks
from cubectl.profile.model.trace import Table
from cubectl.profile.steps.cutting import readings_of
from cubectl.profile.steps.model import Cut
from cubectl.profile.steps.sequence import Sequence


def named_by_origin(sequence: Sequence, trace: Attributed) -> Sequence:
    causes, ids = np.unique(trace.cause_ids, return_inverse=True)
    names: dict[KernelName, int] = {}
    places: dict[str, int] = {}
    numbers = []
    for origin in (main_origin(trace.cause(cause)) for cause in causes.tolist()):
        lines = (
            " ".join(str(frame.place) for frame in origin.stack if frame.place) if origin else ""
        )
        variant = f"{lines} {origin.phase} {origin.fields}" if origin else ""
        kernel = f"Line{places.setdefault(lines, len(places))}"
        numbers.append(names.setdefault(KernelName(variant, variant, kernel), len(names)))
    variant_ids = np.array(numbers, np.int32)[ids]
    return replace(
        sequence, launches=replace(trace, variants=tuple(names), variant_ids=variant_ids)
    )


def workers_of(sequence: Sequence, trace: Attributed, hooks: Hooks) -> list[tuple[Sequence, Table]]:
    """Each thread's launches, with its waits for their results."""
    askers, waits = (
        trace.hook_column("asker")[sequence.members],
        hooks.doing(Doing.WAITING_FOR_DEVICE),
    )
    return [
        (
            replace(sequence, members=sequence.members[askers == thread]),
            waits[waits["thread"] == thread],
        )
        for thread in np.intersect1d(askers, waits["thread"]).tolist()
    ]


def requests_of(worker: Sequence, waits: Table, hooks: Hooks) -> Cut:
    """A request lasts from its thread's first upload or operation until its result has come."""
    trace = worker.launches
    assert isinstance(trace, Attributed)
    asked = np.maximum.accumulate(trace.hook_column("asked")[worker.members])
    reads = np.unique(np.searchsorted(asked, waits["end"]))
    bounds = np.union1d(reads, [0])
    cut = Cut(worker.members, bounds[:-1], bounds[1:])
    found = readings_of(replace(worker, copies=worker.copies[:0], known_read_backs=reads))
    cut = found.best if found and len(found.best) < 0.9 * len(cut) else cut
    following = np.append(asked, np.iinfo(np.int64).max)[cut.stop]
    last = np.searchsorted(waits["start"], following) - 1
    ends = np.maximum(waits["end"][last], asked[cut.stop - 1])
    uploads = hooks.doing(Doing.UPLOAD)
    uploads = uploads["start"][uploads["thread"] == waits["thread"][0]]
    since = np.append(asked[cut.first[0]], ends[:-1])
    starts = np.minimum(
        asked[cut.first], np.append(uploads, asked[-1])[uploads.searchsorted(since)]
    )
    return replace(cut, spans=(starts, ends))
