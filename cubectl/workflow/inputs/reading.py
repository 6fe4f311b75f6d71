"""Reads what a command is given: logs, traces, runs, or folders of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, declare_inputs, input_name, open_input
from cubectl.profile.model.identity import Known
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.log import Log
from cubectl.profile.model.ranks import jobs_among
from cubectl.profile.model.trace import Trace
from cubectl.profile.readers.dispatch import read_any, reader_for
from cubectl.profile.readers.foreign import NSYS_EXPORT
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.text_log.chunks import Chunks
from cubectl.profile.readers.text_log.contents import Contents
from cubectl.workflow.inputs.finding import Found, Recorded, Source, head_of
from cubectl.workflow.inputs.origins import with_recorded_origins
from cubectl.workflow.runs.run_record import RECORD_NAME, Measure, stored

# Given a file and its stream, a context in which a call shows how far the stream has been read.
Progress = Callable[[Path, BinaryIO], AbstractContextManager[Callable[[], None] | None]]

_NO_PROBE_WAS_MET = (
    "the program used neither CUDA nor Vulkan, so no probe saw it: it did no GPU work, "
    "or runs on Metal, HIP or the CPU, or cleared its environment",
    "record those with --timer log, or read a rocprofv3 trace; `cubectl doctor` tries both probes",
)


def no_progress(path: Path, stream: BinaryIO) -> AbstractContextManager[None]:
    return nullcontext()


class Inputs:
    """`notes` grows as they are read."""

    def __init__(self, paths: Sequence[Path], progress: Progress = no_progress) -> None:
        found = Found()
        for path in paths:
            found.add(path)
        self.paths = paths
        self.name = ", ".join(map(input_name, paths))
        self.sources, self.records = found.sources, found.records
        self.notes = [note for one in self.repeats() if (note := _doubt(one))]
        declare_inputs(self.files)
        self._progress = progress
        self._contents: Contents | None = None

    def repeats(self, measure: Measure | None = None) -> list[Recorded]:
        """Those of the runs among the inputs."""
        return [
            Recorded(folder, record, number)
            for folder, record in self.records.items()
            for number, repeat in enumerate(record.repeats, start=1)
            if measure in (None, repeat.measure)
        ]

    @property
    def files(self) -> list[Path]:
        """Every file that belongs to an input."""
        of_runs = (
            stored(folder, name)
            for folder, record in self.records.items()
            for name in (RECORD_NAME, *record.files)
        )
        return [*(source.path for source in self.sources), *of_runs]

    @property
    def modules(self) -> list[Path]:
        listed = (run / name for run, record in self.records.items() for name in record.modules)
        return list(filter(Path.exists, listed))

    @property
    def wall_ns(self) -> tuple[int, ...]:
        repeats = (one.repeat for one in self.repeats("time"))
        return tuple(one.wall_ns for one in repeats if one.is_whole and not one.window)

    @property
    def baseline(self) -> Path | None:
        """The input, if it is one file and a baseline."""
        is_one = len(self.sources) == 1 and is_baseline(self.sources[0].path)
        return self.sources[0].path if is_one else None

    def read(self, *, with_contents: bool = False) -> Iterator[Launches]:
        return (launches for _, launches in self.each(with_contents=with_contents))

    def each(self, *, with_contents: bool = False) -> Iterator[tuple[Source, Launches]]:
        """Each run of the program. One without launches is an error, unless it is a repeat that
        others make up for. `with_contents` gathers `contents()` in the same pass."""
        contents = self._side_contents() if with_contents else None
        emptiness, any_launches = None, False
        ranked: list[tuple[Source, Trace]] = []
        for source in self.sources:
            launches = self._read(source, contents)
            self.notes += (f"{launches.name}: {note}" for note in launches.notes)
            if launches.is_empty:
                cause, fix = _why_empty(source) or launches.why_empty
                others = (note for note in launches.notes if note != cause)
                problem = "; ".join([f"no kernel timings: {cause}", *others])
                emptiness = InputError(problem, path=launches.name, fix=fix)
                if source.path.parent not in self.records:
                    raise emptiness
                self.notes.append(f"{launches.name}: left out, as it has no launches")
                continue
            any_launches = True
            if isinstance(launches, Log) and launches.autotuned:
                self.notes.append(
                    f"{launches.name}: this run autotuned; the trials that could be told are "
                    "set apart, and --warmup-runs 1 leaves them out"
                )
            # A repeat is one run, even if its command starts the program twice.
            if isinstance(launches, Log) and not source.recorded:
                yield from ((source, run) for run in launches.runs())
            elif isinstance(launches, Trace) and launches.ranks:
                ranked.append((source, launches))
            else:
                yield source, launches
        yield from ((ranked[0][0], job) for job in jobs_among(trace for _, trace in ranked))
        self._contents = contents or self._contents
        if not any_launches:
            raise emptiness or self._no_times()

    def _read(self, source: Source, contents: Contents | None) -> Launches:
        path, recorded = source.path, source.recorded
        if is_baseline(path):
            problem = "a baseline has no single launches"
            raise InputError(problem, path=path, fix="name a log or a run")
        with open_input(path) as stream, self._progress(path, stream) as on_progress:
            reading = Reading(
                stream,
                input_name(path),
                path=path if path != STANDARD_STREAM and path.is_file() else None,
                known=known_kernels(recorded) if recorded else (),
                is_cubecl=bool(recorded and recorded.record.cubecl),
                on_progress=on_progress or (lambda: None),
            )
            launches = read_any(reading, contents.add if contents else None)
        window = recorded.repeat.window if recorded else None
        if window and window.skip_ns and isinstance(launches, Trace):
            launches = replace(launches, is_window=True)
        return with_recorded_origins(launches, recorded) if recorded else launches

    def contents(self) -> Contents:
        """The compilations, decisions and memory reports of every log among the inputs."""
        if self._contents is None:
            self._contents = self._side_contents()
            for path in (source.path for source in self.sources):
                if path == STANDARD_STREAM or not path.is_file() or not reader_for(head_of(path)):
                    self._add_text(path, self._contents)
        return self._contents

    def _side_contents(self) -> Contents:
        contents = Contents()
        for folder, record in self.records.items():
            if record.warm_up:
                self._add_text(stored(folder, record.warm_up), contents)
        for one in self.repeats():
            logs = [one.file("memory"), None if one.repeat.measure == "time" else one.file("log")]
            for path in filter(Path.exists, filter(None, logs)):
                self._add_text(path, contents)
        return contents

    def _add_text(self, path: Path, contents: Contents) -> None:
        with open_input(path) as stream:
            chunks = Chunks(stream, input_name(path))
            for text, _ in chunks:
                contents.add(text)
        self.notes += (f"{chunks.name}: {note}" for note in chunks.notes)

    def _no_times(self) -> InputError:
        for measure, command in (("count", "work"), ("sample", "lines")):
            if any(one.repeat.measure == measure for one in self.repeats()):
                problem = f"no kernel timings: the run was recorded with --{measure}"
                fix = f"see `cubectl profile {command}`; --{measure} --timer gpu records times too"
                return InputError(problem, path=self.name, fix=fix)
        if not self.repeats():
            problem = "no kernel timings: the run ended before its first repeat"
            return InputError(problem, path=self.name, fix="record it again")
        problem = "no kernel timings: the run was recorded with --no-profile"
        fix = "compare wall times with `cubectl profile diff`, or record it again without"
        return InputError(problem, path=self.name, fix=fix)


def known_kernels(recorded: Recorded) -> tuple[Known, ...]:
    """What names the entry points of a repeat; see `identity.named_entry_points`."""
    if not (path := recorded.file("kernels")):
        return ()
    from cubectl.profile.readers.catalog import read_catalog

    return read_catalog(path)


def is_baseline(path: Path) -> bool:
    is_file = path != STANDARD_STREAM and path.is_file()
    return is_file and b'"cubectl.baseline"' in head_of(path)


def _doubt(one: Recorded) -> str | None:
    run = f"{one.folder}: run {one.number}"
    if one.repeat.status:
        return f"{run} ended with status {one.repeat.status}, so it may be partial"
    if not one.repeat.ended:
        return f"{run} was stopped, ran out of disk or is still going, so it may be partial"
    if one.repeat.losses:
        return f"{run} is not whole: {'; '.join(one.repeat.losses)}"
    return None


def _why_empty(source: Source) -> tuple[str, str] | None:
    if source.path.suffix.lower() in (".nsys-rep", ".qdrep", ".qdstrm"):
        return "Nsight Systems' own format cannot be read", NSYS_EXPORT
    if not (recorded := source.recorded):
        return None
    if status := recorded.repeat.status:
        return f"the program ended with status {status}", "mend it, and record again"
    if window := recorded.repeat.window:
        if not window.length_ns:
            return "no window opened", "shorten --skip, or send a trigger while the program runs"
        return "nothing was launched in the window", "choose another with --skip and --for"
    return _NO_PROBE_WAS_MET if recorded.file("probe") and not head_of(source.path) else None
