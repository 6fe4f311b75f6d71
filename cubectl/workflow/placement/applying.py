"""Moves a running process as the settings say. The undo record is in the user's state folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from platformdirs import user_state_path

from cubectl.errors import InputError
from cubectl.llc import undo
from cubectl.llc.choice import Choice
from cubectl.llc.model import Topology
from cubectl.llc.moving import Selector, Sweep, allowed_cpus, confine, restore
from cubectl.llc.procfs import GONE, Process, boot_id
from cubectl.llc.roles import matches_name
from cubectl.settings.sections.llc import LlcSettings
from cubectl.workflow.placement.starting import choose


@dataclass(frozen=True)
class Target:
    """A process, and those of its threads with one of these ids or names; all, if none is given."""

    pid: int
    tids: Sequence[int] = ()
    names: Sequence[str] = ()


def apply_domain(
    target: Target, topology: Topology, settings: LlcSettings, *, dry_run: bool
) -> tuple[Choice, Sweep]:
    with _opened(target, dry_run) as (process, selected, record, path):
        allowed = allowed_cpus(process, record, selected)
        if not allowed:
            raise ProcessLookupError
        choice = choose(topology, allowed, settings)
        save = None if dry_run else partial(undo.write_record, path, record)
        return choice, confine(process, choice.cpus, selected, record, save=save)


def restore_masks(target: Target, *, dry_run: bool) -> Sweep:
    with _opened(target, dry_run) as (process, selected, record, path):
        sweep = restore(process, record, selected, dry_run=dry_run)
        if sweep.complete and not (dry_run or target.tids or target.names):
            path.unlink(missing_ok=True)
        return sweep


@contextmanager
def _opened(
    target: Target, dry_run: bool
) -> Iterator[tuple[Process, Selector, undo.UndoRecord, Path]]:
    folder = user_state_path("cubectl") / "llc"
    with (
        Process.named_by_user(target.pid) as process,
        nullcontext() if dry_run else undo.locked(folder),
    ):
        try:
            record = undo.UndoRecord(boot_id(), process.pid, process.start_ticks())
            if not dry_run:
                undo.forget_ended(folder, record.boot_id)
            if (path := undo.record_path(folder, record)).exists():
                record = undo.read_record(path)
            yield process, _selector(process, target), record, path
        except GONE:
            raise InputError(f"process {target.pid}, or the chosen thread, has ended") from None


def _selector(process: Process, target: Target) -> Selector:
    if not (target.tids or target.names):
        return lambda thread: True
    threads = list(process.threads())
    fix = f"`cubectl llc show --pid {target.pid}` lists its threads"
    for tid in target.tids:
        if all(thread.tid != tid for thread in threads):
            raise InputError(f"process {target.pid} has no thread {tid}", fix=fix)
    for name in target.names:
        if not any(matches_name(thread, name) for thread in threads):
            raise InputError(f"process {target.pid} has no thread named {name!r}", fix=fix)
    # The start time keeps a later thread with a reused id from being taken for the chosen one.
    chosen = {(thread.tid, thread.start_ticks) for thread in threads if thread.tid in target.tids}
    return lambda thread: (
        (thread.tid, thread.start_ticks) in chosen
        or any(matches_name(thread, name) for name in target.names)
    )
