"""Launches that the device timed, with what else happened on the same clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers, Launches

Table = NDArray[np.void]


class CopyKind(IntEnum):
    OTHER = 0
    TO_DEVICE = 1
    TO_HOST = 2
    WITHIN_DEVICE = 3
    BETWEEN_DEVICES = 4
    FILL = 5


class HostWork(IntEnum):
    COMPILING = 1
    ALLOCATING = 2
    WAITING = 3


_PLACE: list[Any] = [("process", "i8"), ("device", "i4")]
_SPAN: list[Any] = [("start", "i8"), ("end", "i8")]

# A grid counts cubes. What the source does not give is 0.
SETUP = np.dtype(
    [
        *_PLACE,
        ("stream", "i8"),
        ("grid", "i8", 3),
        ("block", "i4", 3),
        ("registers", "i4"),
        ("shared_bytes", "i8"),
    ]
)
# Bytes are -1 where the source does not give them.
COPY = np.dtype([*_PLACE, ("stream", "i8"), *_SPAN, ("bytes", "i8"), ("kind", "i1")])
HOST = np.dtype([("process", "i8"), *_SPAN, ("kind", "i1")])
# Bytes are taken on the device, or given back if negative.
MEMORY = np.dtype([*_PLACE, ("time", "i8"), ("bytes", "i8")])


@dataclass(frozen=True, eq=False, kw_only=True)
class Trace(Launches):
    """Launches and the rows of each table are in order of their start."""

    starts_ns: Integers
    setups: Table
    """Each distinct `SETUP`: where and in what shape launches ran."""
    setup_ids: NDArray[np.int32]
    """For each launch, its index in `setups`."""
    copies: Table = field(default_factory=lambda: np.empty(0, COPY))
    host: Table = field(default_factory=lambda: np.empty(0, HOST))
    memory: Table = field(default_factory=lambda: np.empty(0, MEMORY))
    devices: Mapping[int, str] = field(default_factory=dict)
    """The name of each device, where the source has it."""
    began_ns: int | None = None
    """When the program first used the driver, where the source tells."""
    notes: tuple[str, ...] = ()
    why_empty: tuple[str, str] = ("it has no kernel launches", "check that the program uses a GPU")

    @property
    def is_software(self) -> bool:
        """Such a device is the CPU, and compiles a kernel in its first launch."""
        return any(name.startswith(("llvmpipe", "SwiftShader")) for name in self.devices.values())


def shape_text(sizes: Sequence[int]) -> str | None:
    """`64×2×1`, or None for a grid or block that the source does not give."""
    return "×".join(map(str, sizes)) if any(sizes) else None
