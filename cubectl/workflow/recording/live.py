"""What a running program and cubectl share, in a folder that is gone when the program ends.

The program writes through links in that folder, so an orphan finds no way into any run.
"""

import mmap
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cubectl.files import open_output
from cubectl.probes import witness

PREFIX = ".live-"
# The kinds of file that the program itself appends to.
STREAMED = ("log", "probe", "hooks")
_CONTROL = "CUBECTL_PROBE_CONTROL"
# The fields of `record_control` in probes/c/record.h.
_OPENS, _CLOSES, _FIRST_SEEN, _FAILURES = range(4)
_ALWAYS = 1


class Live:
    def __init__(self, folder: Path, control: memoryview) -> None:
        self.folder, self.programs, self._control = folder, folder / "programs", control
        self.programs.touch()
        self.variables = {_CONTROL: str(folder / "control"), witness.PROGRAMS: str(self.programs)}
        self.set_opening(_ALWAYS)

    def set_opening(self, time_ns: int) -> None:
        """0 while it is not known. Comes before `set_closing`, as a probe reads that first."""
        self._control[_OPENS] = time_ns

    def set_closing(self, time_ns: int) -> None:
        self._control[_CLOSES] = time_ns

    @property
    def first_seen_ns(self) -> int:
        """When a probe first started, or 0."""
        return self._control[_FIRST_SEEN]

    @property
    def failures(self) -> int:
        return self._control[_FAILURES]

    def link(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """The paths that the program is given. They stay the same for a later window's files."""
        paths = dict(files)
        for kind in files.keys() & STREAMED if sys.platform != "win32" else ():
            paths[kind], draft = self.folder / kind, self.folder / "draft"
            draft.symlink_to(files[kind])
            draft.replace(paths[kind])
        return paths

    def unlink(self) -> None:
        for kind in STREAMED:
            (self.folder / kind).unlink(missing_ok=True)


@contextmanager
def going_live(run: Path) -> Iterator[Live]:
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=run)).absolute()
    try:
        (folder / "control").write_bytes(bytes(4 * 8))
        with (
            (folder / "control").open("r+b") as stream,
            mmap.mmap(stream.fileno(), 0) as shared,
            memoryview(shared).cast("Q") as control,
        ):
            yield Live(folder, control)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def has_writer(path: Path) -> bool | None:
    """Whether any process has it open for writing. None where the system cannot tell."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), path.open("rb") as stream:
            try:
                fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            return False
    return None


def detach(path: Path) -> None:
    """Whoever has it open is left writing to a file that has no name."""
    with path.open("rb") as source, open_output(path, in_place=True) as copy:
        left = os.fstat(source.fileno()).st_size
        while left > 0 and (part := source.read(min(left, 1 << 20))):
            left -= copy.write(part)
