"""Gradients that the backward pass computes and nothing uses."""

from collections.abc import Iterator

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import in_a_library_s_module, setting_apart, through
from cubectl.profile.advice.stretch import name_of
from cubectl.profile.advice.suspect import Suspect


def unused_gradients(case: Case) -> Iterator[Suspect]:
    """As of a teacher or a backbone that is not frozen."""
    if not (stretch := case.stretch) or not case.trains:
        return
    is_backward = stretch.where(lambda one: one.phase == "backward")
    # A kernel outside of fusion hands its result back as a new tensor, which hides its inputs.
    if (is_backward & stretch.where(lambda one: name_of(one) == "Init")).any():
        return
    is_unused = stretch.whole_origins(~stretch.flow.leads_to(~is_backward))
    is_layer = stretch.where(lambda one: one.flops and in_a_library_s_module(one.stack))
    layers = [(one.stack, one.flops) for one in stretch.origins(is_unused & is_layer)]
    applied = stretch.origins(is_backward & stretch.flow.is_taken_by(~is_backward))
    line = setting_apart(layers, (one.stack for one in applied))
    if not line or not stretch.is_in_most_steps(is_unused & is_layer):
        return
    is_unused &= stretch.where(through(line))
    change = case.scaled(set(stretch.origins(is_unused)).__contains__, 0)
    yield Suspect(
        "unused_gradients",
        f"the backward pass makes {is_unused.sum() / stretch.steps:,.0f} operations a step for the "
        "gradients of these layers, which no optimizer takes",
        "`detach()` this result, or if the layers are never trained, call `no_grad()` on them once",
        case.time_saved(change),
        next(stack for stack, _ in layers if line in stack),
        line,
        change,
    )
