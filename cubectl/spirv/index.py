"""Where a module keeps its strings, constants and debug records. References are followed later."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

from cubectl.errors import InputError
from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.binary import Binary, decoded

# In an extended instruction: the first word, then type, result id, set, number and operands.
RESULT, SET, NUMBER, OPERANDS = 2, 3, 4, 5

LOCATION_MARKERS = frozenset({c.DEBUG_SCOPE, c.DEBUG_NO_SCOPE, c.DEBUG_LINE, c.DEBUG_NO_LINE})
_LISTED = frozenset(
    {
        c.OP_SOURCE,
        c.OP_SOURCE_CONTINUED,
        c.OP_SOURCE_EXTENSION,
        c.OP_NAME,
        c.OP_MEMBER_NAME,
        c.OP_STRING,
        c.OP_EXTENSION,
        c.OP_EXT_INST_IMPORT,
        c.OP_MEMORY_MODEL,
        c.OP_ENTRY_POINT,
        c.OP_CONSTANT,
        c.OP_CONSTANT_NULL,
        c.OP_SPEC_CONSTANT,
        c.OP_DECORATE,
        c.OP_FUNCTION,
        c.OP_FUNCTION_CALL,
        c.OP_MODULE_PROCESSED,
    }
)
_TRANSLATOR_SET = c.SHADER_DEBUG_INFO_PREFIX + "200"


class Index:
    """One pass over a module. The values of its mappings are instructions."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self.by_opcode: defaultdict[int, list[int]] = defaultdict(list)
        self.by_number: defaultdict[int, list[int]] = defaultdict(list)
        """Debug records by their number. Scopes and lines are too many, and are left out."""
        self.records: dict[int, int] = {}
        self.sets: dict[int, str] = {}
        self.shader_sets: set[int] = set()
        self.debug_sets: set[int] = set()
        self.used_debug_sets: set[int] = set()
        self.printf_calls: list[int] = []
        self._scan()
        self.strings = self._by_word(c.OP_STRING, 1, least_words=3)
        self.names = self._by_word(c.OP_NAME, 1, least_words=3)
        self._constants = self._by_word(c.OP_CONSTANT, 2, least_words=4)
        self._constants |= self._by_word(c.OP_SPEC_CONSTANT, 2, least_words=4)
        self._null_constants = self._by_word(c.OP_CONSTANT_NULL, 2, least_words=3)

    def _scan(self) -> None:
        words, by_opcode, debug_sets = self.binary.words, self.by_opcode, self.debug_sets
        extended, listed, markers = c.EXTENDED, _LISTED, LOCATION_MARKERS
        for start in self.binary.starts:
            opcode = words[start] & 0xFFFF
            if opcode in extended:
                if words[start] >> 16 < OPERANDS:
                    raise self.binary.too_short(start, OPERANDS)
                set_id, number = words[start + SET], words[start + NUMBER]
                if set_id in debug_sets:
                    self.used_debug_sets.add(set_id)
                    if number not in markers:
                        self.by_number[number].append(start)
                        self.records[words[start + RESULT]] = start
                elif set_id not in self.sets:
                    raise self.bad_reference(start, set_id, "an imported instruction set")
                elif number == c.DEBUG_PRINTF and self.sets[set_id] == c.PRINTF_SET:
                    self.printf_calls.append(start)
            elif opcode in listed:
                by_opcode[opcode].append(start)
                if opcode == c.OP_EXT_INST_IMPORT:
                    self._add_set(start)

    def _add_set(self, start: int) -> None:
        name = decoded(self.binary.string(start, 2))
        set_id = self.binary.words[start + 1]
        self.sets[set_id] = name
        if name.startswith(c.SHADER_DEBUG_INFO_PREFIX):
            self.shader_sets.add(set_id)
        if set_id in self.shader_sets or name in c.OLDER_DEBUG_SETS:
            self.debug_sets.add(set_id)

    def _by_word(self, opcode: int, position: int, least_words: int) -> dict[int, int]:
        words, starts = self.binary.words, self.by_opcode[opcode]
        for start in starts:
            if words[start] >> 16 < least_words:
                raise self.binary.too_short(start, least_words)
        return {words[start + position]: start for start in starts}

    def is_debug(self, start: int) -> bool:
        """Whether this is OpLine, OpNoLine or an instruction of a debug set."""
        opcode = self.binary.opcode(start)
        if opcode in c.EXTENDED:
            return self.binary.words[start + SET] in self.debug_sets
        return opcode in (c.OP_LINE, c.OP_NO_LINE)

    def is_shader_record(self, start: int) -> bool:
        return self.binary.words[start + SET] in self.shader_sets

    def number_of(self, record_id: int) -> int | None:
        start = self.records.get(record_id)
        return None if start is None else self.binary.words[start + NUMBER]

    def operands(self, start: int, least: int) -> "array[int]":
        """The operands of an extended instruction."""
        return self.binary.instruction(start, OPERANDS + least)[OPERANDS:]

    def string(self, string_id: int, user: int) -> bytes:
        """An OpString. `user` is the instruction that refers to it."""
        if string_id in self.strings:
            return self.binary.string(self.strings[string_id], 2)
        if self.number_of(string_id) == c.DEBUG_INFO_NONE:
            return b""
        raise self.bad_reference(user, string_id, "a string")

    def name(self, target: int) -> str | None:
        start = self.names.get(target)
        return None if start is None else decoded(self.binary.string(start, 2))

    def value(self, operand: int, user: int) -> int:
        """A line, column or language: a literal in the older sets, else the id of a constant."""
        words = self.binary.words
        if words[user + SET] not in self.shader_sets:
            return operand
        if operand in self._constants:
            return words[self._constants[operand] + 3]
        if operand in self._null_constants or self.number_of(operand) == c.DEBUG_INFO_NONE:
            return 0
        raise self.bad_reference(user, operand, "an integer constant")

    def path(self, source_id: int, user: int) -> str | None:
        """The file of a DebugSource, or of the plain string that the oldest set has instead."""
        number = self.number_of(source_id)
        if number == c.DEBUG_SOURCE:
            start = self.records[source_id]
            return decoded(self.string(self.operands(start, 1)[0], start))
        if number == c.DEBUG_INFO_NONE:
            return None
        if source_id in self.strings:
            return decoded(self.string(source_id, user))
        raise self.bad_reference(user, source_id, "a DebugSource")

    def text_position(self, start: int) -> int:
        """The word of an OpSource or DebugSource at which its text would be."""
        if self.binary.opcode(start) == c.OP_SOURCE:
            return 4
        # The LLVM translator's dialect may put a checksum's kind and value before the text.
        is_dialect = self.sets[self.binary.words[start + SET]] == _TRANSLATOR_SET
        return OPERANDS + (3 if is_dialect and len(self.operands(start, 1)) > 2 else 1)

    def source_groups(self) -> list[list[int]]:
        """Each DebugSource, then each OpSource, followed by its continuations."""
        return [
            *_grouped(self.by_number[c.DEBUG_SOURCE], self.by_number[c.DEBUG_SOURCE_CONTINUED]),
            *_grouped(self.by_opcode[c.OP_SOURCE], self.by_opcode[c.OP_SOURCE_CONTINUED]),
        ]

    def text_pieces(self, group: Sequence[int]) -> list[bytes]:
        """The text of one of `source_groups`, as it is stored. Empty when there is no operand."""
        binary, (first, *continuations) = self.binary, group
        position = self.text_position(first)
        if first + position >= binary.end(first):
            return []
        if binary.opcode(first) == c.OP_SOURCE:
            return [binary.string(first, position), *(binary.string(s, 1) for s in continuations)]
        return [
            self.string(binary.words[first + position], first),
            *(self.string(self.operands(start, 1)[0], start) for start in continuations),
        ]

    def bad_reference(self, user: int, target: int, expected: str) -> InputError:
        definition = self.binary.definitions.get(target)
        if definition is None:
            problem = f"dangling id: %{target} should be {expected}, and is not defined"
        else:
            found = grammar.opcode_name(self.binary.opcode(definition))
            problem = f"%{target} should be {expected}, and is the {found} at {4 * definition:#x}"
        return self.binary.error(user, problem)


def _grouped(heads: list[int], continuations: list[int]) -> list[list[int]]:
    groups: list[list[int]] = []
    is_head = set(heads)
    for start in sorted(heads + continuations):
        if start in is_head:
            groups.append([start])
        elif groups:
            groups[-1].append(start)
    return groups
