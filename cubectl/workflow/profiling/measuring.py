"""Reduces inputs to what comparisons and budgets need, reading each once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import get_args

from cubectl.errors import InputError
from cubectl.files import shortened
from cubectl.profile.comparison import version_1
from cubectl.profile.comparison.diff import CONFIDENCE, Criteria, compare, ruled
from cubectl.profile.comparison.evidence import lacking
from cubectl.profile.comparison.measurements import (
    Attempt,
    Counts,
    Measurements,
    Recording,
    Reduction,
    Source,
)
from cubectl.profile.comparison.overview import overview_of
from cubectl.profile.comparison.reducing import Reducer, reduce_counts
from cubectl.profile.comparison.results import Diff
from cubectl.profile.comparison.ruling import Reason
from cubectl.profile.comparison.usage import Resource
from cubectl.profile.comparison.wording import fix_for, reason_text
from cubectl.profile.lines.model import portable_path
from cubectl.profile.model.launches import Launches
from cubectl.profile.origins.changes import LineTimes, changed_lines
from cubectl.profile.steps.model import StepRule
from cubectl.profile.work.model import CountedRun
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.finding import Recorded
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.profiling.lines import line_gains
from cubectl.workflow.profiling.staleness import as_the_present_tree
from cubectl.workflow.profiling.work import counted_runs
from cubectl.workflow.runs.run_folder import LATEST
from cubectl.workflow.runs.sharing import shared_path, shared_variables

Observer = Callable[[Launches], None]

# A log does not name its device, and these choose it.
_CHOOSERS = ("BURN_DEVICE", "CUBECL_WGPU_DEFAULT_DEVICE")


def reduction_of(settings: ProfileSettings) -> Reduction:
    return Reduction(settings.group_by, settings.warmup, settings.step_at, settings.steps)


def criteria_of(settings: ProfileSettings) -> Criteria:
    return Criteria(
        settings.threshold,
        settings.count_threshold,
        settings.gate_wall,
        settings.compare_by,
        gate_step_time=settings.gate_step_time,
        ungated=frozenset(
            one for one in get_args(Resource) if not getattr(settings, f"gate_{one}")
        ),
    )


class Side:
    """One input. Call `want` for each reduction before the first `measured`, to read it once."""

    def __init__(
        self, inputs: Inputs, observe: Observer | None = None, *, is_present: bool = False
    ) -> None:
        """`is_present` if the input is to stand for the working tree, as nobody named it."""
        self._is_present = is_present
        self.inputs = inputs
        self._observe = observe
        self._wanted: dict[Reduction, Measurements | None] = {}
        self._results: dict[Reduction, Measurements] = {}
        self._empty: list[Recorded] = []
        self.line_times: dict[StepRule, LineTimes] = {}
        """Gathered for the rules that are put here before it is read."""

    @cached_property
    def stored(self) -> Measurements | None:
        """A baseline file, which was reduced when it was written."""
        if not self.inputs.baseline:
            return None
        from cubectl.profile.comparison.baseline import read_baseline

        return read_baseline(self.inputs.baseline)

    @cached_property
    def counted(self) -> list[CountedRun]:
        return counted_runs(self.inputs)

    def want(self, reduction: Reduction, like: Measurements | None = None) -> None:
        """A reduction without a warm-up takes that which `like` appears to have had."""
        self._wanted[reduction] = like or self._wanted.get(reduction)

    def measured(self, reduction: Reduction) -> Measurements:
        if self.stored:
            return self.stored
        if reduction not in self._results:
            self.want(reduction)
            self._read()
        return self._results[reduction]

    def _read(self) -> None:
        wanted = [reduction for reduction in self._wanted if reduction not in self._results]
        reducers = {reduction: Reducer(reduction) for reduction in wanted}
        rules = {one: StepRule(one.step_at, one.steps) for one in wanted}
        for number, launches in enumerate(self._whole_runs()):
            overviews = {rule: overview_of(launches, rule) for rule in set(rules.values())}
            for reduction in wanted:
                run = launches
                if (like := self._wanted[reduction]) and reduction.warmup is None:
                    if not number:
                        warmup = version_1.warmup_of(like, launches)
                        reducers[reduction] = Reducer(replace(reduction, warmup=warmup))
                    run = version_1.with_roles_as_in(like, launches, warmup)
                reducers[reduction].add(run, overviews[rules[reduction]])
            for rule, times in self.line_times.items() if not self._results else ():
                times.add(launches, rule)
            if self._observe:
                self._observe(launches)
        counts = _with_shared_paths(reduce_counts(self.counted)) if self.counted else None
        for reduction, reducer in reducers.items():
            measured = reducer.measurements()
            recordings = (*measured.recordings, *map(_counted_recording, self.counted))
            measured = replace(measured, counts=counts, recordings=recordings)
            measured = with_context(measured, self.inputs, self._empty)
            if self._is_present:
                measured = as_the_present_tree(measured, self.inputs)
            self._results[reduction] = measured

    def _whole_runs(self) -> Iterator[Launches]:
        """Broken repeats are left out, unless there are no others."""
        inputs = self.inputs
        if not inputs.sources and any(one.repeat.is_whole for one in inputs.repeats()):
            return
        is_whole = [not one.recorded or one.recorded.repeat.is_whole for one in inputs.sources]
        silent = {id(one): one.recorded for one in inputs.sources}
        for source, launches in inputs.each(with_contents=self._observe is not None):
            silent.pop(id(source), None)
            if not (source.recorded and any(is_whole)) or source.recorded.repeat.is_whole:
                yield launches
        self._empty = list(filter(None, silent.values()))


def _with_shared_paths(counts: Counts) -> Counts:
    """Also so that two checkouts name a line alike."""
    lines = {
        kernel: {shared_path(portable_path(line)): count for line, count in own.items()}
        for kernel, own in counts.lines.items()
    }
    return replace(counts, lines=lines)


def _repeats(inputs: Inputs) -> list[Recorded]:
    named = (one.recorded for one in inputs.sources if one.recorded)
    return [*inputs.repeats(), *(one for one in named if one.folder not in inputs.records)]


def _recordings(inputs: Inputs, empty: Sequence[Recorded]) -> Iterator[Recording]:
    by_folder: dict[Path, list[Attempt]] = {folder: [] for folder in inputs.records}
    for one in _repeats(inputs):
        name, repeat = f"{one.folder}: run {one.number}", one.repeat
        attempt = Attempt(name, repeat.status, repeat.ended, repeat.losses, is_empty=one in empty)
        by_folder.setdefault(one.folder, []).append(attempt)
    for folder, attempts in by_folder.items():
        planned = folder in inputs.records and inputs.records[folder].settings.get("run.repeat")
        yield Recording(str(folder), tuple(attempts), planned if isinstance(planned, int) else 0)


def _counted_recording(run: CountedRun) -> Recording:
    losses = (run.incomplete,) if run.incomplete else ()
    attempt = Attempt(run.name, losses=losses, autotune=run.autotune)
    return Recording(
        run.name, (attempt,), is_uncounted=all(one.not_counted for one in run.variants)
    )


def with_context(
    measured: Measurements, inputs: Inputs, empty: Sequence[Recorded] = ()
) -> Measurements:
    """Adds what the runs' records say."""
    records = [*inputs.records.values(), *(one.record for one in _repeats(inputs))]
    recordings = (*_recordings(inputs, empty), *measured.recordings)
    measured = replace(measured, wall_ns=inputs.wall_ns, recordings=recordings)
    if not records:
        files = [one.path for one in inputs.sources if one.path.is_file()]
        oldest = min((path.stat().st_mtime for path in files), default=None)
        written = datetime.fromtimestamp(oldest, UTC).isoformat("T", "seconds") if oldest else None
        return replace(measured, source=Source(inputs.name, written))
    first = min(records, key=lambda record: record.started)
    name = inputs.name
    if len(inputs.records) == 1 and (link := next(iter(inputs.records))).is_symlink():
        name += f" → {shortened(link.resolve())}"
    source = Source(name, first.started, first.commit, first.dirty).with_command(first.command)
    variables = shared_variables(first.variables)
    chosen = (f"{name}={variables[name]}" for name in _CHOOSERS if name in variables)
    machine = first.machine | {"device": " ".join(chosen) or "the default"}
    return replace(measured, machine=machine, cubecl=first.cubecl, source=source)


def baseline_text_of(inputs: Inputs, settings: ProfileSettings) -> str:
    from cubectl.profile.comparison.baseline import baseline_text

    measured = Side(inputs).measured(reduction_of(settings))
    if lack := next(lacking(measured), None):
        problem = f"cannot be a baseline: {reason_text(lack)}"
        raise InputError(problem, fix=fix_for(lack))
    if not (measured.has_times or measured.wall_ns or measured.counts):
        fix = "record at level profile-medium, as `cubectl run` does"
        raise InputError("has counts but no times", path=inputs.name, fix=fix)
    # A file's date changes when it is copied, and the same input must give the same bytes.
    return baseline_text(
        measured if measured.source.arguments else replace(measured, source=Source())
    )


class Comparison:
    """Two sides, reduced alike: as a baseline among them was, or else as the settings say."""

    def __init__(self, base: Side, new: Side, settings: ProfileSettings) -> None:
        self._base, self._new, self._settings = base, new, settings
        self._stored = base.stored or new.stored
        self._reduction = self._stored.reduction if self._stored else reduction_of(settings)
        # A count of steps fits only runs of one length, so the settings' comes first.
        self._reduction = replace(self._reduction, steps=settings.steps or self._reduction.steps)
        if base.stored and new.stored:
            _require_alike(base.stored.reduction, new.stored.reduction)
        for side in (base, new):
            side.want(self._reduction, self._stored)
        self._rule = StepRule(self._reduction.step_at, self._reduction.steps)
        for side in () if self._stored else (base, new):
            side.line_times.setdefault(self._rule, LineTimes())

    def diff(self) -> Diff:
        sides, threshold = (self._base.inputs, self._new.inputs), self._settings.threshold
        lines = line_gains(*sides, threshold)
        if lines is not None and not all(side.repeats("time") for side in sides):
            base, new = (with_context(Measurements(()), side).source for side in sides)
            runs = (len(side.repeats("sample")) for side in sides)
            diff = Diff(
                next(runs), next(runs), threshold, CONFIDENCE, lines=lines, base=base, new=new
            )
            return ruled(diff, [Reason("only_samples")])
        return replace(self._judged(), lines=lines)

    def _judged(self) -> Diff:
        base, new = (side.measured(self._reduction) for side in (self._base, self._new))
        diff = compare(base, new, criteria_of(self._settings))
        if not self._stored:
            before, after = (side.line_times[self._rule] for side in (self._base, self._new))
            diff = replace(diff, origins=changed_lines(before, after, self._settings.threshold))
        if self._is_one_run_by_mistake():
            diff = ruled(diff, [Reason("same_run", new.source.name)])
        used = (base if self._new.stored else new).reduction
        notes = [*self._base.inputs.notes, *self._new.inputs.notes, *self._overruled(used)]
        return replace(diff, notes=tuple(dict.fromkeys([*notes, *diff.notes])))

    def _is_one_run_by_mistake(self) -> bool:
        """As when the base was recorded last, and so is the latest run."""
        base, new = self._base.inputs, self._new.inputs
        is_meant = base.paths == new.paths and all(path.name != LATEST for path in new.paths)
        before, after = ({path.resolve() for path in side.files} for side in (base, new))
        return before == after and not is_meant

    def _overruled(self, used: Reduction) -> Iterator[str]:
        for key, wanted in vars(reduction_of(self._settings)).items():
            if (value := getattr(used, key)) not in (wanted, None):
                yield (
                    f"the baseline was made with profile.{key} {value}, so that is used for both "
                    f"sides{f', and not {wanted}' if wanted is not None else ''}"
                )


def _require_alike(base: Reduction, new: Reduction) -> None:
    for key in ("group_by", "warmup"):
        values = getattr(base, key), getattr(new, key)
        if values[0] != values[1] and None not in values:
            problem = "the baselines were made with profile.{} {} and {}".format(key, *values)
            raise InputError(problem, fix="export both alike, or compare one with a run")
