"""A revision's files in a folder of ours, which is kept so that its build stays fresh.

The user's repository is only read: its files, index, stash, refs and list of worktrees stay as they
are.
"""

import filecmp
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from cubectl.errors import InputError
from cubectl.files import files_above, write_bytes
from cubectl.workflow.runs.run_folder import locked

# What decides how a program is built and run, and is often left out of git.
_LOCAL_FILES = (
    *("Cargo.lock", "rust-toolchain", "rust-toolchain.toml"),
    *(".cargo/config", ".cargo/config.toml"),
    *("cubecl.toml", "CubeCL.toml", "burn.toml", "Burn.toml"),
)
_PATH_KEY = re.compile(r"""(?m)^[^#\n]*?\bpaths?\s*=\s*(\[[^]]*]|"[^"]*"|'[^']*')""")
# A hook sets these for the user's repository.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_PLAIN_INDEX = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


def _git(folder: Path, *arguments: str | Path, **variables: str) -> str:
    environment = {n: value for n, value in os.environ.items() if n not in _LOCATING_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=folder,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise InputError(
            "git is not installed",
            fix="install it, or compare two runs with `cubectl profile diff`",
        ) from None
    if done.returncode:
        problem = os.fsdecode(done.stderr).strip().removeprefix("fatal: ")
        raise InputError(f"git: {problem}", fix="run this in a git repository that has the commit")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _has(folder: Path, *arguments: str | Path) -> str | None:
    try:
        return _git(folder, *arguments)
    except InputError:
        return None


@dataclass(frozen=True)
class Checkout:
    """`commit` of the repository at `root`. Its folder mirrors the path of `root`."""

    root: Path
    commit: str
    home: Path

    @classmethod
    def of(cls, revision: str, cache: Path | None = None) -> Self:
        root = Path(_git(Path.cwd(), "rev-parse", "--show-toplevel"))
        commit = _has(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if commit is None:
            fix = "name a commit, branch or tag that `git log` knows; in CI, fetch it first"
            raise InputError(f"unknown revision {revision}", fix=fix)
        name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        return cls(root, commit, (cache or user_cache_path("cubectl-compare")).absolute() / name)

    def mirrored(self, path: Path) -> Path:
        return self.home / path.relative_to(path.anchor)

    @property
    def folder(self) -> Path:
        return self.mirrored(self.root)

    def owns(self, path: Path) -> bool:
        """A link in the checkout may lead to the user's files, which are never written."""
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.home))

    def tracked_files(self, *patterns: str) -> set[Path]:
        return set(_tracked(self.folder, patterns))

    def changed_files(self) -> list[str]:
        """The tracked files in which the working tree differs from the commit."""
        # `git diff` would write the user's index.
        edits = _git(self.root, "status", "--porcelain", "-z", "--no-renames", "-uno").split("\0")
        committed = _git(self.root, "diff-tree", "-r", "-z", "--name-only", self.commit, "HEAD")
        return sorted({*(edit[3:] for edit in edits), *committed.split("\0")} - {""})

    @contextmanager
    def held(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """In the block the folder holds the commit, and no other comparison uses it."""
        with locked(self.home, on_wait):
            repository = Path(_git(self.root, "rev-parse", "--absolute-git-dir"))
            _check_out(repository, self.commit, self.root, self.folder)
            self._separate_target_folders()
            self._copy_local_files()
            self._link_path_dependencies()
            yield

    def _separate_target_folders(self) -> None:
        """A checked-in link would lead both sides to one build."""
        for link in self.tracked_files(":(glob)**/target"):
            if link.is_symlink() and not self.owns(link) and self.owns(link.parent):
                link.unlink()

    def _link_path_dependencies(self) -> None:
        """`path = "../other"` may lead to what git does not have. Both sides then build that."""
        configs = [
            self.mirrored(path) for path in files_above(".cargo/config", ".cargo/config.toml")
        ]
        for file in filter(Path.is_file, [*self.tracked_files("*Cargo.toml"), *configs]):
            copy = file.parent.parent if file in configs else file.parent
            start = Path(self.root.anchor, copy.relative_to(self.home))
            for written in _paths_in(file):
                target = Path(os.path.normpath(start / written))
                if os.path.isabs(written) and self.mirrored(target) in self._tracked_crates:
                    problem = f"names {written}, so the base would build the working tree's crate"
                    raise InputError(problem, path=file, fix="make that path relative")
                if not os.path.isabs(written) and target.is_dir():
                    self._link(target)

    @cached_property
    def _tracked_crates(self) -> set[Path]:
        return {manifest.parent for manifest in self.tracked_files("*Cargo.toml")}

    def _link(self, target: Path) -> None:
        """The highest folder that the checkout lacks, so that its workspace comes with it."""
        for folder in (*reversed(target.parents), target):
            if not os.path.lexists(link := self.mirrored(folder)):
                is_tracked = folder.is_relative_to(self.root) and _git(
                    self.root, "ls-files", folder
                )
                if not is_tracked and self.owns(link.parent):
                    link.symlink_to(folder)
                return

    def _copy_local_files(self) -> None:
        """Those that neither side has in git are the same for both."""
        here = Path.cwd()
        for source in (folder / name for folder in (here, *here.parents) for name in _LOCAL_FILES):
            copy = self.mirrored(source)
            is_tracked = source.is_relative_to(self.root) and any(
                _git(side, "ls-files", "--", source.relative_to(self.root))
                for side in (self.root, self.folder)
                if source.exists() or copy.exists()
            )
            if is_tracked or source.parent == Path.home() / ".cargo" or not self.owns(copy):
                continue
            if source.is_file():
                if not (copy.is_file() and filecmp.cmp(source, copy, shallow=False)):
                    write_bytes(copy, source.read_bytes(), in_place=True)
            elif source.name != "Cargo.lock":
                copy.unlink(missing_ok=True)


def _paths_in(file: Path) -> list[str]:
    """Those of dependencies, of `[patch]`, and of a config's `paths`."""
    values = _PATH_KEY.findall(file.read_text(errors="replace"))
    return [path for value in values for path in re.findall(r"""["']([^"']+)["']""", value)]


def _check_out(repository: Path, commit: str, original: Path, folder: Path) -> None:
    """Only files that differ are written, so that a build sees no other change."""
    own = folder / ".git"
    _borrow_objects(repository, commit, folder)
    before = _submodules(folder)
    plain = [word for key in _PLAIN_INDEX for word in ("-c", f"{key}=false")]
    # Through the user's repository, so that its filters and missing objects are at hand.
    located = ("--git-dir", repository, "--work-tree", folder)
    reading = ("read-tree", "--reset", "-u", commit)
    _git(folder, *plain, *located, *reading, GIT_INDEX_FILE=str(own / "index"))
    submodules = _submodules(folder)
    for path in before.keys() - submodules.keys():
        if (folder / path / ".git").exists() and not _git(folder, "ls-files", "--", path):
            shutil.rmtree(folder / path)
    for path, pinned in submodules.items():
        if found := _submodule_repository(repository, original, folder, path):
            if (
                _has(folder, "--git-dir", found, "--work-tree", folder, "cat-file", "-e", pinned)
                is None
            ):
                problem = f"the submodule {path} lacks commit {pinned[:10]}, which the base needs"
                raise InputError(problem, fix=f"run `git -C {original / path} fetch`")
            _check_out(found, pinned, original / path, folder / path)


def _borrow_objects(repository: Path, commit: str, folder: Path) -> None:
    """Make `folder` a repository at `commit`, since build scripts ask git for it."""
    own = folder / ".git"
    folder.mkdir(parents=True, exist_ok=True)
    asked = ("rev-parse", "--show-object-format", "--git-path", "objects", "--git-path", "shallow")
    located = ("--git-dir", repository, "--work-tree", folder)
    hashing, objects, shallow = _git(folder, *located, *asked).split("\n")
    _git(folder, "init", "--quiet", "--template=", f"--object-format={hashing}")
    write_bytes(own / "objects" / "info" / "alternates", os.fsencode(f"{objects}\n"))
    if Path(shallow).exists():
        shutil.copyfile(shallow, own / "shallow")
    (own / "index.lock").unlink(missing_ok=True)  # Left by a kill; we hold the folder's lock.
    if (own / "HEAD").read_text() != f"{commit}\n":
        write_bytes(own / "HEAD", f"{commit}\n".encode())


def _tracked(folder: Path, patterns: Sequence[str]) -> Iterator[Path]:
    names = _git(folder, "ls-files", "-z", "--", *patterns).split("\0")[:-1]
    yield from (folder / name for name in names)
    for path in _submodules(folder):
        if (folder / path / ".git").exists():
            yield from _tracked(folder / path, patterns)


def _submodules(folder: Path) -> dict[str, str]:
    """The commit of each, by its path."""
    entries = (entry.partition("\t") for entry in _git(folder, "ls-files", "-sz").split("\0"))
    return {path: facts.split()[1] for facts, _, path in entries if facts.startswith("160000")}


def _submodule_repository(repository: Path, original: Path, folder: Path, path: str) -> Path | None:
    """None for one that the user has never checked out, and so does not need."""
    if (original / path / ".git").exists():
        return Path(_git(original / path, "rev-parse", "--absolute-git-dir"))
    paths = _has(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$") or ""
    for key, _, value in (entry.partition("\n") for entry in paths.split("\0")):
        kept = repository / "modules" / key.removeprefix("submodule.").removesuffix(".path")
        if value == path and kept.is_dir():
            return kept
    return None
