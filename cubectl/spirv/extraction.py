"""Chooses where embedded sources go in a folder, whatever their paths say."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from cubectl.spirv.model import Source

_MAX_NAME_BYTES = 200
_MAX_DEPTH = 16


def extraction_paths(sources: Iterable[Source]) -> dict[Source, PurePosixPath]:
    """A distinct relative path, without `..`, for each source that has text."""
    paths: dict[Source, PurePosixPath] = {}
    files: set[PurePosixPath] = set()
    folders: set[PurePosixPath] = set()
    # Paths that can stay as they are go first, so that none of them is renamed.
    for source in sorted(sources, key=lambda source: "/".join(_parts(source.path)) != source.path):
        if source.text is None or source in paths:
            continue
        *parents, name = _parts(source.path)
        path = PurePosixPath()
        for parent in parents:
            path = _free(path / parent, files)
            folders.add(path)
        paths[source] = _free(path / name, files, folders)
        files.add(paths[source])
    return paths


def _parts(path: str) -> list[str]:
    parts = re.split(r"[/\\]", re.sub(r"^([A-Za-z]):", r"\1/", path))
    names = ["__" if part == ".." else part for part in parts if part not in ("", ".")]
    short = [name.encode()[-_MAX_NAME_BYTES:].decode(errors="replace") for name in names]
    return short[-_MAX_DEPTH:] or ["unnamed"]


def _free(wanted: PurePosixPath, *taken: set[PurePosixPath]) -> PurePosixPath:
    path, number = wanted, 1
    while any(path in paths for paths in taken):
        number += 1
        path = wanted.with_name(f"{wanted.stem}~{number}{wanted.suffix}")
    return path
