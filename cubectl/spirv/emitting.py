"""Writes a debug map into a module."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from cubectl import __version__
from cubectl.spirv import constants as c
from cubectl.spirv.additions import Additions
from cubectl.spirv.code import Code
from cubectl.spirv.debug_map import DebugMap, MapPrintf
from cubectl.spirv.dumping import implied_map, surviving_names
from cubectl.spirv.fit import Fitted, fit
from cubectl.spirv.model import Module
from cubectl.spirv.printf import place_calls
from cubectl.spirv.reader import parse_module
from cubectl.spirv.stripping import strip
from cubectl.spirv.styles import NonSemanticStyle, OpLineStyle
from cubectl.spirv.writer import encode
from cubectl.units import counted

Style = Literal["non-semantic", "op-line"]

# DebugGlobalVariable and DebugLocalVariable.
_VARIABLE_RECORDS = (18, 26)
_BLOCK_HEADS = c.BLOCK_LEADERS | {c.OP_LABEL}


@dataclass(frozen=True)
class Emitted:
    data: bytes = field(repr=False)
    notes: tuple[str, ...]
    """What was left out or changed."""


def emit(
    module: Module,
    debug_map: DebugMap | None = None,
    *,
    style: Style = "non-semantic",
    with_text: bool = True,
    files: Mapping[str, bytes] | None = None,
) -> Emitted:
    """Replace the module's debug info with that of the map, or with a completed form of its own.

    `files` has the text, by path, for sources that the map has none for.
    """
    debug_map = implied_map(module) if debug_map is None else debug_map
    stripped_bytes = strip(module)
    stripped = parse_module(stripped_bytes, module.name)
    code = Code(stripped)
    fitted = fit(debug_map, code, (files or {}) if with_text else None)
    calls = place_calls(debug_map.printf, code)

    additions = Additions(stripped)
    language = debug_map.language
    language = language if isinstance(language, int) else c.LANGUAGES.index(language)
    names, member_names = surviving_names(module, stripped_bytes)
    writer: OpLineStyle | NonSemanticStyle
    if style == "op-line":
        writer = OpLineStyle(additions, fitted, language)
        names = {body: function.name for body, function in fitted.definitions.items()} | names
    else:
        writer = NonSemanticStyle(additions, fitted, language)
        producer = debug_map.producer or f"cubectl v{__version__}"
        writer.add_entry_points(stripped.entry_points, producer)
    _add_locations(code, fitted, calls, writer, additions)

    for target, name in sorted((names | debug_map.names).items()):
        additions.names += encode(c.OP_NAME, target, string=name.encode())
    for target, members in sorted((member_names | debug_map.member_names).items()):
        for member, name in sorted(members.items()):
            additions.names += encode(c.OP_MEMBER_NAME, target, member, string=name.encode())
    return Emitted(additions.to_bytes(), (*fitted.notes, *_losses(module)))


def _add_locations(
    code: Code,
    fitted: Fitted,
    calls: Mapping[int, list[MapPrintf]],
    writer: OpLineStyle | NonSemanticStyle,
    additions: Additions,
) -> None:
    module, insert = code.module, additions.rewrite.insert
    positions = {start: position for position, start in enumerate(code.starts)}
    for body in module.bodies:
        insert(body.start, writer.before_function(body.id))
        current = None
        for number in body.eligible:
            start = module.eligible[number]
            position, added = positions[start], b""
            if number == body.eligible.start:
                added += writer.start_of_function(body.id)
            elif code.opcode(position - 1) in _BLOCK_HEADS:
                writer.end_block()
                current = None
            for call in calls.get(position, ()):
                added += writer.locate(fitted.stacks[position - 1] or fitted.stacks[position])
                operands = additions.string(call.format.encode()), *call.arguments
                added += additions.extended(c.PRINTF_SET, c.DEBUG_PRINTF, *operands)
                current = None
            if fitted.stacks[position] is not current:
                current = fitted.stacks[position]
                added += writer.locate(current)
            if added:
                insert(start, added)


def _losses(module: Module) -> list[str]:
    variables = sum(len(module.index.by_number[number]) for number in _VARIABLE_RECORDS)
    if not variables:
        return []
    return [
        f"the records of {counted(variables, 'variable')} are dropped: a map has only locations"
    ]
