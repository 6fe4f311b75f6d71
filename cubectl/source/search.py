"""CubeCL's search for the folder that has a kernel's sources, with the reason for each miss."""

import os
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubectl.source.model import TEXT_LIMIT, SourceFile, md5_hex, read_text

Outcome = Literal["found", "missing", "not-a-file", "unreadable", "other-text", "line-ends"]


@dataclass(frozen=True)
class Attempt:
    """What one root has at a file's path. `line-ends` is the right text but for LF and CRLF."""

    root: Path
    outcome: Outcome


@dataclass(frozen=True)
class FileSearch:
    """One file: how it stands under the chosen root, and the search for it alone."""

    path: str
    md5: str | None
    status: Outcome | Literal["absolute"]
    """Under the chosen root. When there is none, the nearest miss."""
    root: Path | None
    """The first root that has this file."""
    attempts: tuple[Attempt, ...]


@dataclass(frozen=True)
class Resolution:
    root: Path | None
    files: tuple[FileSearch, ...]


def search_roots(working_folder: Path, root: Path | None = None) -> tuple[Path, ...]:
    """`root`, then `working_folder` (an absolute path) and its parents."""
    first = [] if root is None else [absolute_folder(working_folder / root)]
    return tuple(dict.fromkeys([*first, working_folder, *working_folder.parents]))


def absolute_folder(folder: Path) -> Path:
    """Links keep their names, unless a `..` has to be followed through them."""
    return folder.resolve() if ".." in folder.parts else folder.absolute()


def resolve(files: Iterable[SourceFile], roots: Sequence[Path]) -> Resolution:
    """Choose the first root that has the first relative file that any root has."""
    searches = [(file, _search(file, roots)) for file in files]
    chosen = next(filter(None, (_root_found(attempts) for _, attempts in searches)), None)
    return Resolution(
        chosen,
        tuple(
            FileSearch(file.path, file.md5, _status(file, tried, chosen), _root_found(tried), tried)
            for file, tried in searches
        ),
    )


def probe(root: Path, file: SourceFile) -> Outcome:
    """What `root` has at the path of `file`."""
    location = os.path.join(root, file.path)
    try:
        details = os.stat(location)
        if not stat.S_ISREG(details.st_mode):
            return "not-a-file"
        if file.md5 is None:
            return "found"
        if details.st_size > TEXT_LIMIT:
            return "other-text"
        text = read_text(Path(location))
    except PermissionError:
        return "unreadable"
    except (OSError, ValueError):
        return "missing"
    if md5_hex(text) == file.md5:
        return "found"
    return "line-ends" if _same_but_for_line_ends(text, file) else "other-text"


def _same_but_for_line_ends(text: bytes, file: SourceFile) -> bool:
    unix = text.replace(b"\r\n", b"\n")
    if file.text is not None:
        return unix == file.text.replace(b"\r\n", b"\n")
    return file.md5 in (md5_hex(unix), md5_hex(unix.replace(b"\n", b"\r\n")))


def _search(file: SourceFile, roots: Sequence[Path]) -> tuple[Attempt, ...]:
    attempts = []
    for root in () if os.path.isabs(file.path) else roots:
        attempts.append(Attempt(root, probe(root, file)))
        if attempts[-1].outcome == "found":
            break
    return tuple(attempts)


def _root_found(attempts: Sequence[Attempt]) -> Path | None:
    return attempts[-1].root if attempts and attempts[-1].outcome == "found" else None


def _status(
    file: SourceFile, attempts: Sequence[Attempt], chosen: Path | None
) -> Outcome | Literal["absolute"]:
    if os.path.isabs(file.path):
        return "absolute"
    outcomes = {attempt.root: attempt.outcome for attempt in attempts}
    if chosen is not None:
        return outcomes.get(chosen) or probe(chosen, file)
    nearest_first: list[Outcome] = ["line-ends", "other-text", "unreadable", "not-a-file"]
    return next((miss for miss in nearest_first if miss in outcomes.values()), "missing")
