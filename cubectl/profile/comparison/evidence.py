"""What must be known before any gate passes. Budgets, baselines, `diff` and `compare` all ask here.

Every repeat was made and recorded whole, all of the device's work was measured, and the two sides
are different builds that were measured alike.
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
    whole = [attempt for attempt in attempts if attempt.is_whole]
    if len(whole) == len(attempts) < recording.planned:
        yield Reason("missing_repeats", recording.name, base=recording.planned, new=len(attempts))
    if empty := sum(attempt.is_empty for attempt in whole):
        yield Reason("empty_repeats", recording.name, base=len(attempts), new=empty)
    if recording.is_uncounted:
        yield Reason("nothing_counted", recording.name)
    if recording.changed_since:
        yield Reason("stale_run", recording.name, recording.changed_since)


def lacking_between(
    base: Measurements, new: Measurements, *, by_time: bool, by_clock: bool
) -> Iterator[Reason]:
    """`by_clock` if a gated time would hold even the launches that no timer measured."""
    yield from lacking(base)
    yield from lacking(new)
    if by_time:
        if base.has_times != new.has_times:
            yield Reason("only_base_timed" if base.has_times else "only_new_timed")
        for what, change in alignment.mismatches(base, new):
            yield Reason("other_machine", what, change)
    if base.counts and not new.counts:
        yield Reason("only_base_counted")
    if base.counts and new.counts:
        excused = set(base.counts.uncounted) if by_time else set()
        yield from (Reason("uncounted", n) for n in new.counts.uncounted if n not in excused)
        # CubeCL picks kernels by what the device offers. Equal counts show that it picked alike.
        devices = [", ".join(side.devices) for side in (base.counts, new.counts)]
        if all(devices) and devices[0] != devices[1] and base.counts.runs[0] != new.counts.runs[0]:
            yield Reason("other_machine", "device", ", now ".join(devices))
    before, after = base.untimed, new.untimed
    if by_time and after and (not by_clock or (before is not None and after > before)):
        yield Reason("untimed", base=before or 0, new=after)
