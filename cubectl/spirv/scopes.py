"""Follows debug records to functions and callers, through forward references and around cycles."""

from cubectl.errors import InputError
from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded
from cubectl.spirv.index import RESULT, Index
from cubectl.spirv.model import MAX_INLINE_DEPTH, Frame, Function

# The operand that holds the enclosing scope.
_PARENT = {c.DEBUG_LEXICAL_BLOCK: 3, c.DEBUG_LEXICAL_BLOCK_DISCRIMINATOR: 2}
# For a call whose scope is a unit or a type.
NO_FUNCTION = Function("<global>", None, None, None, id=0, is_inferred=True)

Scope = tuple[Function | None, str | None]


class InlineCycleError(InputError):
    """Inlined-at records that lead back to themselves."""


class Scopes:
    def __init__(self, index: Index) -> None:
        self._index = index
        words = index.binary.words
        self.functions = {
            words[start + RESULT]: self._function(start)
            for start in index.by_number[c.DEBUG_FUNCTION]
        }
        self._scopes: dict[int, Scope] = {
            record: (function, function.path) for record, function in self.functions.items()
        }
        self._callers: dict[int, tuple[Frame, int]] = {}
        self.has_swapped_calls = self._calls_are_swapped()
        for start in index.by_number[c.DEBUG_INLINED_AT]:
            self.caller(words[start + RESULT], start)

    def _calls_are_swapped(self) -> bool:
        """CubeCL 0.10 writes the caller's id as the line, and the line as the id of the scope.

        A line can equal an id by chance, so all records decide together: each must make sense
        swapped, and one must make none as it stands.
        """
        index, is_needed = self._index, False
        definitions = index.by_number[c.DEBUG_FUNCTION_DEFINITION]
        defined = {index.operands(start, 2)[0] for start in definitions}
        for start in index.by_number[c.DEBUG_INLINED_AT]:
            line, scope, *outer = index.operands(start, 2)
            callers = self.functions.keys() if outer else defined
            if not index.is_shader_record(start) or index.value(line, start) not in callers:
                return False
            is_needed |= scope not in callers and index.number_of(scope) not in _PARENT
        return is_needed

    def _function(self, start: int) -> Function:
        index = self._index
        name, _, source, line, column = index.operands(start, 5)[:5]
        return Function(
            decoded(index.string(name, start)),
            index.path(source, start),
            index.value(line, start) or None,
            index.value(column, start) or None,
            index.binary.words[start + RESULT],
        )

    def scope(self, scope_id: int, user: int) -> Scope:
        """The function that holds a scope, if one does, and the scope's own file."""
        if scope_id in self._scopes:
            return self._scopes[scope_id]
        index, current = self._index, scope_id
        blocks: dict[int, str | None] = {}
        while current not in self._scopes:
            number = index.number_of(current)
            if number is None:
                raise index.bad_reference(user, current, "a scope")
            if number not in _PARENT:
                self._scopes[current] = None, None
                break
            user = index.records[current]
            if current in blocks:
                raise index.binary.error(user, f"cycle: lexical block %{current} encloses itself")
            operands = index.operands(user, _PARENT[number] + 1)
            blocks[current] = index.path(operands[0], user)
            current = operands[_PARENT[number]]
        function = self._scopes[current][0]
        self._scopes.update({block: (function, path) for block, path in blocks.items()})
        return self._scopes[scope_id]

    def caller(self, record_id: int, user: int) -> Frame | None:
        """The frame that a DebugInlinedAt stands for."""
        index, known = self._index, self._callers
        if record_id in known:
            return known[record_id][0]
        pending: dict[int, int] = {}
        current: int | None = record_id
        while current is not None and current not in known:
            number = index.number_of(current)
            if number == c.DEBUG_INFO_NONE:
                break
            if number != c.DEBUG_INLINED_AT:
                raise index.bad_reference(user, current, "a DebugInlinedAt")
            if current in pending:
                raise InlineCycleError(
                    f"inline cycle: DebugInlinedAt %{current} is among its own callers",
                    path=index.binary.name,
                    offset=4 * pending[current],
                    fix="compile it again, or drop the debug info: cubectl spirv strip --force",
                )
            user = pending[current] = index.records[current]
            operands = index.operands(user, 2)
            current = operands[2] if len(operands) > 2 else None

        frame, depth = known.get(current or 0, (None, 0))
        for pending_id, start in reversed(pending.items()):
            depth += 1
            if depth >= MAX_INLINE_DEPTH:
                problem = f"inline stack deeper than {MAX_INLINE_DEPTH:,} frames, the limit"
                raise index.binary.error(start, problem, "inline less, or strip the debug info")
            line, scope_id = index.operands(start, 2)[:2]
            line = index.value(line, start)
            if self.has_swapped_calls:
                line, scope_id = scope_id, line
            function, path = self.scope(scope_id, start)
            frame = Frame(function or NO_FUNCTION, path, line or None, None, frame)
            known[pending_id] = frame, depth
        return frame
