"""Gradients that the backward pass computes and nothing uses."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import (
    function_of,
    in_a_library_s_module,
    own_frames,
    setting_apart,
    through,
)
from cubectl.profile.advice.stretch import Stretch, name_of
from cubectl.profile.advice.suspect import Suspect
from cubectl.profile.model.origins import Frame, Origin
from cubectl.profile.model.pipeline import Doing


def unused_gradients(case: Case) -> Iterator[Suspect]:
    """As of a teacher or a backbone that is not frozen, or of a model whose input is optimised."""
    if not (stretch := case.stretch):
        return
    is_backward = stretch.where(lambda one: one.phase == "backward")
    if not is_backward.any():
        return
    # A kernel outside of fusion hands its result back as a new tensor, which hides its inputs.
    if (is_backward & stretch.where(lambda one: name_of(one) == "Init")).any():
        return
    is_needed = ~is_backward if case.trains else ~is_backward | _may_be_read(case, stretch)
    is_unused = stretch.whole_origins(~stretch.flow.leads_to(is_needed))
    is_layer = stretch.where(lambda one: one.flops and in_a_library_s_module(one.stack))
    layers = stretch.origins(is_unused & is_layer)
    if case.trains:
        applied = stretch.origins(is_backward & stretch.flow.is_taken_by(~is_backward))
        line = setting_apart(((one.stack, one.flops) for one in layers), (o.stack for o in applied))
        fix = "`detach()` this result, or if the layers are never trained, call `no_grad()` on them"
    else:
        line = _model_s_call(layers, stretch.origins(is_backward & is_layer & ~is_unused))
        fix = "only the input's gradient is used, so call `no_grad()` on the model"
    if not line or not stretch.is_in_most_steps(is_unused & is_layer):
        return
    is_unused &= stretch.where(through(line))
    change = case.scaled(set(stretch.origins(is_unused)).__contains__, 0)
    yield Suspect(
        "unused_gradients",
        f"the backward pass makes {is_unused.sum() / stretch.steps:,.0f} operations a step for the "
        "gradients of these layers, which no optimizer takes",
        f"{fix} once",
        case.time_saved(change),
        next(one.stack for one in layers if line in one.stack),
        line,
        change,
    )


def _may_be_read(case: Case, stretch: Stretch) -> NDArray[np.bool_]:
    """A read names no tensor, so it may be of any last result that has its size."""
    sizes = set(case.doing(Doing.READ)["value"].tolist())
    fits = stretch.where(
        lambda one: one.operation and any(out.size in sizes for out in one.operation.outputs)
    )
    return fits & ~stretch.flow.is_taken_by(np.ones_like(fits))


def _model_s_call(unused: list[Origin], used: list[Origin]) -> Frame | None:
    """None unless a used gradient passes through each layer. A benchmark uses none at all."""
    if not unused or not {one.stack for one in unused} <= {one.stack for one in used}:
        return None
    methods = {function_of(frame) for one in unused for frame in one.stack if frame.module}
    shared = (one for one in own_frames(unused[0].stack) if all(one in o.stack for o in unused))
    return next((frame for frame in shared if function_of(frame) not in methods), None)
