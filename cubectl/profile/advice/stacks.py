"""What the findings ask of stacks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import takewhile

from cubectl.profile.model.origins import Frame, Origin, Stack
from cubectl.profile.origins.naming import called

Call = tuple[Stack, str]
"""The user's own lines, and what the innermost calls."""

_ASSIGNMENT = re.compile(r"\s*(?:let )?([\w, ()]+?)(?::[^=]+)? = ")


def assigned(text: str | None) -> list[str]:
    """The variables that a line of Rust gives a value."""
    found = _ASSIGNMENT.match(text or "")
    return [
        name for name in re.findall(r"\w+", found[1] if found else "") if name not in ("mut", "_")
    ]


def own_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if frame.place)


def function_of(frame: Frame) -> str:
    """A closure counts as the function that holds it."""
    return frame.function.partition("::{")[0]


def at(stacks: Iterable[Stack]) -> Callable[[Origin], bool]:
    """Whether an origin has one of these stacks, by the user's own lines."""
    wanted = {own_frames(stack) for stack in stacks}
    return lambda origin: own_frames(origin.stack) in wanted


def call_of(origin: Origin) -> Call:
    return own_frames(origin.stack), called(origin.stack)


def among(origins: Iterable[Origin]) -> Callable[[Origin], bool]:
    """Whether an origin is of one of their calls, and not just on the same line."""
    calls = set(map(call_of, origins))
    return lambda origin: call_of(origin) in calls


def through(line: Frame) -> Callable[[Origin], bool]:
    return lambda origin: any(frame.place == line.place for frame in origin.stack)


def setting_apart(culprits: Iterable[tuple[Stack, int]], others: Iterable[Stack]) -> Frame | None:
    """Of the own lines that none of the others pass through, the one with most of the culprits'
    weight, if that is over half. Of equal ones, the innermost."""
    weights, total = Counter[Frame](), 0
    shared = {frame.place for stack in others for frame in stack}
    for stack, weight in culprits:
        total += weight
        weights.update({one: weight for one in own_frames(stack) if one.place not in shared})
    return next((line for line, weight in weights.most_common(1) if 2 * weight > total), None)


def comes_before(one: Stack, other: Stack) -> bool:
    """In the function where their own lines part."""
    pairs = zip(reversed(own_frames(one)), reversed(own_frames(other)), strict=False)
    return next(((a.line or 0) < (b.line or 0) for a, b in pairs if a != b), False)


def in_a_module(stack: Stack) -> bool:
    return any(frame.module for frame in stack)


def _below_own_lines(stack: Stack) -> Stack:
    return tuple(takewhile(lambda frame: not frame.is_own, stack))


def in_a_library_s_module(stack: Stack) -> bool:
    return in_a_module(_below_own_lines(stack))


def calls_a_tensor_method(stack: Stack) -> bool:
    """Right from the user's innermost line."""
    inner = _below_own_lines(stack)
    return bool(inner) and inner[-1].function.startswith("burn_tensor::")


def prints_a_tensor(stack: Stack) -> bool:
    return calls_a_tensor_method(stack) and called(stack) == "fmt"


def uploads_for_itself(stack: Stack) -> bool:
    """A layer or operation of Burn's does, such as `slice_fill`: the user makes no tensor."""
    if makes_a_parameter(stack):
        return False
    is_making = called(stack).startswith(("from", "arange"))
    return in_a_library_s_module(stack) or (calls_a_tensor_method(stack) and not is_making)


def makes_a_parameter(stack: Stack) -> bool:
    return any("Param" in frame.function for frame in stack)
