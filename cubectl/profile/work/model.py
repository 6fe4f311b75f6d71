"""The work of one counted run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cubectl.profile.lines.model import Frame, Texts
from cubectl.profile.model.names import KernelName

Size = tuple[int, int, int]


class Work(NamedTuple):
    """Summed over invocations and launches. Bytes are those of device memory unless named."""

    launches: int = 0
    instructions: int = 0
    flops: int = 0
    bytes_read: int = 0
    bytes_written: int = 0
    shared_bytes_read: int = 0
    shared_bytes_written: int = 0
    constant_bytes_read: int = 0
    atomics: int = 0
    barriers: int = 0
    matrix_flops: int = 0
    """The part of `flops` that cooperative matrices multiply."""

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + self.bytes_written

    @property
    def flops_per_byte(self) -> float | None:
        return self.flops / self.bytes_moved if self.bytes_moved else None


def added(works: Iterable[Work]) -> Work:
    return Work(*map(sum, zip(*works, strict=True)))


@dataclass(frozen=True)
class VariantWork:
    name: KernelName
    block: Size
    by_grid: Mapping[Size, Work]
    """The grid of an indirect launch is zeros."""
    by_stack: Mapping[tuple[Frame, ...], int] = field(default_factory=dict)
    """Instructions, with the outermost frame first. Those without a line have no frames."""
    not_counted: str | None = None
    """Why only its launches are known."""

    @cached_property
    def total(self) -> Work:
        return added(self.by_grid.values())


@dataclass(frozen=True)
class Peaks:
    """The most that a device does in a second, where that is known."""

    gflops: float | None = None
    matrix_gflops: float | None = None
    gb_per_s: float | None = None


@dataclass(frozen=True)
class CountedRun:
    name: str
    variants: tuple[VariantWork, ...]
    """The program's own, in order of their first launch."""
    devices: tuple[str, ...] = ()
    texts: Texts = field(default_factory=dict)
    """The source that the modules embed."""
    autotune: str | None = None
    """The sign that autotune chose kernels by their time, so that another run may differ."""
    incomplete: str | None = None
    """Why work may be missing."""
    notes: tuple[str, ...] = ()
    peaks: Peaks = field(default_factory=Peaks)
    """From CubeCL's calibration."""
