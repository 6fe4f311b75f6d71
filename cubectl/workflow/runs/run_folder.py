"""The folder of a run: made, claimed and replaced so that nothing of the user's is lost."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from cubectl.errors import InputError
from cubectl.workflow.runs.run_record import (
    PRIVATE_FILE,
    PRIVATE_FOLDER,
    RECORD_NAME,
    SPIRV_FOLDER,
    is_run,
    read_record,
    stored,
)

LATEST = "latest"
# Where --force keeps the earlier run, until the new one has succeeded.
PREVIOUS = ".previous"
_FAILED = ".failed"


def make_home(parent: Path) -> None:
    """The folder of all runs ignores itself in git, unless it holds something else too."""
    parent.mkdir(parents=True, exist_ok=True)
    entries = (path for path in parent.iterdir() if not path.name.startswith(f".{LATEST}"))
    with suppress(OSError):
        if all(path.name == LATEST or is_run(path) for path in entries):
            (parent / ".gitignore").write_text("*\n")


def new_folder(parent: Path, started: datetime) -> Path:
    """mkdir decides between runs that start in the same second."""
    make_home(parent)
    for attempt in count(1):
        folder = parent / (f"{started:%Y%m%d-%H%M%S}" + (f"-{attempt}" if attempt > 1 else ""))
        try:
            folder.mkdir(PRIVATE_FOLDER)
        except FileExistsError:
            continue
        break
    return folder


@contextmanager
def locked(folder: Path, on_taken: Callable[[], None]) -> Iterator[None]:
    """Waits for whoever holds `folder`, unless `on_taken` raises."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_taken()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Claim:
    """The right to record into a folder, which is locked by the caller."""

    def __init__(self, folder: Path, *, force: bool) -> None:
        self._folder, self._aside = folder, None
        if is_run(folder) and not force:
            raise InputError("holds a run already", path=folder, fix="pass --force to replace it")
        if is_run(folder):
            # A run that failed must not push out the good one that it was to replace.
            self._aside = folder / (_FAILED if is_run(folder / PREVIOUS) else PREVIOUS)
            _move_run(folder, self._aside)
        elif any(is_log_name(path.name) or path.name == SPIRV_FOLDER for path in folder.iterdir()):
            problem = "holds logs or dumps that would be taken for the run's"
            raise InputError(problem, path=folder, fix="name a new or an empty folder")

    def give_up(self, *, is_new: bool) -> None:
        """The program never started: all is as it was."""
        if is_run(self._folder):
            _remove(_files_of(self._folder), self._folder)
        if self._aside:
            _move_run(self._aside, self._folder)
            self._aside.rmdir()
        elif is_new:
            with suppress(OSError):  # Not empty.
                self._folder.rmdir()

    def settle(self, *, has_succeeded: bool) -> Path | None:
        """Where the earlier run is kept, if it is."""
        previous = self._folder / PREVIOUS
        for folder in (self._folder / _FAILED, *([previous] if has_succeeded else [])):
            if is_run(folder):
                shutil.rmtree(folder)
        return previous if is_run(previous) else None


def _files_of(run: Path) -> list[Path]:
    """The record comes last, so that a run that is half gone still says what is its own."""
    paths = (stored(run, name) for name in read_record(run).files)
    return [*filter(Path.exists, dict.fromkeys(paths)), run / RECORD_NAME]


def _move_run(source: Path, target: Path) -> None:
    files = _files_of(source)
    for path in files:
        moved = target / path.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)
    _remove(files, source)


def _remove(files: Iterable[Path], run: Path) -> None:
    for path in files:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        with suppress(OSError):  # Not empty.
            for parent in path.relative_to(run).parents[:-1]:
                (run / parent).rmdir()


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.exists():
            raise InputError("is not the run's own file", path=path, fix="move it, or change -o")


def make_private(folder: Path, names: Iterable[str]) -> None:
    """The user's own folder, named by -o, keeps its mode."""
    for path in (folder / name for name in names):
        with suppress(OSError):
            path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)


def is_log_name(name: str) -> bool:
    return name.lower().endswith((".log", ".gz")) and not name.startswith(".")


def point_latest_at(folder: Path, parent: Path) -> None:
    make_home(parent)
    link = parent / f".{LATEST}-{os.getpid()}"
    link.symlink_to(os.path.relpath(folder.resolve(), parent.resolve()), target_is_directory=True)
    try:
        link.replace(parent / LATEST)
    finally:
        link.unlink(missing_ok=True)
