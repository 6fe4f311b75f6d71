"""Work that each step does again, though nothing has changed."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import (
    Call,
    among,
    assigned,
    function_of,
    in_a_module,
    own_frames,
)
from cubectl.profile.advice.stretch import MOST, Stretch, name_of
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.model.origins import Frame, Origin, Stack
from cubectl.profile.model.pipeline import Doing, Work
from cubectl.profile.origins.naming import called
from cubectl.units import counted

_MOST_LINES = 4
# A custom operation may hold any state.
_UNFORESEEABLE = re.compile("Random|Empty|Custom")
_FILLING = re.compile("Zeros|Ones|Full|Slice$")


def same_results(case: Case) -> Iterator[Suspect]:
    if not (stretch := case.stretch):
        return
    is_same = stretch.whole_calls(_recurring(case, stretch))
    changing = stretch.origins(stretch.is_forward & ~is_same)
    working = {key for one in changing for key, _ in _activations(one.stack)}
    places: dict[Call, list[tuple[Frame, Origin]]] = defaultdict(list)
    # The user's own uploads are a finding of their own.
    for origin in stretch.origins(is_same & stretch.where(_is_computed)):
        if found := next((one for one in _activations(origin.stack) if one[0] in working), None):
            places[found[0]].append((found[1], origin))
    for found_here in places.values():
        line, heaviest = max(found_here, key=lambda pair: _weight(pair[1]))
        origins = [origin for _, origin in found_here]
        # A benchmark runs its whole model on one input.
        is_model = any(one.flops and in_a_module(one.stack) for one in origins)
        if not _weight(heaviest) or (is_model and not any(one.flops for one in changing)):
            continue
        test = among(origins)
        count = round((stretch.where(test) & stretch.is_forward).sum() / stretch.steps)
        lines = sorted({frame.line or 0 for frame, origin in found_here if _weight(origin)})
        where = "" if len(lines) == 1 else f" on lines {_listed(lines)}"
        change = case.scaled(test, 0)
        yield Suspect(
            "repeated_work",
            f"computes the same from the same inputs in each step, with "
            f"{counted(count, 'operation')}{where}; `{called(heaviest.stack)}` is the largest",
            "compute it once, before the loop, and keep the tensor",
            case.time_saved(change),
            heaviest.stack,
            line,
            change,
        )


def _is_computed(origin: Origin) -> bool:
    return not called(origin.stack).startswith("from_")


def _listed(lines: list[int]) -> str:
    return ", ".join(map(str, lines)) if len(lines) <= _MOST_LINES else f"{lines[0]} to {lines[-1]}"


def _activations(stack: Stack) -> Iterator[tuple[Call, Frame]]:
    """Each own frame, after its callers and its function."""
    frames = own_frames(stack)
    return (((frames[at + 1 :], function_of(one)), one) for at, one in enumerate(frames))


def _recurring(case: Case, stretch: Stretch) -> NDArray[np.bool_]:
    """The operations whose result comes again in nearly all steps of their thread."""
    assert case.graph
    operations = stretch.flow.operations
    is_random = stretch.where(lambda one: _UNFORESEEABLE.search(name_of(one)))
    is_upload = stretch.where(lambda one: name_of(one) == "Init")
    values = stretch.flow.values(is_random.tolist(), _contents(case, stretch, is_upload))
    steps, numbers = stretch.steps, stretch.step_numbers
    # Each layer may make the same mask, so it is the steps with a value that count.
    spread = np.bincount(np.unique(np.stack([values, numbers]), axis=1)[0])[values]
    threads = operations["thread"]
    share = np.bincount(threads)[threads] / len(threads)
    needed = np.maximum(MOST * steps * (share if case.graph.excerpt.steps.are_requests else 1), 2)
    return np.asarray((np.bincount(values)[values] >= needed) & (2 * spread >= needed))


def _contents(case: Case, stretch: Stretch, is_upload: NDArray[np.bool_]) -> dict[int, int]:
    """For each upload, the hash that its thread took since the operation before, or 0."""
    assert case.hooks
    operations, seen = stretch.flow.operations, case.hooks.doing(Doing.CONTENT)
    contents: dict[int, int] = {}
    for thread in np.unique(operations["thread"]).tolist():
        own, hashes = np.flatnonzero(operations["thread"] == thread), seen[seen["thread"] == thread]
        taken = hashes["start"].searchsorted(operations["time"][own], "right")
        found = np.append(0, hashes["value"])[taken * (np.diff(taken, prepend=0) > 0)]
        contents.update(zip(*(one[is_upload[own]].tolist() for one in (own, found)), strict=True))
    return contents


def _weight(origin: Origin) -> int:
    return 0 if _FILLING.match(name_of(origin)) else origin.weight


def new_models(case: Case) -> Iterator[Suspect]:
    """Burn fills a parameter when it is first used, so no stack has the line that makes it."""
    if not (stretch := case.stretch):
        return
    is_filling = stretch.where(lambda one: one.place and _initialises(one))
    # A layer that is first used in mid-run is filled once.
    if not stretch.is_in_most_steps(is_filling):
        return
    stack = stretch.origins(is_filling)[0].stack
    model = next((frame.module for frame in reversed(stack) if frame.module), "")
    count, making = is_filling.sum() / stretch.steps, rf"\b{re.escape(model)}(?:Config)?::\w+\("
    replacing = _replacing_line(case, count / 2)
    line = replacing or case.line_matching(making)
    change = case.scaled(lambda one: _initialises(one) or replacing in own_frames(one.stack), 0)
    yield Suspect(
        "repeated_work",
        f"makes {model or 'a module'} anew in each step, and fills its parameters with "
        f"{counted(round(count), 'operation')}",
        "make it once, before the loop",
        case.time_saved(change),
        stack,
        line or case.line_to_change(stack),
        change,
    )


def _initialises(origin: Origin) -> bool:
    return any("::Uninitialized::" in frame.function for frame in origin.stack)


def _replacing_line(case: Case, least: float) -> Frame | None:
    """An assignment that launches nothing, and drops at least so many tensors in a step."""
    busy = {frame for one in case.shares if one.origin for frame in one.origin.stack}
    drops = case.by_stack(case.asked[case.asked["work"] == Work.DROP])
    lines = (
        own_frames(one.stack)[0] for one, rows in drops if len(rows) >= least * case.periods[2]
    )
    return next((one for one in lines if one not in busy and assigned(case.text_of(one))), None)
