"""Finds the cubecl.toml that CubeCL itself would read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubectl.errors import InputError
from cubectl.files import files_above
from cubectl.settings.cargo_project import dotted, read_toml


@dataclass(frozen=True)
class CubeclFile:
    path: Path
    tables: dict[str, Any]
    syntax_error: str | None = None

    def get(self, key: str) -> Any:
        return dotted(self.tables, key)


def find_cubecl_file(names: Sequence[str]) -> CubeclFile | None:
    """The first one going up from the working directory is the whole configuration."""
    for path in files_above(*names):
        try:
            tables = read_toml(path)
        except InputError as error:
            return CubeclFile(path, {}, error.problem)
        if path.name.lower() != "burn.toml":
            return CubeclFile(path, tables)
        if isinstance(tables.get("cubecl"), dict):
            return CubeclFile(path, tables["cubecl"])
    return None
