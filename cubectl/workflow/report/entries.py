"""The page's rows and sections: one for each kernel, and for each variant of a fused one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256

from cubectl.profile.comparison.results import Diff, KernelDiff, WorkChange
from cubectl.profile.kernels.series import SeriesBuilder
from cubectl.profile.kernels.summary import KernelSummary, Summary
from cubectl.profile.lines.model import LineProfile
from cubectl.profile.model.identity import hash_of
from cubectl.profile.model.names import HASH_SUFFIX, SEPARATOR, KernelName
from cubectl.profile.work.summary import KernelFigures, WorkSummary
from cubectl.workflow.gates.model import Check
from cubectl.workflow.report.code import Code, CodeFinder
from cubectl.workflow.report.plot import Plot, launch_plot

MOST_ROWS = 1000
HOTTEST = 150
"""These get a section. So do those that changed, of which as many again get a plot and code."""
_MOST_CHANGED = 1000
_MOST_VARIANTS = 2000
_MOST_POINTS = 160
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.]{1,60}")


def row_of(name: KernelName) -> str:
    """The variants of a fused kernel are programs of their own."""
    return name.variant if name.ops and hash_of(name.variant) else name.kernel


def _kernel_of(variant: str) -> str:
    return HASH_SUFFIX.sub("", variant).partition(" {")[0]


def anchor_of(name: str) -> str:
    """From the name alone, so that a link holds in the next report."""
    dotted = name.replace(SEPARATOR, ".")
    if "." not in name and _PLAIN_NAME.fullmatch(dotted):
        return f"kernel-{dotted}"
    words = re.sub(r"[^A-Za-z0-9_]+", ".", dotted)[:40].strip(".")
    return f"kernel-{words}-{sha256(name.encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class Facts:
    rows: Summary
    variants: Summary
    works: Sequence[WorkSummary]
    """By kernel and by variant."""
    lines: LineProfile | None
    diff: Diff | None
    checks: Sequence[Check]


@dataclass(frozen=True)
class Entry:
    name: str
    description: str | None = None
    times: KernelSummary | None = None
    change: KernelDiff | None = None
    work: KernelFigures | None = None
    work_change: WorkChange | None = None
    failed: tuple[str, ...] = ()
    """The gates that it fails."""
    sample_share: float | None = None
    variants: tuple["Entry", ...] = ()
    variants_left_out: int = 0
    has_section: bool = False
    plot: Plot | None = None
    code: Code | None = None

    @property
    def urgency(self) -> int:
        """2 if it keeps a gate from passing, 1 if it changed otherwise."""
        changes = [one for one in (self.change, self.work_change) if one]
        is_undecided = self.change is not None and self.change.undecided
        if self.failed or is_undecided or any(one.verdict == "slower" for one in changes):
            return 2
        has_changed = (self.change and self.change.has_changed) or (
            self.work_change and self.work_change.verdict != "same"
        )
        return max([int(bool(has_changed)), *(one.urgency for one in self.variants)])


@dataclass(frozen=True)
class Entries:
    rows: tuple[Entry, ...]
    count: int
    """With those that have no row."""
    changed_left_out: int
    homes: Mapping[str, str] = field(default_factory=dict)
    """By the name of a kernel or a variant, the section that tells of it."""


class _Index:
    """All that is known of each name."""

    def __init__(self, facts: Facts) -> None:
        diff = facts.diff
        self.times = {k.name: k for k in (*facts.variants.kernels, *facts.rows.kernels)}
        self.work = {k.name: k for work in reversed(facts.works) for k in work.kernels}
        self.changes = {c.name: c for c in (*diff.variants, *diff.kernels)} if diff else {}
        counted = (*diff.work.variants, *diff.work.kernels) if diff and diff.work else ()
        self.work_changes = {change.name: change for change in counted}
        self.failed: dict[str, list[str]] = defaultdict(list)
        for check in facts.checks:
            for name in check.kernels:
                self.failed[name].append(check.name)
        self.variants: dict[str, dict[str, None]] = defaultdict(dict)
        names = [variant.name for variant in facts.variants.kernels]
        names += (variant.name for work in facts.works[1:] for variant in work.kernels)
        for name in names + [variant.name for variant in (diff.variants if diff else ())]:
            self.variants[_kernel_of(name)][name] = None

    def entry(self, name: str, *also: str) -> Entry:
        """`also` are the names under which it may have been compared."""
        names = (name, *also)
        times, work = self.times.get(name), self.work.get(name)
        change = next(filter(None, map(self.changes.get, names)), None)
        work_change = next(filter(None, map(self.work_changes.get, names)), None)
        described = (one.description for one in (times, work, change, work_change) if one)
        failed = tuple(dict.fromkeys(gate for one in names for gate in self.failed.get(one, ())))
        return Entry(
            name, next(filter(None, described), None), times, change, work, work_change, failed
        )

    def row(self, name: str) -> Entry:
        kernel = HASH_SUFFIX.sub("", name)
        variants = list(self.variants.get(kernel, ()))
        if len(variants) == 1:
            return self.entry(name, kernel, variants[0])
        own = (self.entry(variant) for variant in variants if name == kernel)
        return replace(self.entry(name), variants=tuple(own))


def _sample_shares(lines: LineProfile | None) -> dict[str, float]:
    """Largest first."""
    samples = Counter[str]()
    for run in lines.runs if lines and lines.measure == "samples" else ():
        for weight in run:
            samples[row_of(weight.kernel)] += round(weight.size)
    total = samples.total() or 1
    return {name: count / total for name, count in samples.most_common()}


def _names(facts: Facts, sampled: Iterable[str]) -> list[str]:
    """Hottest first, by whatever the run has."""
    names = [kernel.name for kernel in facts.rows.kernels]
    amounts = Counter[str]()
    for one in facts.works[1].kernels if facts.works else ():
        is_fused = one.description and hash_of(one.name)
        amounts[one.name if is_fused else _kernel_of(one.name)] += one.instructions
    names += (name for name, _ in amounts.most_common())
    return list(dict.fromkeys([*names, *sampled]))


def list_entries(facts: Facts, series: SeriesBuilder, finder: CodeFinder) -> Entries:
    index = _Index(facts)
    shares = _sample_shares(facts.lines)
    rows = [replace(index.row(n), sample_share=shares.get(n)) for n in _names(facts, shares)]
    shown = {row.name for row in rows}
    told = {one.name for row in rows for one in (row.change, *row.variants) if one}
    # What only the base has, and a fused kernel as a whole.
    others = dict.fromkeys([*index.changes, *index.failed])
    extra = (index.entry(name) for name in others if name not in shown and name not in told)
    rows += (row for row in extra if row.urgency)

    changed = sorted((row for row in rows[HOTTEST:] if row.urgency), key=lambda row: -row.urgency)
    in_full = [*rows[:HOTTEST], *changed[:HOTTEST]]
    with_section = {row.name for row in (*in_full, *changed[:_MOST_CHANGED])}
    detailed = [row for row in in_full if row.name in shown]
    codes = finder.codes([row.name for row in detailed], row_of)
    finished, room = [], _MOST_VARIANTS
    homes: dict[str, str] = {}
    for rank, row in enumerate(rows):
        if row.name in with_section:
            variants = sorted(row.variants, key=lambda variant: -variant.urgency)[:room]
            room -= len(variants)
            code = codes.get(row.name)
            points = series.series(row.name, _MOST_POINTS) if code else None
            base_ns = row.change.base_ns if row.change else None
            finished.append(
                replace(
                    row,
                    variants=tuple(variants),
                    variants_left_out=len(row.variants) - len(variants),
                    has_section=True,
                    plot=launch_plot(points, base_ns) if points else None,
                    code=code,
                )
            )
            own = (row, row.change, row.work_change, *variants)
            homes |= {one.name: row.name for one in own if one and one.name not in with_section}
            homes[row.name] = row.name
        elif rank < MOST_ROWS:
            finished.append(replace(row, variants=()))
    return Entries(tuple(finished), len(rows), len(changed[_MOST_CHANGED:]), homes)
