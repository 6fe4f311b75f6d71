"""What an origin is called in each view, and which origins count as one."""

import re
from typing import Literal, NamedTuple

from cubectl.profile.model.origins import Frame, Line, Origin, Stack, own_frame, place_of

View = Literal["tree", "line", "module", "operation", "phase"]
NO_MODULE = "(no module)"
_TENSOR_METHOD = re.compile(r"burn_tensor::|aten::")


class Label(NamedTuple):
    name: str
    place: Line | None = None
    module: str | None = None
    field: str | None = None


def called(stack: Stack) -> str:
    """What the user's innermost line called, such as `matmul` or `Linear::forward`."""
    own = next((at for at, frame in enumerate(stack) if frame.is_own), len(stack))
    if not own:
        return stack[0].short_name if stack else "(no stack)"
    inner = stack[:own]
    module = next((frame for frame in reversed(inner) if frame.module), None)
    operator = next((f for f in reversed(inner) if f.function.startswith("aten::")), None)
    frame = module or operator or inner[-1]
    if frame.function.startswith("burn_tensor::"):
        return frame.short_name.rpartition("::")[2]
    return frame.module or (frame.function if frame is operator else frame.short_name)


def work_of(origin: Origin) -> str:
    """As `called`. The learner's one line calls everything, so the optimizer goes by its phase."""
    is_modules = any(frame.module for frame in origin.stack)
    return "optimizer" if origin.phase == "optimizer" and not is_modules else called(origin.stack)


def by_line(origin: Origin) -> Label:
    own = own_frame(origin.stack)
    return Label(own.short_name, own.place) if own else Label(work_of(origin))


def by_module(origin: Origin) -> Label:
    at = next((at for at, frame in enumerate(origin.stack) if frame.module), None)
    if at is None:
        return Label("optimizer" if origin.phase == "optimizer" else NO_MODULE, origin.place)
    module, fields = origin.stack[at].module, dict(origin.fields)
    # A module's methods call each other, and their closures.
    while (
        at not in fields and origin.stack[at + 1 : at + 2] and origin.stack[at + 1].module == module
    ):
        at += 1
    field = fields.get(at)
    name = f"{field}: {module}" if field else str(module)
    return Label(name, place_of(origin.stack[at + 1 :]), module, field)


def by_operation(origin: Origin) -> Label:
    if origin.operation:
        return Label(str(origin.operation))
    # Without fusion only matmuls and convolutions are described.
    methods = [f for f in origin.stack if _TENSOR_METHOD.match(f.function)]
    name = methods[-1].short_name.rpartition("::")[2] if methods else called(origin.stack)
    return Label(f"{name}, backward" if origin.running else name)


def path_of(origin: Origin) -> tuple[Label, ...]:
    """Outermost first: each function of the user's and each module, with the line that called it;
    and last, what the innermost of them called."""
    labels: list[Label] = []
    caller: Frame | None = None
    for frame in reversed(origin.stack):
        if frame.is_own or frame.module:
            is_within = caller and not frame.is_own and frame.module == caller.module
            if caller is None or not (is_within or frame.short_name == caller.short_name):
                is_forward = frame.module and frame.short_name.endswith("::forward")
                name = frame.module if is_forward or not frame.is_own else frame.short_name
                labels.append(Label(str(name), caller and caller.place, frame.module))
            caller = frame
    if caller is None or caller.is_own:
        labels.append(Label(work_of(origin), caller and caller.place))
    return tuple(labels)


def label_of(origin: Origin, view: View) -> Label:
    if view == "phase":
        return Label(origin.phase)
    return {"line": by_line, "module": by_module, "operation": by_operation}[view](origin)
