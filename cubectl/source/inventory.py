"""Reads a source cache: which trees it has, and whether each still matches its name."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cubectl.source.layout import TEMPORARY_SUFFIX, tree_name
from cubectl.source.model import MD5_PATTERN, file_md5


@dataclass(frozen=True)
class Tree:
    """A folder of the cache that is named like a tree."""

    name: str
    files: tuple[str, ...]
    size_bytes: int
    modified_ns: int
    """When its newest file was written, since the Unix epoch."""


@dataclass(frozen=True)
class TreeCheck:
    name: str
    file_count: int
    problem: str | None
    """Why the contents do not give the name, or None when they do."""
    temporary_files: tuple[str, ...]


def list_trees(cache: Path) -> list[Tree]:
    """The trees, newest first. No file is opened."""
    trees = []
    for name in tree_names(cache):
        with suppress(FileNotFoundError):  # Pruned meanwhile.
            trees.append(measure_tree(cache, name))
    return sorted(trees, key=lambda tree: -tree.modified_ns)


def check_trees(cache: Path) -> list[TreeCheck]:
    """Recompute the name of each tree, reading each file once."""
    checks = []
    for name in tree_names(cache):
        try:
            checks.append(check_tree(cache, name))
        except FileNotFoundError:
            continue  # Pruned meanwhile.
    return checks


def tree_names(cache: Path) -> list[str]:
    """A cache that does not exist yet is empty."""
    try:
        with os.scandir(cache) as entries:
            folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except FileNotFoundError:
        return []
    return sorted(filter(MD5_PATTERN.fullmatch, folders))


def measure_tree(cache: Path, name: str) -> Tree:
    details = {}
    for path, entry in _leaves(f"{cache}/{name}").items():
        with suppress(FileNotFoundError):  # A temporary file was renamed.
            details[path] = entry.stat(follow_symlinks=False)
    times = [file.st_mtime_ns for file in details.values()] or [(cache / name).stat().st_mtime_ns]
    size = sum(file.st_size for file in details.values())
    return Tree(name, tuple(sorted(details)), size, max(times))


def check_tree(cache: Path, name: str) -> TreeCheck:
    leaves = _leaves(f"{cache}/{name}")
    temporary = sorted(p for p in leaves if p.endswith(".tmp") and TEMPORARY_SUFFIX.search(p))
    count = len(leaves) - len(temporary)
    md5s = {}
    for path, entry in leaves.items():
        if not entry.is_file(follow_symlinks=False):
            return TreeCheck(name, count, f"{path} is not a regular file", tuple(temporary))
        try:
            md5s[path] = file_md5(entry.path)
        except FileNotFoundError:
            continue  # A temporary file was renamed.
    finished = {path: md5s[path] for path in md5s.keys() - temporary} if temporary else md5s
    if not finished and not temporary:
        problem = "it has no files"
    elif finished and tree_name(finished) == name:
        problem = None
    elif temporary and tree_name(md5s) == name:
        return TreeCheck(name, len(md5s), None, ())  # Sources that are named like temporary files.
    elif any(TEMPORARY_SUFFIX.sub("", path) not in finished for path in temporary):
        problem = "its writer has not finished"
    else:
        problem = "a file was changed, added or removed"
    return TreeCheck(name, count, problem, tuple(temporary))


def _leaves(folder: str) -> dict[str, os.DirEntry[str]]:
    """Everything but folders below `folder`, by relative path. Links are not followed."""
    leaves = {}
    pending = [(folder, "")]
    while pending:
        location, prefix = pending.pop()
        with os.scandir(location) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
                else:
                    leaves[prefix + entry.name] = entry
    return leaves
