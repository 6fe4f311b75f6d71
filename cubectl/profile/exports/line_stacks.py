"""Writes a profile of lines for flame graphs, with each kernel as a root."""

from collections import Counter
from collections.abc import Iterator

from cubectl.profile.exports import pprof
from cubectl.profile.lines.model import LineProfile, portable_path
from cubectl.profile.lines.ranking import NO_LINE
from cubectl.profile.model.names import Grouping

_UNITS = {"samples": "samples", "executed": "executed_instructions", "static": "instructions"}


def _stacks(profile: LineProfile, grouping: Grouping) -> list[tuple[tuple[pprof.Frame, ...], int]]:
    totals: Counter[tuple[pprof.Frame, ...]] = Counter()
    for weight in (weight for run in profile.runs for weight in run):
        kernel, stack, amount = weight.kernel, weight.stack, round(weight.size)
        frames = [pprof.Frame(function, file, line) for file, line, function in stack if line]
        root = pprof.Frame(kernel.grouped(grouping))
        totals[root, *(frames or [pprof.Frame(NO_LINE[0])])] += amount
    return sorted((+totals).items())


def _label(frame: pprof.Frame) -> str:
    place = f"{portable_path(frame.file)}:{frame.line}" if frame.line else ""
    return f"{frame.function} {place}".strip()


def folded_lines(profile: LineProfile, grouping: Grouping = "kernel") -> Iterator[str]:
    for frames, amount in _stacks(profile, grouping):
        yield f"{';'.join(_label(frame).replace(';', ',') for frame in frames)} {amount}"


def pprof_bytes(profile: LineProfile, grouping: Grouping = "kernel") -> bytes:
    """CUDA's line tables name no Rust function, so such a frame is named by its line."""
    samples = [
        ([frame._replace(function=frame.function or _label(frame)) for frame in frames], [amount])
        for frames, amount in _stacks(profile, grouping)
    ]
    unit = ("time", "nanoseconds") if profile.is_timed else (_UNITS[profile.measure], "count")
    return pprof.encode([unit], samples)
