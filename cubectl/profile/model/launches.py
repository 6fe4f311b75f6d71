"""Kernel launches as columns, whatever measured them."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.names import KernelName

Integers = NDArray[np.int64]
Timer = Literal["log", "cuda", "vulkan", "nsys", "rocprof", "kineto"]

UNTIMED = -1


class Role(IntEnum):
    """Why a kernel was launched."""

    PROGRAM = 0
    TRIAL = 1
    """Autotune tried it. It counts as its kernel's warm-up."""
    CALIBRATION = 2
    """CubeCL measured the device. Like the next, it is not among the program's kernels."""
    RUNTIME = 3
    """The runtime's own work, such as wgpu's check of an indirect dispatch."""


@dataclass(frozen=True, eq=False)
class Launches:
    """One run of a program, in the order of its launches. A `Log` or a `Trace`."""

    name: str
    variants: tuple[KernelName, ...]
    variant_ids: NDArray[np.int32]
    """For each launch, its index in `variants`."""
    durations_ns: Integers
    """For each launch, its time, or -1 if it was not measured."""
    timer: Timer = field(default="log", kw_only=True)
    roles: NDArray[np.int8] | None = field(default=None, kw_only=True)
    """For each launch, its `Role`. None if all are the program's."""
    step_ns: float = field(default=0, kw_only=True)
    """The timer's least step, where the source states it."""
    incomplete: str | None = field(default=None, kw_only=True)
    """Why launches may be missing, if the source shows that they are."""

    if TYPE_CHECKING:
        # Fields of each subtype, since their place in `Log(...)` is public.
        @property
        def notes(self) -> tuple[str, ...]: ...
        @property
        def why_empty(self) -> tuple[str, str]: ...

    @property
    def is_empty(self) -> bool:
        return not len(self.durations_ns)

    def has_role(self, *roles: Role) -> NDArray[np.bool_]:
        if self.roles is None:
            return np.full(len(self.variant_ids), Role.PROGRAM in roles)
        return np.array([role in roles for role in Role])[self.roles]

    def only(self, chosen: slice | NDArray[Any]) -> Self:
        """These launches, with all else as it is."""
        return replace(
            self,
            variant_ids=self.variant_ids[chosen],
            durations_ns=self.durations_ns[chosen],
            roles=None if self.roles is None else self.roles[chosen],
        )


def exact_sum(durations: Integers) -> int:
    """Halves are added apart, so that the sum cannot overflow."""
    return (int((durations >> 32).sum()) << 32) + int((durations & 0xFFFFFFFF).sum())
