"""Rewrites path prefixes wherever a module holds a path."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from cubectl.spirv import constants as c
from cubectl.spirv.binary import Binary
from cubectl.spirv.index import NUMBER, OPERANDS, RESULT, SET, Index
from cubectl.spirv.model import Module
from cubectl.spirv.stripping import remove_strings
from cubectl.spirv.text import LINE_DIRECTIVE, split_text
from cubectl.spirv.usage import unused_ids
from cubectl.spirv.writer import MAX_STRING_BYTES, Rewrite, encode, encode_source

_SEPARATORS = b"/\\"
# A word of a command line, perhaps joined to its option as in -I/usr/include.
ARGUMENT = re.compile(rb"""(-[A-Za-z](?=/))?([^\s"'=,;]+)""")
# The operand of each record of the oldest set that is a file's string.
_OLDEST_SET_FILES = {1: 0, 7: 2, 9: 2, 10: 2, 11: 2, 18: 2, 19: 2, 20: 2, 21: 0, 22: 0, 26: 2}

_Change = Callable[[bytes], bytes]


@dataclass(frozen=True)
class PrefixRule:
    old: str
    new: str

    @classmethod
    def parse(cls, text: str) -> "PrefixRule":
        """`OLD=NEW`, cut at the last `=` as rustc does. Raises ValueError."""
        old, _, new = text.rpartition("=")
        if not old or "\0" in text:
            raise ValueError("expected OLD=NEW, such as /home/ci/work=.")
        return cls(old, new)


class _Rules:
    def __init__(self, rules: Sequence[PrefixRule]) -> None:
        self._pairs = [(_raw(rule.old).rstrip(_SEPARATORS), _raw(rule.new)) for rule in rules][::-1]

    def path(self, path: bytes) -> bytes:
        for old, new in self._pairs:
            rest = path[len(old) :]
            if path and path.startswith(old) and rest[:1] in _SEPARATORS:
                if not rest:
                    return new
                return new.rstrip(_SEPARATORS) + rest if new else rest.lstrip(_SEPARATORS)
        return path

    def command_line(self, text: bytes) -> bytes:
        def words(part: bytes) -> bytes:
            return ARGUMENT.sub(lambda word: (word[1] or b"") + self.path(word[2]), part)

        # Every other part is quoted, and may be one path with spaces in it.
        return b'"'.join(
            self.path(part) if number % 2 and self.path(part) != part else words(part)
            for number, part in enumerate(text.split(b'"'))
        )

    def source_text(self, text: bytes) -> bytes:
        def directive(match: re.Match[bytes]) -> bytes:
            if match[2] is None:
                return match[0]
            return match[0][: match.start(2) - match.start()] + self.path(match[2]) + b'"'

        return LINE_DIRECTIVE.sub(directive, text)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def remap(module: Module, rules: Sequence[PrefixRule]) -> bytes:
    """A prefix matches whole components of a path, and the last rule that matches wins."""
    return _Remapper(module.index, _Rules(rules)).run()


class _Remapper:
    def __init__(self, index: Index, rules: _Rules) -> None:
        self._index, self._binary, self._rules = index, index.binary, rules
        self._rewrite = Rewrite(index.binary, index.binary.bound)
        self._words = index.binary.words[:]

    def run(self) -> bytes:
        index, binary, rewrite = self._index, self._binary, self._rewrite
        uses = [use for use in self._uses() if self._words[use[0] + use[1]] in index.strings]
        for start in self._repoint(uses):
            rewrite.replaced[start] = self._encoded(start, binary.end(start) - start)
        for group in index.source_groups():
            self._remap_text(group)
        for start in index.by_opcode[c.OP_MODULE_PROCESSED]:
            text = binary.string(start, 1)
            if (changed := self._rules.command_line(text)) != text:
                rewrite.replaced[start] = encode(c.OP_MODULE_PROCESSED, string=changed)
        return rewrite.to_bytes()

    def _uses(self) -> Iterator[tuple[int, int, _Change]]:
        """Each operand that is a path or a command line: its instruction, position and remedy."""
        index, binary, path = self._index, self._binary, self._rules.path
        found: list[tuple[int, int, _Change]]
        found = [(s, 1, path) for s in binary.starts if binary.opcode(s) == c.OP_LINE]
        found += [(start, 3, path) for start in index.by_opcode[c.OP_SOURCE]]
        for start in index.records.values():
            number = binary.words[start + NUMBER]
            if number in (c.DEBUG_SOURCE, c.DEBUG_STORAGE_PATH):
                found.append((start, OPERANDS, path))
            elif number == c.DEBUG_ENTRY_POINT:
                found.append((start, OPERANDS + 3, self._rules.command_line))
            elif number in _OLDEST_SET_FILES and not index.is_shader_record(start):
                found.append((start, OPERANDS + _OLDEST_SET_FILES[number], path))
        return (use for use in found if use[0] + use[1] < binary.end(use[0]))

    def _repoint(self, uses: list[tuple[int, int, _Change]]) -> set[int]:
        """Edit strings in place, but give a path its own when the string also serves otherwise."""
        index, binary = self._index, self._binary
        free = self._unused_without([start + position for start, position, _ in uses])
        ids: dict[tuple[int, bytes], int] = {}
        repointed = set()
        for start, position, change in uses:
            old_id = binary.words[start + position]
            old = index.string(old_id, start)
            key = old_id, change(old)
            if key not in ids:
                ids[key] = self._string_for(old_id, key[1], is_free=old_id in free)
                free.discard(old_id)
            if ids[key] != old_id:
                self._words[start + position] = ids[key]
                repointed.add(start)
        # Nothing refers to these, yet they still give a path away.
        for orphan in free:
            self._string_for(orphan, self._rules.path(index.string(orphan, 0)), is_free=True)
        return repointed

    def _unused_without(self, operand_words: list[int]) -> set[int]:
        words = self._binary.words[:]
        for word in operand_words:
            words[word] = 0
        blanked: Binary = replace(self._binary, words=words)
        return unused_ids(blanked, self._index.strings, blanked.starts)

    def _string_for(self, old_id: int, text: bytes, *, is_free: bool) -> int:
        start = self._index.strings[old_id]
        if is_free:
            self._rewrite.replaced[start] = encode(c.OP_STRING, old_id, string=text)
            return old_id
        if start not in self._rewrite.replaced and text == self._binary.string(start, 2):
            return old_id
        return self._new_string(text, before=start)

    def _new_string(self, text: bytes, before: int) -> int:
        new_id = self._rewrite.new_id()
        self._rewrite.insert(before, encode(c.OP_STRING, new_id, string=text))
        return new_id

    def _remap_text(self, group: list[int]) -> None:
        index, rewrite, (start, *continuations) = self._index, self._rewrite, group
        old = b"".join(index.text_pieces(group))
        text = self._rules.source_text(old)
        if text == old:
            return
        rewrite.replaced |= dict.fromkeys(continuations, b"")
        if self._binary.opcode(start) == c.OP_SOURCE:
            language, version, file = self._words[start + 1 : start + 4]
            rewrite.replaced[start] = encode_source(language, version, file, text)
            return
        position = index.text_position(start)
        operands = [start + position, *(other + OPERANDS for other in continuations)]
        stale = {self._binary.words[word] for word in operands} & self._unused_without(
            [
                s + index.text_position(s)
                for s, *_ in index.source_groups()
                if self._has_text(s, old)
            ]
            + operands
        )
        remove_strings(index, rewrite, stale | {self._words[s + RESULT] for s in continuations})
        place = index.by_opcode[c.OP_STRING][0]
        first, *others = (self._new_string(p, place) for p in split_text(text, MAX_STRING_BYTES))
        self._words[start + position] = first
        void, debug_set = self._words[start + 1], self._words[start + SET]
        rewrite.replaced[start] = self._encoded(start, position + 1) + b"".join(
            encode(c.OP_EXT_INST, void, rewrite.new_id(), debug_set, c.DEBUG_SOURCE_CONTINUED, text)
            for text in others
        )

    def _has_text(self, start: int, text: bytes) -> bool:
        """Whether this is a DebugSource with `text`, whose string is therefore replaced too."""
        is_record = self._binary.opcode(start) != c.OP_SOURCE
        return is_record and self._index.text_pieces([start]) == [text]

    def _encoded(self, start: int, count: int) -> bytes:
        return encode(self._binary.opcode(start), *self._words[start + 1 : start + count])
