"""Applies the budgets and the baseline of the `profile` section."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from cubectl.profile.budgets import Budget, Metric, apply_budget
from cubectl.profile.diff import Diff, compare
from cubectl.profile.measurements import Measurements
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.gates import Check
from cubectl.workflow.logs import Logs


def budget_checks(settings: ProfileSettings, measured: Measurements) -> Iterator[Check]:
    for entry in settings.budgets:
        for metric in get_args(Metric):
            if (limit := getattr(entry, f"max_{metric}")) is None:
                continue
            result = apply_budget(Budget(entry.kernel, metric, limit), measured)
            name = f"profile.budgets[{entry.kernel}].max_{metric}"
            if result.passed:
                yield Check(name, "pass", result.describe())
                continue
            if result.readings:
                fix = "make the kernel cheaper, or raise the budget"
            elif result.matched:
                fix = "record at level profile-medium, with more launches than the warm-up"
            else:
                fix = "mend the pattern; `cubectl profile summary` lists the names"
            yield Check(name, "fail", result.describe(), fix)


def baseline_check(
    settings: ProfileSettings, baseline: Path, measured: Measurements, notes: list[str]
) -> Check:
    """Adds to `notes` what makes the comparison doubtful."""
    base = Logs([baseline])
    diff = compare(base.measurements(settings.warmup), measured, threshold=settings.threshold)
    notes += [*base.notes, *diff.notes]
    name = "profile.baseline"
    accept = f"`cubectl profile export --format baseline -o {baseline}`"
    if not diff.compared_anything:
        problem = "no kernel has steady-state times on both sides"
        return Check(name, "fail", problem, f"check the run, or renew the baseline with {accept}")
    if diff.slower:
        fix = f"see `cubectl profile diff`; to accept the change, run {accept}"
        return Check(name, "fail", f"slower: {_slower(diff)}", fix)
    verdicts = Counter(kernel.verdict for kernel in diff.kernels)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    return Check(name, "pass", f"nothing is slower ({counts or f'wall time {diff.wall_verdict}'})")


def _slower(diff: Diff) -> str:
    changes = {kernel.name: kernel.change for kernel in diff.kernels}
    wall = diff.wall and diff.wall.change
    return "; ".join(f"{name} {changes.get(name, wall):+.0%}" for name in diff.slower)
