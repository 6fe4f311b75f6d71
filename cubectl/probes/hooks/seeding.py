"""Starts a build from those crates of the user's build that it would compile alike."""

import shutil
from collections.abc import Set
from pathlib import Path


def units(profile: Path, names: Set[str]) -> list[Path]:
    """The folders in which Cargo remembers how it built the packages with these names."""
    found = sorted(profile.glob(".fingerprint/*"))
    return [each for each in found if each.name.rpartition("-")[0] in names]


def seed(plain: Path, own: Path, names: Set[str]) -> None:
    """Copy these packages' builds, with their times. Cargo then judges whether they are fresh."""
    artifacts: dict[str, list[Path]] = {}
    for file in plain.glob("deps/*"):
        artifacts.setdefault(file.name.split(".")[0].rpartition("-")[2], []).append(file)
    for unit in units(plain, names):
        if (own / ".fingerprint" / unit.name).exists():
            continue
        (own / "deps").mkdir(parents=True, exist_ok=True)
        for file in artifacts.get(unit.name.rpartition("-")[2], []):
            if file.is_file():
                shutil.copy2(file, own / "deps")
        # The fingerprint goes last, so that a copy that is cut short is built again.
        for part in ("build", ".fingerprint"):
            source, copy = plain / part / unit.name, own / part / unit.name
            if source.is_dir():
                shutil.rmtree(copy, ignore_errors=True)
                shutil.copytree(source, copy, symlinks=True)
