"""Compares counted runs. Counts have no noise, so one run a side decides."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from heapq import nlargest
from operator import attrgetter

from cubectl.profile.comparison.change import Verdict
from cubectl.profile.comparison.matching import Pair, Variant, grouped, pair_parts
from cubectl.profile.comparison.measurements import Counts, Executed
from cubectl.profile.comparison.results import LineDiff, WorkChange, WorkDiff

# The first names a change that all share.
METRICS = sorted(
    (field.name for field in fields(Executed)), key=lambda name: name != "instructions"
)
_MOST_LINES = 5


def _totals(side: Counts, names: Sequence[str]) -> list[Executed]:
    return [Executed.sum(run[name] for name in names if name in run) for run in side.runs]


def _middle(runs: Sequence[Executed]) -> Executed:
    return sorted(runs, key=lambda work: work.instructions)[len(runs) // 2]


def _verdict(base: Sequence[int], new: Sequence[int], threshold: float) -> Verdict:
    """A kernel whose work depends on a race differs between runs: then all of them must agree."""

    def exceeds(high: int, low: int) -> bool:
        return high > low and high - low >= threshold * low

    if exceeds(min(new), max(base)):
        return "slower"
    if max(new) < min(base) and min(base) - max(new) >= threshold * min(base):
        return "faster"
    return "unclear" if exceeds(max(new), max(base)) else "same"


def _change(pair: Pair, base: Counts, new: Counts, threshold: float) -> WorkChange:
    before, after = _totals(base, pair.base), _totals(new, pair.new)
    verdicts = {}
    for metric in METRICS:
        count_of = attrgetter(metric)
        verdicts[metric] = _verdict([*map(count_of, before)], [*map(count_of, after)], threshold)
    metric = min(METRICS, key=lambda m: ("slower", "unclear", "faster", "same").index(verdicts[m]))
    verdict = verdicts[metric]
    if not pair.is_on_both_sides:
        metric, verdict = METRICS[0], "removed" if pair.base else "added"
    old, young = _middle(before), _middle(after)
    change = getattr(young, metric) / count - 1 if (count := getattr(old, metric)) else None
    return WorkChange(pair.name, verdict, old, young, metric, change)


def _variants(side: Counts) -> dict[str, Variant]:
    return {
        name: Variant(side.parts[name], work.launches, work.instructions)
        for run in side.runs
        for name, work in run.items()
    }


def _gained_lines(base: Mapping[str, int], new: Mapping[str, int]) -> tuple[LineDiff, ...]:
    """An edit above a line moves it. So a line that lost the very count that another line of its
    file gained is taken for that line."""
    changed = {line: count for line, count in base.items() if new.get(line) != count}
    places = grouped(lambda line: (line.rpartition(":")[0], changed[line]), changed)
    unexplained = {}
    for line, count in new.items():
        if base.get(line) != count:
            if earlier := places.get((line.rpartition(":")[0], count)):
                del changed[earlier.pop()]
            else:
                unexplained[line] = count
    lines = (LineDiff(line, changed.get(line, 0), count) for line, count in unexplained.items())
    gains = [line for line in lines if line.new_instructions > line.base_instructions]
    return tuple(nlargest(_MOST_LINES, gains, lambda g: g.new_instructions - g.base_instructions))


def _by_size(changes: Sequence[WorkChange]) -> tuple[WorkChange, ...]:
    return tuple(
        sorted(changes, key=lambda c: (-abs(c.new.instructions - c.base.instructions), c.name))
    )


def compare_counts(base: Counts, new: Counts, threshold: float, *, by_variant: bool) -> WorkDiff:
    old, young = _variants(base), _variants(new)
    parts = {**base.parts, **new.parts}
    kernels, variants = [], []
    for kernel, pairs in pair_parts(old, young):
        before, after = ([name for pair in pairs for name in pair[side]] for side in (1, 2))
        change = _change(Pair(kernel.name, tuple(before), tuple(after)), base, new, threshold)
        if change.verdict == "slower" and base.lines.get(kernel.base[0]):
            lines = _gained_lines(base.lines[kernel.base[0]], new.lines.get(kernel.new[0], {}))
            change = replace(change, lines=lines)
        own = [
            replace(
                _change(pair, base, new, threshold),
                kernel=parts[pair.name].kernel,
                description=parts[pair.name].description,
            )
            for pair in (pairs if by_variant or len(pairs) > 1 else ())
        ]
        kernels += own if by_variant else [change]
        variants += [] if by_variant else own
    overall = _change(Pair("all kernels", tuple(old), tuple(young)), base, new, threshold)
    return WorkDiff(threshold, overall, _by_size(kernels), _by_size(variants))
