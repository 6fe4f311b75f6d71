"""Which of the user's lines take more or less device time than in another run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Literal

import numpy as np

from cubectl.profile.model.launches import Launches
from cubectl.profile.model.origins import Attributed, Frame, Line
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.naming import called
from cubectl.profile.origins.shares import part_of, shares_of
from cubectl.profile.steps.finding import find_steps
from cubectl.profile.steps.model import StepRule

_MOST_SAMPLES = 8
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class LineChange:
    place: Line | None
    """In the new program. Null if the line is gone."""
    base_place: Line | None
    function: str
    base_ns: int
    new_ns: int
    per: Literal["step", "run"]


@dataclass
class LineTimes:
    """Of one side's runs. A sample is the mean step of a stretch of one run, or a whole run."""

    per_step: list[Counter[Line]] = field(default_factory=list)
    per_run: list[Counter[Line]] = field(default_factory=list)
    frames: dict[Line, Frame] = field(default_factory=dict)
    calls: dict[Line, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, launches: Launches, rule: StepRule) -> None:
        if not (trace := attributed(launches)):
            return
        whole = part_of(trace, None).trace
        self.per_run += self._samples(whole, np.zeros(len(whole.cause_ids), np.int64), [1])
        if steps := find_steps(trace, rule):
            numbers = steps.numbers(len(trace.cause_ids))
            is_steady = np.append(False, steps.steady)[numbers]
            kept, ids = np.unique(numbers[is_steady], return_inverse=True)
            stretches = np.arange(len(kept)) * min(_MOST_SAMPLES, len(kept)) // len(kept)
            sizes = np.bincount(stretches).tolist()
            self.per_step += self._samples(trace.only(is_steady), stretches[ids], sizes)

    def _samples(
        self, trace: Attributed, groups: np.ndarray, sizes: Sequence[int]
    ) -> list[Counter[Line]]:
        samples: list[Counter[Line]] = [Counter() for _ in sizes]
        for origin, time, _, _, group in shares_of(trace, groups):
            if origin and (place := origin.place):
                samples[group][place] += round(time / sizes[group])
                if place not in self.frames:
                    self.frames[place] = next(f for f in origin.stack if f.place == place)
                self.calls[place].add(called(origin.stack))
        return samples

    def by_function(self) -> dict[tuple[str, str], list[Line]]:
        lines = defaultdict(list)
        for place in sorted(self.frames):
            lines[place.file, self.frames[place].short_name].append(place)
        return lines


def changed_lines(base: LineTimes, new: LineTimes, threshold: float) -> tuple[LineChange, ...]:
    """The largest rise first. A line counts if its middle halves of samples lie apart, and its
    median has moved by `threshold` of itself and by a hundredth of all the time."""
    has_steps = bool(base.per_step and new.per_step)
    sides = [side.per_step if has_steps else side.per_run for side in (base, new)]
    if not all(sides):
        return ()
    least = _LEAST_SHARE * np.median([sample.total() for sample in sides[0]])
    per: Literal["step", "run"] = "step" if has_steps else "run"
    changes = []
    for pair in _pairs(base, new):
        before, after = (
            np.percentile([sample[place] if place else 0 for sample in samples], [25, 50, 75])
            for samples, place in zip(sides, pair, strict=True)
        )
        is_apart = after[0] > before[2] or after[2] < before[0]
        if is_apart and abs(after[1] - before[1]) >= max(threshold * before[1], least):
            frame = new.frames[pair[1]] if pair[1] else base.frames[pair[0] or Line("", 0)]
            times = round(before[1]), round(after[1])
            changes.append(LineChange(pair[1], pair[0], frame.short_name, *times, per))
    return tuple(sorted(changes, key=lambda change: change.base_ns - change.new_ns))


def _pairs(base: LineTimes, new: LineTimes) -> Iterator[tuple[Line | None, Line | None]]:
    """Within a function, lines are aligned by their text, or without it by what they call. Their
    numbers give only the order."""
    has_texts = all(frame.text for side in (base, new) for frame in side.frames.values())

    def key(side: LineTimes, place: Line) -> object:
        return side.frames[place].text if has_texts else frozenset(side.calls[place])

    old_lines, new_lines = base.by_function(), new.by_function()
    for function in sorted(old_lines.keys() | new_lines.keys()):
        old, young = old_lines.get(function, []), new_lines.get(function, [])
        keys = [key(base, place) for place in old], [key(new, place) for place in young]
        for _, a, b, c, d in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
            if b - a == d - c:
                yield from zip(old[a:b], young[c:d], strict=True)
            else:
                yield from ((place, None) for place in old[a:b])
                yield from ((None, place) for place in young[c:d])
