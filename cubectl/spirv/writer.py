"""Encodes instructions, and copies a module with some of them changed."""

import struct
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

from cubectl.errors import InputError
from cubectl.spirv import constants as c
from cubectl.spirv.binary import Binary, swapped
from cubectl.spirv.text import split_text

# What fits in OpSource, the instruction with the least room for a string.
MAX_STRING_BYTES = 4 * (c.MAX_INSTRUCTION_WORDS - 4) - 1


def encode(opcode: int, *operands: int, string: bytes | None = None) -> bytes:
    tail = b"" if string is None else string + bytes(4 - len(string) % 4)
    count = 1 + len(operands) + len(tail) // 4
    if count > c.MAX_INSTRUCTION_WORDS:
        problem = f"an instruction would need {count:,} words; SPIR-V allows 65,535"
        raise InputError(problem, fix="shorten the name, path or format")
    return struct.pack(f"<{1 + len(operands)}I", count << 16 | opcode, *operands) + tail


def encode_source(language: int, version: int, file: int, text: bytes | None) -> bytes:
    """OpSource, with as many continuations as its text needs."""
    if text is None:
        return encode(c.OP_SOURCE, language, version, file)
    first, *others = split_text(text, MAX_STRING_BYTES)
    return encode(c.OP_SOURCE, language, version, file, string=first) + b"".join(
        encode(c.OP_SOURCE_CONTINUED, string=piece) for piece in others
    )


def copy_only(binary: Binary, starts: Iterable[int], bound: int) -> bytes:
    """A module of some of the instructions of another, in its byte order."""
    words = binary.words
    out = words[: c.HEADER_WORDS]
    out[3] = bound
    run_start = run_end = 0
    for start in starts:
        if start != run_end:
            out += words[run_start:run_end]
            run_start = start
        run_end = start + (words[start] >> 16)
    out += words[run_start:run_end]
    if binary.is_big_endian != (sys.byteorder == "big"):
        out.byteswap()
    return out.tobytes()


@dataclass
class Rewrite:
    """Changes to a module. Every instruction that is not named is copied as it is."""

    binary: Binary
    bound: int
    replaced: dict[int, bytes] = field(default_factory=dict)
    inserted: dict[int, bytes] = field(default_factory=dict)
    """What goes before an instruction, or at the end for the module's length in words."""

    def new_id(self) -> int:
        if self.bound >= c.MAX_ID_BOUND:
            problem = f"the module would need more than {c.MAX_ID_BOUND:,} ids, the limit of SPIR-V"
            raise InputError(problem, path=self.binary.name, fix="use spirv-opt --compact-ids")
        self.bound += 1
        return self.bound - 1

    def insert(self, before: int, code: bytes) -> None:
        self.inserted[before] = self.inserted.get(before, b"") + code

    def to_bytes(self) -> bytes:
        """The new module, in the byte order of the old."""
        data, words, inserted = self.binary.data, self.binary.words, self.inserted
        out = bytearray(data[:12] + struct.pack("<I", self.bound))
        copied = 4
        for start in sorted(self.replaced.keys() | inserted.keys()):
            if start > copied:
                out += data[4 * copied : 4 * start]
            copied = start
            if start in inserted:
                out += inserted[start]
            if start in self.replaced:
                out += self.replaced[start]
                copied += words[start] >> 16
        out += data[4 * copied :]
        return swapped(bytes(out)) if self.binary.is_big_endian else bytes(out)
