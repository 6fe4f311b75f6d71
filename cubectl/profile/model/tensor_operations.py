"""An operation on tensors, and the work that its shapes imply."""

import re
from math import prod
from typing import NamedTuple

# They give a buffer another shape or order, and run no code of their own.
_VIEWS = frozenset(("Reshape", "SwapDims", "Permute", "Expand", "Unfold", "Init", "Empty"))


class TensorType(NamedTuple):
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    @property
    def elements(self) -> int:
        return prod(self.shape)

    @property
    def size(self) -> int:
        """In bytes, by the bits that the type's name has."""
        return self.elements * int([*re.findall(r"\d+", self.dtype), 8][0]) // 8


class Operation(NamedTuple):
    name: str
    inputs: tuple[TensorType, ...] = ()
    outputs: tuple[TensorType, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.name, *map(str, self.inputs or self.outputs)])

    @property
    def flops(self) -> int:
        """Of a matmul, convolution or attention: two for each multiply-add. Else 0."""
        try:
            return 2 * self._multiply_adds()
        except (IndexError, ZeroDivisionError):
            return 0

    @property
    def weight(self) -> int:
        """Its claim on the time of a fused kernel."""
        if self.name in _VIEWS:
            return 0
        sizes = (tensor.elements for tensor in (*self.inputs, *self.outputs))
        return self.flops // 2 or max(sizes, default=1)

    def _multiply_adds(self) -> int:
        inputs, outputs = self.inputs, self.outputs
        match re.sub(r"\dd", "", self.name):
            case "Matmul" | "Linear":
                return outputs[0].elements * inputs[0].shape[-1]
            case "LinearXBackward":
                return outputs[0].elements * inputs[1].shape[-1]
            case "LinearWeightBackward":
                return inputs[0].elements * inputs[1].shape[-1]
            case "Conv":
                return _convolving(outputs[0], inputs[1])
            case "ConvXBackward" | "ConvWeightBackward":
                return _convolving(inputs[2], inputs[1])
            case "ConvInputGradient" | "ConvTranspose" | "ConvTransposeWeightBackward":
                return _convolving(inputs[0], inputs[1])
            case "ConvWeightGradient":
                return _convolving(inputs[1], outputs[0])
            case "Attention":
                return (inputs[0].elements + outputs[0].elements) * inputs[1].shape[-2]
        return 0


def _convolving(activations: TensorType, weight: TensorType) -> int:
    """Each element on the side of the weight's first dimension meets one filter."""
    return activations.elements * (weight.elements // weight.shape[0])
