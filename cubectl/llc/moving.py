"""Moves the threads of a running process, and moves them back."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cubectl.errors import InputError, RefusedError
from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.procfs import GONE, Process, Thread, ThreadHandle, not_permitted
from cubectl.llc.undo import SavedMask, UndoRecord

MOST_PASSES = 50
Selector = Callable[[Thread], bool]


@dataclass(frozen=True)
class ThreadMove:
    """`left`: the thread has a mask of its own that the move would have overridden."""

    tid: int
    name: str
    outcome: Literal["moved", "unchanged", "left"]
    before: str
    after: str


@dataclass(frozen=True)
class Sweep:
    threads: tuple[ThreadMove, ...]
    passes: int
    complete: bool
    """False when threads with the old mask were still being born at the last pass."""


def allowed_cpus(process: Process, record: UndoRecord, selected: Selector) -> frozenset[int]:
    """Where the selected threads could run before any move."""
    masks = process.masks().items()
    return frozenset().union(*(record.original_of(t, mask) for t, mask in masks if selected(t)))


def confine(
    process: Process,
    cpus: frozenset[int],
    selected: Selector,
    record: UndoRecord,
    *,
    save: Callable[[], None] | None,
) -> Sweep:
    """Narrow each selected thread to those of `cpus` that it was first allowed.

    `save` stores `record`, before the first move and after the last. None makes it a dry run.
    """
    # Entries for the threads that are here now tell them from later ones, which inherit masks.
    present = [(t, record.original_of(t, mask), mask) for t, mask in process.masks().items()]
    earlier = UndoRecord(record.boot_id, record.pid, record.start_ticks, dict(record.threads))
    for thread, original, mask in present:
        actual = SavedMask(original, mask if mask != original else None)
        earlier.remember(thread, actual)
        planned = selected(thread) and original & cpus not in (original, frozenset())
        record.remember(thread, SavedMask(original, original & cpus) if planned else actual)

    moved: dict[Thread, SavedMask] = {}

    def original_of(thread: Thread, mask: frozenset[int]) -> frozenset[int]:
        return (
            record.original_of(thread, mask) if mask <= cpus else earlier.original_of(thread, mask)
        )

    def note_move(thread: Thread, before: frozenset[int], after: frozenset[int]) -> None:
        moved[thread] = SavedMask(original_of(thread, before), after)

    def target(thread: Thread, mask: frozenset[int]) -> frozenset[int] | None:
        return original_of(thread, mask) & cpus or None

    if save is None:
        return _sweep(process, selected, target, None)
    save()
    try:
        return _sweep(process, selected, target, note_move)
    finally:
        record.threads = earlier.threads
        for thread, saved in moved.items():
            record.remember(thread, saved)
        save()


def restore(process: Process, record: UndoRecord, selected: Selector, *, dry_run: bool) -> Sweep:
    """Give back the first masks, also to threads that inherited a narrowed one."""

    def target(thread: Thread, mask: frozenset[int]) -> frozenset[int] | None:
        saved = record.lookup(thread, mask)
        if saved is None or saved.given is None or mask == saved.original:
            return mask
        return saved.original if mask == saved.given else None

    return _sweep(process, selected, target, None if dry_run else lambda *_: None)


def _sweep(
    process: Process,
    selected: Selector,
    target: Callable[[Thread, frozenset[int]], frozenset[int] | None],
    on_move: Callable[[Thread, frozenset[int], frozenset[int]], None] | None,
) -> Sweep:
    """Repeat until two passes in a row find nothing to do. Without `on_move`, nothing moves.

    One quiet pass is not proof: a thread can be half born during it, or end before it is read,
    leaving a child with the old mask.
    """
    results: dict[tuple[int, int], ThreadMove] = {}
    read = {process.pid}
    passes = quiet = last_move = 0
    while quiet < 2 and passes < (MOST_PASSES if on_move else 1):
        passes, quiet = passes + 1, quiet + 1
        # Newest first: the young are the likeliest to start more, and would stay a step ahead.
        for tid in reversed(process.tids()):
            try:
                with process.open_thread(tid) as handle:
                    thread = handle.read()
                    if (tid, thread.start_ticks) in results or not selected(thread):
                        read.add(tid)
                        continue
                    before = handle.mask()
                    after = target(thread, before)
                    if on_move and after not in (None, before):
                        quiet, last_move = 0, passes
                        after = _set_mask(process, handle, after)
                        on_move(thread, before, after)
                    results[tid, thread.start_ticks] = _outcome(thread, before, after)
                    read.add(tid)
            except GONE:
                quiet = quiet if tid in read else 0
    if not process.is_running():
        raise InputError(f"process {process.pid} ended while its threads were being placed")
    oldest_first = sorted(results, key=lambda identity: identity[::-1])
    return Sweep(tuple(map(results.__getitem__, oldest_first)), passes, last_move < MOST_PASSES)


def _outcome(thread: Thread, before: frozenset[int], after: frozenset[int] | None) -> ThreadMove:
    outcome: Literal["moved", "unchanged", "left"] = (
        "left" if after is None else "unchanged" if after == before else "moved"
    )
    masks = format_cpu_list(before), format_cpu_list(after or before)
    return ThreadMove(thread.tid, thread.name, outcome, *masks)


def _set_mask(process: Process, handle: ThreadHandle, cpus: frozenset[int]) -> frozenset[int]:
    try:
        return handle.set_mask(cpus)
    except PermissionError:
        raise not_permitted(process.pid) from None
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        raise RefusedError(
            f"the kernel refused CPUs {format_cpu_list(cpus)} for thread {handle.tid}, "
            f"which may run on {format_cpu_list(handle.mask())}",
            fix="they went offline or left its cpuset: check `cubectl llc show --pid`, and retry",
        ) from None
