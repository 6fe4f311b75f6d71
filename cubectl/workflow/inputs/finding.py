"""From the paths that a command is given to the files that hold launches."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, shortened
from cubectl.profile.readers.dispatch import HEAD_SIZE, reader_for, unzipped_head
from cubectl.settings import Configuration
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.translation import log_sink
from cubectl.workflow.runs.run_folder import LATEST, is_log_name
from cubectl.workflow.runs.run_record import (
    RECORD_NAME,
    Repeat,
    RunRecord,
    is_run,
    read_record,
    stored,
)


@dataclass(frozen=True)
class Recorded:
    """One repeat of a run."""

    folder: Path
    record: RunRecord
    number: int
    """Counted from 1."""

    @property
    def repeat(self) -> Repeat:
        return self.record.repeats[self.number - 1]

    def file(self, kind: str) -> Path | None:
        name = self.repeat.files.get(kind)
        return stored(self.folder, name) if name else None


@dataclass(frozen=True)
class Source:
    """A file of timed launches."""

    path: Path
    recorded: Recorded | None = None


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    records: dict[Path, RunRecord] = field(default_factory=dict)

    def add(self, path: Path) -> None:
        if path != STANDARD_STREAM and path.is_dir():
            self._add_folder(path)
        elif path.name == RECORD_NAME and path.is_file():
            self._add_run(path.parent)
        else:
            self.sources.append(Source(path, _repeat_of(path)))

    def _add_run(self, folder: Path) -> None:
        self.records[folder] = record = read_record(folder)
        self.sources += _timed_sources(folder, record)

    def _add_folder(self, folder: Path) -> None:
        if is_run(folder):
            self._add_run(folder)
            return
        entries = [path for path in _in_natural_order(folder) if not path.name.startswith(".")]
        files = [path for path in entries if path.is_file() and _holds_launches(path)]
        self.sources += map(Source, files)
        runs = [path for path in entries if is_run(path)]
        for run in runs:
            # `latest` is a second name for a run, here or elsewhere.
            is_alias = run.name == LATEST or run.resolve().parent == folder.resolve()
            if not (run.is_symlink() and is_alias):
                self._add_run(run)
        if not (files or runs):
            fix = "name the logs, or end their names in .log or .log.gz"
            raise InputError("holds no log, no trace and no run", path=folder, fix=fix)


def _timed_sources(folder: Path, record: RunRecord) -> list[Source]:
    repeats = (Recorded(folder, record, number + 1) for number in range(len(record.repeats)))
    return [Source(path, one) for one in repeats if (path := _timed_file(one))]


def _timed_file(one: Recorded) -> Path | None:
    """A repeat of the `auto` timer has both until it has ended."""
    log, probe = one.file("log"), one.file("probe")
    is_probed = probe and (not log or (probe.is_file() and probe.stat().st_size))
    return None if one.repeat.measure != "time" else probe if is_probed else log


def _repeat_of(path: Path) -> Recorded | None:
    """A repeat that is named by its file is still one, with its status and its kernels' names."""
    if path == STANDARD_STREAM or not is_run(path.parent):
        return None
    try:
        record = read_record(path.parent)
    except InputError:
        return None  # Some other program's run.json.
    for number, repeat in enumerate(record.repeats, start=1):
        if path.name.removesuffix(".gz") in repeat.files.values():
            if repeat.measure != "time":
                problem = f"was recorded with --{repeat.measure}, which disturbs times"
                raise InputError(problem, path=path, fix="name the run's folder")
            return Recorded(path.parent, record, number)
    return None


def head_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return unzipped_head(stream.read(HEAD_SIZE))


def _holds_launches(path: Path) -> bool:
    """A log can start with anything, so in a folder only its name tells it from other text."""
    reader = reader_for(head_of(path))
    return getattr(reader, "HAS_LAUNCHES", True) if reader else is_log_name(path.name)


def _in_natural_order(folder: Path) -> list[Path]:
    def key(path: Path) -> list[str]:
        return [
            part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)
        ]

    return sorted(folder.iterdir(), key=key)


def default_input(configuration: Configuration) -> Path:
    """`profile.log`, else the latest run or a newer log that `debug.log` or CubeCL's own config
    names."""
    settings, release = configuration.settings, configuration.release()
    latest = settings.run.output or settings.run.folder / LATEST
    sink = log_sink(settings.debug.log, release.behaviour)
    path = settings.profile.log or (sink if isinstance(sink, Path) else latest)
    if path == sink and _is_newer_run(latest, than=path):
        path = latest  # That log has a copy of every run under CubeCL's timer, and none of others.
    elif path == latest and not settings.profile.log:
        file = find_cubecl_file(release)
        named = file and file.get("profiling.logger.file")
        is_there = isinstance(named, str) and "\0" not in named and Path(named).is_file()
        if is_there and not _is_newer_run(latest, than=Path(str(named))):
            return Path(str(named))
    if path == latest and not path.exists():
        fix = "record one with `cubectl run -- cargo run --release`, or name a log"
        raise InputError("there is no run yet", path=shortened(path), fix=fix)
    return shortened(path)


def _is_newer_run(run: Path, *, than: Path) -> bool:
    if not is_run(run):
        return False
    return not than.exists() or (run / RECORD_NAME).stat().st_mtime >= than.stat().st_mtime
