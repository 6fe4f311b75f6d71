"""Removes debug info, or only the source text, and whatever nothing else needs afterwards."""

from collections.abc import Iterable
from itertools import filterfalse

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.binary import decoded
from cubectl.spirv.index import OPERANDS, RESULT, SET, Index
from cubectl.spirv.model import Module
from cubectl.spirv.usage import unused_ids
from cubectl.spirv.writer import Rewrite, copy_only, encode

_CORE_DEBUG = frozenset(
    {
        c.OP_SOURCE,
        c.OP_SOURCE_CONTINUED,
        c.OP_SOURCE_EXTENSION,
        c.OP_NAME,
        c.OP_MEMBER_NAME,
        c.OP_LINE,
        c.OP_NO_LINE,
        c.OP_MODULE_PROCESSED,
    }
)
_CONSTANTS = frozenset({c.OP_CONSTANT, c.OP_CONSTANT_NULL, c.OP_CONSTANT_TRUE, c.OP_CONSTANT_FALSE})
_TYPES = frozenset({c.OP_TYPE_VOID, c.OP_TYPE_BOOL, c.OP_TYPE_INT})


def strip(module: Module, *, keep_build_id: bool = False) -> bytes:
    """The module without debug info, names, paths or text. Remaining ids keep their values."""
    return strip_index(module.index, keep_build_id=keep_build_id)


def strip_index(index: Index, *, keep_build_id: bool = False) -> bytes:
    """`strip`, for a module whose debug records need not make sense."""
    binary, words = index.binary, index.binary.words
    spared = set(index.by_number[c.DEBUG_BUILD_IDENTIFIER] if keep_build_id else ())
    kept, record_ids, mentioned = _split(index, spared)
    constants = _defined_by(index, _CONSTANTS, kept, mentioned)
    mentioned.update(words[start + 1] for start in constants.values())
    types = _defined_by(index, _TYPES, kept, mentioned)
    imports = {words[s + 1]: s for s in index.by_opcode[c.OP_EXT_INST_IMPORT]}
    optional = constants | types | index.strings | {i: imports[i] for i in index.debug_sets}

    decorations = index.by_opcode[c.OP_DECORATE]
    gone = {start for start in decorations if binary.instruction(start, 3)[1] in record_ids}
    users = list(filterfalse({*optional.values(), *gone}.__contains__, kept))
    dead = unused_ids(binary, optional, users)
    dead -= {words[start + 1] for constant, start in constants.items() if constant not in dead}
    _check_no_record_is_needed(index, record_ids, users)

    gone.update((optional[dead_id] for dead_id in dead), _idle_extensions(index, dead, kept))
    kept = list(filterfalse(gone.__contains__, kept))
    bound = _least_bound(index, kept) if dead or record_ids else binary.bound
    return copy_only(binary, kept, bound)


def _split(index: Index, spared: set[int]) -> tuple[list[int], set[int], set[int]]:
    """The instructions that are not debug info; the ids that the others define, and mention."""
    words, debug_sets = index.binary.words, index.debug_sets
    special, extended = _CORE_DEBUG | c.EXTENDED, c.EXTENDED
    kept: list[int] = []
    record_ids: set[int] = set()
    mentioned = words[:0]
    for start in index.binary.starts:
        first = words[start]
        if first & 0xFFFF not in special:
            kept.append(start)
        elif first & 0xFFFF in extended:
            if words[start + SET] in debug_sets and start not in spared:
                record_ids.add(words[start + RESULT])
                mentioned.append(words[start + 1])
                mentioned += words[start + OPERANDS : start + (first >> 16)]
            else:
                kept.append(start)
    return kept, record_ids, set(mentioned)


def strip_text(module: Module) -> bytes:
    """The module without embedded source text. Paths, lines, scopes and names stay."""
    index, binary = module.index, module.binary
    rewrite = Rewrite(binary, binary.bound)
    for start, *_ in index.source_groups():
        operands = binary.instruction(start)[1 : index.text_position(start)]
        rewrite.replaced[start] = encode(binary.opcode(start), *operands)
    continuations = (
        index.by_opcode[c.OP_SOURCE_CONTINUED] + index.by_number[c.DEBUG_SOURCE_CONTINUED]
    )
    rewrite.replaced |= dict.fromkeys(continuations, b"")

    users = (start for start in binary.starts if start not in rewrite.replaced)
    dead = unused_ids(binary, index.strings, users)
    for start, *_ in index.source_groups():
        first = 3 if binary.opcode(start) == c.OP_SOURCE else OPERANDS
        dead -= set(binary.instruction(start)[first : index.text_position(start)])
    dead.update(binary.words[start + RESULT] for start in index.by_number[c.DEBUG_SOURCE_CONTINUED])
    remove_strings(index, rewrite, dead)
    return rewrite.to_bytes()


def remove_strings(index: Index, rewrite: Rewrite, ids: set[int]) -> None:
    """Remove the strings among `ids`, and the names of all of them."""
    words = index.binary.words
    for start in index.by_opcode[c.OP_STRING] + index.by_opcode[c.OP_NAME]:
        if words[start + 1] in ids:
            rewrite.replaced[start] = b""


def _defined_by(
    index: Index, opcodes: frozenset[int], starts: Iterable[int], ids: set[int]
) -> dict[int, int]:
    binary, found = index.binary, {}
    for start in starts:
        opcode = binary.words[start] & 0xFFFF
        if opcode == c.OP_FUNCTION:
            break
        if opcode in opcodes and (result := binary.result_id(start)) and result in ids:
            found[result] = start
    return found


def _check_no_record_is_needed(index: Index, record_ids: set[int], users: list[int]) -> None:
    binary = index.binary
    others = {
        set_id for set_id, name in index.sets.items() if name.startswith(c.NON_SEMANTIC_PREFIX)
    } - index.debug_sets
    for start in users if others else ():
        if binary.opcode(start) in c.EXTENDED and binary.words[start + SET] in others:
            for needed in sorted(record_ids.intersection(index.operands(start, 0))):
                name = index.sets[binary.words[start + SET]]
                problem = f"an instruction of {name} needs the debug record %{needed}"
                fix = "drop only the text (--text-only), or remove that instruction first"
                raise binary.error(start, problem, fix)


def _idle_extensions(index: Index, dead: set[int], kept: list[int]) -> list[int]:
    binary = index.binary
    starts = index.by_opcode[c.OP_EXTENSION]
    idle = {decoded(binary.string(start, 1)) for start in starts} & {
        c.NON_SEMANTIC_EXTENSION,
        c.FORWARD_REFS_EXTENSION,
    }
    if any(n.startswith(c.NON_SEMANTIC_PREFIX) and i not in dead for i, n in index.sets.items()):
        idle.discard(c.NON_SEMANTIC_EXTENSION)
    if c.FORWARD_REFS_EXTENSION in idle and any(
        binary.opcode(start) == c.OP_EXT_INST_WITH_FORWARD_REFS_KHR for start in kept
    ):
        idle.discard(c.FORWARD_REFS_EXTENSION)
    return [start for start in starts if decoded(binary.string(start, 1)) in idle]


def _least_bound(index: Index, kept: list[int]) -> int:
    """Drivers size tables by the bound, and it would grow with each round of emit and strip."""
    words, positions, highest = index.binary.words, grammar.result_positions(), 0
    for start in kept:
        first = words[start]
        position = positions.get(first & 0xFFFF)
        if position is None:
            if not grammar.is_known(first & 0xFFFF):
                return index.binary.bound
        elif position < first >> 16 and words[start + position] > highest:
            highest = words[start + position]
    return min(highest + 1, index.binary.bound)
