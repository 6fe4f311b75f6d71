"""Reads a CubeCL log of any release into one `Log`."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.identity import Known, described
from cubectl.profile.model.launches import UNTIMED
from cubectl.profile.model.log import Log, LoggedTable
from cubectl.profile.model.names import (
    ARGUMENT_OPENERS,
    HASH_SUFFIX,
    SEPARATOR,
    KernelName,
    base_name,
    short_name,
)
from cubectl.profile.model.roles import roles_by_name, with_trials
from cubectl.profile.model.table_row import Row
from cubectl.profile.model.threads import map_in_threads
from cubectl.profile.readers.interface import Reading
from cubectl.profile.readers.text_log.chunks import Chunks
from cubectl.profile.readers.text_log.contents import OtherContents
from cubectl.profile.readers.text_log.entries import DOUBTFUL
from cubectl.profile.readers.text_log.inference import find_restarts, find_trials
from cubectl.profile.readers.text_log.reconcile import uncovered_rows
from cubectl.profile.readers.text_log.scan import Scan, scan_chunk
from cubectl.units import counted

# How far after its compilation a kernel's launch is looked for, with several devices logging.
_COMPILATION_REACH = 256


def read_log(
    stream: BinaryIO, name: str = "<log>", *, on_progress: Callable[[], None] | None = None
) -> Log:
    """Read a log, plain or gzipped. Lines that are not CubeCL's are passed over."""
    return read(Reading(stream, name, on_progress=on_progress or (lambda: None)))


def read(reading: Reading, on_text: Callable[[bytearray], None] | None = None) -> Log:
    chunks, builder = Chunks(reading.stream, reading.name), _Builder()

    def shown() -> Iterator[tuple[bytearray, bool]]:
        for text, is_last in chunks:
            if on_text:
                on_text(text)
            yield text, is_last

    for scan in map_in_threads(lambda chunk: scan_chunk(*chunk), shown(), size=lambda c: len(c[0])):
        builder.add(scan)
        reading.on_progress()
    return builder.finish(chunks, reading.known)


class _Builder:
    def __init__(self) -> None:
        self.variants: dict[KernelName, int] = {}
        self.variant_ids = array("i")
        self.durations = array("q")
        self.tables: list[tuple[int, list[Row]]] = []
        self.compilations: list[tuple[int, Known | None]] = []
        self.decisions: list[int] = []
        self.others = OtherContents()
        self.cut: str | None = None
        self.line_count = 0
        self.last_launch_line = -1
        self.ends_unreadable = False
        self.unreadable_count = self.first_unreadable = 0
        self.notes: list[str] = []

    def add(self, scan: Scan) -> None:
        before = len(self.durations)
        ids = np.array([self._id(name) if name else -1 for name in scan.names], np.int32)
        self.variant_ids.frombytes(ids.take(scan.name_ids).data.cast("B"))
        self.durations.frombytes(scan.durations_ns.data.cast("B"))
        self.tables += [(before + position, rows) for position, rows in scan.tables]
        self.compilations += [(before + position, name) for position, name in scan.compilations]
        self.decisions += [before + position for position in scan.decisions]
        if not len(self.durations):
            self.others.add(scan.text)
        if len(scan.launch_lines):
            self.last_launch_line = self.line_count + int(scan.launch_lines[-1])
        self.ends_unreadable = scan.ends_in_fragment
        if scan.unreadable_lines and not self.unreadable_count:
            self.first_unreadable = self.line_count + min(scan.unreadable_lines) + 1
        self.unreadable_count += len(scan.unreadable_lines)
        if scan.unclosed_block_line is not None:
            self.cut = "the log ends inside a compilation block"
            self.notes.append(
                f"the compilation block on line {self.line_count + scan.unclosed_block_line + 1} "
                "never ends; all that follows is taken for its source"
            )
        self.line_count += scan.line_count

    def _id(self, name: KernelName) -> int:
        return self.variants.setdefault(name, len(self.variants))

    def finish(self, chunks: Chunks, from_warm_up: Sequence[Known]) -> Log:
        if self.last_launch_line == self.line_count and self._last_name_is_cut():
            self.variant_ids.pop()
            self.durations.pop()
            self.notes.append(f"left out line {self.line_count + 1}, which is cut short")
            self.cut = "the log is cut short"
        elif self.ends_unreadable:
            self.notes.append(f"left out line {self.line_count + 1}, which is cut short")
            self.cut = "the log is cut short"
        if self.unreadable_count:
            self.notes.append(
                f"skipped {counted(self.unreadable_count, 'damaged entry', 'damaged entries')}, "
                f"the first on line {self.first_unreadable}"
            )
        ids = np.frombuffer(self.variant_ids, np.int32)
        durations = np.frombuffer(self.durations, np.int64)
        logged = [name.logged for name in self.variants]
        rows, disagreements = uncovered_rows(self.tables, logged, ids, durations)
        table_only = {self._id(KernelName.parse(row.name)): row for row in rows}
        if disagreements:
            self.notes.append(
                f"trace lines are missing for {counted(disagreements, 'table row')}; "
                "the lines that are there are used"
            )
        after_compilation = np.array(sorted(set(self._after_compilation(ids))), np.int64)
        decisions = np.array(self.decisions, np.int64)
        compiled_at = np.array([position for position, _ in self.compilations], np.int64)
        tabled_at = np.array([position for position, _ in self.tables], np.int64)
        if len(durations) and durations.min() == DOUBTFUL:
            if table_only or durations.max() >= 0:
                kept = np.flatnonzero(durations != DOUBTFUL)
                after_compilation = np.flatnonzero(np.isin(kept, after_compilation))
                decisions, compiled_at = (kept.searchsorted(at) for at in (decisions, compiled_at))
                tabled_at = kept.searchsorted(tabled_at)
                ids, durations = ids[kept], durations[kept]
            durations = np.maximum(durations, UNTIMED)
        compiled = [known for _, known in self.compilations]
        restarts, cold = find_restarts(ids, durations, compiled, compiled_at)
        if table_only:
            restarts = ()
        if restarts:
            self.notes.append(
                f"the program seems to start {len(restarts) + 1} times in this file, as CubeCL "
                "appends to its log; each start has its own warm-up"
            )
        own = tuple(known for known in compiled if known and known.path)
        variants = described(self.variants, [*own, *from_warm_up])
        log = Log(
            name=chunks.name,
            variants=variants,
            variant_ids=ids,
            durations_ns=durations,
            roles=roles_by_name(variants, ids),
            incomplete="the gzip file is cut short" if chunks.is_cut_short else self.cut,
            after_compilation=np.union1d(after_compilation, cold),
            table_only=table_only,
            compilations=len(self.compilations),
            autotuned=bool(self.decisions),
            notes=(*chunks.notes, *self.notes),
            why_empty=self._why_empty(chunks.head),
            known=own,
            tables=tuple(map(LoggedTable, tabled_at.tolist(), (rows for _, rows in self.tables))),
            restarts=restarts,
        )
        return with_trials(log, find_trials(ids, decisions)) if self.decisions else log

    def _last_name_is_cut(self) -> bool:
        """A last line without a newline was cut, or else saved by an editor that adds none."""
        ids = np.frombuffer(self.variant_ids, np.int32)
        if (ids[:-1] == ids[-1]).any():
            return False
        others = [name.logged for name in self.variants]
        last = others.pop(ids[-1])
        if last in others:
            return False
        endings = {_ending(other) for other in others}
        is_unlike = bool(endings) and None not in endings and _ending(last) is None
        return is_unlike or any(other.startswith(last) for other in others)

    def _after_compilation(self, ids: NDArray[np.int32]) -> Iterator[int]:
        names = [short_name(name.kernel) for name in self.variants] if self.compilations else []
        for position, compiled in self.compilations:
            kernel = compiled and HASH_SUFFIX.sub("", compiled.label)
            for offset, variant in enumerate(ids[position : position + _COMPILATION_REACH]):
                if kernel and _is_same_kernel(names[variant], kernel):
                    yield position + offset
                    break

    def _why_empty(self, head: bytes) -> tuple[str, str]:
        if head in (b"\xff\xfe", b"\xfe\xff"):
            return "it is UTF-16, and CubeCL writes UTF-8", "convert it, or log straight to a file"
        if self.compilations:
            cause = (
                "kernels were compiled but not timed: profiling was off, "
                "or the release has no profiling log (0.12.0-pre.3 and later)"
            )
            return cause, "record with `cubectl run`; `cubectl doctor` checks the release"
        if self.tables:
            return "its tables are empty", "launch a kernel before sync()"
        if others := self.others.instead_of_launches():
            return others
        if not head:
            cause = "it is empty: no kernel ran, or the program ended before CubeCL wrote its log"
            return cause, "call sync() before the program ends; see `cubectl doctor`"
        return "it holds nothing that CubeCL writes", "record one with `cubectl run -- cargo run`"


def _is_same_kernel(launched: str, compiled: str) -> bool:
    if SEPARATOR in launched and SEPARATOR in compiled:
        return launched == compiled
    # Some releases and levels give one of the two without its generics.
    return base_name(launched) == base_name(compiled)


def _ending(name: str) -> str | None:
    """How a whole name ends, in the releases where all end alike."""
    if HASH_SUFFIX.search(name):
        return "hash"
    if name.endswith(ARGUMENT_OPENERS) or " CubeCount " in name:
        return "arguments"
    return "runtime" if name.endswith("Runtime") else None
