"""A module as words, cut into instructions, each known by the index of its first word."""

import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.spirv import grammar
from cubectl.spirv.constants import HEADER_WORDS, MAGIC

MAX_MODULE_BYTES = 256 * MIB
DAMAGED = "the module is damaged: dump or compile it again"

_LITTLE_MAGIC = MAGIC.to_bytes(4, "little")
_BIG_MAGIC = MAGIC.to_bytes(4, "big")


def decoded(raw: bytes) -> str:
    return raw.decode(errors="replace")


def swapped(data: bytes) -> bytes:
    words = array("I", data)
    words.byteswap()
    return words.tobytes()


def to_words(little_endian: bytes) -> "array[int]":
    return array("I", little_endian if sys.byteorder == "little" else swapped(little_endian))


@dataclass(frozen=True, eq=False)
class Binary:
    name: str
    """How messages name the module."""
    data: bytes
    """Little-endian whatever the file was, so that strings can be sliced from it."""
    words: "array[int]"
    starts: Sequence[int]
    is_big_endian: bool

    @property
    def version(self) -> int:
        return self.words[1]

    @property
    def bound(self) -> int:
        return self.words[3]

    def original(self) -> bytes:
        """The bytes that were read."""
        return swapped(self.data) if self.is_big_endian else self.data

    def opcode(self, start: int) -> int:
        return self.words[start] & 0xFFFF

    def end(self, start: int) -> int:
        return start + (self.words[start] >> 16)

    def instruction(self, start: int, least_words: int = 1) -> "array[int]":
        count = self.words[start] >> 16
        if count < least_words:
            raise self.too_short(start, least_words)
        return self.words[start : start + count]

    def string(self, start: int, position: int) -> bytes:
        """The string that begins at word `position` of an instruction."""
        first = 4 * (start + position)
        stop = self.data.find(0, first, 4 * (start + (self.words[start] >> 16)))
        if stop < 0:
            name = grammar.opcode_name(self.opcode(start))
            raise self.error(start, f"the string of {name} has no terminating NUL")
        return self.data[first:stop]

    def operands(self, start: int) -> Iterator[tuple[str, int]]:
        """The kind (see `grammar`) and position of each operand."""
        letters = grammar.signature(self.opcode(start))
        count, position, index = self.words[start] >> 16, 1, 0
        while position < count:
            kind = letters[min(index, len(letters) - 1)]
            yield kind, position
            position += len(self.string(start, position)) // 4 + 1 if kind == "s" else 1
            index += 1

    def used_ids(self, start: int) -> set[int]:
        """The ids that an instruction may refer to; for an unknown one, all of its words."""
        return {self.words[start + at] for kind, at in self.operands(start) if kind in "tix"}

    def result_id(self, start: int) -> int | None:
        position = grammar.result_positions().get(self.opcode(start))
        if position is None or start + position >= self.end(start):
            return None
        return self.words[start + position]

    @cached_property
    def definitions(self) -> Mapping[int, int]:
        """The instruction that defines each id."""
        words, positions, found = self.words, grammar.result_positions(), {}
        for start in self.starts:
            first = words[start]
            position = positions.get(first & 0xFFFF)
            if position and position < first >> 16:
                found[words[start + position]] = start
        return found

    def error(self, start: int, problem: str, fix: str = DAMAGED) -> InputError:
        return InputError(problem, path=self.name, offset=4 * start, fix=fix)

    def too_short(self, start: int, least_words: int) -> InputError:
        name, count = grammar.opcode_name(self.opcode(start)), self.words[start] >> 16
        return self.error(start, f"{name} has {count} words, expected at least {least_words}")


def read_binary(data: bytes, name: str) -> Binary:
    """Check the header and find the instructions, in either byte order."""
    _check_header(data, name)
    is_big_endian = data.startswith(_BIG_MAGIC)
    if is_big_endian:
        data = swapped(data)
    words, starts = to_words(data), array("I")
    binary = Binary(name, data, words, starts, is_big_endian)
    start, total, append = HEADER_WORDS, len(words), starts.append
    while start < total:
        append(start)
        count = words[start] >> 16
        if not count:
            raise binary.error(start, "instruction has a word count of 0")
        start += count
    if start > total:
        last = starts[-1]
        problem = f"truncated: instruction claims {start - last} words, {total - last} are left"
        raise binary.error(last, problem)
    return binary


def _check_header(data: bytes, name: str) -> None:
    offset, fix = 0, DAMAGED
    if len(data) > MAX_MODULE_BYTES:
        problem = f"larger than {MAX_MODULE_BYTES // MIB} MiB, the limit for a SPIR-V module"
        fix = "check that this is the right file"
    elif not data:
        problem = "the file is empty"
    elif not data.startswith((_LITTLE_MAGIC, _BIG_MAGIC)):
        if b"OpCapability" in data[: 1 << 16] or data.startswith(b"; SPIR-V"):
            problem = "this is SPIR-V assembly text, not a binary module"
            fix = "assemble it first: spirv-as FILE -o FILE.spv"
        else:
            problem = (
                f"not a SPIR-V module: it starts with {data[:4]!r}, not the magic {MAGIC:#010x}"
            )
            fix = "name a compiled .spv file"
    elif len(data) < 4 * HEADER_WORDS:
        offset, problem = len(data), f"truncated: the header needs {4 * HEADER_WORDS} bytes"
    elif len(data) % 4:
        offset = len(data) - len(data) % 4
        problem = f"truncated: {len(data)} bytes is not a whole number of words"
    else:
        return
    raise InputError(problem, path=name, offset=offset, fix=fix)
