"""Compares two sets of runs, and says whether a gate passes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from cubectl.errors import InputError
from cubectl.profile.comparison import alignment, evidence, version_2, wording
from cubectl.profile.comparison.alignment import CompareBy, Lengths
from cubectl.profile.comparison.change import Change
from cubectl.profile.comparison.clocks import compare_steps
from cubectl.profile.comparison.counting import compare_counts
from cubectl.profile.comparison.judging import reasons_in
from cubectl.profile.comparison.measurements import Counts, Measurements
from cubectl.profile.comparison.results import Diff, KernelDiff, WorkChange
from cubectl.profile.comparison.ruling import Reason, Ruling
from cubectl.profile.comparison.statistics import FEWEST_RUNS
from cubectl.profile.comparison.timing import compare_times, compare_totals
from cubectl.profile.comparison.usage import Resource, compare_usage
from cubectl.profile.comparison.verdicts import LARGE_FOR_A_RUN, Rules
from cubectl.units import counted

# How the risk of a false alarm is shared out. What is left of 2% is for `undecided`.
_RISK_FOR_THE_RUN = 0.01
_RISK_FOR_ALL_KERNELS = 0.005
_RISK_FOR_STEPS = 0.005  # They must be slower by the threshold too, so little of it is used.
CONFIDENCE = 1 - 2 * (_RISK_FOR_THE_RUN + _RISK_FOR_ALL_KERNELS)


@dataclass(frozen=True)
class Criteria:
    threshold: float = 0.05
    count_threshold: float = 0.01
    gate_wall: bool = False
    by: CompareBy = "auto"
    paired: bool = False
    """The two sides took turns, so run N of one belongs with run N of the other."""
    looks: int = 1
    """How often growing data is judged. Each look gets its share of the risk."""
    gate_step_time: bool = True
    ungated: frozenset[Resource] = frozenset()


def compare(base: Measurements, new: Measurements, criteria: Criteria | None = None) -> Diff:
    """By kernel times and by counted work, where both sides have them, else by wall time."""
    criteria = criteria or Criteria()
    alignment.require_one_timer(base, new)
    if version_2.is_older(base) and not version_2.is_older(new):
        base, new = version_2.alike(base, new)
    has_times = base.has_times and new.has_times
    diff = Diff(
        len(base.runs) if has_times else len(base.wall_ns),
        len(new.runs) if has_times else len(new.wall_ns),
        criteria.threshold,
        CONFIDENCE,
        wall_gated=criteria.gate_wall or not (has_times or (base.counts and new.counts)),
        paired=criteria.paired,
        base=base.source,
        new=new.source,
    )
    whole = Rules(criteria.threshold, _RISK_FOR_THE_RUN, criteria.paired)
    whole = whole.shared_by(criteria.looks * (3 if has_times and criteria.gate_wall else 1))
    doubts: list[Reason] = []
    if has_times:
        diff, doubts = _with_times(diff, base, new, criteria, whole)
        diff, unlike = _with_figures(diff, base, new, criteria)
        doubts += unlike
    if base.counts and new.counts:
        diff = _with_counts(diff, base.counts, new.counts, criteria, new.reduction.splits_kernels)
    if base.wall_ns and new.wall_ns and not (diff.steps and diff.steps.compared):
        diff = replace(diff, wall=compare_totals(base.wall_ns, new.wall_ns, whole))
    elif not (has_times or diff.work):
        raise _nothing_to_compare(base, new)
    elif criteria.gate_wall and not diff.step_clocks:
        doubts.append(Reason("no_wall_time"))

    by_time, by_clock = has_times or diff.wall_gated, bool(diff.gated_clocks)
    lacks = list(evidence.lacking_between(base, new, by_time=by_time, by_clock=by_clock))
    notes = [*map(wording.reason_text, lacks), *alignment.differences(base, new), *diff.notes]
    notes += _caveats(diff, base, new)
    diff = replace(diff, notes=tuple(dict.fromkeys(notes)))
    return ruled(diff, [*lacks, *reasons_in(diff), *doubts])


def _nothing_to_compare(base: Measurements, new: Measurements) -> InputError:
    if base.counts or new.counts:
        problem = f"only the {'base' if base.counts else 'new'} side was counted"
        return InputError(problem, fix="record both sides with --count, or both without")
    problem = f"the {'new' if base.has_times else 'base'} side has no kernel times to compare"
    return InputError(problem, fix="record both sides with `cubectl run`, at level profile-medium")


def _with_times(
    diff: Diff, base: Measurements, new: Measurements, criteria: Criteria, whole: Rules
) -> tuple[Diff, list[Reason]]:
    notes = []
    if alignment.has_only_tables(base) != alignment.has_only_tables(new):
        base, new = alignment.as_tables(base), alignment.as_tables(new)
        notes.append("one side has only tables, so the means of both sides hold their warm-up")
    lengths = alignment.lengths_of(base, new, criteria.by)
    each = Rules(criteria.threshold, _RISK_FOR_ALL_KERNELS, criteria.paired)
    found = compare_times(
        base, new, lengths, replace(whole, large=LARGE_FOR_A_RUN), each.shared_by(criteria.looks)
    )
    doubts = [Reason("unwatched", name) for name in found.unwatched]
    return replace(
        diff,
        kernels=tuple(found.kernels),
        variants=tuple(found.variants),
        overall=found.overall,
        warmup=found.warmup,
        causes=found.causes,
        steps=lengths,
        timer=new.timer,
        notes=(*notes, *_of_lengths(lengths)),
    ), doubts


def _with_figures(
    diff: Diff, base: Measurements, new: Measurements, criteria: Criteria
) -> tuple[Diff, list[Reason]]:
    """What a user feels beside the kernels: steps, copies and memory."""
    rules = Rules(criteria.threshold, _RISK_FOR_STEPS, criteria.paired, is_strict=True)
    rules = rules.shared_by(criteria.looks)
    steps = compare_steps(base, new, rules)
    by_step = bool(steps.median or steps.mean) and not steps.unlike
    by_run = not (diff.steps and diff.steps.compared)
    usage = compare_usage(base, new, criteria.threshold, by_step=by_step, by_run=by_run)
    diff = replace(
        diff,
        step=steps.median,
        mean_step=steps.mean,
        is_server=steps.is_server,
        step_gated=criteria.gate_step_time or criteria.gate_wall,
        device_time=_device_time(base, new, rules, by_step=by_step),
        usage=tuple(
            replace(u, gated=u.gated and u.resource not in criteria.ungated) for u in usage
        ),
    )
    if not steps.unlike:
        return diff, []
    reason = Reason("cut_differently", base=steps.unlike[0], new=steps.unlike[1])
    # An older baseline was cut by other rules, and cannot be cut again.
    if diff.step_gated and not any(map(version_2.is_older, (base, new))):
        return diff, [reason]
    return replace(diff, notes=(*diff.notes, wording.reason_text(reason))), []


def _device_time(
    base: Measurements, new: Measurements, rules: Rules, *, by_step: bool
) -> Change | None:
    """Work that moved from kernels into copies is still work."""

    def times(side: Measurements) -> tuple[list[float], list[float]]:
        kernels, copies = [], []
        for run, figures in zip(side.runs, side.figures, strict=False):
            steady = [kernel for kernel in run.values() if kernel.steady_launches]
            if by_step and figures.step_copy_ns is not None:
                kernels.append(
                    sum(k.step_launches * k.steady_ns / k.steady_launches for k in steady)
                )
                copies.append(sum(one.step_copy_ns or 0 for one in figures.processes))
            elif figures.copy_ns is not None:
                kernels.append(sum(kernel.steady_ns for kernel in steady))
                copies.append(figures.copy_ns)
        return [a + b for a, b in zip(kernels, copies, strict=True)], copies

    (before, old_copies), (after, new_copies) = times(base), times(new)
    if not (before and after) or min(new_copies) - max(old_copies) < rules.threshold * min(before):
        return None
    return compare_totals(before, after, rules)


def _with_counts(
    diff: Diff, base: Counts, new: Counts, criteria: Criteria, by_variant: bool
) -> Diff:
    work = compare_counts(base, new, criteria.count_threshold, by_variant=by_variant)
    notes = list(diff.notes)
    if uncounted := sorted({*base.uncounted, *new.uncounted}):
        notes.append(f"not counted, and so not compared: {wording.listed(uncounted)}")
    diff = replace(diff, work=work, notes=tuple(notes))
    if diff.overall:
        return diff
    return replace(
        diff,
        base_runs=len(base.runs),
        new_runs=len(new.runs),
        threshold=work.threshold,
        kernels=tuple(map(_as_row, work.kernels)),
        variants=tuple(map(_as_row, work.variants)),
    )


def _as_row(work: WorkChange) -> KernelDiff:
    return KernelDiff(
        name=work.name,
        verdict=work.verdict,
        change=work.change if work.verdict != "removed" else None,
        statistic="work",
        base_launches=work.base.launches,
        new_launches=work.new.launches,
        launch_change=work.new.launches - work.base.launches,
        delta_ns=0,
        kernel=work.kernel,
        description=work.description,
    )


def ruled(diff: Diff, reasons: Iterable[Reason]) -> Diff:
    """`diff` with these reasons weighed beside those that it has."""
    diff = replace(diff, ruling=Ruling.of([*diff.ruling.reasons, *reasons]))
    return replace(diff, gate=diff.ruling.outcome, reasons=tuple(wording.reasons(diff)))


def _of_lengths(lengths: Lengths | None) -> Iterator[str]:
    if lengths is None:
        return
    counts = f"the base has {lengths.base:,.0f} steps and the new side {lengths.new:,.0f}"
    if lengths.compared:
        yield (
            f"{counts}, so both are judged as runs of {lengths.compared:,} steps; "
            "`--by run` counts more steps as more work"
        )
    elif round(lengths.base) != round(lengths.new):
        yield f"{counts}, and whole runs are compared; `--by step` compares step with step"


def _caveats(diff: Diff, base: Measurements, new: Measurements) -> Iterator[str]:
    if (diff.overall or diff.wall_gated) and min(diff.base_runs, diff.new_runs) < FEWEST_RUNS:
        yield (
            f"a sound test needs at least {FEWEST_RUNS} runs a side, and there are "
            f"{diff.base_runs} and {diff.new_runs}; record 5 with `cubectl run --repeat 5`"
        )
    if base.has_times != new.has_times and not diff.wall_gated:
        timed = "base" if base.has_times else "new"
        yield f"only the {timed} side was timed, so times are left out"
    if new.counts and not base.counts:
        yield "only the new side was counted, so work is left out"
    rows = diff.kernels if diff.overall else ()
    if cold := [row.name for row in rows if row.verdict == "unclear" and row.change is None]:
        yield (
            f"{counted(len(cold), 'kernel')} never reached steady state ({wording.listed(cold)}); "
            "--warmup 0 compares all launches"
        )
    for usage in diff.usage:
        if usage.verdict == "more" and not usage.gated and any(r.trials for r in new.figures):
            yield f"{wording.usage_text(usage)}, which may be autotune's; warm its cache first"
    if diff.warmup and diff.warmup.verdict == "slower" and not diff.slower:
        yield f"warm-up launches are {wording.change_text(diff.warmup)}; they are not gated"
