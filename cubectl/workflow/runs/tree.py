"""Which files differ between the working tree that a run was recorded in and the present one."""

import hashlib
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cubectl.files import MIB
from cubectl.workflow.runs.run_record import RunRecord, Tree, is_run

# Data sets are not read: a file's size and time stand for it.
_LARGEST_READ = 4 * MIB
# So many untracked files are a data set too, and of those only code is listed.
_MOST_UNTRACKED = 1000
_CODE = (".rs", ".toml", ".lock", ".py", ".sh", ".c", ".h", ".cpp", ".cu", ".wgsl")


def git_output(folder: Path, *arguments: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, check=True, timeout=30
        )
        return os.fsdecode(done.stdout).removesuffix("\n")
    return None


def root_of(folder: Path) -> Path | None:
    found = git_output(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def _digest(path: Path) -> str | None:
    try:
        if path.is_symlink():
            return f"link:{path.readlink()}"
        if path.is_dir():  # A submodule.
            state = (
                git_output(path, "rev-parse", "HEAD"),
                git_output(path, "diff", "--no-ext-diff", "HEAD"),
            )
            return hashlib.sha256(ascii(state).encode()).hexdigest()
        status = path.stat()
        if status.st_size > _LARGEST_READ or not path.is_file():
            return f"{status.st_size}@{status.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


def _differing(root: Path, commit: str) -> set[str] | None:
    """From the commit, untracked files included. None if this clone lacks it."""
    tracked = git_output(
        root, "diff", "--name-only", "--no-renames", "-z", "--end-of-options", commit
    )
    others = git_output(root, "ls-files", "--others", "--exclude-standard", "-z")
    if tracked is None or others is None:
        return None
    untracked = _without_products(root, others.split("\0")[:-1])
    if len(untracked) > _MOST_UNTRACKED:
        untracked = {name for name in untracked if name.endswith(_CODE)}
    return _without_products(root, tracked.split("\0")[:-1]) | untracked


def _without_products(root: Path, names: Iterable[str]) -> set[str]:
    """Runs, and build folders such as Cargo's, are made from the tree and are no part of it."""
    folders = {name: Path(name).parents[:-1] for name in names}
    products = {
        folder
        for folder in set().union(*folders.values())
        if is_run(root / folder) or (root / folder / "CACHEDIR.TAG").is_file()
    }
    return {
        name
        for name, above in folders.items()
        if products.isdisjoint(above) and not is_run(root / name)
    }


def present_state(folder: Path) -> tuple[str | None, bool, Tree | None]:
    """The commit that is checked out, whether tracked files differ from it, and what does."""
    root, commit = root_of(folder), git_output(folder, "rev-parse", "HEAD")
    if not root or not commit:
        return None, False, None
    is_dirty = bool(git_output(root, "status", "--porcelain", "--untracked-files=no"))
    if (names := _differing(root, commit)) is None:
        return commit, is_dirty, None
    return commit, is_dirty, Tree({name: _digest(root / name) for name in sorted(names)})


def with_present_locks(record: RunRecord, folder: Path) -> RunRecord:
    """Cargo brings its lock file up to date while it builds, after the tree was looked at."""
    if not (record.tree and record.commit and (root := root_of(folder))):
        return record
    names = {*(_differing(root, record.commit) or ()), *record.tree.changed}
    locks = {name: _digest(root / name) for name in names if Path(name).name == "Cargo.lock"}
    return replace(record, tree=Tree(record.tree.changed | locks))


def changed_since(record: RunRecord, folder: Path | None = None) -> list[str] | None:
    """The files of the repository around `folder` that are not as the run saw them, by their paths
    from its root. Committing a file does not change it. None if that cannot be told."""
    root = root_of(folder or Path.cwd())
    if not root or not record.commit or (record.dirty and not record.tree):
        return None
    if (names := _differing(root, record.commit)) is None:
        return None
    then = record.tree.changed if record.tree else {}
    edited = {name for name, digest in then.items() if _digest(root / name) != digest}
    return sorted(edited | (names - then.keys()))
