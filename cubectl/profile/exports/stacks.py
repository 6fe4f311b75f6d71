"""Writes sums for flame graphs: folded stacks, and pprof's protocol buffer."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cubectl.profile.exports import pprof
from cubectl.profile.kernels.summary import KernelSummary
from cubectl.profile.model.names import base_name

_WARMUP_FRAME = "[warm-up]"


class _Stack(NamedTuple):
    frames: tuple[str, ...]
    """Outermost first."""
    launches: int
    total_ns: int


def _stacks(kernels: Iterable[KernelSummary]) -> Iterator[_Stack]:
    """Warm-up has a root of its own, so that it is easy to look past."""
    for kernel in sorted(kernels, key=lambda kernel: kernel.name):
        frames = tuple(dict.fromkeys([base_name(kernel.name), kernel.name]))
        if later := kernel.launches - kernel.warmup_launches:
            yield _Stack(frames, later, kernel.steady_ns)
        if kernel.warmup_launches:
            yield _Stack((_WARMUP_FRAME, *frames), kernel.warmup_launches, kernel.warmup_ns)


def folded_lines(kernels: Iterable[KernelSummary]) -> Iterator[str]:
    for stack in _stacks(kernels):
        # A semicolon separates frames, and array types hold one.
        yield f"{';'.join(frame.replace(';', ',') for frame in stack.frames)} {stack.total_ns}"


def pprof_bytes(kernels: Iterable[KernelSummary]) -> bytes:
    samples = [
        (list(map(pprof.Frame, stack.frames)), (stack.launches, stack.total_ns))
        for stack in _stacks(kernels)
    ]
    return pprof.encode([("launches", "count"), ("time", "nanoseconds")], samples)
