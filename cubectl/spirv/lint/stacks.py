"""Code without a location, and inline stacks that cannot be true."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from cubectl.spirv.findings import Fault
from cubectl.spirv.model import Body, Frame, Function, Module


class _Outline:
    """Which function a line lies in, judged by the lines on which functions are declared."""

    def __init__(self, module: Module) -> None:
        declared: defaultdict[str | None, dict[int, Function]] = defaultdict(dict)
        for function in module.scopes.functions.values():
            if function.line:
                declared[function.path].setdefault(function.line, function)
        self._declared = declared
        self._lines = {path: sorted(lines) for path, lines in declared.items()}

    def stray(self, frame: Frame) -> str | None:
        """Where a frame's line is, if that is not in the frame's function."""
        function = frame.function
        if not (frame.line and function.line) or function.is_inferred:
            return None
        if frame.path != function.path:
            return f"is in {frame.path}, and {function.name} is in {function.path}"
        if frame.line < function.line:
            return f"is above {function.name}, which starts on line {function.line}"
        lines = self._lines[frame.path]
        nearest = lines[bisect_right(lines, frame.line) - 1]
        if nearest in (function.line, frame.line):
            return None
        return f"is in {self._declared[frame.path][nearest].name}, not in {function.name}"


def check_stacks(module: Module) -> Iterator[Fault]:
    if module.eligible and not module.has_locations:
        yield Fault("no-debug-info", module.eligible[0], "no instruction has a line or a scope")
        return
    outline = _Outline(module)
    seen_calls: set[Frame] = set()
    for body in module.bodies:
        span = slice(body.eligible.start, body.eligible.stop)
        frames = module.frames[span]
        first_use = dict(zip(reversed(frames), reversed(module.eligible[span]), strict=True))
        for frame, times in Counter(frames).items():
            for code, message in _faults(module, body, frame, outline, seen_calls):
                yield Fault(code, first_use[frame], message, times)


def _faults(
    module: Module, body: Body, frame: Frame, outline: _Outline, seen_calls: set[Frame]
) -> Iterator[tuple[str, str]]:
    own = body.function
    if not frame.line and module.coverage.with_line:
        yield "no-line", f"code in {own.name} has no line"
    if not frame.has_scope:
        if module.index.used_debug_sets and (module.coverage.with_scope or module.scopes.functions):
            if frame.line:
                yield "line-without-scope", f"code in {own.name} has a line and no scope"
            else:
                yield "no-scope", f"code in {own.name} has no scope"
        return

    stack = list(frame.stack())
    root = stack[-1].function
    if not (own.is_inferred or root.is_inferred) and root != own:
        if frame.caller:
            yield "unrooted-chain", f"code in {own.name} is said to be inlined into {root.name}"
        else:
            yield "foreign-scope", f"code in {own.name} has the scope of {root.name}, not inlined"
    if not frame.function.is_inferred and any(f.function == frame.function for f in stack[1:]):
        yield "self-inlined", f"{frame.function.name} is inlined into itself"
    if where := outline.stray(frame):
        yield "line-outside-function", f"line {frame.line} {where}"
    for callee, call in pairwise(stack):
        if call in seen_calls:
            break
        seen_calls.add(call)
        if where := outline.stray(call):
            message = f"the call of {callee.function.name} on line {call.line} {where}"
            yield "call-line-outside-caller", message
