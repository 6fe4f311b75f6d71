"""The page's rows and sections: one for each kernel, and for each variant of a fused one."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256

from cubectl.profile.comparison.results import Diff, KernelDiff, WorkChange
from cubectl.profile.kernels.series import Series, SeriesBuilder
from cubectl.profile.kernels.summary import KernelSummary, Summary
from cubectl.profile.lines.model import LineProfile
from cubectl.profile.model.identity import hash_of
from cubectl.profile.model.names import HASH_SUFFIX, SEPARATOR, KernelName, base_name
from cubectl.profile.origins.lines import KernelLine, KernelLines
from cubectl.profile.work.summary import KernelFigures, WorkSummary
from cubectl.workflow.gates.model import Check
from cubectl.workflow.report.code import Code, CodeFinder

MOST_ROWS = 1000
HOTTEST = 150
"""These get a section. So do those that changed, of which as many again get a plot and code."""
_MOST_CHANGED = 1000
_MOST_VARIANTS = 2000
_MOST_POINTS = 160
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.]{1,60}")


def kernel_of(name: KernelName) -> str:
    return name.kernel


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
    series: Sequence[SeriesBuilder]
    """By kernel and by `row_of`, like the next."""
    origins: Sequence[KernelLines]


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
    is_part: bool = False
    """A variant of a fused kernel, whose own row holds it too."""
    aliases: tuple[str, ...] = ()
    """The names of its variants."""
    origins: tuple[KernelLine, ...] = ()
    series: Series | None = None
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
    """By the name of a kernel or a variant, the section that tells of it. A function's name
    leads to its hottest kernel."""

    def home(self, name: str) -> str | None:
        return self.homes.get(name) or self.homes.get(_kernel_of(name))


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
        kernels = {kernel.name for kernel in facts.rows.kernels}
        for name in names + [variant.name for variant in (diff.variants if diff else ())]:
            self.variants[name if name in kernels else _kernel_of(name)][name] = None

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
        variants = tuple(self.variants.get(name, ()))
        if not variants:
            return replace(
                self.entry(name), is_part=name in self.variants.get(_kernel_of(name), ())
            )
        if len(variants) == 1:
            return replace(self.entry(name, *variants), aliases=variants)
        return replace(
            self.entry(name), variants=tuple(map(self.entry, variants)), aliases=variants
        )


def _sample_shares(lines: LineProfile | None) -> dict[str, float]:
    """Largest first."""
    samples, total = Counter[str](), 0
    for run in lines.runs if lines and lines.measure == "samples" else ():
        for weight in run:
            total += round(weight.size)
            for name in dict.fromkeys([weight.kernel.kernel, row_of(weight.kernel)]):
                samples[name] += round(weight.size)
    return {name: count / (total or 1) for name, count in samples.most_common()}


def _names(facts: Facts, index: _Index, sampled: Iterable[str]) -> list[str]:
    """Hottest first, by whatever the run has. A kernel's only variant has no row of its own."""
    fused = (one for one in facts.variants.kernels if one.description and hash_of(one.name))
    timed = sorted([*facts.rows.kernels, *fused], key=lambda one: -one.steady_ns)
    amounts = Counter[str]()
    for one in facts.works[1].kernels if facts.works else ():
        amounts[_kernel_of(one.name)] += one.instructions
        if one.description and hash_of(one.name):
            amounts[one.name] += one.instructions
    names = [*(one.name for one in timed), *(name for name, _ in amounts.most_common()), *sampled]
    lone = {name for kernel, own in index.variants.items() if len(own) == 1 for name in own}
    return [name for name in dict.fromkeys(names) if name not in lone or name in index.variants]


def list_entries(facts: Facts, finder: CodeFinder) -> Entries:
    index = _Index(facts)
    shares = _sample_shares(facts.lines)
    names = _names(facts, index, shares)
    rows = [replace(index.row(name), sample_share=shares.get(name)) for name in names]
    shown = {row.name for row in rows}
    told = {one.name for row in rows for one in (row.change, *row.variants) if one}
    # What only the base has.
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
            series, origins = facts.series[row.is_part], facts.origins[row.is_part]
            finished.append(
                replace(
                    row,
                    variants=tuple(variants),
                    variants_left_out=len(row.variants) - len(variants),
                    has_section=True,
                    origins=origins.of(row.name),
                    series=series.series(row.name, _MOST_POINTS) if code else None,
                    code=code,
                )
            )
            own = (row, row.change, row.work_change, *variants)
            homes |= {one.name: row.name for one in own if one and one.name not in with_section}
            homes[row.name] = row.name
            homes.setdefault(base_name(row.name), row.name)
        elif rank < MOST_ROWS:
            finished.append(replace(row, variants=()))
    return Entries(tuple(finished), len(rows), len(changed[_MOST_CHANGED:]), homes)
