"""Replays scopes and lines through each block, to give every eligible instruction its frame."""

from array import array
from collections.abc import Mapping
from dataclasses import replace

from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded
from cubectl.spirv.index import NUMBER, OPERANDS, SET, Index
from cubectl.spirv.model import Body, Frame, Function
from cubectl.spirv.scopes import Scopes

# Path, line and column.
_Place = tuple[str | None, int, int]
# The ids of a scope and of its inlined-at, or 0.
_ScopeIds = tuple[int, int]

_PLAIN, _EXTENDED, _TERMINATOR, _LEADER, _STRUCTURE = range(5)
_ROLES = bytearray(1 << 16)
for _role, _opcodes in (
    (_EXTENDED, c.EXTENDED),
    (_TERMINATOR, c.TERMINATORS),
    (_LEADER, c.BLOCK_LEADERS),
    (_STRUCTURE, (c.OP_LINE, c.OP_NO_LINE, c.OP_LABEL, c.OP_FUNCTION, c.OP_FUNCTION_END)),
):
    for _opcode in _opcodes:
        _ROLES[_opcode] = _role


class Walk:
    """`defined` and `names` are by OpFunction: what it defines, and what to call it otherwise."""

    def __init__(
        self,
        index: Index,
        scopes: Scopes,
        defined: Mapping[int, Function],
        names: Mapping[int, str],
    ) -> None:
        self._index, self._scopes, self._defined, self._names = index, scopes, defined, names
        self.eligible = array("I")
        self.frames: list[Frame] = []
        self.bodies: list[Body] = []
        self.line_files: dict[int, str] = {}
        """The strings that OpLine names."""
        self._paths: dict[int, str | None] = {}
        self._run()

    def _run(self) -> None:
        binary, debug_sets, roles = self._index.binary, self._index.debug_sets, _ROLES
        words, add_instruction, add_frame = binary.words, self.eligible.append, self.frames.append
        debug_places: dict[tuple[int, int, int], _Place] = {}
        known_frames: dict[tuple[_ScopeIds | None, _Place | None], Frame] = {}
        scope: _ScopeIds | None = None
        debug_line: _Place | None = None
        core_line: _Place | None = None
        frame: Frame | None = None
        inferred: Function | None = None
        in_block, body_start, first_eligible, line_end = False, 0, 0, 0

        for start in binary.starts:
            first = words[start]
            role = roles[first & 0xFFFF]
            if role:
                if role == _EXTENDED and words[start + SET] in debug_sets:
                    number = words[start + NUMBER]
                    if number == c.DEBUG_LINE:
                        if first >> 16 < OPERANDS + 5:
                            raise binary.too_short(start, OPERANDS + 5)
                        key = words[start + 5], words[start + 6], words[start + 8]
                        debug_line = debug_places.get(key)
                        if debug_line is None:
                            debug_line = debug_places[key] = self._debug_place(key, start)
                    elif number == c.DEBUG_SCOPE:
                        scope = self._scope_ids(start)
                    elif number == c.DEBUG_NO_LINE:
                        debug_line = None
                    elif number == c.DEBUG_NO_SCOPE:
                        scope = None
                    frame = None
                    continue
                if role == _LEADER:
                    continue
                if role == _STRUCTURE:
                    opcode, frame = first & 0xFFFF, None
                    if opcode == c.OP_LINE:
                        core_line, line_end = self._core_place(start), start + (first >> 16)
                    elif opcode == c.OP_NO_LINE:
                        core_line = None
                    elif opcode == c.OP_LABEL:
                        if inferred is None:
                            raise binary.error(start, "OpLabel outside a function")
                        # The last block is still open when its terminator is an unknown one.
                        core_line = None if in_block else core_line
                        in_block, scope, debug_line = True, None, None
                    elif opcode == c.OP_FUNCTION:
                        if inferred:
                            raise binary.error(start, "OpFunction inside another function")
                        inferred = self._inferred(start, core_line if line_end == start else None)
                        body_start, first_eligible, known_frames = start, len(self.frames), {}
                    else:
                        if inferred is None:
                            raise binary.error(start, "OpFunctionEnd outside a function")
                        function = self._defined.get(inferred.id, inferred)
                        span = range(first_eligible, len(self.frames))
                        self.bodies.append(Body(inferred.id, body_start, start, function, span))
                        in_block, inferred, core_line = False, None, None
                    continue
            if in_block:
                if frame is None:
                    state = scope, debug_line or core_line
                    frame = known_frames.get(state)
                    if frame is None:
                        assert inferred
                        frame = known_frames[state] = self._frame(*state, inferred)
                add_instruction(start)
                add_frame(frame)
                if role == _TERMINATOR:
                    in_block, core_line = False, None
        if inferred:
            raise binary.error(body_start, f"truncated: function %{inferred.id} has no end")

    def _scope_ids(self, start: int) -> _ScopeIds:
        binary = self._index.binary
        count = (binary.words[start] >> 16) - OPERANDS
        if count < 1:
            raise binary.too_short(start, OPERANDS + 1)
        scope_id = binary.words[start + OPERANDS]
        caller_id = binary.words[start + OPERANDS + 1] if count > 1 else 0
        # Resolved now, so that an error has the offset of this instruction.
        self._scopes.scope(scope_id, start)
        if count > 1:
            self._scopes.caller(caller_id, start)
        return scope_id, caller_id

    def _debug_place(self, operands: tuple[int, int, int], start: int) -> _Place:
        index, (source, line, column) = self._index, operands
        if source not in self._paths:
            self._paths[source] = index.path(source, start)
        return self._paths[source], index.value(line, start), index.value(column, start)

    def _core_place(self, start: int) -> _Place:
        _, file, line, column = self._index.binary.instruction(start, 4)[:4]
        if file not in self.line_files:
            self.line_files[file] = decoded(self._index.string(file, start))
        return self.line_files[file], line, column

    def _inferred(self, start: int, place: _Place | None) -> Function:
        body_id = self._index.binary.instruction(start, 5)[2]
        if body_id in self._defined:
            return replace(self._defined[body_id], id=body_id, is_inferred=True)
        name = self._index.name(body_id) or self._names.get(body_id) or f"%{body_id}"
        path, line, column = place or (None, 0, 0)
        return Function(name, path, line or None, column or None, body_id, is_inferred=True)

    def _frame(self, scope: _ScopeIds | None, place: _Place | None, inferred: Function) -> Frame:
        function, path, caller = None, None, None
        if scope:
            function, path = self._scopes.scope(scope[0], 0)
            caller = self._scopes.caller(scope[1], 0) if scope[1] else None
        if place and place[1]:
            return Frame(function or inferred, *place, caller)
        return Frame(function or inferred, path, None, None, caller)
