"""The line at which a thread spends the time between two of its operations."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import own_frames
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.origins import Frame, Stack
from cubectl.profile.model.pipeline import Doing
from cubectl.profile.model.trace import Table, spans

_FEWEST_SAMPLES = 4
_NEAR_LINES = 10


class Seen(NamedTuple):
    line: Frame
    stack: Stack


def line_during(case: Case, quiet: Table, next_stack: Stack) -> Seen | None:
    """In the innermost function that also leads to what follows. It must have most samples."""
    assert case.hooks
    samples, stacks = case.hooks.doing(Doing.SAMPLE), Counter[Stack]()
    for thread in np.unique(quiet["thread"]).tolist():
        own = samples[samples["thread"] == thread]
        own = own[Intervals.union(spans(quiet[quiet["thread"] == thread])).hold(own["start"])]
        stacks.update(one.stack for one in map(case.origin, own["cause"].tolist()) if one)
    shared = {frame.function for frame in own_frames(next_stack)}
    # A sample that ends at one of these has lost a frame.
    callers = own_frames(next_stack)[1:]
    lines, by_line = Counter[Frame](), dict[Frame, Stack]()
    for stack, count in stacks.most_common():
        frames = own_frames(stack)
        if line := next((f for f in frames if f.function in shared), frames[0] if frames else None):
            lines[line] += count
            by_line.setdefault(line, stack)
    for line, count in lines.most_common(1):
        is_cut = line in callers and own_frames(by_line[line])[0] == line
        if count >= _FEWEST_SAMPLES and 2 * count > lines.total() and not is_cut:
            return Seen(line, by_line[line])
    return None


def sleep_before(case: Case, next_stack: Stack) -> Seen | None:
    """A thread that sleeps is not always sampled, so the sources are searched."""
    if not (line := case.line_matching(r"\bsleep\(")):
        return None
    later = (one.line or 0 for one in own_frames(next_stack) if one.file == line.file)
    is_near = any(0 < number - (line.line or 0) <= _NEAR_LINES for number in later)
    return Seen(line, next_stack) if is_near else None
