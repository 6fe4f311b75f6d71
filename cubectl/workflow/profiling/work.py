"""The counted repeats among the inputs, and what can be made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cubectl.errors import InputError
from cubectl.profile.lines.model import LineProfile, Weight
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.trace import Trace
from cubectl.profile.work.document import read_counts
from cubectl.profile.work.model import CountedRun, Peaks
from cubectl.profile.work.rates import Medians
from cubectl.profile.work.summary import SortKey, Timing, WorkSummary, summarize_work
from cubectl.settings import Settings
from cubectl.settings.sections.work import WorkSettings
from cubectl.workflow.inputs.reading import Inputs, known_kernels

PINNING = "to pin its choices, keep its cache between runs, or build without the autotune feature"


def counted_runs(inputs: Inputs) -> list[CountedRun]:
    """Repeats that failed are left out, unless there are no others."""
    repeats = [one for one in inputs.repeats("count") if one.repeat.is_whole]
    return [
        read_counts(path, known_kernels(one), is_cubecl=bool(one.record.cubecl))
        for one in repeats or inputs.repeats("count")
        # A recorder that was killed leaves a repeat without its file.
        if (path := one.file("counts")) and (one.repeat.ended or path.exists())
    ]


def executed_lines(inputs: Inputs) -> LineProfile | None:
    return lines_of(counted_runs(inputs))


def lines_of(runs: Sequence[CountedRun]) -> LineProfile | None:
    """Instructions by kernel and inline stack. None if nothing was counted."""
    if not runs:
        return None
    weights = [
        [
            Weight(one.name, stack, instructions)
            for one in run.variants
            for stack, instructions in (one.by_stack or {(): one.total.instructions}).items()
            if instructions
        ]
        for run in runs
    ]
    missing = (
        f"{one.name.variant} is not counted: {one.not_counted}"
        for one in runs[0].variants
        if one.not_counted
    )
    return LineProfile("executed", weights, runs[0].texts, notes=(*_doubts(runs), *missing))


def work_of(
    inputs: Inputs, settings: Settings, match: Sequence[str] = (), sort: SortKey = "instructions"
) -> WorkSummary:
    runs = counted_runs(inputs)
    _require_work(inputs, runs)
    timing = WorkTiming(runs[0], settings.work)
    for launches in inputs.read() if inputs.sources else ():
        timing.add(launches)
    return summarize_work(
        runs,
        timing.timing(),
        group_by=settings.profile.group_by,
        sort=sort,
        match=match,
        top=settings.profile.top,
        notes=list(dict.fromkeys([*inputs.notes, *_doubts(runs), *timing.notes])),
    )


def _require_work(inputs: Inputs, runs: Sequence[CountedRun]) -> None:
    if not runs and inputs.repeats("count"):
        problem = "its counts are not written: cubectl was killed, or is still recording"
        raise InputError(problem, path=inputs.name, fix="wait for it, or record the run again")
    if not runs:
        fix = "record with `cubectl run --count -- cargo run`, on Vulkan"
        raise InputError("holds no counted run", path=inputs.name, fix=fix)
    first = runs[0]
    if any(not one.not_counted for one in first.variants):
        return
    fix = "see `cubectl doctor`"
    if first.incomplete:
        cause = first.incomplete
    elif first.variants:
        cause = f"{first.variants[0].name.variant}: {first.variants[0].not_counted}"
    elif first.devices:
        cause = f"the program opened {first.devices[0]} and launched no kernel"
    else:
        cause = "the program did not use Vulkan"
        fix = "run it on Vulkan (BURN_DEVICE=vulkan, or CubeCL's wgpu runtime); lavapipe will do"
    raise InputError(f"nothing was counted: {cause}", path=inputs.name, fix=fix)


def _doubts(runs: Sequence[CountedRun]) -> Iterator[str]:
    yield from dict.fromkeys(note for run in runs for note in run.notes)
    for run in runs:
        if run.incomplete:
            yield f"{run.name}: {run.incomplete}, so work may be missing"
    if sign := next((run.autotune for run in runs if run.autotune), None):
        yield f"{sign}, so another run may do other work; {PINNING}"


class WorkTiming:
    """Gathers the times that give a counted run its rates."""

    def __init__(self, run: CountedRun, settings: WorkSettings) -> None:
        self._run, self._settings = run, settings
        self._medians, self._peaks = Medians(), run.peaks
        self.notes: list[str] = []

    def add(self, launches: Launches) -> None:
        if not isinstance(launches, Trace):
            self.notes.append("a log's times hold a wait for each launch; rates need --timer gpu")
            return
        self._medians.add(launches)
        if elsewhere := sorted(set(launches.devices.values()).difference(self._run.devices)):
            self._peaks = Peaks()
            self.notes.append(
                f"counted on {', '.join(self._run.devices)} and timed on {', '.join(elsewhere)}; "
                "the rates hold only if both ran the same modules"
            )

    def timing(self) -> Timing:
        stated = {name: getattr(self._settings, f"peak_{name}") for name in vars(self._peaks)}
        peaks = replace(self._peaks, **{name: peak for name, peak in stated.items() if peak})
        return Timing(self._medians, peaks, self._settings.launch_time)
