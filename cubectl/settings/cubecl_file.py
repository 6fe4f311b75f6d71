"""Finds the cubecl.toml that CubeCL itself would read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubectl.errors import InputError
from cubectl.files import files_above
from cubectl.settings.cargo_project import dotted, read_toml
from cubectl.settings.releases import Release
from cubectl.settings.vocabulary import KEYS, term_in

_NAMES = frozenset(term.name for term in KEYS)
_DEEPEST = 4


@dataclass(frozen=True)
class Oddity:
    """A key that a release does not take as it stands."""

    key: str
    value: Any
    expected: str | None
    """What the value should be. None if the release does not know the key."""
    is_fatal: bool


@dataclass(frozen=True)
class CubeclFile:
    path: Path
    tables: dict[str, Any]
    syntax_error: str | None = None

    def get(self, key: str) -> Any:
        return dotted(self.tables, key)

    def oddities(self, release: Release) -> Iterator[Oddity]:
        return _oddities(self.tables, release, "")

    def is_skipped_by(self, release: Release) -> bool:
        """Earlier releases panic at such a file, and so read no other."""
        is_malformed = self.syntax_error or any(one.is_fatal for one in self.oddities(release))
        return bool(is_malformed) and not release.behaviour.bad_config_panics


def _oddities(table: dict[str, Any], release: Release, prefix: str) -> Iterator[Oddity]:
    for step, value in table.items():
        key = prefix + step
        is_table = any(term.name.startswith(f"{key}.") and term.is_in(release) for term in KEYS)
        if term := term_in(release, key, KEYS):
            if not term.values.accepts(value):
                yield Oddity(key, value, term.values.description, is_fatal=True)
        elif is_table and not isinstance(value, dict):
            yield Oddity(key, value, "a table", is_fatal=True)
        elif isinstance(value, dict) and key not in _NAMES and key.count(".") < _DEEPEST:
            yield from _oddities(value, release, f"{key}.")
        else:
            is_strict = key.startswith("memory.") and release.is_at_least("0.11.0-pre.1")
            yield Oddity(key, value, None, is_strict and not key.startswith("memory.logger."))


def cubecl_files(names: Sequence[str]) -> Iterator[CubeclFile]:
    """Going up from the working directory."""
    for path in files_above(*names):
        try:
            tables = read_toml(path)
        except InputError as error:
            yield CubeclFile(path, {}, error.problem)
            continue
        if path.name.lower() != "burn.toml":
            yield CubeclFile(path, tables)
        elif isinstance(tables.get("cubecl"), dict):
            yield CubeclFile(path, tables["cubecl"])


def find_cubecl_file(release: Release) -> CubeclFile | None:
    """The first one that the release does not skip is the whole configuration."""
    files = cubecl_files(release.behaviour.config_files)
    return next((file for file in files if not file.is_skipped_by(release)), None)
