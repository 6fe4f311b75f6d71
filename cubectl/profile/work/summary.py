"""Counted work by kernel, as `profile work` reports it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from cubectl.profile.model.names import Grouping, nothing_matches
from cubectl.profile.model.trace import shape_text
from cubectl.profile.work.model import CountedRun, Peaks, Size, VariantWork, Work, added
from cubectl.profile.work.rates import Bound, Medians, rates_of

SortKey = Literal["instructions", "flops", "bytes", "launches", "time", "name"]

_MOST_LINES = 20


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Totals for one run. Times and rates are there if the same launches were also timed."""

    launches: int
    instructions: int
    flops: int
    bytes_read: int
    bytes_written: int
    shared_bytes_read: int
    shared_bytes_written: int
    constant_bytes_read: int
    atomics: int
    barriers: int
    matrix_flops: int
    flops_per_byte: float | None
    time_ns: int | None = None
    gflops: float | None = None
    gb_per_s: float | None = None
    gflops_share: float | None = None
    gb_per_s_share: float | None = None
    bound: Bound | None = None


@dataclass(frozen=True, kw_only=True)
class ShapeFigures(Figures):
    grid: Size | None
    """None for indirect launches."""


@dataclass(frozen=True)
class LineFigures:
    file: str
    line: int
    function: str
    instructions: int
    """Its own, without what it calls."""
    text: str | None


@dataclass(frozen=True, kw_only=True)
class _Named:
    name: str
    description: str | None


@dataclass(frozen=True, kw_only=True)
class KernelFigures(Figures, _Named):
    variants: int
    shapes: tuple[ShapeFigures, ...]


@dataclass(frozen=True)
class NotCounted:
    name: str
    launches: int
    reason: str


@dataclass(frozen=True)
class WorkSummary:
    """The operations of the modules before the driver optimizes them, and the bytes requested."""

    runs: int
    devices: tuple[str, ...]
    peaks: Peaks
    total: Figures
    kernels: tuple[KernelFigures, ...]
    omitted: int
    """Kernels that are in `total` and not listed."""
    not_counted: tuple[NotCounted, ...]
    unrepeatable: tuple[str, ...]
    """Variants whose work differs between the runs. The figures are those of the first."""
    lines: tuple[LineFigures, ...]
    """Those that executed the most, in the kernels that are listed."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Timing:
    medians: Medians = field(default_factory=Medians)
    peaks: Peaks = field(default_factory=Peaks)
    launch_ns: int = 0


class _Part(NamedTuple):
    variant: VariantWork
    grid: Size

    @property
    def work(self) -> Work:
        return self.variant.by_grid[self.grid]


def summarize_work(
    runs: Sequence[CountedRun],
    timing: Timing,
    *,
    group_by: Grouping = "kernel",
    sort: SortKey = "instructions",
    match: Sequence[str] = (),
    top: int | None = None,
    notes: Sequence[str] = (),
) -> WorkSummary:
    first = runs[0]
    every = [_Part(v, grid) for v in first.variants if not v.not_counted for grid in v.by_grid]
    wanted = [part for part in every if part.variant.name.is_wanted(match)]
    if match and not wanted:
        raise nothing_matches(match)
    rows: defaultdict[str, list[_Part]] = defaultdict(list)
    for part in wanted:
        rows[_row_name(part, group_by)].append(part)
    kernels = sorted((_kernel(*row, timing) for row in rows.items()), key=lambda k: _rank(k, sort))
    kernels = kernels[:top]
    shown = {id(part.variant): part.variant for k in kernels for part in rows[k.name]}
    return WorkSummary(
        runs=len(runs),
        devices=first.devices,
        peaks=timing.peaks,
        total=replace(Figures(**_figures(every, timing)), bound=None),
        kernels=tuple(kernels),
        omitted=len({_row_name(part, group_by) for part in every}) - len(kernels),
        not_counted=tuple(
            NotCounted(one.name.variant, one.total.launches, one.not_counted)
            for one in first.variants
            if one.not_counted
        ),
        unrepeatable=unrepeatable(runs),
        lines=_lines(list(shown.values()), first),
        notes=tuple(notes),
    )


def unrepeatable(runs: Sequence[CountedRun]) -> tuple[str, ...]:
    by_name = [{one.name.variant: one.total for one in run.variants} for run in runs]
    names = dict.fromkeys(name for run in by_name for name in run)
    return tuple(name for name in names if len({run.get(name) for run in by_name}) > 1)


def _row_name(part: _Part, group_by: Grouping) -> str:
    name = part.variant.name.grouped(group_by)
    return f"{name} [{shape_text(part.grid) or 'grid unknown'}]" if group_by == "shape" else name


def _figures(parts: Sequence[_Part], timing: Timing) -> dict[str, Any]:
    work = added(part.work for part in parts)
    timed = ((part.work, timing.medians.of(part.variant.name, part.grid)) for part in parts)
    rates = rates_of(timed, timing.peaks, timing.launch_ns)
    return (
        work._asdict() | {"flops_per_byte": work.flops_per_byte} | (asdict(rates) if rates else {})
    )


def _kernel(name: str, parts: Sequence[_Part], timing: Timing) -> KernelFigures:
    by_grid = defaultdict(list)
    for part in parts:
        by_grid[part.grid].append(part)
    names = {part.variant.name for part in parts}
    descriptions = {one.description for one in names}
    return KernelFigures(
        name=name,
        description=descriptions.pop() or None if len(descriptions) == 1 else None,
        variants=len(names),
        shapes=tuple(
            ShapeFigures(grid=grid if any(grid) else None, **_figures(by_grid[grid], timing))
            for grid in sorted(by_grid)
        ),
        **_figures(parts, timing),
    )


def _rank(kernel: KernelFigures, sort: SortKey) -> tuple[int, str]:
    amounts = {
        "instructions": kernel.instructions,
        "flops": kernel.flops,
        "bytes": kernel.bytes_read + kernel.bytes_written,
        "launches": kernel.launches,
        "time": kernel.time_ns or 0,
        "name": 0,
    }
    return -amounts[sort], kernel.name


def _lines(variants: Sequence[VariantWork], run: CountedRun) -> tuple[LineFigures, ...]:
    own = Counter[tuple[str, int, str]]()
    for variant in variants:
        for stack, instructions in variant.by_stack.items():
            if stack:
                own[stack[-1]] += instructions
    return tuple(
        LineFigures(file, line, function, instructions, run.texts.get(file, {}).get(line))
        for (file, line, function), instructions in own.most_common(_MOST_LINES)
    )
