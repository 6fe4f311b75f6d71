"""Reads any producer's module into the model."""

from collections.abc import Iterable
from pathlib import Path

from cubectl.files import input_name, read_bytes
from cubectl.spirv import constants as c
from cubectl.spirv.binary import MAX_MODULE_BYTES, Binary, decoded, read_binary
from cubectl.spirv.index import Index
from cubectl.spirv.model import Body, EntryPoint, Function, Module, Source
from cubectl.spirv.scopes import Scopes
from cubectl.spirv.walk import Walk

# The LLVM translator stores a file's checksum where its text would be.
_CHECKSUM_PREFIX = b"//__CSK_"


def read_module(path: Path) -> Module:
    """Read a `.spv` file, or stdin for `-`."""
    return parse_module(read_module_bytes(path), input_name(path))


def read_module_bytes(path: Path) -> bytes:
    return read_bytes(path, limit=MAX_MODULE_BYTES, kind="a SPIR-V module")


def read_sources(path: Path) -> tuple[Source, ...]:
    """The path, MD5 and text of each source file of a module."""
    return read_module(path).sources


def parse_module(data: bytes, name: str = "<module>") -> Module:
    """Read a module in either byte order. Errors call it `name`."""
    index = index_module(data, name)
    scopes = Scopes(index)
    entry_points = tuple(_entry_point(index.binary, s) for s in index.by_opcode[c.OP_ENTRY_POINT])
    names = {entry.id: entry.name for entry in reversed(entry_points)}
    walk = Walk(index, scopes, _defined_functions(index, scopes), names)
    _check_function_references(index, {body.id for body in walk.bodies})

    formats = [index.sets[set_id] for set_id in sorted(index.used_debug_sets)]
    formats += ["OpLine"] if walk.line_files else []
    declared = scopes.functions.values()
    printf_formats = (index.string(index.operands(s, 1)[0], s) for s in index.printf_calls)
    paths = [*walk.line_files.values(), *(f.path for f in declared if f.path is not None)]
    return Module(
        binary=index.binary,
        index=index,
        scopes=scopes,
        entry_points=entry_points,
        generator=_generator(index.binary.words[2]),
        producer=_producer(index),
        language=_language(index),
        formats=tuple(dict.fromkeys(formats)),
        sources=_sources(index, paths),
        functions=(*declared, *(b.function for b in walk.bodies if _is_undeclared(b, walk))),
        printf_formats=tuple(dict.fromkeys(map(decoded, printf_formats))),
        bodies=tuple(walk.bodies),
        eligible=walk.eligible,
        frames=walk.frames,
    )


def index_module(data: bytes, name: str) -> Index:
    """Read a module without following its debug records, which may then be broken."""
    binary = read_binary(data, name)
    index = Index(binary)
    memory_models = index.by_opcode[c.OP_MEMORY_MODEL]
    if not memory_models or memory_models[0] == binary.starts[-1]:
        raise binary.error(len(binary.words), "truncated: no OpMemoryModel, or nothing after it")
    return index


def _is_undeclared(body: Body, walk: Walk) -> bool:
    """Whether a body is known by no DebugFunction: neither a definition nor a scope."""
    frames = walk.frames[body.eligible.start : body.eligible.stop]
    return body.function.is_inferred and not any(frame.has_scope for frame in set(frames))


def _entry_point(binary: Binary, start: int) -> EntryPoint:
    name = decoded(binary.string(start, 3))
    model, function = binary.words[start + 1 : start + 3]
    return EntryPoint(name, c.EXECUTION_MODELS.get(model, f"model {model}"), function)


def _defined_functions(index: Index, scopes: Scopes) -> dict[int, Function]:
    defined: dict[int, Function] = {}
    for start in index.by_number[c.DEBUG_FUNCTION_DEFINITION]:
        record, body = index.operands(start, 2)[:2]
        if record not in scopes.functions:
            raise index.bad_reference(start, record, "a DebugFunction")
        defined.setdefault(body, scopes.functions[record])
    for record, function in scopes.functions.items():
        start = index.records[record]
        operands = index.operands(start, 0)
        # The older sets name the OpFunction in the tenth operand instead.
        if not index.is_shader_record(start) and len(operands) > 9:
            defined.setdefault(operands[9], function)
    return defined


def _check_function_references(index: Index, bodies: set[int]) -> None:
    """A file that was cut between two functions is otherwise well formed."""
    for opcode, position in ((c.OP_ENTRY_POINT, 2), (c.OP_FUNCTION_CALL, 3)):
        for start in index.by_opcode[opcode]:
            target = index.binary.instruction(start, position + 1)[position]
            if target not in bodies:
                raise index.bad_reference(start, target, "a function")


def _sources(index: Index, other_paths: Iterable[str]) -> tuple[Source, ...]:
    binary = index.binary
    texts: dict[str, dict[bytes, None]] = {}
    for group in index.source_groups():
        start = group[0]
        if binary.opcode(start) != c.OP_SOURCE:
            file = index.operands(start, 1)[0]
        elif binary.end(start) > start + 3:
            file = binary.words[start + 3]
        else:
            continue
        versions = texts.setdefault(decoded(index.string(file, start)), {})
        text = b"".join(index.text_pieces(group))
        if text and not text.startswith(_CHECKSUM_PREFIX):
            versions[text] = None
    for path in other_paths:
        texts.setdefault(path, {})
    return tuple(Source(path, text) for path, found in texts.items() for text in found or [None])


def _generator(word: int) -> str:
    tool = word >> 16
    return c.GENERATORS.get(tool, f"generator {word:#010x}")


def _producer(index: Index) -> str | None:
    for start in index.by_number[c.DEBUG_ENTRY_POINT]:
        return decoded(index.string(index.operands(start, 3)[2], start)) or None
    return None


def _language(index: Index) -> int | None:
    for start in index.by_number[c.DEBUG_COMPILATION_UNIT]:
        operands = index.operands(start, 0)
        if len(operands) > 3:
            return index.value(operands[3], start)
    for start in index.by_opcode[c.OP_SOURCE]:
        return index.binary.instruction(start, 3)[1]
    return None
