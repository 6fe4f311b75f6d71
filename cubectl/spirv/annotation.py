"""Source text beside the instructions that each line became."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from cubectl.spirv.counts import count
from cubectl.spirv.disassembly import disassemble
from cubectl.spirv.model import Module, Source
from cubectl.spirv.text import numbered_lines, shown

TextFinder = Callable[[list[str]], Mapping[str, bytes]]
"""Given the paths of one module, the text of those that it can find."""


@dataclass(frozen=True)
class LineInstruction:
    module: str
    offset: int
    text: str


@dataclass(frozen=True)
class AnnotatedLine:
    line: int
    self: int
    inclusive: int
    """With the code inlined from calls on this line."""
    text: str | None
    instructions: tuple[LineInstruction, ...] = ()


@dataclass(frozen=True)
class AnnotatedFile:
    path: str
    md5: str | None
    text_from: Literal["module", "file"] | None
    self: int
    lines: tuple[AnnotatedLine, ...]
    """Every line of the text, and any other that has instructions."""


@dataclass(frozen=True)
class Annotation:
    """Static instruction counts, not time."""

    files: tuple[AnnotatedFile, ...]
    """Those that have instructions, the most first."""
    instructions: int
    without_line: int


@dataclass
class _Tally:
    is_embedded: bool
    own: Counter[int] = field(default_factory=Counter)
    inclusive: Counter[int] = field(default_factory=Counter)
    listing: defaultdict[int, list[LineInstruction]] = field(
        default_factory=lambda: defaultdict(list)
    )


def source_texts(module: Module, find_texts: TextFinder | None = None) -> dict[str, Source]:
    """The module's sources by path, with found text for those that embed none."""
    sources = dict(module.source_at)
    if find_texts and any(source.text is None for source in sources.values()):
        for path, text in find_texts(list(dict.fromkeys(s.path for s in module.sources))).items():
            if sources[path].text is None:
                sources[path] = Source(path, text)
    return sources


def annotate(
    modules: Iterable[Module],
    *,
    find_texts: TextFinder | None = None,
    with_instructions: bool = False,
) -> Annotation:
    """Counts add up over the modules, except where they hold different texts for a path."""
    tallies: dict[Source, _Tally] = {}
    instructions = without_line = 0
    for module in modules:
        instructions += module.coverage.eligible
        without_line += module.coverage.eligible - module.coverage.with_line
        by_path: dict[str | None, _Tally] = {
            path: tallies.setdefault(source, _Tally(module.source_at[path].text is not None))
            for path, source in source_texts(module, find_texts).items()
        }
        counts = count(module, "line")
        for key, inclusive in counts.inclusive.items():
            if key.line and key.path in by_path:
                by_path[key.path].own[key.line] += counts.own[key]
                by_path[key.path].inclusive[key.line] += inclusive
        if with_instructions:
            for start, frame in zip(module.eligible, module.frames, strict=True):
                if frame.line and frame.path in by_path:
                    item = LineInstruction(module.name, 4 * start, disassemble(module, start))
                    by_path[frame.path].listing[frame.line].append(item)
    files = [_file(source, tally) for source, tally in tallies.items() if tally.inclusive]
    files.sort(key=lambda file: (-file.self, file.path))
    return Annotation(tuple(files), instructions, without_line)


def _file(source: Source, tally: _Tally) -> AnnotatedFile:
    texts = numbered_lines(source.text or b"", source.path)
    lines = tuple(
        AnnotatedLine(
            number,
            tally.own[number],
            tally.inclusive[number],
            shown(texts[number]) if number in texts else None,
            tuple(tally.listing.get(number, ())),
        )
        for number in sorted(texts.keys() | tally.inclusive.keys())
    )
    origin: Literal["module", "file"] = "module" if tally.is_embedded else "file"
    text_from = None if source.text is None else origin
    return AnnotatedFile(source.path, source.md5, text_from, tally.own.total(), lines)
