"""Strings and source text that are badly encoded or badly cut."""

from collections.abc import Iterator
from itertools import pairwise

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.findings import Fault
from cubectl.spirv.index import OPERANDS
from cubectl.spirv.model import Module

_STRING_POSITIONS = {
    c.OP_SOURCE: 4,
    c.OP_SOURCE_CONTINUED: 1,
    c.OP_SOURCE_EXTENSION: 1,
    c.OP_NAME: 2,
    c.OP_MEMBER_NAME: 3,
    c.OP_STRING: 2,
    c.OP_EXTENSION: 1,
    c.OP_EXT_INST_IMPORT: 2,
    c.OP_ENTRY_POINT: 3,
    c.OP_MODULE_PROCESSED: 1,
}


def _bad_byte(text: bytes) -> int | None:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None


def check_strings(module: Module) -> Iterator[Fault]:
    binary, text_holders = module.binary, _text_holders(module)
    for opcode, position in _STRING_POSITIONS.items():
        for start in module.index.by_opcode[opcode]:
            if start + position >= binary.end(start):
                continue
            name, text = grammar.opcode_name(opcode), binary.string(start, position)
            end = 4 * (start + position) + len(text)
            if any(binary.data[end : end + 4 - len(text) % 4]):
                yield Fault("string-padding", start, f"the string of {name} is not zero-padded")
            if start not in text_holders and (at := _bad_byte(text)) is not None:
                yield Fault("invalid-utf8", start, f"byte {at} of {name}'s string is not UTF-8")


def _text_holders(module: Module) -> set[int]:
    """The instructions that hold pieces of source text, which is judged whole."""
    index, binary = module.index, module.binary
    holders = {*index.by_opcode[c.OP_SOURCE], *index.by_opcode[c.OP_SOURCE_CONTINUED]}
    positions = {start: index.text_position(start) for start in index.by_number[c.DEBUG_SOURCE]}
    positions |= dict.fromkeys(index.by_number[c.DEBUG_SOURCE_CONTINUED], OPERANDS)
    for start, position in positions.items():
        strings = binary.instruction(start)[position : position + 1]
        holders.update(index.strings[string] for string in strings if string in index.strings)
    return holders


def check_texts(module: Module) -> Iterator[Fault]:
    index, binary = module.index, module.binary
    orphans = {*index.by_opcode[c.OP_SOURCE_CONTINUED], *index.by_number[c.DEBUG_SOURCE_CONTINUED]}
    for group in index.source_groups():
        start, pieces = group[0], index.text_pieces(group)
        if not pieces:
            continue
        orphans -= {later for earlier, later in pairwise(group) if binary.end(earlier) == later}
        text = b"".join(pieces)
        if (at := _bad_byte(text)) is not None:
            line = text.count(b"\n", 0, at) + 1
            yield Fault("invalid-utf8", start, f"line {line} of the source text is not UTF-8")
        elif any(_bad_byte(piece) is not None for piece in pieces):
            yield Fault("split-character", start, "the source text is cut inside a character")
        text_id = binary.words[start + index.text_position(start)]
        if not text and (binary.opcode(start) == c.OP_SOURCE or text_id in index.strings):
            yield Fault("empty-text", start, "the source text is empty; leave the operand out")
    for start in orphans:
        yield Fault("orphan-continuation", start, "continued text does not follow a source's text")
