"""Compares the times of two sides: the whole run, each kernel and each variant."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from cubectl.profile.comparison.alignment import Lengths, timer_step_ns
from cubectl.profile.comparison.causes import Cause, Unit, explain
from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.columns import Columns
from cubectl.profile.comparison.matching import (
    Pair,
    Variant,
    pair_names,
    pair_parts,
    renamed_kernels,
)
from cubectl.profile.comparison.measurements import KernelRun, Measurements, Part
from cubectl.profile.comparison.results import KernelDiff
from cubectl.profile.comparison.statistics import Floats, Values, pair_weights
from cubectl.profile.comparison.verdicts import (
    Judged,
    Rules,
    judge_kernels,
    judge_total,
    rounding_slack_ns,
)

_Runs = Sequence[Mapping[str, KernelRun]]
_LARGEST_EXPONENT = 700
_FEWER_TIMED = 0.7
_HOT_SHARE = 0.15


@dataclass(frozen=True)
class TimingDiff:
    overall: Change
    warmup: Change | None
    kernels: list[KernelDiff]
    variants: list[KernelDiff]
    causes: tuple[Cause, ...]
    unwatched: list[str]
    """Kernels that mattered in the base, and whose launches now have no steady time."""


def _known(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _rounded(values: Floats) -> list[int | None]:
    return [None if value is None else round(value) for value in _known(values)]


def changes_of(judged: Judged) -> Iterator[Change]:
    shifts = (judged.shift + sign * judged.margin for sign in (-1, 1))
    low, high = (np.expm1(np.minimum(shift, _LARGEST_EXPONENT)) for shift in shifts)
    return map(
        Change,
        _rounded(judged.base_ns),
        _rounded(judged.new_ns),
        _known(np.expm1(judged.shift)),
        _known(low),
        _known(high),
        judged.verdict.tolist(),
        _rounded(judged.runs_needed),
        judged.is_undecided.tolist(),
        _known(np.expm1(np.minimum(judged.ceiling, _LARGEST_EXPONENT))),
    )


def compare_totals(base: Sequence[float], new: Sequence[float], rules: Rules) -> Change:
    before, after = (Values(np.maximum(np.array([side], float), 1)) for side in (base, new))
    return next(changes_of(judge_total(before, after, rules)))


@dataclass(frozen=True)
class _Table:
    """Paired rows, with the columns of both sides."""

    pairs: list[Pair]
    base: Columns
    new: Columns


class _Comparison:
    def __init__(self, base: Measurements, new: Measurements, lengths: Lengths | None) -> None:
        self.base, self.new = base, new
        self.step_ns = timer_step_ns(base, new)
        self.steps = lengths.compared if lengths else None
        self.parts = {**base.parts, **new.parts}
        self.weights = [np.full(len(side.runs), 1 / len(side.runs)) for side in (base, new)]

    def table(self, pairs: list[Pair], base: _Runs, new: _Runs) -> _Table:
        def columns(side: Measurements, runs: _Runs, rows: list[tuple[str, ...]]) -> Columns:
            added = self.steps - np.array(side.steps, float) if self.steps else np.zeros(len(runs))
            return Columns.of(runs, rows, added, self.step_ns)

        before = columns(self.base, base, [pair.base for pair in pairs])
        return _Table(pairs, before, columns(self.new, new, [pair.new for pair in pairs]))

    def variants(self, side: Measurements, runs: _Runs) -> dict[str, Variant]:
        found = {}
        for name in set[str]().union(*runs):
            seen = [run[name] for run in runs if name in run]
            launches = fmean(k.step_launches if self.steps else k.launches for k in seen)
            cost = sum(k.steady_ns for k in seen) / (sum(k.steady_launches for k in seen) or 1)
            found[name] = Variant(side.parts.get(name, Part(name)), launches, cost)
        return found

    def row_pairs(self) -> list[Pair]:
        if not self.new.reduction.splits_kernels:
            renamed = renamed_kernels(self.base.parts, self.new.parts)
            return list(pair_names(self.base.names, self.new.names, renamed))
        sides = (self.variants(side, side.runs) for side in (self.base, self.new))
        return [pair for _, pairs in pair_parts(*sides) for pair in pairs]

    def variant_pairs(self) -> dict[str, list[Pair]]:
        """By row, where it has several variants and the two sides tell them apart alike."""
        if not (self.base.variants and self.new.variants):
            return {}
        sides = (self.variants(side, side.variants) for side in (self.base, self.new))
        return {
            row.name: pairs
            for row, pairs in pair_parts(*sides)
            if len(pairs) > 1 and any(pair.is_on_both_sides for pair in pairs)
        }

    def units(self, table: _Table) -> Iterator[Unit]:
        before, after = self.weights
        columns = (
            table.base.timed_launches @ before,
            table.new.timed_launches @ after,
            table.base.cost_ns @ before,
            table.new.cost_ns @ after,
        )
        for pair, values in zip(table.pairs, np.column_stack(columns).tolist(), strict=True):
            part = self.parts.get(pair.name)
            yield Unit(pair.name, part and part.description, *values)

    def diffs(self, table: _Table, judged: Judged, *, are_parts: bool) -> Iterator[KernelDiff]:
        launches = (side.all_launches.mean(axis=1).tolist() for side in (table.base, table.new))
        rows = table.pairs, changes_of(judged), self.units(table), judged.uses_mean.tolist()
        for pair, change, unit, uses_mean, before, after in zip(*rows, *launches, strict=True):
            fields = vars(change)
            if not pair.is_on_both_sides:
                fields = fields | {"verdict": "removed" if pair.base else "added"}
            yield KernelDiff(
                **fields,
                name=pair.name,
                statistic="mean" if uses_mean else "median",
                base_launches=before,
                new_launches=after,
                launch_change=after - before,
                delta_ns=round(unit.new_ns - unit.base_ns),
                kernel=self.parts.get(pair.name, Part(pair.name)).kernel if are_parts else None,
                description=unit.description if are_parts else None,
            )

    def overall(self, table: _Table, rules: Rules) -> Change:
        before, after = table.base.totals(), table.new.totals()
        slack_ns = rounding_slack_ns(table.base, table.new)
        change = next(changes_of(judge_total(before, after, rules, slack_ns)))
        if rules.is_paired:
            self.weights = [pair_weights(before.runs[0], after.runs[0])] * 2
        base_ns, new_ns = (
            round(side.cost_ns.sum(axis=0) @ weights)
            for side, weights in zip((table.base, table.new), self.weights, strict=True)
        )
        if not (table.base.steady_launches.any() and table.new.steady_launches.any()):
            return Change(base_ns, new_ns)
        return replace(change, base_ns=base_ns, new_ns=new_ns)

    def causes(
        self, rows: _Table, variants: _Table, split: Mapping[str, object], delta_ns: int
    ) -> tuple[Cause, ...]:
        found = [
            *(
                (p, u)
                for p, u in zip(rows.pairs, self.units(rows), strict=True)
                if p.name not in split
            ),
            *zip(variants.pairs, self.units(variants), strict=True),
        ]
        return explain(
            shared=(unit for pair, unit in found if pair.is_on_both_sides),
            added=[unit for pair, unit in found if not pair.base],
            removed=[unit for pair, unit in found if not pair.new],
            delta_ns=delta_ns,
        )


def _judge(rows: _Table, variants: _Table, rules: Rules) -> tuple[Judged, Judged]:
    """Half the risk goes to the few hot kernels, so that a hundred others do not blunt their test.

    Each row has two tests, of its median and of its mean.
    """
    is_hot = rows.base.cost_ns.mean(axis=1) > _HOT_SHARE * rules.run_ns
    hot = int(is_hot.sum())
    others = sum(pair.is_on_both_sides for pair in (*rows.pairs, *variants.pairs)) - hot
    if not 0 < hot < others:
        hot, others = 0, hot + others
    for_others = rules.shared_by((4 if hot else 2) * others)
    judged = judge_kernels(rows.base, rows.new, for_others)
    if hot:
        judged = judge_kernels(rows.base, rows.new, rules.shared_by(4 * hot)).where(is_hot, judged)
    return judged, judge_kernels(variants.base, variants.new, replace(for_others, is_strict=True))


def _like_for_like(row: KernelDiff, variants: Sequence[Pair]) -> KernelDiff:
    """When two launches are fused into one, that one is slower and the kernel is not."""
    is_contrary = (row.verdict == "slower" or row.undecided) and row.delta_ns <= 0
    if is_contrary and not all(pair.is_on_both_sides for pair in variants):
        return replace(row, verdict="unclear", undecided=False)
    return row


def _unless_batched(row: KernelDiff, pace: float) -> KernelDiff:
    """A variant that is launched far more rarely, and costs less in all, now has other inputs.
    `pace` is how the launches of the whole run changed."""
    is_rarer = 2 * row.new_launches < min(pace, 1) * row.base_launches
    if is_rarer and row.delta_ns <= 0 and (row.verdict == "slower" or row.undecided):
        return replace(row, verdict="unclear", undecided=False)
    return row


def _unwatched(table: _Table, threshold: float) -> list[str]:
    """Launches that became warm-up or went unmeasured make steady state look shorter."""
    base, new = table.base, table.new
    mattered = base.cost_ns.mean(axis=1) >= threshold * base.cost_ns.sum(axis=0).mean()
    timed, launched = (
        after.mean(axis=1) >= _FEWER_TIMED * before.mean(axis=1)
        for before, after in (
            (base.timed_launches, new.timed_launches),
            (base.all_launches, new.all_launches),
        )
    )
    return [table.pairs[row].name for row in np.flatnonzero(mattered & launched & ~timed)]


def _warmup(table: _Table, rules: Rules) -> Change | None:
    base, new = ((side.total_ns - side.steady_ns).sum(axis=0) for side in (table.base, table.new))
    return compare_totals(base, new, rules) if base.any() and new.any() else None


def _by_size(diffs: Iterator[KernelDiff]) -> list[KernelDiff]:
    return sorted(diffs, key=lambda diff: (-abs(diff.delta_ns), diff.name))


def compare_times(
    base: Measurements, new: Measurements, lengths: Lengths | None, whole: Rules, each: Rules
) -> TimingDiff:
    """`whole` is for the run, and `each` is shared by all kernels and variants."""
    comparison = _Comparison(base, new, lengths)
    split = comparison.variant_pairs()
    rows = comparison.table(comparison.row_pairs(), base.runs, new.runs)
    pairs = [pair for pairs in split.values() for pair in pairs]
    variants = comparison.table(pairs, base.variants or base.runs, new.variants or new.runs)
    overall = comparison.overall(rows, whole)

    each = replace(each, run_ns=overall.base_ns or 0)
    of_rows, of_variants = _judge(rows, variants, each)
    kernels = comparison.diffs(rows, of_rows, are_parts=new.reduction.splits_kernels)
    parts = comparison.diffs(variants, of_variants, are_parts=True)
    pace = rows.new.all_launches.sum(axis=0).mean() / rows.base.all_launches.sum(axis=0).mean()
    return TimingDiff(
        overall=overall,
        warmup=_warmup(rows, whole),
        kernels=_by_size(_like_for_like(row, split.get(row.name, ())) for row in kernels),
        variants=_by_size(_unless_batched(part, pace) for part in parts),
        causes=comparison.causes(
            rows, variants, split, (overall.new_ns or 0) - (overall.base_ns or 0)
        ),
        unwatched=_unwatched(rows, whole.threshold),
    )
