"""Chooses one root for named files or modules, falling back on the cache as CubeCL does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubectl.errors import InputError
from cubectl.settings.sections.source import SourceSettings
from cubectl.source.build_root import relative_to_build_root
from cubectl.source.layout import is_under, path_order
from cubectl.source.model import SourceFile, read_text
from cubectl.source.search import FileSearch, resolve
from cubectl.source.storing import store
from cubectl.workflow.inputs.sources import build_root_of, roots_of


@dataclass(frozen=True)
class Wanted:
    """The files to find, in the order that decides, and the build roots taken off their paths."""

    files: tuple[SourceFile, ...]
    build_roots: tuple[str, ...]


@dataclass(frozen=True)
class SourceRoot:
    root: Path | None
    origin: Literal["source.root", "working-directory", "parent", "cache"] | None
    build_roots: tuple[str, ...]
    files: tuple[FileSearch, ...]


def wanted_sources(
    named: Sequence[SourceFile],
    by_module: Mapping[Path, Sequence[SourceFile]],
    settings: SourceSettings,
) -> Wanted:
    """Named files keep their order. Those of modules follow, sorted as CubeCL sorts them."""
    build_roots = dict.fromkeys(settings.build_roots)
    files: dict[str, SourceFile] = {}
    first_seen_in: dict[str, Path] = {}
    for module, recorded in by_module.items():
        if build_root := build_root_of(recorded, settings):
            build_roots[build_root] = None
            recorded = [relative_to_build_root(file, build_root) for file in recorded]
        for file in recorded:
            known = files.get(file.path)
            if known is None or known.md5 is None:
                files[file.path], first_seen_in[file.path] = file, module
            elif file.md5 not in (None, known.md5):
                raise InputError(
                    f"{file.path} has other text here than in {first_seen_in[file.path]}, "
                    "so no one folder fits both",
                    path=module,
                    fix="name the modules of one build at a time",
                )
    for folder in sorted(settings.build_roots, key=len, reverse=True):
        named = [relative_to_build_root(file, folder) for file in named]
    in_order = [files[path] for path in sorted(files, key=path_order)]
    return Wanted(tuple(dict.fromkeys([*named, *in_order])), tuple(build_roots))


def choose_root(wanted: Wanted, settings: SourceSettings) -> SourceRoot:
    """Search the roots. If none has any file, store the embedded texts in a configured cache."""
    roots = roots_of(settings)
    found = resolve(wanted.files, roots)
    if found.root is None:
        texts = {file.path: file.text for file in wanted.files if file.text is not None}
        if settings.cache is not None and (tree := store(settings.cache, texts).root):
            files = resolve(wanted.files, [*roots, tree]).files
            return SourceRoot(tree, "cache", wanted.build_roots, files)
        return SourceRoot(None, None, wanted.build_roots, found.files)
    if settings.root is not None and found.root == roots[0]:
        return SourceRoot(found.root, "source.root", wanted.build_roots, found.files)
    if found.root == Path.cwd():
        return SourceRoot(found.root, "working-directory", wanted.build_roots, found.files)
    return SourceRoot(found.root, "parent", wanted.build_roots, found.files)


def texts_to_cache(wanted: Wanted, settings: SourceSettings) -> dict[str, bytes]:
    """The embedded text of each file that may be cached, or else its text under a search root."""
    cacheable = [file for file in wanted.files if is_under(file.path)]
    texts = {file.path: file.text for file in cacheable if file.text is not None}
    on_disk = [file for file in cacheable if file.text is None]
    for search in resolve(on_disk, roots_of(settings)).files:
        if search.root is None:
            problem = "no such file" if search.md5 is None else f"no file with MD5 {search.md5}"
            raise InputError(
                f"{problem} under source.root, the working directory or its parents",
                path=search.path,
                fix="`cubectl source resolve --explain` lists the folders that were tried",
            )
        texts[search.path] = read_text(search.root / search.path)
    return texts
