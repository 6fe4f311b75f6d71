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

Measure = Literal["time", "count", "sample"]


def _inside(name: str) -> str:
    path = PurePath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise ValueError("expected a path inside the run's folder")
    return name


_File = Annotated[str, AfterValidator(_inside)]


@dataclass(frozen=True)
class Repeat:
    """One run of the program."""

    log: _File | None
    wall_ns: int
    status: int
    measure: Measure = "time"
    files: dict[str, _File] = field(default_factory=dict)
    """By kind: `log`, `probe`, `kernels`, `memory`, and those of counts and samples."""
    ended: bool = True
    """False until the program has ended and all that it recorded is on disk."""

    @property
    def is_whole(self) -> bool:
        return self.ended and not self.status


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
    version: Literal[1, 2]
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
    require_version(document, 2)
    record = validate(document, RunRecord)
    return _from_version_1(record, folder) if record.version == 1 else record


def _from_version_1(record: RunRecord, folder: Path) -> RunRecord:
    """It listed only the logs of repeats that had ended."""
    repeats = [replace(one, files={"log": one.log} if one.log else {}) for one in record.repeats]
    for number in count(len(repeats) + 1):
        if not stored(folder, log := f"run-{number}.log").exists():
            break
        repeats.append(Repeat(log, 0, 0, files={"log": log}, ended=False))
    modules = sorted((folder / SPIRV_FOLDER).rglob("*.spv"))
    return replace(
        record,
        repeats=tuple(repeats),
        warm_up=WARM_UP_NAME if (folder / WARM_UP_NAME).is_file() else None,
        modules=tuple(module.relative_to(folder).as_posix() for module in modules),
    )


def write_record(folder: Path, record: RunRecord) -> None:
    write_text(folder / RECORD_NAME, json.dumps(asdict(record), indent=2) + "\n", in_place=True)
