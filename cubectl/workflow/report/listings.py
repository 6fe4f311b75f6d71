"""Cuts Rust sources and generated code down to what a page can hold."""

from dataclasses import dataclass, replace
from itertools import pairwise

from markupsafe import escape

from cubectl.spirv import Module, annotate, inline_tree
from cubectl.spirv.annotation import AnnotatedFile, AnnotatedLine, Annotation, TextFinder
from cubectl.spirv.counts import InlineNode

_CONTEXT_LINES = 2
_LONGEST_LINE = 200
_MOST_NODES = 60
_MARKUP_OF_A_ROW = 120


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
    self: int
    inclusive: int
    heat: float
    """Its instructions, as a share of those of the kernel's busiest line."""
    follows_gap: bool


@dataclass(frozen=True)
class RustFile:
    path: str
    instructions: int
    has_text: bool
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class RustListing:
    module: str
    instructions: int
    without_line: int
    files: tuple[RustFile, ...]
    tree: tuple[InlineNode, ...]
    lines_left_out: int
    nodes_left_out: int
    has_unreliable_calls: bool


def rust_listing(module: Module, find_texts: TextFinder, allowance: Allowance) -> RustListing:
    """The lines with the most instructions are the last to be left out."""
    annotation, nodes = annotate([module], find_texts=find_texts), inline_tree([module])
    if module.has_unreliable_calls:
        annotation = _without_call_lines(annotation)
    tree = _largest_nodes(nodes, allowance)
    counted = [(file, line) for file in annotation.files for line in file.lines if line.inclusive]
    counted.sort(key=lambda pair: (-pair[1].self, -pair[1].inclusive))
    by_number = {file.path: {line.line: line for line in file.lines} for file in annotation.files}
    kept: dict[str, dict[int, AnnotatedLine]] = {file.path: {} for file in annotation.files}
    for file, line in counted:
        near = range(line.line - _CONTEXT_LINES, line.line + _CONTEXT_LINES + 1)
        lines, shown = by_number[file.path], kept[file.path]
        new = {n: lines[n] for n in near if n in lines and n not in shown}
        text = "".join([*map(_text, new.values()), "" if shown else file.path])
        if allowance.take(text, _MARKUP_OF_A_ROW * (len(new) + (not shown))):
            shown |= new
    busiest = counted[0][1].self if counted else 0
    files = (_file(file, kept[file.path], busiest) for file in annotation.files if kept[file.path])
    return RustListing(
        module=module.name,
        instructions=annotation.instructions,
        without_line=annotation.without_line,
        files=tuple(files),
        tree=tree,
        lines_left_out=sum(line.line not in kept[file.path] for file, line in counted),
        nodes_left_out=len(nodes) - len(tree),
        has_unreliable_calls=module.has_unreliable_calls,
    )


def _without_call_lines(annotation: Annotation) -> Annotation:
    files = (
        replace(file, lines=tuple(replace(line, inclusive=line.self) for line in file.lines))
        for file in annotation.files
    )
    return replace(annotation, files=tuple(files))


def _largest_nodes(nodes: tuple[InlineNode, ...], allowance: Allowance) -> tuple[InlineNode, ...]:
    """A caller is at least as large as its callee and comes first, so it is kept first."""
    kept = []
    for index in sorted(range(len(nodes)), key=lambda n: -nodes[n].inclusive)[:_MOST_NODES]:
        node = nodes[index]
        if not allowance.take(f"{node.function}{node.path}{node.path}", 2 * _MARKUP_OF_A_ROW):
            break
        kept.append(index)
    return tuple(nodes[index] for index in sorted(kept))


def _text(line: AnnotatedLine) -> str:
    return clipped(line.text or "", _LONGEST_LINE)


def _file(file: AnnotatedFile, kept: dict[int, AnnotatedLine], busiest: int) -> RustFile:
    numbers = sorted(kept)
    after_gap = {number for before, number in pairwise(numbers) if number > before + 1}
    lines = (
        Line(n, _text(line), line.self, line.inclusive, line.self / (busiest or 1), n in after_gap)
        for n, line in sorted(kept.items())
    )
    return RustFile(file.path, file.self, file.text_from is not None, tuple(lines))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def opening_of(source: str, allowance: Allowance) -> tuple[str, int]:
    """The first lines that fit, and how many are left out."""
    lines = [clipped(line, _LONGEST_LINE) for line in source.split("\n")]
    count = next((n for n, line in enumerate(lines) if not allowance.take(line, 1)), len(lines))
    return "\n".join(lines[:count]), len(lines) - count
