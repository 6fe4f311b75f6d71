"""Gathers all that the report shows, reading each input once."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cubectl.errors import CubectlError, InputError
from cubectl.files import shortened
from cubectl.profile.comparison.evidence import lacking
from cubectl.profile.comparison.measurements import Measurements
from cubectl.profile.comparison.results import Diff
from cubectl.profile.comparison.wording import reason_text
from cubectl.profile.kernels.series import SeriesBuilder
from cubectl.profile.kernels.summary import Pool, Summary, summarize_times
from cubectl.profile.lines.model import LineProfile
from cubectl.profile.lines.ranking import files_of
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.times import pooled_runs
from cubectl.profile.model.trace import Trace
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.lines import KernelLines
from cubectl.profile.readers.text_log.autotune import Tuning
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.analysis import TimelineBuilder
from cubectl.profile.work.model import CountedRun
from cubectl.profile.work.summary import WorkSummary, summarize_work
from cubectl.settings import Configuration, Settings
from cubectl.settings.loading import plain_values
from cubectl.spirv import read_module
from cubectl.workflow.gates.checking import declared_gates
from cubectl.workflow.gates.model import Check, check_gate
from cubectl.workflow.gates.profile import Evidence
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.spirv_modules import find_modules, modules_of_runs
from cubectl.workflow.inputs.spirv_sources import text_finder
from cubectl.workflow.inputs.step_rule import step_rule
from cubectl.workflow.profiling.lines import sampled_lines, with_texts
from cubectl.workflow.profiling.log_contents import kernels_in, tunings_in
from cubectl.workflow.profiling.measuring import Side
from cubectl.workflow.profiling.timelines import finished_timeline
from cubectl.workflow.profiling.work import WorkTiming, lines_of
from cubectl.workflow.report.code import CodeFinder
from cubectl.workflow.report.entries import Entries, Facts, kernel_of, list_entries, row_of
from cubectl.workflow.report.joining import Dump
from cubectl.workflow.report.story import Story, story_of
from cubectl.workflow.runs.run_record import RunRecord
from cubectl.workflow.runs.sharing import shared_setting, shared_variables


@dataclass(frozen=True)
class Report:
    name: str
    record: RunRecord | None
    measured: Measurements
    summary: Summary
    """Of all runs together. The page divides by their number."""
    story: Story | None
    """It needs the device's timestamps."""
    work: WorkSummary | None
    entries: Entries
    diff: Diff | None
    checks: tuple[Check, ...]
    modules: int
    tunings: tuple[Tuning, ...]
    settings: Mapping[str, str]
    """Those that differ from their defaults, and CubeCL's variables."""
    notes: tuple[str, ...]


class _Evidence(Evidence):
    """It keeps those of the base's runs that have origins."""

    base_runs: tuple[Launches, ...] = ()

    @cached_property
    def base(self) -> Side:
        def keep(launches: Launches) -> None:
            self.base_runs += tuple(filter(None, [attributed(launches)]))

        assert self.settings.baseline
        return Side(Inputs([shortened(self.settings.baseline)]), keep)


class _Gathered:
    """What is kept of each run as it goes by. A pair is by kernel, and by `row_of`."""

    def __init__(self, settings: Settings) -> None:
        self.pool = Pool("variant", settings.profile.warmup)
        self.series = [SeriesBuilder(settings.profile.warmup, by) for by in (kernel_of, row_of)]
        self.origins = [KernelLines(by) for by in (kernel_of, row_of)]
        self.timeline = TimelineBuilder(step_rule(settings.profile))
        self.accounts: list[Account] = []
        self.timing: WorkTiming | None = None

    def add(self, launches: Launches) -> None:
        launches = attributed(launches) or launches
        self.pool.add(launches)
        for series, origins in zip(self.series, self.origins, strict=True):
            series.add(launches)
            origins.add(launches)
        if self.timing:
            self.timing.add(launches)
        if isinstance(launches, Trace) and launches.durations_ns.max() >= 0:
            self.accounts.append(self.timeline.add(launches))

    def summaries(self) -> tuple[Summary, Summary]:
        """By kernel, and by variant."""
        by_variant = self.pool.summary()
        runs = [
            dict(pooled_runs({next(iter(one.variants)).kernel: one} for one in run.values()))
            for run in self.pool.runs
        ]
        kept = {key: getattr(by_variant, key) for key in ("timer", "apart", "notes")}
        return replace(summarize_times(runs), **kept), by_variant

    def work(self, counted: Sequence[CountedRun]) -> list[WorkSummary]:
        if not self.timing:
            return []
        timing = self.timing.timing()
        return [summarize_work(counted, timing, group_by=by) for by in ("kernel", "variant")]


def gather(
    configuration: Configuration,
    inputs: Inputs,
    modules: Sequence[Path],
    *,
    is_present: bool = False,
) -> Report:
    settings = configuration.settings
    if inputs.baseline:
        problem, fix = "a baseline has no single launches", "name a log or a run, and it as --base"
        raise InputError(problem, path=inputs.baseline, fix=fix)
    gathered = _Gathered(settings)
    by_kernel = settings.profile.model_copy(update={"group_by": "kernel"})
    evidence = _Evidence(by_kernel, lambda: inputs, gathered.add, is_present=is_present)
    if counted := evidence.side.counted:
        gathered.timing = WorkTiming(counted[0], settings.work)
    measured = evidence.measured
    diff = _diff(evidence, is_asked_for=configuration.origins["profile.baseline"] == "flag")
    checks = tuple(map(check_gate, declared_gates(settings, evidence)))
    summary, by_variant = gathered.summaries()
    works, lines = gathered.work(counted), _lines(inputs, counted, settings)
    notes = [*map(reason_text, lacking(measured)), *evidence.notes, *summary.notes]
    notes += lines.notes if lines and lines.measure == "samples" else ()
    notes += (
        f"{one.name} is not counted: {one.reason}" for w in works[:1] for one in w.not_counted
    )
    notes += gathered.timing.notes if gathered.timing else ()

    paths = find_modules(modules) if modules else modules_of_runs(inputs.records, settings)
    dumps = list(_dumps(paths, notes))
    finder = CodeFinder(kernels_in(inputs), dumps, lines, text_finder(settings, to_share=True))
    facts = Facts(
        summary, by_variant, works, lines, diff, checks, gathered.series, gathered.origins
    )
    entries = list_entries(facts, finder)
    if not (entries.rows or diff):
        fix = "record with `cubectl run --timer gpu`, or compare wall times with --base"
        raise InputError("has no kernels to show", path=inputs.name, fix=fix)

    story = None
    if gathered.accounts:
        timeline = finished_timeline(gathered.timeline, inputs)
        story = story_of(gathered.accounts, timeline, evidence.base_runs, inputs, configuration)
        notes += story.explanation.notes
    record, tunings = next(iter(inputs.records.values()), None), tunings_in(inputs)
    return Report(
        name=inputs.name,
        record=record,
        measured=measured,
        summary=summary,
        story=story,
        work=works[0] if works else None,
        entries=entries,
        diff=diff,
        checks=checks,
        modules=len(dumps),
        tunings=tunings.tunings,
        settings=_chosen_settings(configuration, record),
        notes=tuple(dict.fromkeys([*notes, *tunings.notes])),
    )


def _diff(evidence: Evidence, *, is_asked_for: bool) -> Diff | None:
    """A fault of the config's baseline is a result of its gate, and no reason to have no page."""
    if evidence.settings.baseline:
        with suppress(*() if is_asked_for else (CubectlError, OSError)):
            return evidence.diff
    return None


def _lines(inputs: Inputs, counted: Sequence[CountedRun], settings: Settings) -> LineProfile | None:
    found = [sampled_lines(inputs), lines_of(counted[:1])]
    best = next((profile for profile in found if profile and files_of(profile)), None)
    return best and with_texts(best, settings.source)


def _dumps(paths: Sequence[Path], notes: list[str]) -> Iterator[Dump]:
    for path in map(shortened, paths):
        try:
            yield Dump.of(path, read_module(path))
        except InputError as error:
            notes.append(f"skipped {error}")


def _chosen_settings(configuration: Configuration, record: RunRecord | None) -> dict[str, str]:
    """Those of the recording, but for how it is analysed, which is decided now."""
    defaults, now = plain_values(Settings.from_values({})), plain_values(configuration.settings)
    values = dict(record.settings) if record else now
    values |= {key: now[key] for key in now if key.startswith(("profile.", "work."))}
    chosen = {
        key: shared_setting(key, value)
        for key, value in values.items()
        if value != defaults.get(key) and key not in ("run.folder", "profile.report")
    }
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in chosen.items()
    }
    return texts | shared_variables(record.variables if record else {})
