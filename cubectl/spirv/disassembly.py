"""One instruction as a line of text, with the ids of `spirv-dis --raw-id`."""

import json

from cubectl.spirv import constants as c
from cubectl.spirv import grammar
from cubectl.spirv.binary import decoded
from cubectl.spirv.index import SET
from cubectl.spirv.model import Module


def disassemble(module: Module, start: int) -> str:
    binary = module.binary
    opcode = binary.opcode(start)
    parts = [grammar.opcode_name(opcode)]
    for kind, position in binary.operands(start):
        word = binary.words[start + position]
        if kind == "r":
            parts.insert(0, f"%{word} =")
        elif kind == "s":
            parts.append(json.dumps(decoded(binary.string(start, position))))
        elif opcode in c.EXTENDED and position == SET:
            parts.append(module.index.sets[word])
        elif kind in "ti" or (kind == "x" and opcode in c.EXTENDED):
            parts.append(f"%{word}")
        else:
            parts.append(str(word))
    return " ".join(parts)
