"""Debug instructions that stand where they may not, and lines that the text does not have."""

from collections.abc import Iterator

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.findings import Fault
from cubectl.spirv.index import LOCATION_MARKERS, NUMBER, OPERANDS, SET
from cubectl.spirv.model import Module
from cubectl.spirv.text import Extent, has_line_directives, without_preamble

_LOCAL = {
    c.DEBUG_SCOPE: "DebugScope",
    c.DEBUG_NO_SCOPE: "DebugNoScope",
    c.DEBUG_LINE: "DebugLine",
    c.DEBUG_NO_LINE: "DebugNoLine",
    c.DEBUG_DECLARE: "DebugDeclare",
    c.DEBUG_VALUE: "DebugValue",
    c.DEBUG_FUNCTION_DEFINITION: "DebugFunctionDefinition",
}
# spirv-opt and DXC put these after a function's last terminator, where they mean nothing.
_ENDINGS = LOCATION_MARKERS - {c.DEBUG_SCOPE, c.DEBUG_LINE}


def check_placement(module: Module) -> Iterator[Fault]:
    index, words = module.index, module.binary.words
    in_function = in_block = after_merge = False
    # The first debug instruction since the last ordinary one, which a phi would make misplaced.
    leading: tuple[int, str] | None = None
    for start in module.binary.starts:
        opcode = words[start] & 0xFFFF
        if opcode in c.EXTENDED and words[start + SET] in index.debug_sets:
            number = words[start + NUMBER]
            name = _LOCAL.get(number)
            is_strict = words[start + SET] in index.shader_sets
            if name is None:
                # Later versions may add local instructions.
                if in_function and is_strict and c.DEBUG_INFO_NONE < number <= c.DEBUG_ENTRY_POINT:
                    yield Fault("misplaced", start, "a global debug record is inside a function")
            elif after_merge:
                yield Fault("misplaced", start, f"{name} is between a merge and its branch")
            elif in_block:
                leading = leading or ((start, name) if is_strict else None)
            elif not in_function or (is_strict and number not in _ENDINGS):
                yield Fault("outside-block", start, f"{name} is outside a block")
        elif opcode in (c.OP_LINE, c.OP_NO_LINE):
            if after_merge:
                name = grammar.opcode_name(opcode)
                yield Fault("misplaced", start, f"{name} is between a merge and its branch")
        else:
            if leading and opcode in c.BLOCK_LEADERS:
                message = f"{leading[1]} comes before an {grammar.opcode_name(opcode)}"
                yield Fault("misplaced", leading[0], message)
            leading, after_merge = None, opcode in c.MERGES
            if opcode in (c.OP_FUNCTION, c.OP_FUNCTION_END):
                in_function, in_block = opcode == c.OP_FUNCTION, False
            elif opcode == c.OP_LABEL or opcode in c.TERMINATORS:
                in_block = opcode == c.OP_LABEL


def check_lines(module: Module) -> Iterator[Fault]:
    extents: dict[str | None, Extent] = {}
    for path, source in module.source_at.items():
        text = without_preamble(source.text or b"")
        if text and not has_line_directives(text):
            extents[path] = Extent(text)
    for start, what, file, line, column in _places(module):
        if what == "DebugLine" and not line:
            yield Fault("line-zero", start, "DebugLine has line 0; DebugNoLine says the same")
        if file in extents and (fault := extents[file].fault(line, column)):
            yield Fault("past-text", start, f"{what} in {file}: {fault}")


def _places(module: Module) -> Iterator[tuple[int, str, str | None, int | None, int | None]]:
    index, words = module.index, module.binary.words
    for function in module.scopes.functions.values():
        start = index.records[function.id]
        yield start, f"function {function.name}", function.path, function.line, function.column
    for record, start in index.records.items():
        if words[start + NUMBER] == c.DEBUG_INLINED_AT:
            call = module.scopes.caller(record, start)
            assert call
            yield start, "call", call.path, call.line, None
    for start in module.binary.starts:
        opcode = words[start] & 0xFFFF
        if opcode == c.OP_LINE:
            # Producers count OpLine's column in many ways, and no validator checks it.
            yield start, "OpLine", index.path(words[start + 1], start), words[start + 2], None
        elif (
            opcode in c.EXTENDED
            and words[start + NUMBER] == c.DEBUG_LINE
            and words[start + SET] in index.debug_sets
        ):
            source, line, _, column = words[start + OPERANDS : start + OPERANDS + 4]
            place = index.path(source, start), index.value(line, start), index.value(column, start)
            yield start, "DebugLine", *place
