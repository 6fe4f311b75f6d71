"""run.json: what was run, where, and which files each repeat left."""

import json
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from cubectl.documents import read_document, require_version, validate
from cubectl.files import MIB, write_text

RECORD_NAME = "run.json"
SPIRV_FOLDER = "spirv"
WARM_UP_NAME = "warm-up.txt"
PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700

Measure = Literal["time", "count", "sample"]


def _inside(name: str) -> str:
    path = PurePath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError("expected a path inside the run's folder")
    return name


_File = Annotated[str, AfterValidator(_inside)]


@dataclass(frozen=True)
class Executable:
    """A program or a script that a repeat ran."""

    path: str
    build_id: str
    """`gnu:` and the linker's build id, or else `sha256:` and a digest of the file."""
    cwd: str | None = None
    used_gpu: bool = False
    """A probe was loaded into it, or it held CubeCL's log open at its exit."""


@dataclass(frozen=True)
class Window:
    """The part of a program's run that was recorded."""

    skip_ns: int
    """From the program's first use of the GPU."""
    length_ns: int


@dataclass(frozen=True)
class Tree:
    """The working tree as it was, given the run's commit."""

    changed: dict[str, str | None]
    """By path, a digest of each file that was not as in the commit. None if it was deleted."""


@dataclass(frozen=True)
class Repeat:
    """One run of the program, or one window of it."""

    wall_ns: int
    status: int
    measure: Measure = "time"
    files: dict[str, _File] = field(default_factory=dict)
    """By kind: `log`, `probe`, `kernels`, `memory`, and those of counts and samples."""
    ended: bool = True
    """False until the program has ended, or the window has closed, and all is on disk."""
    losses: tuple[str, ...] = ()
    """Each reason to think that the records lack some of the device's work."""
    executables: tuple[Executable, ...] = ()
    """Empty if they are not known."""
    window: Window | None = None
    """With one, `wall_ns` is only its length."""
    build_ns: int = 0
    """The time that Cargo took before the program started, which is not in `wall_ns`."""
    log: _File | None = None
    """Only before version 3. Read `files`."""

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.status and not self.losses


@dataclass(frozen=True)
class PlacementRecord:
    """How a run was placed. `applied` is false when no thread was given a new mask."""

    mode: Literal["off", "pin", "follow"]
    applied: bool
    summary: str
    domain_count: int | None = None
    """How many last-level caches the allowed CPUs span; None where that is not known."""
    domain: int | None = None
    cpus: str | None = None
    moves: int = 0


@dataclass(frozen=True)
class RunRecord:
    """The run.json of a run of cubectl."""

    format: Literal["cubectl.run"]
    version: Literal[1, 2, 3]
    command: tuple[str, ...]
    started: str
    cubecl: str | None
    commit: str | None
    dirty: bool
    machine: dict[str, str]
    variables: dict[str, str]
    """CubeCL's own variables and BURN_DEVICE, and no others."""
    settings: dict[str, Any]
    placement: PlacementRecord
    repeats: tuple[Repeat, ...]
    warm_up: _File | None = None
    """CubeCL's log of the warm-up runs, if it has compilations or decisions that no repeat has."""
    modules: tuple[_File, ...] = ()
    tree: Tree | None = None
    """None outside git, and before version 3."""

    @property
    def files(self) -> list[str]:
        """All that the recorder wrote, but this record."""
        of_repeats = (name for repeat in self.repeats for name in repeat.files.values())
        return [*of_repeats, *filter(None, [self.warm_up]), *self.modules]


def is_run(folder: Path) -> bool:
    return (folder / RECORD_NAME).is_file()


def stored(folder: Path, name: str) -> Path:
    """A file of a run, which may have been gzipped since."""
    path, zipped = folder / name, folder / f"{name}.gz"
    return zipped if not path.exists() and zipped.exists() else path


def read_record(folder: Path) -> RunRecord:
    document = read_document(folder / RECORD_NAME, kind="a run's record", limit=64 * MIB)
    require_version(document, 3)
    record = validate(document, RunRecord)
    return _from_version_1(record, folder) if record.version == 1 else record


def _from_version_1(record: RunRecord, folder: Path) -> RunRecord:
    """It listed only the logs of repeats that had ended."""
    repeats = [replace(one, files={"log": one.log} if one.log else {}) for one in record.repeats]
    for number in count(len(repeats) + 1):
        if not stored(folder, log := f"run-{number}.log").exists():
            break
        repeats.append(Repeat(0, 0, files={"log": log}, ended=False))
    modules = sorted((folder / SPIRV_FOLDER).rglob("*.spv"))
    return replace(
        record,
        repeats=tuple(repeats),
        warm_up=WARM_UP_NAME if (folder / WARM_UP_NAME).is_file() else None,
        modules=tuple(module.relative_to(folder).as_posix() for module in modules),
    )


def write_record(folder: Path, record: RunRecord) -> None:
    """For its owner alone, since a command may hold a token."""
    fields = asdict(record)
    for repeat in fields["repeats"]:
        del repeat["log"]
    text = json.dumps(fields, indent=2) + "\n"
    write_text(folder / RECORD_NAME, text, in_place=True)
    (folder / RECORD_NAME).chmod(PRIVATE_FILE)
