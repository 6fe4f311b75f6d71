"""What one log says about kernel launches."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.names import KernelName
from cubectl.profile.table_reader import Row

Integers = NDArray[np.int64]

UNTIMED = -1


@dataclass(frozen=True, eq=False)
class Log:
    """Launches in the order of the log, as columns. Made by `read_log`."""

    name: str
    variants: tuple[KernelName, ...]
    variant_ids: NDArray[np.int32]
    """For each launch, its index in `variants`."""
    durations_ns: Integers
    """For each launch, its time, or -1 if it was not measured."""
    after_compilation: Integers
    """The launches that follow a logged compilation of their kernel."""
    table_only: Mapping[int, Row]
    """By variant, the launches that only a table tells of."""
    compilations: int
    autotuned: bool
    notes: tuple[str, ...]
    """What was skipped, or is in doubt."""
    why_empty: tuple[str, str]
    """The likely cause, and the fix, if there are no launches."""

    @property
    def is_empty(self) -> bool:
        return not (len(self.durations_ns) or self.table_only)


def exact_sum(durations: Integers) -> int:
    """Halves are added apart, so that the sum cannot overflow."""
    return (int((durations >> 32).sum()) << 32) + int((durations & 0xFFFFFFFF).sum())
