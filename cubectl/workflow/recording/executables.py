"""Which programs a command really ran, by the list that probes/c/witness.c keeps."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cubectl.workflow.runs.run_record import Executable

_INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|lua|julia|(ba|da|z|k|fi)?sh)[\d.]*")


class _Entry(NamedTuple):
    event: str
    pid: str
    started_ns: str
    build_id: str
    program: str
    cwd: str
    started_as: str
    operand: str

    @property
    def name(self) -> str:
        return os.path.basename(self.program)

    @property
    def image(self) -> tuple[str, str]:
        """What a forked child shares with its parent."""
        return self.started_ns, self.build_id


class Programs:
    def __init__(self, listing: Path) -> None:
        texts = os.fsdecode(listing.read_bytes()).split("\0")
        entries = list(map(_Entry._make, zip(*[iter(texts)] * len(_Entry._fields), strict=False)))
        self._starts = [one for one in entries if one.event == "start"]
        self._on_gpu = {one.image for one in entries if one.event == "gpu"}

    def executables(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[Executable, ...]:
        found: dict[tuple[str, str], Executable] = {}
        # Those that used the GPU come last, and replace other runs of the same file.
        for start in sorted(self._starts, key=lambda one: one.image in self._on_gpu):
            for path, build_id in _files_of(start):
                if build_id:
                    is_on_gpu = start.image in self._on_gpu
                    found[path, build_id] = Executable(path, build_id, start.cwd or None, is_on_gpu)
        # Nothing is preloaded into a static program, or where there is no compiler.
        if named := shutil.which(command[0], path=environment.get("PATH")):
            path = os.path.realpath(named)
            if all(path != seen for seen, _ in found) and (digest := _digest(path)):
                found[path, digest] = Executable(path, digest, os.getcwd())
        return tuple(found[key] for key in sorted(found))

    def built_at_ns(self) -> int | None:
        """When the program started, if Cargo ran before it."""
        cargo: set[str] = set()
        for start in self._starts:
            if start.name.startswith("cargo"):
                cargo.add(start.pid)
            # `cargo run` turns into the program. Tests and benchmarks are children.
            elif start.pid in cargo or start.image in self._on_gpu:
                return int(start.started_ns) if cargo else None
        return None


def _files_of(start: _Entry) -> Iterator[tuple[str, str | None]]:
    """The program, and the script that it interprets."""
    program = start.program.removesuffix(" (deleted)")
    yield program, f"gnu:{start.build_id}" if start.build_id else _digest(program)
    scripts = [start.started_as, *([start.operand] if _INTERPRETER.fullmatch(start.name) else [])]
    for script in {os.path.realpath(os.path.join(start.cwd, one)) for one in scripts if one}:
        if script != program and not script.startswith(("/dev/", "/proc/")):
            yield script, _digest(script)


def _digest(path: str) -> str | None:
    with suppress(OSError):
        if os.path.isfile(path):
            status = os.stat(path)
            return _read_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)
    return None


@lru_cache(maxsize=1024)
def _read_digest(path: str, *_state: int) -> str:
    with open(path, "rb") as stream:
        return f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}"
