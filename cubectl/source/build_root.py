"""Recovers relative paths from a module that another machine wrote.

From 0.12, CubeCL joins the root that it found to each relative path, and the module does not say
where the joint is. That folder is the build root.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cubectl.source.layout import tree_name
from cubectl.source.model import MD5_PATTERN, SourceFile
from cubectl.source.search import probe

# A module from Windows can be opened anywhere.
_ABSOLUTE = re.compile(r"[\\/]|[A-Za-z]:[\\/]")
# rustc names dependencies by absolute path, so CubeCL never joined a root to these.
_DEPENDENCY = re.compile(r"[\\/](registry[\\/]src|git[\\/]checkouts|rustc[\\/][0-9a-f]{40})[\\/]")


def is_absolute_anywhere(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def is_dependency(path: str) -> bool:
    """Whether `path` is in Cargo's downloads or in Rust's own library."""
    return is_absolute_anywhere(path) and _DEPENDENCY.search(path) is not None


def relative_to_build_root(file: SourceFile, build_root: str) -> SourceFile:
    """`file` by its path below `build_root`, or as it is when it lies elsewhere."""
    prefix = build_root.rstrip("/\\") + "/"
    if file.path.startswith(prefix) and not is_dependency(file.path):
        return replace(file, path=file.path.removeprefix(prefix))
    return file


def find_build_root(files: Sequence[SourceFile], checkouts: Sequence[Path]) -> str | None:
    """The folder that CubeCL joined to the paths of one kernel, if that can be told.

    A cache tree proves itself by its name. Otherwise the first checkout that has the ends of
    some paths decides: most unchanged files first, then most files, then the longest ends.
    """
    own = [file for file in files if not is_dependency(file.path)]
    if not all(is_absolute_anywhere(file.path) for file in own):
        return None  # Had CubeCL found a root, no path would be relative.
    splits = [split for file in own for split in _splits(file)]
    for folder in dict.fromkeys(folder for folder, _ in splits):
        if MD5_PATTERN.fullmatch(name := re.split(r"[\\/]", folder)[-1]):
            md5s = {end.path: end.md5 for start, end in splits if start == folder and end.md5}
            if tree_name(md5s) == name:
                return folder
    for root in checkouts:
        present: Counter[str] = Counter()
        unchanged: Counter[str] = Counter()
        for folder, end in splits:
            outcome = probe(root, end)
            if outcome in ("found", "line-ends", "other-text"):
                present[folder] += 1
                unchanged[folder] += outcome != "other-text"
        if present:
            return max(present, key=lambda at: (unchanged[at], present[at], -len(at)))
    return None


def likely_checkouts(roots: Sequence[Path]) -> list[Path]:
    """rustc's paths start at a workspace. Any other folder could have a `lib.rs` by chance."""
    marks = ("Cargo.lock", "Cargo.toml")
    checkouts = [root for mark in marks for root in roots if os.path.isfile(root / mark)]
    return list(dict.fromkeys([*checkouts, *roots[:1]]))


def _splits(file: SourceFile) -> Iterator[tuple[str, SourceFile]]:
    """Each way to read the path as a folder and a file below it."""
    for slash in re.finditer("(?<=.)/(?=[^/])", file.path[:4096]):
        yield file.path[: slash.start()], replace(file, path=file.path[slash.end() :])
