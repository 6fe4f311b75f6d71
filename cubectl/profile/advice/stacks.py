"""What the findings ask of stacks."""

from collections.abc import Callable, Iterable
from itertools import takewhile

from cubectl.profile.model.origins import Frame, Origin, Stack


def own_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if frame.place)


def function_of(frame: Frame) -> str:
    """A closure counts as the function that holds it."""
    return frame.function.partition("::{")[0]


def at(stacks: Iterable[Stack]) -> Callable[[Origin], bool]:
    """Whether an origin has one of these stacks, by the user's own lines."""
    wanted = {own_frames(stack) for stack in stacks}
    return lambda origin: own_frames(origin.stack) in wanted


def through(line: Frame) -> Callable[[Origin], bool]:
    return lambda origin: any(frame.place == line.place for frame in origin.stack)


def setting_apart(culprits: Iterable[Stack], others: Iterable[Stack]) -> Frame | None:
    """The innermost own line that all culprits pass through, and none of the others does."""
    first, *rest = map(own_frames, culprits)
    common = {frame.place for frame in first}.intersection(
        *({f.place for f in one} for one in rest)
    )
    common -= {frame.place for stack in others for frame in stack}
    return next((frame for frame in first if frame.place in common), None)


def in_a_module(stack: Stack) -> bool:
    return any(frame.module for frame in stack)


def calls_a_tensor_method(stack: Stack) -> bool:
    """Right from the user's innermost line."""
    inner = list(takewhile(lambda frame: not frame.is_own, stack))
    return bool(inner) and inner[-1].function.startswith("burn_tensor::")


def makes_a_parameter(stack: Stack) -> bool:
    return any("Param" in frame.function for frame in stack)
