"""What a module would give away if it were shipped."""

import re

from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded
from cubectl.spirv.model import Module
from cubectl.spirv.remapping import ARGUMENT
from cubectl.spirv.text import LINE_DIRECTIVE
from cubectl.spirv.usage import unused_ids

_ABSOLUTE = re.compile(rb"/[^/*\s]|[A-Za-z]:[/\\]|\\\\")


def absolute_paths(module: Module) -> tuple[str, ...]:
    """Those of sources, of `#line` in their text, of command lines, and of leftover strings."""
    index, binary = module.index, module.binary
    candidates = [source.path.encode() for source in module.sources]
    for source in module.sources:
        candidates += [file for _, file in LINE_DIRECTIVE.findall(source.text or b"")]
    for start in index.by_number[c.DEBUG_STORAGE_PATH]:
        candidates.append(index.string(index.operands(start, 1)[0], start))
    command_lines = [binary.string(start, 1) for start in index.by_opcode[c.OP_MODULE_PROCESSED]]
    for start in index.by_number[c.DEBUG_ENTRY_POINT]:
        command_lines += [index.string(text, start) for text in index.operands(start, 0)[3:4]]
    candidates += [word for line in command_lines for _, word in ARGUMENT.findall(line)]
    candidates += [text for text in _leftover_strings(module).values() if b"\n" not in text]
    return tuple(dict.fromkeys(decoded(path) for path in candidates if _ABSOLUTE.match(path)))


def embedded_texts(module: Module) -> tuple[str, ...]:
    """The path of each source with text, and `%ID` for text that a careless stripper left."""
    paths = [source.path for source in module.sources if source.text]
    paths += [f"%{string}" for string, text in _leftover_strings(module).items() if b"\n" in text]
    return tuple(dict.fromkeys(paths))


def _leftover_strings(module: Module) -> dict[int, bytes]:
    unused = unused_ids(module.binary, module.index.strings, module.binary.starts)
    return {string: module.index.string(string, 0) for string in sorted(unused)}
