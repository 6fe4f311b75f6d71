"""What must be known before any gate passes. Budgets, baselines, `diff` and `compare` all ask here.

Every repeat was made and recorded whole, all of the device's work was measured, and the two sides
are different runs that were measured alike.
"""

from collections.abc import Iterator

from cubectl.profile.comparison import alignment
from cubectl.profile.comparison.measurements import Measurements, Recording
from cubectl.profile.comparison.ruling import Reason


def lacking(side: Measurements) -> Iterator[Reason]:
    """Why these runs cannot vouch for the program."""
    for recording in side.recordings:
        yield from _lacking_in(recording)


def _lacking_in(recording: Recording) -> Iterator[Reason]:
    attempts = recording.attempts
    for attempt in attempts:
        if attempt.status:
            yield Reason("crashed", attempt.name, new=attempt.status)
        elif not attempt.ended:
            yield Reason("stopped", attempt.name)
        yield from (Reason("lost_records", attempt.name, loss) for loss in attempt.losses)
        if attempt.autotune:
            yield Reason("autotuned_counts", attempt.name, attempt.autotune)
    if len(attempts) < recording.planned and all(attempt.is_whole for attempt in attempts):
        yield Reason("missing_repeats", recording.name, base=recording.planned, new=len(attempts))


def lacking_between(base: Measurements, new: Measurements, *, by_time: bool) -> Iterator[Reason]:
    yield from lacking(base)
    yield from lacking(new)
    if by_time:
        if base.has_times != new.has_times:
            yield Reason("only_base_timed" if base.has_times else "only_new_timed")
        for what, change in alignment.mismatches(base, new):
            yield Reason("other_machine", what, change)
    if base.counts and new.counts:
        lost = sorted(set(new.counts.uncounted) - set(base.counts.uncounted))
        yield from (Reason("uncounted", name) for name in lost)
