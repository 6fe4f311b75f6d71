"""Definitions, entry points, units and build identifiers that contradict the module."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded
from cubectl.spirv.findings import Fault
from cubectl.spirv.model import Body, Module

_BUILD_ID = re.compile(rb"[0-9a-f]{32,}")


def check_definitions(module: Module) -> Iterator[Fault]:
    index = module.index
    bodies = {body.id: body for body in module.bodies}
    defined_records: set[int] = set()
    defined_bodies: set[int] = set()
    for start in index.by_number[c.DEBUG_FUNCTION_DEFINITION]:
        record, body_id = index.operands(start, 2)[:2]
        name = module.scopes.functions[record].name
        if body_id in defined_bodies:
            yield Fault("duplicate-definition", start, f"%{body_id} has a second definition")
        elif record in defined_records:
            yield Fault("duplicate-definition", start, f"{name} is defined a second time")
        if body_id not in bodies or start not in _entry_block(module, bodies[body_id]):
            message = f"the definition of {name} is not in the entry block of %{body_id}"
            yield Fault("misplaced-definition", start, message)
        defined_records.add(record)
        defined_bodies.add(body_id)

    for body in module.bodies if index.used_debug_sets & index.shader_sets else ():
        frames = set(module.frames[body.eligible.start : body.eligible.stop])
        if body.function.is_inferred and any(frame.has_scope for frame in frames):
            message = f"{body.function.name} has scopes and no DebugFunctionDefinition"
            yield Fault("missing-definition", body.start, message)


def _entry_block(module: Module, body: Body) -> range:
    binary = module.binary
    starts = binary.starts
    starts = starts[bisect_left(starts, body.start) : bisect_left(starts, body.end) + 1]
    is_end = (s for s in starts if binary.opcode(s) in c.TERMINATORS or s == body.end)
    return range(body.start, next(is_end))


def check_records(module: Module) -> Iterator[Fault]:
    index, binary = module.index, module.binary
    entry_ids = {entry.id for entry in module.entry_points}
    entries = [body.function for body in module.bodies if body.id in entry_ids]
    entry_records = {function.id for function in entries}
    is_complete = not any(function.is_inferred for function in entries)
    defined = {body.function.id for body in module.bodies}
    for start in index.by_number[c.DEBUG_ENTRY_POINT]:
        record, unit = index.operands(start, 2)[:2]
        function = module.scopes.functions.get(record)
        if function is None or index.number_of(unit) != c.DEBUG_COMPILATION_UNIT:
            message = "DebugEntryPoint does not name a DebugFunction and a compilation unit"
            yield Fault("wrong-entry-point", start, message)
        elif record not in entry_records and (is_complete or record in defined):
            message = f"DebugEntryPoint names {function.name}, which defines no entry point"
            yield Fault("wrong-entry-point", start, message)

    for start in index.by_number[c.DEBUG_INLINED_AT] if module.scopes.has_swapped_calls else ():
        message = "DebugInlinedAt has its line and scope swapped; `cubectl spirv emit` repairs it"
        yield Fault("swapped-call", start, message)

    languages = {s: binary.instruction(s, 3)[1] for s in index.by_opcode[c.OP_SOURCE]}
    for start in index.by_number[c.DEBUG_COMPILATION_UNIT]:
        for operand in index.operands(start, 0)[3:4]:
            languages[start] = index.value(operand, start)
    for start, language in languages.items():
        if language >= len(c.LANGUAGES):
            yield Fault("unknown-language", start, f"{language} is not a known source language")

    for start in index.by_number[c.DEBUG_BUILD_IDENTIFIER]:
        identifier = index.string(index.operands(start, 1)[0], start)
        if not _BUILD_ID.fullmatch(identifier):
            message = (
                f"build identifier {decoded(identifier[:80])!r} is not 32+ lower-case hex digits"
            )
            yield Fault("bad-build-id", start, message)

    extensions = {decoded(binary.string(start, 1)) for start in index.by_opcode[c.OP_EXTENSION]}
    if binary.version < c.VERSION_1_6 and c.NON_SEMANTIC_EXTENSION not in extensions:
        for start in index.by_opcode[c.OP_EXT_INST_IMPORT]:
            name = index.sets[binary.words[start + 1]]
            if name.startswith(c.NON_SEMANTIC_PREFIX):
                yield Fault("missing-extension", start, f"{name} needs {c.NON_SEMANTIC_EXTENSION}")
