"""What CubeCL keeps on disk between runs: autotune's choices, and the device's measured peaks."""

import re
import shutil
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cubectl.files import files_above
from cubectl.profile.work.calibration import Measured, peaks_among
from cubectl.profile.work.model import Peaks
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.releases import Release


@dataclass(frozen=True)
class CubeclCache:
    choices: int
    measured: Sequence[Measured]

    def peaks_of(self, devices: Sequence[str]) -> Peaks:
        return peaks_among(self.measured, devices[0]) if len(devices) == 1 else Peaks()


def read_cubecl_cache(release: Release, environment: Mapping[str, str]) -> CubeclCache:
    """For a program that runs in the working directory. What cannot be read counts as empty."""
    file = find_cubecl_file(release)
    setting = file.get if file else lambda _: None
    name = environment.get("CUBECL_ENVIRONMENT") or setting("environment.name") or "default"
    targets = [manifest.with_name("target") for manifest in files_above("Cargo.toml")]
    outermost = targets[-1] / "environment" if targets else None
    folder = _folder(setting("environment.path"), outermost, environment)
    database = folder / f"{re.sub(r'[^A-Za-z0-9._-]', '_', str(name))}.db"
    choices, measured = 0, list[Measured]()
    with suppress(OSError, sqlite3.Error):
        choices, measured = _read_database(database)
    # Up to 0.10, each choice is a line of a file.
    with suppress(OSError):
        logs = (
            _folder(setting("autotune.cache"), next(iter(targets), None), environment) / "autotune"
        )
        choices += sum(log.read_bytes().count(b"\n") for log in logs.rglob("*.json.log"))
    return CubeclCache(choices, measured)


def _folder(place: Any, target: Path | None, environment: Mapping[str, str]) -> Path:
    if isinstance(place, dict) and len(place) == 1:
        return Path(str(*place.values()))
    if place == "local":
        return Path()
    if target and place != "global":
        return target
    return Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cubecl")


def _read_database(database: Path) -> tuple[int, list[Measured]]:
    """CubeCL's engine is not SQLite's own, and locks differently. So SQLite gets a copy."""
    with TemporaryDirectory(prefix="cubectl-") as scratch:
        copy = shutil.copyfile(database, Path(scratch, "copy.db"))
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{database}-wal", f"{copy}-wal")
        with closing(sqlite3.connect(copy)) as connection:
            under = "FROM entries WHERE namespace LIKE ? || '/%'"
            [(choices,)] = connection.execute(f"SELECT count(*) {under}", ["autotune"])
            rows = connection.execute(f'SELECT namespace, "key", value {under}', ["throughput"])
            return choices, list(map(Measured._make, rows))
