"""Records the working tree and a revision in turns, until it is clear which is slower."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cubectl.errors import CubectlError, InputError
from cubectl.files import shortened
from cubectl.profile.comparison import sequence, wording
from cubectl.profile.comparison.diff import compare, ruled
from cubectl.profile.comparison.results import Diff
from cubectl.profile.origins.changes import LineTimes, changed_lines
from cubectl.profile.steps.model import StepRule
from cubectl.settings import Configuration
from cubectl.units import counted, format_duration
from cubectl.workflow.comparison import cache
from cubectl.workflow.comparison.builds import same_builds
from cubectl.workflow.comparison.checkout import Checkout
from cubectl.workflow.comparison.relocating import Relocation
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.placement.child import CannotStartError, Streams, Supervisor
from cubectl.workflow.placement.starting import Placement
from cubectl.workflow.profiling.measuring import Side, criteria_of, reduction_of
from cubectl.workflow.recording.recorder import Recorder
from cubectl.workflow.runs.run_record import Measure

_Say = Callable[[str], None]

_STDERR = 2


class StoppedError(CubectlError):
    def __init__(self, signal: int) -> None:
        super().__init__("stopped before there was an answer", fix="the runs so far are kept")
        self.exit_status = 128 + signal


@dataclass(frozen=True)
class _Contender:
    """One side: where its program runs, and what records it."""

    title: str
    folder: Path
    build: Sequence[str]
    variables: dict[str, str]
    recorder: Recorder

    @contextmanager
    def _at_work(self, task: str) -> Iterator[list[int]]:
        """The block adds the status of what it ran."""
        statuses: list[int] = []
        fix = f"run it in {self.folder} to see why; files that git does not track are only in yours"
        try:
            with chdir(self.folder):
                yield statuses
        except CannotStartError as error:
            fix = "give a command that builds the program, such as `cargo run`, or add --build CMD"
            raise InputError(f"{self.title}: {error}", fix=fix) from None
        if stopped_by := self.recorder.supervisor.stopped_by:
            raise StoppedError(stopped_by)
        if any(statuses):
            raise InputError(f"{self.title}: {task} ended with status {statuses[-1]}", fix=fix)

    def prepare(self, warm_ups: int) -> None:
        if self.build:
            with self._at_work("the build") as statuses:
                environment = {**os.environ, **self.variables}
                supervisor = self.recorder.supervisor
                statuses.append(
                    supervisor.run(self.build, environment, _streams(), lambda _: None)[0]
                )
        for _ in range(warm_ups):
            with self._at_work("the program") as statuses:
                statuses.append(self.recorder.warm_up())

    def repeat(self, measure: Measure | None = None) -> Measure:
        with self._at_work("the program") as statuses:
            repeat = self.recorder.repeat(measure)
            statuses.append(repeat.status)
        return repeat.measure


def _streams() -> Streams:
    """Our stdout is for the answer, and no two runs could share one stdin."""
    return Streams(stdin=subprocess.DEVNULL, stdout=_STDERR)


def _for_side(
    configuration: Configuration, command: Sequence[str], output: Path | None, project: Path
) -> Configuration:
    settings = configuration.settings
    folder = settings.run.folder.absolute()
    changes = {"command": command, "output": output and output.absolute(), "folder": folder}
    run = settings.run.model_copy(update=changes | {"repeat": 1, "sample": False, "spirv": False})
    return replace(
        configuration, settings=settings.model_copy(update={"run": run}), project_folder=project
    )


class _Contest:
    def __init__(self, configuration: Configuration, note: _Say, warn: _Say) -> None:
        self._configuration, self._note, self._warn = configuration, note, warn
        self._settings = configuration.settings
        self.supervisor = Supervisor(Placement(self._settings.llc))

    def contender(self, title: str, output: Path | None, at: Checkout | None = None) -> _Contender:
        folder, project, variables = Path.cwd(), self._configuration.project_folder, {}
        command, build = self._settings.run.command, self._settings.compare.build
        if at:
            if not at.mirrored(folder).is_dir():
                problem = f"{title} has no folder {folder.relative_to(at.root)}"
                raise InputError(problem, fix="name a later revision, or start from a folder above")
            cache.forget_other_builds(at, [build, command])
            relocation = Relocation(at, [build, command])
            relocation.seed_build()
            command, build = relocation.command(command), relocation.command(build)
            folder, project = at.mirrored(folder), at.mirrored(project.absolute())
            variables = {"PWD": str(folder), **relocation.variables}
        configuration = _for_side(self._configuration, command, output, project)
        with chdir(folder):
            recorder = Recorder(
                configuration,
                note=self._note,
                warn=self._warn,
                streams=_streams(),
                variables=variables,
                supervisor=self.supervisor,
            )
        return _Contender(title, folder, build, variables, recorder)

    def hold(self, base: _Contender, new: _Contender, checkout: Checkout) -> Diff:
        for side in (new, base):
            self._note(f"building and warming up {side.title}")
            side.prepare(max(self._settings.run.warmup_runs, 1))
        fixed = self._settings.compare.repeat
        deadline = time.monotonic_ns() + self._settings.compare.time_limit
        looks = (fixed,) if fixed else sequence.LOOKS
        for pair in range(1, looks[-1] + 1):
            order = (base, new) if sequence.base_goes_first(pair - 1) else (new, base)
            measure = [side.repeat() for side in order][-1]
            if pair == 1 and measure == "time" and self._settings.run.count:
                for side in order:
                    side.repeat("count")
            # An odd number of pairs would have one side go first more often.
            may_stop = not fixed and pair >= sequence.FEWEST_PAIRS and pair % 2 == 0
            is_late = may_stop and time.monotonic_ns() >= deadline
            is_exact = measure == "count" and not fixed
            if pair in looks or is_late or is_exact:
                diff = self._judge(base, new, len(looks))
                if is_exact or fixed or sequence.is_settled(diff):
                    return diff
                if is_late:
                    break
                self._note(f"not yet clear after {pair} pairs; {wording.grounds(diff)}")
        limit = format_duration(self._settings.compare.time_limit)
        why = f"the time limit of {limit}" if is_late else "the most that are made"
        diff = replace(diff, notes=(*diff.notes, f"stopped after {counted(pair, 'pair')}, {why}"))
        # Where no file differs, the noise has nothing to hide.
        return ruled(diff, sequence.unsettled(diff)) if checkout.changed_files() else diff

    def _judge(self, base: _Contender, new: _Contender, looks: int) -> Diff:
        profile = self._settings.profile
        sides = [Side(Inputs([shortened(one.recorder.recording.folder)])) for one in (base, new)]
        rule = StepRule(profile.step_at, profile.steps)
        old_lines, new_lines = (side.line_times.setdefault(rule, LineTimes()) for side in sides)
        before, after = (side.measured(reduction_of(profile)) for side in sides)
        # The commands differ only in where they lead.
        before = replace(before, source=replace(before.source, arguments=after.source.arguments))
        is_paired = len(before.runs) == len(after.runs)
        diff = compare(before, after, replace(criteria_of(profile), paired=is_paired, looks=looks))
        notes = (*(note for side in sides for note in side.inputs.notes), *diff.notes)
        origins = changed_lines(old_lines, new_lines, profile.threshold)
        return replace(diff, notes=tuple(dict.fromkeys(notes)), origins=origins)


def compare_with_revision(
    configuration: Configuration, output: Path | None, *, force: bool, note: _Say, warn: _Say
) -> Diff:
    """Both sides are kept as runs: in `output`, or else among the project's."""
    settings = configuration.settings.compare
    if not settings.revision:
        raise InputError("nothing to compare with", fix="name REV, or set compare.revision")
    checkout = Checkout.of(settings.revision, settings.cache)
    if not checkout.changed_files():
        note(f"no tracked file differs from {settings.revision}, so both sides are one program")
    contest = _Contest(configuration, note, warn)
    new = contest.contender("the working tree", output and output / "new")
    with ExitStack() as stack:
        stack.enter_context(checkout.held(lambda: note("waiting for another `cubectl compare`")))
        stack.enter_context(new.recorder.opened(force=force))
        kept = new.recorder.recording.folder
        beside = output / "base" if output else kept.with_name(f"{kept.name}-base")
        base = contest.contender(f"revision {settings.revision}", beside, checkout)
        with chdir(base.folder):
            stack.enter_context(base.recorder.opened(force=force, is_latest=False))
        for folder in cache.prune(checkout):
            note(f"removed {folder}, the cache of a repository that was not compared of late")
        stack.enter_context(contest.supervisor.relaying())
        diff = contest.hold(base, new, checkout)
        # Only now, since one build with other data can still be shown to be slower.
        records = (side.recorder.recording.record for side in (base, new))
        return ruled(diff, same_builds(next(records), next(records), checkout))
