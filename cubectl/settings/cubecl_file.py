"""Finds the cubecl.toml that CubeCL itself would read."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cubectl.files import MIB, read_bytes
from cubectl.settings.releases import Behaviour


@dataclass(frozen=True)
class CubeclFile:
    path: Path
    tables: dict[str, Any]
    syntax_error: str | None = None

    def get(self, key: str) -> Any:
        """The value of a dotted key, or None."""
        value: Any = self.tables
        for step in key.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        return value


def find_cubecl_file(behaviour: Behaviour) -> CubeclFile | None:
    """The first one going up from the working directory is the whole configuration."""
    folders = Path.cwd(), *Path.cwd().parents
    candidates = (folder / name for folder in folders for name in behaviour.config_files)
    for path in filter(os.path.isfile, candidates):
        try:
            text = read_bytes(path, limit=MIB, kind="a config file").decode("utf-8-sig")
            tables = tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            return CubeclFile(path, {}, str(error))
        if path.name.lower() != "burn.toml":
            return CubeclFile(path, tables)
        if isinstance(tables.get("cubecl"), dict):
            return CubeclFile(path, tables["cubecl"])
    return None
