"""Says what CubeCL keeps quiet about: why a root was passed over, and what the chosen one lacks."""

import shlex
import sys
from pathlib import Path

from cubectl.cli.output import echo, note, printable, warn
from cubectl.errors import NotFoundError
from cubectl.settings.sections.source import SourceSettings
from cubectl.source.build_root import is_absolute_anywhere, is_dependency
from cubectl.source.layout import is_under, segments
from cubectl.source.search import FileSearch
from cubectl.source.storing import StoredTree
from cubectl.units import counted
from cubectl.workflow.inputs.source_root import SourceRoot, Wanted

_OUTCOMES = {
    "found": "found",
    "missing": "missing",
    "not-a-file": "not a file",
    "unreadable": "unreadable",
    "other-text": "other text",
    "line-ends": "differs only in line ends",
    "absolute": "absolute, skipped",
}
_MOST_LISTED = 10
_LINE_ENDS_FIX = "check the file out with the line ends it was built with (see git's core.autocrlf)"


def print_folder(folder: Path) -> None:
    """Exact for `$(...)`, and safe on a terminal."""
    echo(printable(str(folder)) if sys.stdout.isatty() else str(folder))


def print_attempts(chosen: SourceRoot) -> None:
    for file in chosen.files:
        width = max((len(printable(str(tried.root))) for tried in file.attempts), default=0)
        lines = [
            f"{printable(str(tried.root)):{width}}  {_OUTCOMES[tried.outcome]}"
            for tried in file.attempts
        ]
        heading = printable(file.path) + (f" with MD5 {file.md5}" if file.md5 else "")
        note("\n".join([heading, *(lines or [_OUTCOMES["absolute"]])]))


def found_root(chosen: SourceRoot, wanted: Wanted, settings: SourceSettings) -> Path:
    """The root, after a warning for each thing that is wrong with it. Raises if there is none."""
    if settings.root is not None and not settings.root.is_dir():
        warn(f"source.root is not a folder: {settings.root}")
    for folder in chosen.build_roots:
        if folder not in settings.build_roots:
            note(f"the sources were in {printable(folder)} when the kernels were compiled")
    if chosen.root is None:
        raise _not_found(chosen, wanted, settings)
    if any("\ud800" <= character <= "\udfff" for character in str(chosen.root)):
        warn("CubeCL finds this root but does not use it, because its name is not UTF-8")
    if chosen.origin == "cache":
        note("no root has these files, so the embedded texts were put in the cache")
    lacking = [file for file in chosen.files if file.status not in ("found", "absolute")]
    if lacking:
        lines = [f"the chosen root lacks {len(lacking)} of {counted(len(chosen.files), 'file')}"]
        lines += _listed(lacking)
        embedded = {file.path for file in wanted.files if file.text is not None}
        if any(file.path in embedded and is_under(file.path) for file in lacking):
            force = " --force" if chosen.origin == "cache" else ""
            lines.append(f"`cubectl source cache{force} --from MODULE` gives a folder with them")
        warn("\n".join(lines))
    if skipped := sum(file.status == "absolute" for file in chosen.files):
        note(f"skipped {counted(skipped, 'absolute path')}")
    return chosen.root


def _listed(files: list[FileSearch]) -> list[str]:
    lines = [
        f"{printable(file.path)}: {_OUTCOMES[file.status]}"
        + (f" (it is under {printable(str(file.root))})" if file.root else "")
        for file in files[:_MOST_LISTED]
    ]
    if len(files) > _MOST_LISTED:
        lines.append(f"and {len(files) - _MOST_LISTED:,} more; --explain lists all")
    return lines


def _not_found(chosen: SourceRoot, wanted: Wanted, settings: SourceSettings) -> NotFoundError:
    relative = [file for file in chosen.files if file.status != "absolute"]
    if not relative:
        fix = build_root_advice(wanted) or "name the files by their paths in the workspace"
        return NotFoundError("every path is absolute, and those are skipped", fix=fix)
    if settings.cache is None and any(
        f.text is not None and is_under(f.path) for f in wanted.files
    ):
        fix = "set source.cache or pass --cache DIR, to use the texts embedded in the module"
    elif any(file.status == "line-ends" for file in relative):
        fix = _LINE_ENDS_FIX
    elif any(file.status == "other-text" for file in relative):
        fix = "check out the revision that was built, or point source.root at it"
    else:
        fix = "point source.root or --root at the workspace; --explain lists the roots tried"
    return NotFoundError("\n".join(["no root has the sources", *_listed(relative)]), fix=fix)


def build_root_advice(wanted: Wanted) -> str | None:
    for file in wanted.files:
        if is_absolute_anywhere(file.path) and not is_dependency(file.path):
            guess = file.path.rpartition("/src/")[0] or file.path.rpartition("/")[0] or "/"
            return f"name the workspace that they start with: --build-root {shlex.quote(guess)}"
    return None


def warn_about_tree(tree: StoredTree) -> None:
    dependencies = sum(map(is_dependency, tree.skipped))
    if dependencies:
        warn(f"skipped {counted(dependencies, 'file')} of dependencies, whose paths are absolute")
    for path in tree.skipped:
        if not is_dependency(path):
            warn(f"skipped {path!r}: a cached path is relative, with no '..' and no leading './'")
    for file in tree.files:
        if file.action == "damaged":
            warn(f"{printable(file.path)} was altered in the cache; --force writes it again")
        if {"", "."} & set(segments(file.path)):
            warn(f"{file.path!r} is hashed as it is spelled, so `verify` will not know this tree")
