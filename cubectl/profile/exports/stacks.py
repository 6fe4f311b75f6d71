"""Writes sums for flame graphs: folded stacks, and pprof's protocol buffer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cubectl.profile.exports import pprof
from cubectl.profile.kernels.summary import KernelSummary, summarize
from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.names import Grouping, base_name
from cubectl.profile.model.origins import Attributed, Origin
from cubectl.profile.model.times import Warmup, warmup_marks
from cubectl.profile.origins.naming import called
from cubectl.profile.origins.shares import shares_of

# Warm-up has a root of its own, so that it is easy to look past.
_WARMUP = pprof.Frame("[warm-up]")
_UNATTRIBUTED = pprof.Frame("[unattributed]")


class Stack(NamedTuple):
    frames: tuple[pprof.Frame, ...]
    """Outermost first."""
    launches: int
    total_ns: int


def of_kernels(kernels: Iterable[KernelSummary]) -> list[Stack]:
    stacks = []
    for kernel in sorted(kernels, key=lambda kernel: kernel.name):
        frames = tuple(map(pprof.Frame, dict.fromkeys([base_name(kernel.name), kernel.name])))
        if later := kernel.launches - kernel.warmup_launches:
            stacks.append(Stack(frames, later, kernel.steady_ns))
        if kernel.warmup_launches:
            stacks.append(Stack((_WARMUP, *frames), kernel.warmup_launches, kernel.warmup_ns))
    return stacks


def of_origins(runs: Iterable[Launches], grouping: Grouping, warmup: Warmup) -> list[Stack]:
    """Each kernel under the program's frames."""
    sums: dict[tuple[pprof.Frame, ...], list[int]] = defaultdict(lambda: [0, 0])
    for run in runs:
        for frames, launches, time in _of_run(run, grouping, warmup):
            sums[frames][0] += launches
            sums[frames][1] += time
    return [Stack(frames, *values) for frames, values in sorted(sums.items())]


def _of_run(run: Launches, grouping: Grouping, warmup: Warmup) -> Iterator[Stack]:
    if not isinstance(run, Attributed):
        yield from of_kernels(summarize([run], group_by=grouping, warmup=warmup).kernels)
        return
    is_warmup = warmup_marks(run, warmup) | run.has_role(Role.TRIAL)
    is_kept = run.has_role(Role.PROGRAM, Role.TRIAL)
    groups = (2 * run.variant_ids.astype(np.int64) + is_warmup)[is_kept]
    for origin, time, launches, _, group in shares_of(run.only(is_kept), groups):
        frames = telling_frames(origin) if origin else [_UNATTRIBUTED]
        kernel = pprof.Frame(run.variants[group // 2].grouped(grouping))
        yield Stack((*[_WARMUP] * (group % 2), *frames, kernel), launches, time)


def telling_frames(origin: Origin) -> list[pprof.Frame]:
    """Outermost first: the user's frames and the modules', and what the last of them did."""
    frames = [
        pprof.Frame(frame.short_name, frame.file or "", frame.line or 0)
        for frame in reversed(origin.stack)
        if frame.is_own or frame.module
    ]
    work = origin.operation.name if origin.operation else called(origin.stack)
    return [*frames, pprof.Frame(f"[{origin.phase}] {work}")]


def label(frame: pprof.Frame) -> str:
    return f"{frame.function} {frame.file}:{frame.line}" if frame.line else frame.function


def folded(stacks: Iterable[Stack]) -> Iterator[str]:
    for stack in stacks:
        # A semicolon separates frames, and array types hold one.
        labels = (label(frame).replace(";", ",") for frame in stack.frames)
        yield f"{';'.join(labels)} {stack.total_ns}"


def pprof_bytes(stacks: Iterable[Stack]) -> bytes:
    samples = [(stack.frames, (stack.launches, stack.total_ns)) for stack in stacks]
    return pprof.encode([("launches", "count"), ("time", "nanoseconds")], samples)
