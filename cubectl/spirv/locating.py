"""From an id or a byte offset to the inline stack, as `addr2line -i` does."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

from cubectl.errors import InputError
from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.disassembly import disassemble
from cubectl.spirv.model import Frame, Module

_OFFSET = re.compile(r"0[xX]([0-9a-fA-F]{1,16})|([0-9]{1,20})")


@dataclass(frozen=True)
class StackFrame:
    function: str
    path: str | None
    line: int | None
    column: int | None
    """None for a caller, since SPIR-V does not record it. 0 is the left edge."""


@dataclass(frozen=True)
class Location:
    target: str
    offset: int
    id: int | None
    instruction: str
    frames: tuple[StackFrame, ...]
    """Innermost first."""
    reason: str | None
    """Why there are no frames."""
    source_lines: tuple[str | None, ...] = ()
    """The text of each frame's line, where the caller has looked it up."""


def locate(module: Module, target: str) -> Location:
    """`target` is `%42`, `%name`, or a byte offset such as `0x1a4`."""
    start = _find_id(module, target) if target.startswith("%") else _find_offset(module, target)
    frame, reason = _frame_at(module, start)
    stack = frame.stack() if frame else ()
    frames = tuple(StackFrame(f.function.name, f.path, f.line, f.column) for f in stack)
    result = module.binary.result_id(start)
    return Location(target, 4 * start, result, disassemble(module, start), frames, reason)


def _frame_at(module: Module, start: int) -> tuple[Frame | None, str | None]:
    number = bisect_left(module.eligible, start)
    if start in module.eligible[number : number + 1]:
        frame = module.frames[number]
        if frame.is_located:
            return frame, None
        return None, f"no line or scope covers it, in {frame.function.name}"
    opcode = module.binary.opcode(start)
    if opcode == c.OP_FUNCTION:
        function = module.body_at(start).function
        if function.path is None:
            return None, "the debug info does not say where this function is"
        return Frame(function, function.path, function.line, function.column), None
    if module.index.is_debug(start):
        return None, "it is debug info itself"
    return None, f"{grammar.opcode_name(opcode)} has no location; only code in blocks can"


def _find_id(module: Module, target: str) -> int:
    name, index, definitions = target[1:], module.index, module.binary.definitions
    if name.isascii() and name.isdigit() and len(name) < 11:
        ids = [int(name)]
    else:
        # spirv-dis shows the name `v(4)` as %v_4_.
        names = {named: index.name(named) or "" for named in index.names}
        ids = [i for i, text in names.items() if name in (text, re.sub(r"\W", "_", text))]
    ids = [found for found in ids if found in definitions]
    if not ids:
        raise InputError(f"no id {target}", path=module.name, fix="see spirv-dis --raw-id")
    if len(ids) > 1:
        fix = "choose one: " + " ".join(f"%{found}" for found in ids[:20])
        raise InputError(f"{len(ids)} ids are named {name}", path=module.name, fix=fix)
    return definitions[ids[0]]


def _find_offset(module: Module, target: str) -> int:
    match = _OFFSET.fullmatch(target)
    if not match:
        raise InputError(f"{target!r} is not an id or an offset", fix="write %42, 0x1a4 or 420")
    offset, binary = int(match[1], 16) if match[1] else int(match[2]), module.binary
    if not 4 * c.HEADER_WORDS <= offset < len(binary.data):
        problem = f"no instruction at offset {target}: they lie from 0x14 to {len(binary.data):#x}"
        raise InputError(problem, path=module.name, fix="give bytes, or write an id as %42")
    return binary.starts[bisect_right(binary.starts, offset // 4) - 1]


def is_target(text: str) -> bool:
    return text.startswith("%") or _OFFSET.fullmatch(text) is not None
