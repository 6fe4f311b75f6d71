"""What one execution of an instruction does. docs/reading.md has the main rules in words."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from cubectl.spirv import grammar
from cubectl.spirv.counting.shapes import Scope, Shape, Shapes, Space, UnknownSizeError
from cubectl.spirv.index import NUMBER, OPERANDS, SET, Index

Quantity = Literal[
    "instructions",
    "flops",
    "bytes_read",
    "bytes_written",
    "shared_bytes_read",
    "shared_bytes_written",
    "constant_bytes_read",
    "atomics",
    "barriers",
    "matrix_flops",
]


class Cost(NamedTuple):
    quantity: Quantity
    amount: int
    scope: Scope = Scope.INVOCATION


_READS: dict[Space, Quantity] = {
    Space.DEVICE: "bytes_read",
    Space.SHARED: "shared_bytes_read",
    Space.CONSTANT: "constant_bytes_read",
}
_WRITES: dict[Space, Quantity] = {
    Space.DEVICE: "bytes_written",
    Space.SHARED: "shared_bytes_written",
}

_FLOPS_BY_COMPONENT = {
    **dict.fromkeys(("OpFAdd", "OpFSub", "OpFMul", "OpFDiv", "OpFRem", "OpFMod"), 1),
    **dict.fromkeys(("OpVectorTimesScalar", "OpMatrixTimesScalar", "OpOuterProduct"), 1),
    **dict.fromkeys(("OpGroupNonUniformFAdd", "OpGroupNonUniformFMul", "OpAtomicFAddEXT"), 1),
    "OpFmaKHR": 2,
}
# GLSL.std.450, for each component of the first operand.
_GLSL_FLOPS = {
    **dict.fromkeys(range(11, 33), 1),  # Radians to InverseSqrt
    46: 3,  # FMix
    49: 6,  # SmoothStep
    50: 2,  # Fma
    53: 1,  # Ldexp
    66: 2,  # Length
    67: 3,  # Distance
    68: 3,  # Cross
    69: 3,  # Normalize
    70: 2,  # FaceForward
    71: 4,  # Reflect
}
_GLSL_UNRATED = (33, 34, 72)  # Determinant, MatrixInverse, Refract
_PRODUCTS = ("OpDot", "OpMatrixTimesVector", "OpVectorTimesMatrix", "OpMatrixTimesMatrix")
_BARRIERS = ("OpControlBarrier", "OpMemoryBarrier", "OpControlBarrierWaitINTEL")
# Their traffic or arithmetic depends on formats and layouts that only the driver knows.
_UNRATED = (
    *("OpImageRead", "OpImageWrite", "OpImageFetch", "OpImageSample", "OpImageGather"),
    *("OpImageSparse", "OpCooperativeVectorMatrixMul", "OpCooperativeVectorOuterProduct"),
    *("OpCooperativeVectorReduce", "OpUntypedGroupAsyncCopy", "OpFDot", "Op#"),
    *("OpTensorRead", "OpTensorWrite"),
)
_LOADS = ("OpLoad", "OpAtomicLoad", "OpCooperativeMatrixLoad", "OpCooperativeVectorLoad")
_STORED_OPERAND = {
    "OpStore": 2,
    "OpAtomicStore": 4,
    "OpCooperativeMatrixStoreKHR": 2,
    "OpCooperativeMatrixStoreNV": 2,
    "OpCooperativeMatrixStoreTensorNV": 2,
    "OpCooperativeVectorStoreNV": 3,
}


class Rates:
    def __init__(self, index: Index, shapes: Shapes) -> None:
        self._index, self._shapes = index, shapes

    def is_executed(self, start: int) -> bool:
        """A merge only declares structure, and a non-semantic instruction is for tools."""
        binary = self._index.binary
        name = grammar.opcode_name(binary.opcode(start))
        if name.startswith("OpExtInst"):
            return not self._index.sets[binary.words[start + SET]].startswith("NonSemantic.")
        return name not in ("OpLoopMerge", "OpSelectionMerge", "OpNop")

    def costs(self, start: int) -> list[Cost] | None:
        """Besides being an instruction. None if that cannot be told from the module."""
        binary = self._index.binary
        name = grammar.opcode_name(binary.opcode(start))
        if name.startswith(_UNRATED):
            return None
        words = binary.instruction(start)
        try:
            return [*self._arithmetic(name, words), *self._traffic(name, words)]
        except UnknownSizeError:
            return None
        except IndexError:
            raise binary.too_short(start, len(words) + 1) from None

    def _arithmetic(self, name: str, words: Sequence[int]) -> Iterator[Cost]:
        of_type, of_value = self._shapes.of_type, self._shapes.of_value
        if name in _FLOPS_BY_COMPONENT:
            yield _flops(of_type(words[1]), _FLOPS_BY_COMPONENT[name])
        elif name in _PRODUCTS:
            yield _flops(of_type(words[1]), 2 * of_value(words[3]).columns - 1)
        elif name.startswith("OpCooperativeMatrixMulAdd"):
            product = _flops(of_type(words[1]), 2 * of_value(words[3]).columns)
            yield from (product, product._replace(quantity="matrix_flops"))
        elif name == "OpExtInst" and self._index.sets[words[SET]] == "GLSL.std.450":
            if words[NUMBER] in _GLSL_UNRATED:
                raise UnknownSizeError
            if words[NUMBER] in _GLSL_FLOPS:
                yield _flops(of_value(words[OPERANDS]), _GLSL_FLOPS[words[NUMBER]])

    def _traffic(self, name: str, words: Sequence[int]) -> Iterator[Cost]:
        shapes = self._shapes
        if name in _BARRIERS:
            yield Cost("barriers", 1)
        elif name.startswith(_LOADS):
            yield from self._moved(_READS, words[3], lambda: shapes.of_type(words[1]))
        elif name in _STORED_OPERAND:
            stored = words[_STORED_OPERAND[name]]
            yield from self._moved(_WRITES, words[1], lambda: shapes.of_value(stored))
        elif name.startswith("OpAtomic"):
            for quantities in (_READS, _WRITES):
                yield from self._moved(quantities, words[3], lambda: shapes.of_type(words[1]))
        elif name.startswith("OpCopyMemory"):
            for quantities, pointer in ((_WRITES, words[1]), (_READS, words[2])):
                yield from self._moved(quantities, pointer, lambda: self._copied(name, words))
        if name.startswith("OpAtomic"):
            yield Cost("atomics", 1)

    def _copied(self, name: str, words: Sequence[int]) -> Shape:
        if name == "OpCopyMemorySized":
            return Shape(self._shapes.constant(words[3]))
        return self._shapes.of_pointee(words[1])

    def _moved(
        self, quantities: dict[Space, Quantity], pointer: int, measure: Callable[[], Shape]
    ) -> Iterator[Cost]:
        """The size of private memory is never asked for, as it need not be known."""
        if quantity := quantities.get(self._shapes.space(pointer)):
            shape = measure()
            yield Cost(quantity, shape.bytes, shape.scope)


def _flops(shape: Shape, by_component: int) -> Cost:
    return Cost("flops", shape.floats * by_component, shape.scope)
