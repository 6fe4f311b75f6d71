"""Cuts Rust sources and generated code down to what a page can hold."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from markupsafe import escape

from cubectl.profile.lines.model import (
    CONTEXT_LINES,
    Frame,
    LineProfile,
    Measure,
    Texts,
    Weight,
    is_generated,
    is_rust,
    owner_of,
    portable_path,
)
from cubectl.profile.lines.stalls import stalls_of
from cubectl.profile.model.names import KernelName
from cubectl.spirv import Module, annotate
from cubectl.spirv.annotation import TextFinder

_LONGEST_LINE = 200
_MOST_CALLS = 60
_LEAST_SHARE = 0.002
_MARKUP_OF_A_ROW = 120

_Place = tuple[str, int]
# The frames that lead to a call, and its function.
_Path = tuple[tuple[Frame, ...], str]


class Allowance:
    """Bytes of a page, for kernels in order of rank. Each may take three even shares."""

    def __init__(self, size: int, takers: int) -> None:
        self._left, self._takers, self._share = size, takers, 0

    def next_taker(self) -> None:
        self._share = self._left * 3 // max(self._takers, 3)
        self._takers -= 1

    def take(self, text: str, markup: int = 0) -> bool:
        size = len(escape(text).encode(errors="replace")) + markup
        if size > self._share:
            return False
        self._share, self._left = self._share - size, self._left - size
        return True


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    own: float
    """A share of the kernel, like the next."""
    inclusive: float
    heat: float
    """Against the kernel's busiest line."""
    reason: str | None
    """What its samples waited for."""
    follows_gap: bool


@dataclass(frozen=True)
class File:
    path: str
    has_text: bool
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Call:
    function: str
    site: Frame | None
    depth: int
    own: float
    inclusive: float


@dataclass(frozen=True)
class Listing:
    measure: Measure
    total: int
    without_line: float
    files: tuple[File, ...]
    calls: tuple[Call, ...]
    lines_left_out: int
    calls_left_out: int
    module: str | None = None
    has_unreliable_calls: bool = False

    @property
    def hottest(self) -> tuple[File, Line] | None:
        lines = ((file, line) for file in self.files for line in file.lines)
        return max(lines, key=lambda pair: pair[1].own, default=None)


def static_listing(module: Module, find_texts: TextFinder, allowance: Allowance) -> Listing:
    texts = {
        file.path: {line.line: line.text for line in file.lines if line.text is not None}
        for file in annotate([module], find_texts=find_texts).files
    }
    name, weights = KernelName.parse(module.name), []
    for innermost, count in module.frame_counts.items():
        frames = [Frame(f.path, f.line or 0, f.function.name) for f in innermost.stack() if f.path]
        weights.append(Weight(name, tuple(reversed(frames)), count))
    is_unreliable = module.has_unreliable_calls
    listing = _listing("static", weights, texts, allowance, marks_calls=not is_unreliable)
    return replace(listing, module=module.name, has_unreliable_calls=is_unreliable)


def measured_listing(
    lines: LineProfile, weights: Sequence[Weight], allowance: Allowance
) -> Listing:
    if any(is_rust(frame.file) for weight in weights for frame in weight.stack):
        # CubeCL's own prologue has lines of generated code, which say nothing beside Rust's.
        weights = [
            w._replace(stack=tuple(f for f in w.stack if not is_generated(f.file))) for w in weights
        ]
    return _listing(lines.measure, weights, lines.texts, allowance, marks_calls=True)


@dataclass
class _Tally:
    own: Counter[_Place] = field(default_factory=Counter)
    inclusive: Counter[_Place] = field(default_factory=Counter)
    reasons: dict[_Place, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, weight: Weight, *, marks_calls: bool) -> None:
        if (owner := owner_of(weight.stack)) and owner.line:
            self.own[owner[:2]] += weight.amount
            self.reasons[owner[:2]][weight.reason] += weight.amount
            frames = weight.stack[: weight.stack.index(owner)] if marks_calls else ()
            for place in {frame[:2] for frame in (*frames, owner) if frame.line}:
                self.inclusive[place] += weight.amount


def _listing(
    measure: Measure,
    weights: Sequence[Weight],
    texts: Texts,
    allowance: Allowance,
    *,
    marks_calls: bool,
) -> Listing:
    """The busiest lines are the last to be left out."""
    tally, total = _Tally(), sum(weight.amount for weight in weights) or 1
    for weight in weights:
        tally.add(weight, marks_calls=marks_calls)
    # Samples know their lines, and not their functions.
    has_functions = any(frame.function for weight in weights for frame in weight.stack)
    calls = list(_calls(weights, total)) if has_functions else []
    largest = _largest_calls(calls, allowance)
    kept: dict[str, dict[int, str]] = defaultdict(dict)
    ranked = sorted(tally.inclusive, key=lambda at: (-tally.own[at], -tally.inclusive[at], at))
    for path, number in (at for at in ranked if tally.inclusive[at] >= _LEAST_SHARE * total):
        text, shown = texts.get(path, {}), kept[path]
        near = range(number - CONTEXT_LINES, number + CONTEXT_LINES + 1)
        wanted = (n for n in near if (n in text or n == number) and n not in shown)
        new = {n: clipped(text.get(n, ""), _LONGEST_LINE) for n in wanted}
        rows = len(new) + (not shown)
        if allowance.take("".join([*new.values(), "" if shown else path]), _MARKUP_OF_A_ROW * rows):
            shown |= new
    return Listing(
        measure=measure,
        total=total,
        without_line=1 - tally.own.total() / total,
        files=tuple(
            File(portable_path(path), bool(texts.get(path)), _lines(path, lines, tally, total))
            for path, lines in kept.items()
            if lines
        ),
        calls=largest,
        lines_left_out=sum(number not in kept[path] for path, number in ranked),
        calls_left_out=len(calls) - len(largest),
    )


def _lines(path: str, kept: dict[int, str], tally: _Tally, total: int) -> tuple[Line, ...]:
    after_gap = {number for before, number in pairwise(sorted(kept)) if number > before + 1}
    busiest = max(tally.own.values()) or 1
    lines = []
    for number, text in sorted(kept.items()):
        own, inclusive = tally.own[path, number], tally.inclusive[path, number]
        stalls = stalls_of(tally.reasons[path, number])
        reason = stalls[0].reason if stalls else None
        shares = own / total, inclusive / total, own / busiest
        lines.append(Line(number, text, *shares, reason, number in after_gap))
    return tuple(lines)


def _calls(weights: Sequence[Weight], total: int) -> Iterator[Call]:
    """Each caller, and then its callees from the largest down."""
    own, inclusive = Counter[_Path](), Counter[_Path]()
    callees: dict[_Path | None, list[_Path]] = defaultdict(list)
    for weight in weights:
        caller = None
        for depth, frame in enumerate(weight.stack if weight.amount else ()):
            if (call := (weight.stack[:depth], frame.function)) not in inclusive:
                callees[caller].append(call)
            inclusive[caller := call] += weight.amount
        if caller:
            own[caller] += weight.amount
    waiting = sorted(callees[None], key=inclusive.__getitem__)
    while waiting:
        callers, function = call = waiting.pop()
        site = callers[-1] if callers else None
        yield Call(function, site, len(callers), own[call] / total, inclusive[call] / total)
        waiting += sorted(callees[call], key=inclusive.__getitem__)


def _largest_calls(calls: Sequence[Call], allowance: Allowance) -> tuple[Call, ...]:
    """A caller is at least as large as its callee and comes first, so it is kept first."""
    kept = []
    for index in sorted(range(len(calls)), key=lambda n: -calls[n].inclusive)[:_MOST_CALLS]:
        if not allowance.take(f"{calls[index].function}{calls[index].site}", 2 * _MARKUP_OF_A_ROW):
            break
        kept.append(index)
    return tuple(calls[index] for index in sorted(kept))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def opening_of(source: str, allowance: Allowance) -> tuple[str, int]:
    """The first lines that fit, and how many are left out."""
    lines = [clipped(line, _LONGEST_LINE) for line in source.split("\n")]
    count = next((n for n, line in enumerate(lines) if not allowance.take(line, 1)), len(lines))
    return "\n".join(lines[:count]), len(lines) - count
