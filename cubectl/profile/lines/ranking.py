"""Ranks lines by their share, for the program and for each kernel."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from cubectl.profile.lines.model import (
    LineProfile,
    Measure,
    Texts,
    Weight,
    is_generated,
    is_rust,
    owner_of,
)
from cubectl.profile.lines.stalls import Stall, remedy_for, stalls_of
from cubectl.profile.model.names import Grouping, KernelName, nothing_matches

Place = tuple[str, int]

NO_LINE: Place = ("(no line)", 0)
GENERATED_CODE: Place = ("(generated code)", 0)
OTHER_LINES: Place = ("(other lines)", 0)
_Z_95 = 1.96


@dataclass(frozen=True)
class Line:
    file: str
    line: int
    """0 in the rows `(no line)`, `(generated code)` and `(other lines)`."""
    share: float
    error: float
    """Half the width of the share's 95% interval. 0 for instructions, which are counted."""
    count: int
    """Samples or instructions, in all repeats."""
    function: str | None
    text: str | None
    reason: str | None
    """Why it waits: that of the first of `stalls`."""
    vendor_reason: str | None
    stalls: tuple[Stall, ...]


@dataclass(frozen=True)
class KernelLines:
    name: str
    description: str
    """What a fused variant computes."""
    share: float
    error: float
    count: int
    lines: tuple[Line, ...]
    """Their shares are of this kernel."""


@dataclass(frozen=True)
class LineReport:
    measure: Measure
    language: Literal["rust", "generated", "other"]
    """What the lines are of. `generated` is CubeCL's CUDA C++."""
    runs: int
    total: int
    dropped: int
    """Samples that the device lost. They are in no row."""
    lines: tuple[Line, ...]
    """Largest first. The shares add up to 1."""
    kernels: tuple[KernelLines, ...]
    remedies: dict[str, str]
    """For each `reason` that a line has."""
    notes: tuple[str, ...]
    by_time: bool = False
    """The samples of each kernel were weighed by its measured time."""


@dataclass
class _Tally:
    by_run: Counter[int] = field(default_factory=Counter)
    by_reason: Counter[str] = field(default_factory=Counter)
    functions: set[str] = field(default_factory=set)
    sizes: Counter[int] = field(default_factory=Counter)
    """By run, picoseconds where kernels were timed, and else as `by_run`."""
    variance: float = 0
    """Of their sum, from counting samples."""

    def add(self, other: "_Tally") -> "_Tally":
        self.by_run.update(other.by_run)
        self.by_reason.update(other.by_reason)
        self.functions |= other.functions
        self.sizes.update(other.sizes)
        self.variance += other.variance
        return self


def matching(profile: LineProfile, patterns: Sequence[str]) -> LineProfile:
    kernels = {weight.kernel for run in profile.runs for weight in run}
    wanted = {name for name in kernels if name.is_wanted(patterns)}
    if patterns and not wanted:
        raise nothing_matches(patterns)
    runs = [[weight for weight in run if weight.kernel in wanted] for run in profile.runs]
    return replace(profile, runs=runs)


def files_of(profile: LineProfile) -> set[str]:
    return {frame.file for run in profile.runs for weight in run for frame in weight.stack}


def rank_lines(
    profile: LineProfile, grouping: Grouping = "kernel", top: int | None = None
) -> LineReport:
    """Lines past the `top` of a list share one row."""
    files = files_of(profile)
    has_rust = any(map(is_rust, files))
    by_kernel: dict[str, dict[Place, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    names: dict[str, set[KernelName]] = defaultdict(set)
    for run, weights in enumerate(profile.runs):
        for weight in filter(lambda weight: weight.size, weights):
            place, function = _place_of(weight, has_rust)
            names[name := weight.kernel.grouped(grouping)].add(weight.kernel)
            tally = by_kernel[name][place]
            tally.by_run[run] += weight.amount
            tally.by_reason[weight.reason] += weight.amount
            tally.functions.add(function)
            size = weight.amount if weight.ns is None else math.ceil(1000 * weight.ns)
            tally.sizes[run] += size
            tally.variance += size**2 / weight.amount if weight.amount else 0

    overall: dict[Place, _Tally] = defaultdict(_Tally)
    for tallies in by_kernel.values():
        for place, tally in tallies.items():
            overall[place].add(tally)
    whole, is_sampled = _sum(overall.values()), profile.measure == "samples"
    kernels = []
    for name, tallies in by_kernel.items():
        own = _sum(tallies.values())
        share, error = _share(own, whole, is_sampled)
        descriptions = {one.description for one in names[name]}
        description = descriptions.pop() if len(descriptions) == 1 else ""
        lines = _ranked(tallies, profile.texts, is_sampled, top)
        kernels.append(KernelLines(name, description, share, error, own.by_run.total(), lines))
    lines = _ranked(overall, profile.texts, is_sampled, top)
    every_line = (*lines, *(line for kernel in kernels for line in kernel.lines))
    return LineReport(
        measure=profile.measure,
        language="rust" if has_rust else "generated" if any(map(is_generated, files)) else "other",
        runs=len(profile.runs),
        total=whole.by_run.total(),
        dropped=profile.dropped,
        lines=lines,
        kernels=tuple(sorted(kernels, key=lambda kernel: (-kernel.share, kernel.name))),
        remedies={line.reason: remedy_for(line.reason) for line in every_line if line.reason},
        notes=profile.notes,
        by_time=profile.is_timed,
    )


def _place_of(weight: Weight, has_rust: bool) -> tuple[Place, str]:
    frame = owner_of(weight.stack)
    if frame is None or not frame.line:
        return NO_LINE, ""
    if has_rust and is_generated(frame.file):
        return GENERATED_CODE, ""
    return (frame.file, frame.line), frame.function


def _sum(tallies: Iterable[_Tally]) -> _Tally:
    whole = _Tally()
    for tally in tallies:
        whole.add(tally)
    return whole


def _share(part: _Tally, whole: _Tally, is_sampled: bool) -> tuple[float, float]:
    """The error is Agresti and Coull's, or that between repeats if they differ by more."""
    size, total = part.sizes.total(), whole.sizes.total()
    share = size / (total or 1)
    if not is_sampled or not whole.variance:
        return share, 0
    # Samples of unequal weight tell as much as so many equal ones. Without times, that is all.
    rest = whole.variance - part.variance
    spread = (1 - share) ** 2 * part.variance + share**2 * max(rest, 0)
    has_both = 0 < size < total and spread > 0
    samples = size * (total - size) / spread if has_both else whole.by_run.total()
    centre = (share * samples + 2) / (samples + 4)
    variance = centre * (1 - centre) / (samples + 4)
    if len(whole.sizes) > 1:
        shares = [part.sizes[run] / own for run, own in whole.sizes.items()]
        variance = max(variance, statistics.variance(shares) / len(shares))
    return share, _Z_95 * math.sqrt(variance)


def _ranked(
    tallies: dict[Place, _Tally], texts: Texts, is_sampled: bool, top: int | None
) -> tuple[Line, ...]:
    whole = _sum(tallies.values())
    rows = sorted(tallies.items(), key=lambda row: (-row[1].sizes.total(), row[0]))
    if top and len(rows) > top:
        rows[top:] = [(OTHER_LINES, _sum(tally for _, tally in rows[top:]))]
    lines = []
    for (file, number), tally in rows:
        share, error = _share(tally, whole, is_sampled)
        stalls = stalls_of(+tally.by_reason) if (file, number) != OTHER_LINES else ()
        lines.append(
            Line(
                file=file,
                line=number,
                share=share,
                error=error,
                count=tally.by_run.total(),
                function=min(tally.functions - {""}, default=None) if number else None,
                text=texts.get(file, {}).get(number),
                reason=stalls[0].reason if stalls else None,
                vendor_reason=stalls[0].vendor_reason if stalls else None,
                stalls=stalls,
            )
        )
    return tuple(lines)
