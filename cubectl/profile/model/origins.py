"""Where in the program a piece of GPU work comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.pipeline import Hooks
from cubectl.profile.model.tensor_operations import Operation
from cubectl.profile.model.trace import Trace

Phase = Literal["forward", "backward", "optimizer", "data", "other"]
PHASES: tuple[Phase, ...] = get_args(Phase)


@dataclass(frozen=True, order=True)
class Line:
    """A line of the user's own. The file is relative to the project."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class StackFrame:
    """A frame as JSON has it."""

    function: str
    file: str | None
    line: int | None


class Frame(NamedTuple):
    function: str
    file: str | None = None
    line: int | None = None
    is_own: bool = False
    module: str | None = None
    """The module's type, if this is a method of one."""
    text: str | None = None
    """The line, if it is the user's own and its file was there when the run was recorded."""

    @property
    def place(self) -> Line | None:
        return Line(self.file, self.line) if self.is_own and self.file and self.line else None

    @property
    def short_name(self) -> str:
        return _short_name(self.function)


@cache
def _short_name(function: str) -> str:
    """`Block::forward` for `app::model::Block::forward::{{closure}}`."""
    parts = [part for part in function.split("::") if not part.startswith("{")]
    is_method = len(parts) > 1 and parts[-2][:1].isupper()
    return "::".join(parts[-1 - is_method :])


Stack = tuple[Frame, ...]
"""Innermost first."""


def own_frame(stack: Stack) -> Frame | None:
    """The innermost that has a line of the user's own."""
    return next((frame for frame in stack if frame.is_own and frame.place), None)


def place_of(stack: Stack) -> Line | None:
    return frame.place if (frame := own_frame(stack)) else None


def own_part(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if frame.is_own)


def plain_stack(stack: Stack) -> tuple[StackFrame, ...]:
    return tuple(StackFrame(*frame[:3]) for frame in stack)


@dataclass(frozen=True, eq=False)
class Origin:
    stack: Stack
    """For work of the backward pass, the stack of the forward operation that caused it."""
    phase: Phase = "other"
    operation: Operation | None = None
    fields: tuple[tuple[int, str], ...] = ()
    """For frames of `stack` that are a module's, by index, its path: `blocks[3].attention`."""
    is_validation: bool = False
    running: Stack = ()
    """In the backward pass, the stack that the thread really had."""

    @cached_property
    def place(self) -> Line | None:
        return place_of(self.stack)

    @property
    def weight(self) -> int:
        return self.operation.weight if self.operation else 1

    @property
    def flops(self) -> int:
        return self.operation.flops if self.operation else 0


Cause = tuple[Origin, ...]
"""One origin, or those of the operations that were fused into one kernel. Empty if not known."""


def apportioned(total: int, weights: Sequence[int]) -> list[int]:
    """Whole parts that add up to `total`. Weights that are all 0 count alike."""
    weights = weights if any(weights) else [1] * len(weights)
    whole, so_far, given, parts = sum(weights), 0, 0, []
    for weight in weights:
        so_far += weight
        parts.append((2 * total * so_far + whole) // (2 * whole) - given)
        given += parts[-1]
    return parts


def main_origin(cause: Cause) -> Origin | None:
    return max(cause, key=lambda origin: origin.weight, default=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Attributed(Trace):
    """A trace whose launches have origins."""

    cause: Callable[[int], Cause]
    """For an id in `cause_ids`, or in a table of `hooks`."""
    cause_ids: NDArray[np.int32]
    """For each launch. 0 if it could not be joined."""
    counts_flops: NDArray[np.bool_]
    """For each launch, whether it is the first of those that carry out its cause's operations."""
    step_ids: NDArray[np.int32] | None = None
    """For each launch, its step from 0, as the optimizer or the stacks mark them, or -1."""
    hooks: Hooks | None = None
    """What the host's threads did. A trace from another profiler has none."""
    hook_rows: NDArray[np.int32] | None = None
    """For each launch, its row of `hooks.launches`, or -1."""

    def only(self, chosen: slice | NDArray[Any]) -> Self:
        return replace(
            super().only(chosen),
            cause_ids=self.cause_ids[chosen],
            counts_flops=self.counts_flops[chosen],
            step_ids=None if self.step_ids is None else self.step_ids[chosen],
            hook_rows=None if self.hook_rows is None else self.hook_rows[chosen],
        )

    def hook_column(self, name: str) -> Integers:
        """For each launch, a time from `hooks.launches`, or else when it was issued."""
        if self.hooks is None or self.hook_rows is None or not len(self.hooks.launches):
            return self.issued_ns()
        known = self.hooks.launches[name][self.hook_rows]
        return np.where(self.hook_rows >= 0, known, self.issued_ns())
