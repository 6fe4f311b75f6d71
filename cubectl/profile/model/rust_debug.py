"""Flattens Rust's `Debug` text, in which CubeCL logs a kernel's comptime arguments."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.){0,4096}"|[(){}\[\],]|[^(){}\[\],"]+|"')
_FIELD = re.compile(r"(\w+):(?!:)\s*(.*)", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 64


@dataclass
class _Group:
    key: str
    name: str
    bracket: str
    leaves: dict[str, str] = field(default_factory=dict)
    count: int = 0

    def next_item(self, text: str) -> tuple[str, str]:
        """The key of the next item, which is its position if it has no name, and its text."""
        self.count += 1
        text = " ".join(text.split())
        match = _FIELD.fullmatch(text)
        return (match[1], match[2]) if match else (str(self.count - 1), text)

    def flattened(self) -> dict[str, str]:
        is_plain = self.bracket != "{" and list(self.leaves) == [*map(str, range(self.count))]
        if is_plain or not self.leaves:
            items = ", ".join(self.leaves.values())
            whole = f"{self.name}{self.bracket}{items}{_CLOSERS[self.bracket]}"
            return {self.key: items if self.name == "Some" else whole}
        is_wrapper = self.bracket == "(" and self.count == 1
        return {
            self.key + (path.removeprefix("0") if is_wrapper else f".{path}"): value
            for path, value in self.leaves.items()
        }


def flatten(text: str) -> dict[str, str]:
    """`Info { tile: Tile { m: 8 }, lanes: Some(4) }` gives `tile.m` and `lanes`.

    Values that say nothing (`None`, `()`) are left out. Text that is cut short gives what it has.
    """
    root = _Group("", "", "{")
    stack, pending = [root], ""
    for token in [*_TOKEN.findall(text), *")" * _MAX_DEPTH]:
        if token in _CLOSERS and len(stack) < _MAX_DEPTH:
            stack.append(_Group(*stack[-1].next_item(pending), token))
        elif token in ",)]}":
            if pending.strip():
                key, value = stack[-1].next_item(pending)
                stack[-1].leaves[key] = value
            if token != "," and len(stack) > 1:
                closed = stack.pop()
                is_outermost = len(stack) == 1 and root.count == 1 and closed.key == "0"
                stack[-1].leaves |= closed.leaves if is_outermost else closed.flattened()
        else:
            pending += token
            continue
        pending = ""
    return {path: value for path, value in root.leaves.items() if value not in ("None", "()")}


def one_line(arguments: dict[str, str]) -> str:
    return ", ".join(f"{path}: {value}" for path, value in arguments.items())
