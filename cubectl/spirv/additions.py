"""Adds global instructions to a stripped module, each in its section and none twice."""

from cubectl.spirv import constants as c
from cubectl.spirv.binary import decoded
from cubectl.spirv.model import Module
from cubectl.spirv.usage import unused_ids
from cubectl.spirv.writer import Rewrite, encode

_PREAMBLE = frozenset(
    {
        c.OP_MEMORY_MODEL,
        c.OP_SAMPLER_IMAGE_ADDRESSING_MODE_NV,
        c.OP_ENTRY_POINT,
        c.OP_CONDITIONAL_ENTRY_POINT_INTEL,
        c.OP_EXECUTION_MODE,
        c.OP_EXECUTION_MODE_ID,
        c.OP_STRING,
    }
)


class Additions:
    def __init__(self, module: Module) -> None:
        self._module, binary = module, module.binary
        bound = max(binary.bound, max(binary.definitions, default=0) + 1)
        self.rewrite = Rewrite(binary, bound)
        self.sources = bytearray()
        """Strings and OpSource."""
        self.names = bytearray()
        self._imports, self._globals = bytearray(), bytearray()
        self._strings: dict[bytes, int] = {}
        self._sets = {name: set_id for set_id, name in module.index.sets.items()}
        self._types = {
            (binary.opcode(start), *binary.instruction(start)[2:]): result_id
            for result_id, start in binary.definitions.items()
            if binary.opcode(start) in (c.OP_TYPE_VOID, c.OP_TYPE_INT)
        }
        self._constants = self._live_constants()
        self._records: dict[tuple[int, ...], int] = {}

    def _live_constants(self) -> dict[int, int]:
        """An unused constant is left alone: a later strip would take it for part of debug info."""
        binary, uint = self._module.binary, self._types.get((c.OP_TYPE_INT, 32, 0))
        constants = map(binary.instruction, self._module.index.by_opcode[c.OP_CONSTANT])
        values = {words[2]: words[3] for words in constants if words[1] == uint}
        unused = unused_ids(binary, values, binary.starts)
        return {value: constant for constant, value in values.items() if constant not in unused}

    def string(self, text: bytes) -> int:
        if text not in self._strings:
            self._strings[text] = self.rewrite.new_id()
            self.sources += encode(c.OP_STRING, self._strings[text], string=text)
        return self._strings[text]

    def void(self) -> int:
        return self._type(c.OP_TYPE_VOID)

    def uint(self, value: int) -> int:
        if value not in self._constants:
            uint = self._type(c.OP_TYPE_INT, 32, 0)
            self._constants[value] = self.rewrite.new_id()
            self._globals += encode(c.OP_CONSTANT, uint, self._constants[value], value)
        return self._constants[value]

    def _type(self, opcode: int, *operands: int) -> int:
        key = (opcode, *operands)
        if key not in self._types:
            self._types[key] = self.rewrite.new_id()
            self._globals += encode(opcode, self._types[key], *operands)
        return self._types[key]

    def extended(self, set_name: str, number: int, *operands: int) -> bytes:
        """A non-semantic instruction. Its result is the module's newest id."""
        if set_name not in self._sets:
            self._sets[set_name] = self.rewrite.new_id()
            name = set_name.encode()
            self._imports += encode(c.OP_EXT_INST_IMPORT, self._sets[set_name], string=name)
        void = self.void()
        result = self.rewrite.new_id()
        return encode(c.OP_EXT_INST, void, result, self._sets[set_name], number, *operands)

    def new_record(self, number: int, *operands: int) -> int:
        self._globals.extend(self.extended(c.SHADER_DEBUG_INFO, number, *operands))
        return self.rewrite.bound - 1

    def record(self, number: int, *operands: int) -> int:
        """A global debug record; identical ones are shared."""
        key = (number, *operands)
        if key not in self._records:
            self._records[key] = self.new_record(number, *operands)
        return self._records[key]

    def to_bytes(self) -> bytes:
        module, rewrite = self._module, self.rewrite
        binary, by_opcode = module.binary, module.index.by_opcode
        memory_model, end = by_opcode[c.OP_MEMORY_MODEL][0], len(binary.words)
        extensions = {decoded(binary.string(start, 1)) for start in by_opcode[c.OP_EXTENSION]}
        if self._imports and c.NON_SEMANTIC_EXTENSION not in extensions:
            extension = encode(c.OP_EXTENSION, string=c.NON_SEMANTIC_EXTENSION.encode())
            rewrite.insert(min([*by_opcode[c.OP_EXT_INST_IMPORT], memory_model]), extension)
        rewrite.insert(memory_model, bytes(self._imports))
        later = (s for s in binary.starts if s > memory_model and binary.opcode(s) not in _PREAMBLE)
        rewrite.insert(next(later, end), bytes(self.sources + self.names))
        first_function = module.bodies[0].start if module.bodies else end
        # An OpLine that locates the first function stays next to it.
        located = rewrite.inserted.pop(first_function, b"")
        rewrite.insert(first_function, bytes(self._globals) + located)
        return rewrite.to_bytes()
