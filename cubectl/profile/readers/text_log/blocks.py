"""Finds the compilation blocks of a log. The source in them may look like anything."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from cubectl.profile.model.identity import Known, entry_point_in, hash_of
from cubectl.profile.model.names import short_name
from cubectl.profile.model.operations import fused_operations

_START = re.compile(rb"\[START_KERNEL_COMPILATION\][ \t]*(?:\n|\Z)")
_EITHER = re.compile(
    rb"\[(?:(END)_KERNEL_COMPILATION\][ \t]*$|START_KERNEL_COMPILATION\]\s*(?:name|id|cube_dim): )",
    re.MULTILINE,
)
_NAME = re.compile(r"^\s*name: (.*?)\n\s*(?:id|cube_dim|source):", re.MULTILINE | re.DOTALL)
_FENCE = b"```"


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    ending: Literal["closed", "abandoned", "open"]
    """An abandoned block was cut short, and the next run's first block follows it."""


def find_blocks(text: bytearray) -> Iterator[Block]:
    position = 0 if b"[" in text else len(text)  # Most chunks have none, and memchr is quick.
    while opening := _START.search(text, position):
        block = _block_from(opening, text)
        yield block
        position = block.end


def _block_from(opening: re.Match[bytes], text: bytearray) -> Block:
    for marker in _EITHER.finditer(text, opening.end()):
        if not marker[1]:
            return Block(opening.start(), marker.start(), "abandoned")
        has_source = text.find(_FENCE, opening.end(), marker.start()) >= 0
        before = text[max(marker.start() - 80, 0) : marker.start()]
        if not has_source or before.rstrip().endswith(_FENCE):
            return Block(opening.start(), marker.end(), "closed")
    return Block(opening.start(), len(text), "open")


def outside(text: bytearray, blocks: Iterable[Block]) -> bytes:
    """`text` without its blocks. What follows the start of an abandoned one is kept."""
    pieces, position = [], 0
    for block in blocks:
        if block.ending != "abandoned":
            pieces.append(text[position : block.start])
            position = block.end
    return b"".join([*pieces, text[position:]])


def block_header(text: bytearray, block: Block) -> str:
    fence = text.find(_FENCE, block.start, block.end)
    return text[block.start : block.end if fence < 0 else fence].decode(errors="replace")


def compiled_path(header: str) -> str | None:
    """The kernel's type path, which the log spreads over several lines."""
    match = _NAME.search(header)
    if not match:
        return None
    path = "".join(line.strip() for line in match[1].split("\n")).replace(",>", ">")
    return re.sub(", ?", ", ", path)


def known_from(text: bytearray, block: Block) -> Known | None:
    """None for a block without a name."""
    header = block_header(text, block)
    if not (path := compiled_path(header)):
        return None
    kernel, fence = short_name(path), text.find(_FENCE, block.start, block.end)
    source = text[fence : block.end].decode(errors="replace") if fence >= 0 else ""
    entry_point = entry_point_in(source, kernel)
    label = kernel + (hash_of(entry_point or "") or "")
    return Known(label, entry_point, path, fused_operations(header))
