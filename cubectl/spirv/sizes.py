"""What makes modules large, and what changed since others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from cubectl.spirv.counts import Counts, Grouping, Key, count
from cubectl.spirv.model import Module
from cubectl.spirv.stripping import strip


@dataclass(frozen=True)
class SizeTotals:
    modules: int = 0
    instructions: int = 0
    """Eligible ones: those that the rows share out."""
    bytes: int = 0
    code_bytes: int = 0
    """What `strip` would leave."""
    debug_bytes: int = 0
    text_bytes: int = 0
    """The part of `debug_bytes` that is source text."""


@dataclass(frozen=True)
class SizeRow:
    name: str
    function: str | None
    path: str | None
    line: int | None
    self: int
    inclusive: int
    inlined_copies: int
    self_change: int | None = None
    inclusive_change: int | None = None
    inlined_copies_change: int | None = None


@dataclass(frozen=True)
class SizeReport:
    """Static instruction counts, not time."""

    by: Grouping
    totals: SizeTotals
    base_totals: SizeTotals | None
    rows: tuple[SizeRow, ...]
    """Largest first; against a base, those that changed, largest change first."""
    omitted_rows: int = 0

    def top(self, limit: int) -> "SizeReport":
        return replace(self, rows=self.rows[:limit], omitted_rows=len(self.rows[limit:]))


def size(
    modules: Iterable[Module], by: Grouping = "function", base: Iterable[Module] | None = None
) -> SizeReport:
    """Counts add up over the modules."""
    totals, counts = _measure(modules, by, is_diff=base is not None)
    if base is None:
        rows = [_row(key, counts, by) for key in counts.inclusive]
        rows.sort(key=lambda row: (-row.self, -row.inclusive, row.name))
        return SizeReport(by, totals, None, tuple(rows))

    base_totals, before = _measure(base, by, is_diff=True)
    rows = []
    for key in {**counts.inclusive, **before.inclusive}:
        row = _row(key, counts, by)
        own, inclusive = row.self - before.own[key], row.inclusive - before.inclusive[key]
        copies = row.inlined_copies - before.copies[key]
        if own or inclusive or copies:
            rows.append(
                replace(
                    row, self_change=own, inclusive_change=inclusive, inlined_copies_change=copies
                )
            )
    rows.sort(key=lambda r: (-abs(r.self_change or 0), -abs(r.inclusive_change or 0), r.name))
    return SizeReport(by, totals, base_totals, tuple(rows))


def _measure(
    modules: Iterable[Module], by: Grouping, *, is_diff: bool
) -> tuple[SizeTotals, Counts]:
    totals, counts = SizeTotals(), Counts()
    for module in modules:
        counts.add(count(module, by, merge_namesakes=is_diff))
        whole, code = len(module.binary.data), len(strip(module))
        totals = SizeTotals(
            totals.modules + 1,
            totals.instructions + len(module.eligible),
            totals.bytes + whole,
            totals.code_bytes + code,
            totals.debug_bytes + whole - code,
            totals.text_bytes + sum(len(source.text or b"") for source in module.sources),
        )
    return totals, counts


def key_name(key: Key, by: Grouping) -> str:
    if by == "function":
        return key.function or "<unnamed>"
    if by == "file":
        return "<no file>" if key.path is None else key.path
    return f"{key.path}:{key.line}" if key.line else "<no line>"


def _row(key: Key, counts: Counts, by: Grouping) -> SizeRow:
    sizes = counts.own[key], counts.inclusive[key], counts.copies[key]
    return SizeRow(key_name(key, by), *key, *sizes)
