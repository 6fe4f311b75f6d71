"""Places the printf calls of a debug map, and checks that their arguments are in reach."""

from collections.abc import Iterator, Sequence

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.code import Code, Location
from cubectl.spirv.debug_map import MapError, MapPrintf
from cubectl.units import counted

_PRINTABLE = frozenset(
    {c.OP_TYPE_BOOL, c.OP_TYPE_INT, c.OP_TYPE_FLOAT, c.OP_TYPE_VECTOR, c.OP_TYPE_POINTER}
)
_PHYSICAL_STORAGE_BUFFER = 5349


def place_calls(calls: Sequence[MapPrintf], code: Code) -> dict[int, list[MapPrintf]]:
    """The calls by the position of the instruction that they go before."""
    placed: dict[int, list[MapPrintf]] = {}
    for number, call in enumerate(calls):
        location = ("printf", number)
        position = _position(call, code, (*location, "after"))
        wanted = call.format.replace("%%", "").count("%")
        if wanted != len(call.arguments):
            problem = f"the format takes {counted(wanted, 'argument')}, not {len(call.arguments)}"
            raise MapError(location, problem, "give one id per %, and write a percent sign as %%")
        for argument in call.arguments:
            _check_argument(argument, position, code, (*location, "arguments"))
        placed.setdefault(position, []).append(call)
    return placed


def _position(call: MapPrintf, code: Code, location: Location) -> int:
    position = code.find(call.after, location)
    while code.opcode(position) in (c.OP_FUNCTION, c.OP_FUNCTION_PARAMETER):
        position += 1
    opcode = code.opcode(position)
    if opcode in c.MERGES or opcode in c.TERMINATORS or opcode == c.OP_FUNCTION_END:
        problem = f"nothing can follow {grammar.opcode_name(opcode)} in its block"
        raise MapError(location, problem, "name an earlier instruction, or the next label")
    position += 1
    while code.opcode(position) in c.BLOCK_LEADERS:
        position += 1
    return position


def _check_argument(argument: int, position: int, code: Code, location: Location) -> None:
    binary, start = code.binary, code.definition(argument, location)
    has_type = grammar.signature(binary.opcode(start)).startswith("t")
    type_start = binary.definitions.get(binary.words[start + 1]) if has_type else None
    if type_start is None or binary.opcode(start) == c.OP_FUNCTION or not _prints(code, type_start):
        problem = f"%{argument} is not a scalar or a vector"
        raise MapError(location, problem, "name a value, such as the result of an OpLoad")
    body = code.module.body_at(code.starts[position])
    if start < code.module.bodies[0].start:
        return
    is_earlier = body.start < start < code.starts[position]
    if not (is_earlier and _dominates(code, code.position(start), position)):
        problem = f"%{argument} is not computed on every path to the call"
        raise MapError(location, problem, f"put the call after %{argument}, in its block")


def _prints(code: Code, type_start: int) -> bool:
    opcode, words = code.binary.opcode(type_start), code.binary.instruction(type_start, 2)
    if opcode == c.OP_TYPE_POINTER:
        return _PHYSICAL_STORAGE_BUFFER in words[2:3]
    return opcode in _PRINTABLE


def _dominates(code: Code, definition: int, use: int) -> bool:
    """Whether `use` cannot be reached from the function's entry without passing `definition`."""
    position = code.position(code.module.body_at(code.starts[use]).start)
    while code.opcode(position) != c.OP_LABEL:
        position += 1
    pending, seen = [position], {position}
    while pending and definition > position:
        label = pending.pop()
        last = code.extent(label)
        if label <= definition <= last:
            continue
        if label <= use <= last:
            return False
        successors = set(_successors(code, code.starts[last])) - seen
        pending += successors
        seen |= successors
    return True


def _successors(code: Code, terminator: int) -> Iterator[int]:
    binary = code.binary
    opcode, words = binary.opcode(terminator), binary.instruction(terminator)
    targets: Sequence[int] = ()
    if opcode == c.OP_BRANCH:
        targets = words[1:2]
    elif opcode == c.OP_BRANCH_CONDITIONAL:
        targets = words[2:4]
    elif opcode == c.OP_SWITCH and len(words) > 2:
        targets = words[2 :: 1 + _literal_words(code, words[1])]
    for target in targets:
        start = binary.definitions.get(target)
        if start is not None and binary.opcode(start) == c.OP_LABEL:
            yield code.position(start)


def _literal_words(code: Code, selector: int) -> int:
    binary, definitions = code.binary, code.binary.definitions
    start = definitions.get(selector)
    type_start = None if start is None else definitions.get(binary.words[start + 1])
    return 2 if type_start and 64 in binary.instruction(type_start)[2:3] else 1
