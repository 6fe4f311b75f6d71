"""From estimates to verdicts."""

import math
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.comparison import statistics
from cubectl.profile.comparison.columns import Columns
from cubectl.profile.comparison.statistics import (
    FEWEST_RUNS,
    Estimates,
    Flags,
    Floats,
    Values,
    ratio,
    row_means,
)

# A change this large must not go unseen: `same` rules it out, and no gate passes it undecided.
_LARGE = 0.3
# The sum of all kernels is steadier than a step, which holds the host, or than one kernel.
LARGE_FOR_A_RUN = 0.2
_LARGE_FOR_A_KERNEL = 0.5
_COSTLY_KERNEL = 0.3
# Without a test, only a change this many times over is believed.
_FAR = math.log(2)
_FEWEST_LAUNCHES_FOR_THAT = 3
_RISK_OF_MISSING_THAT = 0.05


@dataclass(frozen=True)
class Rules:
    threshold: float
    risk: float
    """Of calling an unchanged row slower."""
    is_paired: bool = False
    is_strict: bool = False
    """The interval must leave out the threshold, and not only zero. For means and variants, which
    are many and have long tails, and are there to find what a kernel's median hides."""
    run_ns: float = 0
    """The base's whole run, against which a kernel's loss is weighed."""
    large: float = _LARGE
    """A total that is up so much does not pass, even unproven."""

    def shared_by(self, tests: int) -> Self:
        """Bonferroni's correction."""
        return replace(self, risk=self.risk / max(tests, 1))

    def estimate(self, base: Values, new: Values, *, of_sums: bool) -> Estimates:
        if self.is_paired:
            return statistics.paired(base, new)
        return statistics.independent(base, new, of_sums=of_sums)


@dataclass(frozen=True)
class Judged:
    """For each row. `shift` and `margin` are logarithms, and NaN stands for unknown."""

    verdict: NDArray[np.str_]
    base_ns: Floats
    new_ns: Floats
    shift: Floats
    margin: Floats
    ceiling: Floats
    """The shift is under this, with 95% confidence."""
    runs_needed: Floats
    is_undecided: Flags
    """Much slower, for all that the runs can tell, yet not proven so."""
    uses_mean: Flags

    def where(self, chosen: Flags, other: Self) -> Self:
        """These rows where `chosen`, and elsewhere those of `other`."""
        names = (field.name for field in fields(self))
        return replace(
            self, **{n: np.where(chosen, getattr(self, n), getattr(other, n)) for n in names}
        )


def _judged(found: Estimates, rules: Rules, is_apart: Flags) -> Judged:
    shift, margin = found.shift, found.margin(rules.risk)
    size, has_test = np.abs(shift), ~np.isnan(margin)
    counts = (np.abs(np.expm1(shift)) >= rules.threshold * (1 - 1e-9)) & (size > 1e-12)
    is_far = (found.runs < FEWEST_RUNS) & (size - found.slack > _FAR - 1e-9) & is_apart
    room = np.where(counts, size, math.log1p(max(_LARGE, 2 * rules.threshold)) - size)
    room -= math.log1p(rules.threshold) * (counts & rules.is_strict)
    is_changed = counts & ((margin < room) | is_far)
    verdict = np.select(
        [is_changed & (shift > 0), is_changed, ~counts & (margin < room)],
        ["slower", "faster", "same"],
        "unclear",
    )
    needed = np.where(found.slack < room, FEWEST_RUNS, np.nan)
    if has_test.any():
        needed = np.where(has_test, found.runs_needed(rules.risk, room), needed)
    needed[verdict != "unclear"] = np.nan
    nowhere = np.zeros(len(shift), bool)
    ceiling = shift + found.margin(_RISK_OF_MISSING_THAT)
    return Judged(verdict, found.base, found.new, shift, margin, ceiling, needed, nowhere, nowhere)


def _calm(base: Values, new: Values, rules: Rules) -> tuple[Values, Values]:
    """One disturbed run widens an interval enough to hide a real change, or to feign one."""
    if rules.is_paired:
        return base, new
    before, after = statistics.undisturbed(base.runs, new.runs)
    return replace(base, runs=before), replace(new, runs=after)


def judge_kernels(base: Columns, new: Columns, rules: Rules) -> Judged:
    """By the median launch, or by the mean where that shows more: some launches alone changed."""
    step, means = base.step_ns, (base.means(), new.means())
    medians = rules.estimate(base.medians(), new.medians(), of_sums=False)
    medians = medians.with_slack(_one_step(medians, step))
    by_mean = rules.estimate(*means, of_sums=True)
    by_mean = by_mean.with_slack(_one_step(by_mean, step) * (base.is_constant & new.is_constant))
    lacks_medians = base.lacks_medians | new.lacks_medians
    median = _judged(medians, rules, _are_apart(base, new, medians))
    is_apart = _are_apart(base, new, by_mean)
    mean = _judged(by_mean, replace(rules, is_strict=True), is_apart)
    if lacks_medians.any():
        mean = _judged(by_mean, rules, is_apart).where(lacks_medians, mean)

    is_suspect = _is_suspect(*means, row_means(new.timed_launches), by_mean.slack, rules)
    shows_more = np.isin(mean.verdict, ["slower", "faster"]) & (mean.verdict != median.verdict)
    shows_more |= is_suspect & (median.verdict != "slower")
    uses_mean = shows_more | lacks_medians
    chosen = mean.where(uses_mean, median)
    is_undecided = is_suspect & (chosen.verdict != "slower")
    verdict = np.where(is_undecided, "unclear", chosen.verdict)
    return replace(chosen, verdict=verdict, is_undecided=is_undecided, uses_mean=uses_mean)


def _is_suspect(base: Values, new: Values, launches: Floats, slack: Floats, rules: Rules) -> Flags:
    """Far slower on average, and either costly to the run or slower in every run."""
    base, new = _calm(base, new, rules)
    found = rules.estimate(base, new, of_sums=True)
    large = 1 + max(_LARGE_FOR_A_KERNEL, rules.threshold)
    lost_ns, least_ns = (found.new - found.base) * launches, rules.threshold * rules.run_ns
    is_costly = lost_ns >= least_ns
    is_consistent = (found.runs >= FEWEST_RUNS) & (found.shift >= _FAR + slack)
    is_consistent &= _extreme(np.fmin, new.runs) > large * _extreme(np.fmax, base.runs)
    is_costly &= found.shift >= math.log1p(max(_COSTLY_KERNEL, rules.threshold))
    # With no test, nothing shows that a rise is noise.
    is_costly |= _is_untested_rise(found.with_slack(slack), rules) & (lost_ns >= least_ns)
    return np.asarray(is_costly | (is_consistent & (found.shift >= math.log(large))))


def _is_untested_rise(found: Estimates, rules: Rules) -> Flags:
    least = LARGE_FOR_A_RUN if rules.is_strict else 0
    return np.isnan(found.freedom) & (
        found.shift - found.slack >= math.log1p(max(rules.threshold, least))
    )


def _one_step(found: Estimates, step_ns: float) -> Floats:
    """A hair more, so that a change of exactly one step is within it."""
    return np.log1p(ratio(np.array(step_ns * 1.001), np.fmin(found.base, found.new)))


def _extreme(which: np.ufunc, values: Floats) -> Floats:
    return np.asarray(which.reduce(values, axis=1), float)


def _are_apart(base: Columns, new: Columns, found: Estimates) -> Flags:
    """Even the slow side's quickest launch takes longer than the other side's usual one."""

    def is_above(slow: Columns, fast: Columns) -> Flags:
        quickest = _extreme(np.fmin, np.fmin(slow.min_ns, slow.mean_ns))
        usual = _extreme(np.fmax, np.where(np.isnan(fast.median_ns), fast.mean_ns, fast.median_ns))
        return (quickest > usual) & (row_means(slow.steady_launches) >= _FEWEST_LAUNCHES_FOR_THAT)

    return np.where(found.shift > 0, is_above(new, base), is_above(base, new))


def judge_total(base: Values, new: Values, rules: Rules, slack_ns: float = 0) -> Judged:
    """One row: a time of the whole run."""
    found = rules.estimate(base, new, of_sums=True)
    slack = _one_step(found, slack_ns)
    judged = _judged(found.with_slack(slack), rules, np.ones(1, bool))
    calm = rules.estimate(*_calm(base, new, rules), of_sums=True)
    at_worst = calm.shift + calm.margin(_RISK_OF_MISSING_THAT)
    second_opinion = _judged(calm.with_slack(slack), rules.shared_by(2), np.zeros(1, bool))
    is_suspect = calm.shift >= math.log1p(max(rules.large, rules.threshold))
    is_suspect |= _is_untested_rise(found.with_slack(slack), rules)
    is_suspect |= (at_worst > _FAR) | (second_opinion.verdict == "slower")
    is_undecided = is_suspect & (judged.verdict != "slower")
    verdict = np.where(is_undecided, "unclear", judged.verdict)
    return replace(judged, verdict=verdict, is_undecided=is_undecided)


def rounding_slack_ns(base: Columns, new: Columns) -> float:
    """How much of a change in the total may be no more than launches rounded the other way."""
    moved = np.abs(row_means(new.mean_ns) - row_means(base.mean_ns)) > 0
    launches = np.minimum(row_means(base.timed_launches), row_means(new.timed_launches))
    return base.step_ns * float(
        np.linalg.norm(launches[moved & base.is_constant & new.is_constant])
    )
