"""Whether a run can stand for the present working tree."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from cubectl.profile.comparison.measurements import Measurements, Recording
from cubectl.profile.comparison.wording import listed
from cubectl.workflow.inputs.reading import Inputs, is_baseline
from cubectl.workflow.runs.run_record import RunRecord
from cubectl.workflow.runs.sources import is_compiled, sources_of
from cubectl.workflow.runs.tree import changed_since, git_output, root_of

_PROSE = {".md", ".rst", ".adoc", ".html", ".png", ".jpg", ".svg", ".pdf"}
_ABOUT_THE_PROJECT = ("LICENSE", "README", "CHANGELOG", ".git", "cubectl.")


def as_the_present_tree(measured: Measurements, inputs: Inputs) -> Measurements:
    stale = (
        Recording(str(folder), (), 0, changed_since=why)
        for folder, record in inputs.records.items()
        if (why := _difference(record) or next(_not_rebuilt(record), None))
    )
    return replace(measured, recordings=(*measured.recordings, *stale))


def _not_rebuilt(record: RunRecord) -> Iterator[str]:
    """A source that was edited after its program was built, and before that ran."""
    ran = {
        Path(one.path) for repeat in record.repeats for one in repeat.executables if one.used_gpu
    }
    for program in ran:
        with suppress(OSError, ValueError):  # Both are gone, or from another machine.
            built, started = program.stat().st_mtime, datetime.fromisoformat(record.started)
            for source in sources_of(program):
                if built < source.stat().st_mtime < started.timestamp():
                    yield f"{program.name} was not built again after {source.name} changed"


def _difference(record: RunRecord) -> str | None:
    """Outside git there is nothing to tell by."""
    if not record.commit or not (root := root_of(Path.cwd())):
        return None
    if (changed := changed_since(record)) is None:
        how = "with edits that it does not list" if record.dirty else "which this clone lacks"
        return f"it was recorded at commit {record.commit[:10]}, {how}"
    names = list(_bearing_on_the_program(changed, root))
    return f"{listed(names, most=3)} changed since" if names else None


def _bearing_on_the_program(names: list[str], root: Path) -> Iterator[str]:
    """Prose, gates and baselines do not, nor do the outputs that git does not track."""
    tracked = set((git_output(root, "ls-files", "-z") or "").split("\0")) if names else set()
    for name in names:
        path = Path(name)
        is_about = any(part.startswith(_ABOUT_THE_PROJECT) for part in (path.parts[0], path.name))
        if (
            is_compiled(name)
            or path.suffix == ".toml"
            or (
                name in tracked
                and not (is_about or path.suffix in _PROSE or is_baseline(root / name))
            )
        ):
            yield name
