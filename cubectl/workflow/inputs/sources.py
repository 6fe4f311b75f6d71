"""Finds source files through the settings, for every command that shows or embeds them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.settings.sections.source import SourceSettings
from cubectl.source.build_root import find_build_root, likely_checkouts, relative_to_build_root
from cubectl.source.layout import path_order
from cubectl.source.model import SourceFile, read_text
from cubectl.source.search import absolute_folder, resolve, search_roots
from cubectl.workflow.runs.sources import SOURCE_SUFFIXES

_PROJECT_MARKS = ("Cargo.toml", "cubectl.yaml", ".git")


def roots_of(settings: SourceSettings) -> tuple[Path, ...]:
    return search_roots(Path.cwd(), settings.root)


def cache_of(settings: SourceSettings) -> Path:
    """The configured cache, or else the user's."""
    return absolute_folder(settings.cache or user_cache_path("cubectl") / "sources")


def build_root_of(files: Sequence[SourceFile], settings: SourceSettings) -> str | None:
    """The folder that CubeCL joined to one kernel's paths: a configured one, or else inferred."""
    for folder in sorted(settings.build_roots, key=len, reverse=True):
        if any(relative_to_build_root(file, folder) != file for file in files):
            return folder
    roots = roots_of(settings)
    configured = roots[:1] if settings.root else ()
    return find_build_root(files, [*configured, *likely_checkouts(roots)])


def find_sources(paths: Iterable[str], settings: SourceSettings) -> dict[str, Path]:
    """Where the files of one module are on this machine. Those not found are left out."""
    named = [SourceFile(path) for path in dict.fromkeys(paths)]
    found = {
        f.path: Path(f.path) for f in named if os.path.isabs(f.path) and os.path.isfile(f.path)
    }
    if len(found) == len(named):
        return found
    build_root = build_root_of(named, settings)
    relative = {f.path: relative_to_build_root(f, build_root) if build_root else f for f in named}
    in_order = sorted(relative, key=lambda path: path_order(relative[path].path))
    resolution = resolve(map(relative.__getitem__, in_order), roots_of(settings))
    for path, search in zip(in_order, resolution.files, strict=True):
        root = resolution.root if search.status == "found" else search.root
        if root is not None:
            found.setdefault(path, root / search.path)
    return found


def cargo_home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")


def may_be_shared(location: Path, settings: SourceSettings) -> bool:
    """A run or a module can name any path, and a page is made to be passed on. So it holds only
    source files of the project, of Cargo and of the configured roots, wherever links lead."""
    here, real = Path.cwd(), Path(os.path.realpath(location))
    marked = (at for at in here.parents if any((at / mark).exists() for mark in _PROJECT_MARKS))
    cargo = cargo_home() / "registry" / "src", cargo_home() / "git" / "checkouts"
    roots = here, *marked, *cargo, cache_of(settings), *filter(None, [settings.root])
    is_inside = any(real.is_relative_to(os.path.realpath(root)) for root in roots)
    return is_inside and real.suffix.lower() in SOURCE_SUFFIXES


def read_sources(
    paths: Iterable[str], settings: SourceSettings, *, to_share: bool = False
) -> dict[str, bytes]:
    """The bytes of the files that `find_sources` finds."""
    return {
        path: read_text(location)
        for path, location in find_sources(paths, settings).items()
        if not to_share or may_be_shared(location, settings)
    }
