"""Static instruction counts by function, file, line and call chain. They are not time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from cubectl.spirv.model import Frame, Module

Grouping = Literal["function", "file", "line"]


class Key(NamedTuple):
    """What is counted. The parts that a grouping ignores, or the module lacks, are None."""

    function: str | None
    path: str | None
    line: int | None


_KEYS: dict[Grouping, Callable[[Frame], Key]] = {
    "function": lambda frame: Key(frame.function.name, frame.function.path, frame.function.line),
    "file": lambda frame: Key(None, frame.path, None),
    "line": lambda frame: Key(None, frame.path if frame.line else None, frame.line),
}


@dataclass(frozen=True)
class Counts:
    own: Counter[Key] = field(default_factory=Counter)
    """Instructions whose innermost frame is here."""
    inclusive: Counter[Key] = field(default_factory=Counter)
    """Instructions with any frame here, each once."""
    copies: Counter[Key] = field(default_factory=Counter)
    """Distinct inlined calls that left code here."""

    def add(self, other: "Counts") -> None:
        self.own.update(other.own)
        self.inclusive.update(other.inclusive)
        self.copies.update(other.copies)


def count(module: Module, by: Grouping, *, merge_namesakes: bool = False) -> Counts:
    """With `merge_namesakes`, a function is its name and file, whatever line it has moved to."""
    key_of = _KEYS[by]
    if merge_namesakes and by == "function":
        key_of = _function_without_line
    by_caller: defaultdict[Frame | None, Counter[Key]] = defaultdict(Counter)
    for frame, instructions in module.frame_counts.items():
        by_caller[frame.caller][key_of(frame)] += instructions

    counts = Counts()
    copies: set[tuple[Key, Frame]] = set()
    for caller, own in by_caller.items():
        outer = {frame: key_of(frame) for frame in (caller.stack() if caller else ())}
        outer_keys = dict.fromkeys(outer.values(), own.total())
        counts.own.update(own)
        counts.inclusive.update({**own, **outer_keys})
        copies.update((key, frame.caller) for frame, key in outer.items() if frame.caller)
        copies.update((key, caller) for key in own if caller)
    counts.copies.update(key for key, _ in copies)
    return counts


def _function_without_line(frame: Frame) -> Key:
    return Key(frame.function.name, frame.function.path, None)


def folded_stacks(module: Module, by: Grouping = "function") -> Counter[tuple[Key, ...]]:
    """Instructions per stack, outermost first. By line, a frame keeps its function's name."""

    def key_of(frame: Frame) -> Key:
        if by == "line":
            return Key(frame.function.name, frame.path, frame.line)
        return Key(frame.function.name, None, None) if by == "function" else _KEYS[by](frame)

    stacks: Counter[tuple[Key, ...]] = Counter()
    for frame, instructions in module.frame_counts.items():
        stacks[tuple(map(key_of, frame.stack()))[::-1]] += instructions
    return stacks


@dataclass(frozen=True)
class InlineNode:
    """A function at one place in the inline tree. Calls from the same line are one node."""

    depth: int
    function: str
    path: str | None
    line: int | None
    call_path: str | None
    call_line: int | None
    self: int
    inclusive: int


@dataclass
class _Branch:
    own: int = 0
    inclusive: int = 0
    children: dict[tuple[Key, str | None, int | None], "_Branch"] = field(default_factory=dict)


def inline_tree(modules: Iterable[Module]) -> tuple[InlineNode, ...]:
    """The tree in preorder, larger subtrees first. It is flat because it can be very deep."""
    root = _Branch()
    for module in modules:
        for innermost, instructions in module.frame_counts.items():
            branch = root
            for frame in reversed(list(innermost.stack())):
                call = (frame.caller.path, frame.caller.line) if frame.caller else (None, None)
                edge = (_KEYS["function"](frame), *call)
                branch = branch.children.get(edge) or branch.children.setdefault(edge, _Branch())
                branch.inclusive += instructions
            branch.own += instructions

    nodes = []
    pending = [(0, *item) for item in _smallest_first(root)]
    while pending:
        depth, ((name, path, line), call_path, call_line), branch = pending.pop()
        sizes = branch.own, branch.inclusive
        nodes.append(InlineNode(depth, name or "", path, line, call_path, call_line, *sizes))
        pending += [(depth + 1, *item) for item in _smallest_first(branch)]
    return tuple(nodes)


def _smallest_first(branch: _Branch) -> list[tuple[tuple[Key, str | None, int | None], _Branch]]:
    return sorted(branch.children.items(), key=lambda item: -item[1].inclusive)[::-1]
