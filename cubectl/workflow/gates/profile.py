"""The gates of the `profile` section: budgets and the baseline."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import get_args

from cubectl.errors import CubectlError, InputError
from cubectl.files import shortened
from cubectl.profile.comparison import wording
from cubectl.profile.comparison.budgets import (
    Budget,
    BudgetResult,
    Metric,
    StepMetric,
    WorkMetric,
    apply_budget,
)
from cubectl.profile.comparison.evidence import lacking
from cubectl.profile.comparison.measurements import Measurements, Source
from cubectl.profile.comparison.results import Diff
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.units import counted
from cubectl.workflow.gates.model import Gate, Outcome
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.profiling.measuring import Comparison, Observer, Side, reduction_of

_HOW_TO_MEASURE = {
    **dict.fromkeys(get_args(WorkMetric), "record with --count, on Vulkan"),
    **dict.fromkeys(("idle_share", "peak_memory"), "record with --timer gpu"),
    "step_launches": "record several steps, or name a step's first kernel in profile.step_at",
    **dict.fromkeys(get_args(StepMetric), "record several steps with --timer gpu"),
}


class Evidence:
    """What the gates judge. Each input is read once, when a gate first needs it."""

    def __init__(
        self,
        settings: ProfileSettings,
        open_inputs: Callable[[], Inputs],
        observe: Observer | None = None,
        *,
        is_present: bool = False,
    ) -> None:
        self._is_present = is_present
        self.settings, self._open_inputs, self._observe = settings, open_inputs, observe
        self.notes: list[str] = []
        self.sources: list[Source] = []
        # A budget names a kernel, however rows are grouped.
        self._by_kernel = replace(reduction_of(settings), group_by="kernel")

    @cached_property
    def side(self) -> Side:
        side = Side(self._open_inputs(), self._observe, is_present=self._is_present)
        if self.settings.budgets:
            side.want(self._by_kernel)
        return side

    @cached_property
    def base(self) -> Side:
        assert self.settings.baseline
        return Side(Inputs([shortened(self.settings.baseline)]))

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self.base, self.side, self.settings)

    @cached_property
    def measured(self) -> Measurements:
        if self.settings.baseline:
            with suppress(CubectlError, OSError):  # The baseline's own gate reports that.
                _ = self._comparison
        measured = self.side.measured(self._by_kernel)
        self.notes += self.side.inputs.notes
        self.sources.append(measured.source)
        return measured

    @cached_property
    def diff(self) -> Diff:
        diff = self._comparison.diff()
        self.notes += diff.notes
        self.sources += diff.new, diff.base
        return diff


def profile_gates(evidence: Evidence) -> Iterator[Gate]:
    for entry in evidence.settings.budgets:
        for metric in get_args(Metric):
            if (limit := getattr(entry, f"max_{metric}")) is not None:
                name = f"profile.budgets[{entry.kernel or 'program'}].max_{metric}"
                budget = Budget(entry.kernel, metric, limit)
                yield Gate(name, partial(_within_budget, budget, evidence))
    if evidence.settings.baseline:
        yield Gate("profile.baseline", partial(_not_slower, evidence))


def _within_budget(budget: Budget, evidence: Evidence) -> Outcome:
    if lack := next(lacking(evidence.measured), None):
        raise InputError(wording.reason_text(lack), fix=wording.fix_for(lack))
    result = apply_budget(budget, evidence.measured)
    untimed = evidence.measured.untimed
    if result.passed and untimed and budget.metric in ("total", "share", "idle_share"):
        problem = f"{counted(untimed, 'launch', 'launches')} without a time may be over it"
        return Outcome(
            f"{result.describe()}, but {problem}", "see `cubectl profile summary` for why"
        )
    over = tuple(reading.subject for reading in result.over if budget.kernel)
    return Outcome(result.describe(), None if result.passed else _budget_fix(result), kernels=over)


def _budget_fix(result: BudgetResult) -> str:
    if result.over and all(reading.is_warmup for reading in result.over):
        return "a log's first launch holds its compilation; --timer gpu gives the kernel alone"
    if result.over and all(reading.steps for reading in result.over):
        return "say what a step is with profile.steps or profile.step_at, or make it cheaper"
    if result.over:
        subject = "kernel" if result.budget.kernel else "program"
        return f"make the {subject} cheaper, or raise the budget"
    if result.unknown:
        otherwise = "record with --timer gpu, or at level profile-medium"
        return _HOW_TO_MEASURE.get(result.budget.metric, otherwise)
    return "mend the pattern; `cubectl profile summary` lists the names"


def _not_slower(evidence: Evidence) -> Outcome:
    diff = evidence.diff
    message = f"{wording.conclusion(diff)} [{diff.new.name} against {diff.base.name}]"
    if not diff.ruling.reasons:
        return Outcome(message)
    foremost = diff.ruling.reasons[0]
    fix = wording.fix_for(foremost)
    if fix is None:
        fix = f"see `cubectl profile diff`; to accept the change, {_renewal(evidence)}"
    elif foremost.kind in ("other_machine", "nothing_in_common"):
        fix += f"; or {_renewal(evidence)}"
    return Outcome(message, fix, diff.ruling.outcome == "incomparable", tuple(diff.slower))


def _renewal(evidence: Evidence) -> str:
    """Only a baseline file may be overwritten: a log or a run is a recording."""
    inputs = evidence.side.inputs
    words = ["cubectl", "profile", "export", *map(str, inputs.paths), "--format", "baseline", "-o"]
    if existing := evidence.base.inputs.baseline:
        return f"run `{shlex.join([*words, str(existing)])}`"
    names = (Path(f"baseline{f'-{n}' if n > 1 else ''}.json") for n in count(1))
    free = next(name for name in names if not name.exists())
    return f"run `{shlex.join([*words, str(free)])}` and set profile.baseline to that file"
