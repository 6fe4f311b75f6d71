"""Records a program into a run folder."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from cubectl.errors import InputError
from cubectl.files import shortened
from cubectl.profile.readers.cubecl_log import read_log
from cubectl.settings import Configuration
from cubectl.settings.loading import plain_values
from cubectl.settings.releases import Release
from cubectl.workflow.placement.child import Streams, Supervisor
from cubectl.workflow.placement.starting import Placement
from cubectl.workflow.placement.stdin import Replay
from cubectl.workflow.recording import provenance
from cubectl.workflow.recording.collector import Building, Collector, Context
from cubectl.workflow.recording.descriptions import Descriptions
from cubectl.workflow.recording.environment import LOG_VARIABLE, OPTION_VARIABLE, run_environment
from cubectl.workflow.recording.live import going_live
from cubectl.workflow.recording.log_timer import append
from cubectl.workflow.recording.memory_log import memory_log
from cubectl.workflow.recording.modules import Modules
from cubectl.workflow.recording.plan import Plan
from cubectl.workflow.recording.take import Take
from cubectl.workflow.recording.windows import Windows
from cubectl.workflow.runs import run_folder, tree
from cubectl.workflow.runs.run_record import (
    PRIVATE_FOLDER,
    WARM_UP_NAME,
    Measure,
    Repeat,
    RunRecord,
    write_record,
)

# CubeCL's caches are named after this, so another name compiles anew and leaves the user's alone.
_OWN_CACHES = {"CUBECL_ENVIRONMENT": "cubectl-describe"}


@dataclass(frozen=True)
class Recording:
    folder: Path
    record: RunRecord
    status: int


class Recorder:
    """`record` does all that the settings ask. To take turns with another recorder, call `warm_up`
    and `repeat` inside `opened`, each from the program's working directory."""

    def __init__(
        self,
        configuration: Configuration,
        *,
        note: Callable[[str], None],
        warn: Callable[[str], None],
        streams: Streams | None = None,
        variables: Mapping[str, str] | None = None,
        supervisor: Supervisor | None = None,
    ) -> None:
        self._configuration, self._run = configuration, configuration.settings.run
        self._note, self._warn = note, warn
        if not self._run.command:
            fix = "give one after --, as in `cubectl run -- cargo run`, or set run.command"
            raise InputError("no command to run", fix=fix)
        self._context = Context(configuration, configuration.release(), note, warn)
        self.supervisor = supervisor or Supervisor(Placement(configuration.settings.llc))
        self._streams = streams or Streams()
        self._environment = run_environment(configuration.settings, self._context.release)
        self._environment |= variables or {}
        self._plan = Plan.of(self._context)
        self._environment |= self._plan.variables
        self._command = self._run.command
        if isinstance(timer := self._plan.collectors.get("time"), Building):
            self._command = timer.build(self._command, self._environment)
        self._descriptions = Descriptions(configuration.project_folder)
        self._memory_log = memory_log(self._context.release)
        self._has_started, self._is_first = False, True
        self._replay: Replay | None = None
        self.status = 0

    @property
    def recording(self) -> Recording:
        return Recording(self._folder, self._record, self.status)

    def record(self, *, force: bool = False) -> Recording:
        """Stops at the first failure or signal, and keeps what there is by then."""
        warm_ups = max(self._run.warmup_runs, int(self._plan.needs_sources))
        measures = self._plan.measures
        with self.opened(force=force), self.supervisor.relaying(), ExitStack() as stack:
            if warm_ups + len(measures) > 1 and self._streams.stdin is None:
                self._replay = stack.enter_context(Replay())
            for index in range(-warm_ups, len(measures)):
                if self.supervisor.stopped_by:
                    self.status = 128 + self.supervisor.stopped_by
                elif index < 0:
                    self._note(f"warm-up run {index + warm_ups + 1} of {warm_ups}")
                    self.warm_up()
                    if index == -1 and self._plan.needs_sources:
                        self._modules.prefer_dumps_so_far()
                else:
                    if warm_ups or len(measures) > 1:
                        purpose = "" if measures[index] == "time" else f", to {measures[index]}"
                        self._note(f"run {index + 1} of {len(measures)}{purpose}")
                    self.repeat(measures[index])
                if self.status:
                    break
        if self._configuration.settings.llc.mode != "off":
            self._note(f"placement: {self._record.placement.summary}")
        return self.recording

    @contextmanager
    def opened(self, *, force: bool = False, is_latest: bool = True) -> Iterator[None]:
        for warning in self.supervisor.placement.warnings:
            self._warn(warning)
        started = datetime.now(UTC)
        self._folder = self._run.output or run_folder.new_folder(self._run.folder, started)
        self._folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(run_folder.locked(self._folder, self._refuse_shared_folder))
            self._modules = modules = Modules(
                self._context, by_probe=self._plan.uses_probes, by_dumps=self._plan.may_log
            )
            stack.enter_context(modules.collecting(self._environment))
            claim = run_folder.Claim(self._folder, force=force)
            self._on_start = self._point_latest if is_latest else lambda: None
            try:
                self._save(self._first_record(started))
                yield
            except BaseException:
                if not self._has_started:
                    claim.give_up(is_new=not self._run.output)
                raise
            # Listed first, so that no module is in the folder and not the run's.
            self._save(replace(self._record, modules=modules.names(self._folder)))
            modules.keep(self._folder, has_failed=bool(self.status))
            run_folder.make_private(self._folder, self._record.files)
            repeats = self._record.repeats
            has_window = any(one.window and one.is_whole for one in repeats)
            if previous := claim.settle(has_succeeded=not self.status or has_window):
                self._note(f"the run that this was to replace is kept in {shortened(previous)}")

    def warm_up(self) -> int:
        """Returns the program's status. A warm-up that fails is kept as a repeat."""
        if (describer := self._plan.describer) is None:
            return self._unmeasured(self._plan.collectors.get("time"), {})
        if self._unmeasured(describer, {}) and self._could_be_the_log_s_fault():
            self._note("that failed under CubeCL's log, as capturing a graph does; trying without")
            self._discard_last()
            self._plan = replace(self._plan, describer=None)
            return self.warm_up()
        if not self.status and not self._is_described and not self.supervisor.stopped_by:
            self._note("one more warm-up run, past CubeCL's cache, to learn what kernels compute")
            self._unmeasured(describer, _OWN_CACHES)
        return self.status

    def repeat(self, measure: Measure | None = None) -> Repeat:
        measure = measure or self._plan.measures[0]
        return self._repeat(measure, self._plan.collectors.get(measure), {})

    def _unmeasured(self, collector: Collector | None, variables: Mapping[str, str]) -> int:
        self._is_described = True
        repeat = self._repeat("time", collector, variables, is_kept=False)
        if repeat.status or self.supervisor.stopped_by:
            return self.status
        if name := repeat.files.get("log"):
            with (self._folder / name).open("rb") as stream:
                log = read_log(stream)
            has_sources = bool(log.compilations) or not self._plan.needs_sources
            self._is_described = self._descriptions.learn(log) and has_sources
            # Decisions are logged only once, and a repeat under a probe logs no compilation.
            if log.autotuned or (log.compilations and self._plan.uses_probes):
                self._save(replace(self._record, warm_up=WARM_UP_NAME))
                append(self._folder / name, self._folder / WARM_UP_NAME)
        self._discard_last()
        return 0

    def _could_be_the_log_s_fault(self) -> bool:
        log = self._record.repeats[-1].log
        has_logged = log is not None and (self._folder / log).stat().st_size > 0
        return has_logged and not self.supervisor.stopped_by

    def _discard_last(self) -> None:
        *kept, last = self._record.repeats
        for name in last.files.values():
            (self._folder / name).unlink(missing_ok=True)
        self._save(replace(self._record, repeats=tuple(kept)))

    def _repeat(
        self,
        measure: Measure,
        collector: Collector | None,
        variables: Mapping[str, str],
        *,
        is_kept: bool = True,
    ) -> Repeat:
        environment = {**self._environment, **variables}
        with going_live(self._folder) as live:
            has_windows = self._run.has_windows and is_kept
            take = Take(
                live,
                self,
                measure,
                collector,
                self._command,
                environment,
                descriptions=self._descriptions if is_kept else None,
                memory_log=None if has_windows else self._memory_log,
            )
            self._take_environment = environment
            windows = Windows(self._run, live, self._note, self.supervisor.end_program)
            with nullcontext() if is_kept else windows.warming_up():
                self.status = take.run(
                    lambda: self._start(environment, is_kept), windows if has_windows else None
                )
        # Cargo writes the lock file of a new project while it runs.
        record = self._record
        if self._is_first:
            record, self._is_first = tree.with_present_locks(record, Path.cwd()), False
        self._save(replace(record, cubecl=record.cubecl or _version(self._configuration.release())))
        return take.repeat

    def _start(self, environment: Mapping[str, str], is_kept: bool) -> tuple[int, int, bool]:
        with self._replay.from_the_start() if self._replay else nullcontext() as stdin:
            streams = replace(self._streams, stdin=stdin) if self._replay else self._streams
            status, wall_ns = self.supervisor.run(
                self._command, environment, streams, self._started
            )
        # A program that a signal told to stop may well end with status 0.
        return status, wall_ns, not self.supervisor.stopped_by and (is_kept or bool(status))

    def next_stem(self) -> str:
        return f"run-{len(self._record.repeats) + 1}"

    def add(self, repeat: Repeat) -> None:
        self._save(replace(self._record, repeats=(*self._record.repeats, repeat)))

    def replace_last(self, repeat: Repeat) -> None:
        unused = (LOG_VARIABLE,) if "log" in repeat.files else (LOG_VARIABLE, OPTION_VARIABLE)
        own = {
            name: value
            for name, value in sorted(self._take_environment.items())
            if name.startswith(("CUBECL_", "BURN_DEVICE")) and name not in unused
        }
        repeats, placement = (
            (*self._record.repeats[:-1], repeat),
            self.supervisor.placement.record(),
        )
        self._save(replace(self._record, repeats=repeats, variables=own, placement=placement))

    def _save(self, record: RunRecord) -> None:
        self._record = record
        write_record(self._folder, record)

    def _started(self, pid: int) -> None:
        if not self._has_started:
            self._has_started = True
            self._on_start()

    def _refuse_shared_folder(self) -> NoReturn:
        fix = "wait for it, or name another folder"
        raise InputError("another run is being recorded here", path=self._folder, fix=fix)

    def _first_record(self, started: datetime) -> RunRecord:
        commit, dirty, files = tree.present_state(Path.cwd())
        return RunRecord(
            format="cubectl.run",
            version=3,
            command=self._run.command,
            started=started.isoformat(timespec="seconds"),
            cubecl=_version(self._context.release),
            commit=commit,
            dirty=dirty,
            machine=provenance.machine(),
            variables={},
            settings=plain_values(self._configuration.settings),
            placement=self.supervisor.placement.record(),
            repeats=(),
            tree=files,
        )

    def _point_latest(self) -> None:
        """Also after -o, or the next command would read an older run as the latest."""
        link = self._run.folder / run_folder.LATEST
        is_taken = link.exists() and not link.is_symlink()
        if self._run.output and (is_taken or link.resolve() == self._folder.resolve()):
            return
        try:
            run_folder.point_latest_at(self._folder, self._run.folder)
        except OSError as error:
            self._warn(f"cannot link {link}: {error.strerror}")


def _version(release: Release) -> str | None:
    return str(release.version) if release.version else None
