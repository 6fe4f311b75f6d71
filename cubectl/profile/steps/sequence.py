"""The program's launches on one device as a sequence of symbols, with its trade with the host."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.columns import pieces, where
from cubectl.profile.model.launches import Integers, Launches, Role
from cubectl.profile.model.names import KernelName, base_name
from cubectl.profile.model.trace import COPY, CopyKind, HostWork, Place, Table, Trace, is_at
from cubectl.profile.steps.model import Ids

# A runtime uploads a kernel's shapes and scalars by itself. They are no batch.
_LEAST_BATCH_BYTES = 2048
_OPTIMIZER = re.compile(r"(?i)adam|sgd|optim|rmsprop|adagrad|multi_?tensor_?apply")


@dataclass(frozen=True, eq=False)
class Sequence:
    """A position is an index of `members`."""

    launches: Launches
    members: Ids
    copies: Table
    waits: Table
    known_read_backs: Integers | None = None

    @classmethod
    def of(cls, launches: Launches, place: Place | None) -> Self:
        is_member = launches.has_role(Role.PROGRAM)
        if not isinstance(launches, Trace) or place is None:
            return cls(launches, where(is_member), np.empty(0, COPY), np.empty(0, COPY))
        is_member &= is_at(launches.setups, place)[launches.setup_ids]
        host = launches.host
        waits = host[(host["process"] == place[0]) & (host["kind"] == HostWork.WAITING)]
        return cls(
            launches, where(is_member), launches.copies[is_at(launches.copies, place)], waits
        )

    def __len__(self) -> int:
        return len(self.members)

    @property
    def trace(self) -> Trace | None:
        return self.launches if isinstance(self.launches, Trace) else None

    def on_stream(self, stream: int) -> Self:
        """Uploads count from any stream, as a loader has its own."""
        assert self.trace
        is_there = (self.trace.setups["stream"] == stream)[self.trace.setup_ids][self.members]
        is_upload = self.copies["kind"] == CopyKind.TO_DEVICE
        copies = self.copies[is_upload | (self.copies["stream"] == stream)]
        return replace(self, members=self.members[is_there], copies=copies)

    def _symbols(self, by_variant: Any) -> Ids:
        table = np.array(by_variant, np.min_scalar_type(-len(by_variant) - 1))
        symbols = np.empty(len(self), table.dtype)
        for piece in pieces(len(self)):
            symbols[piece] = table[self.launches.variant_ids[self.members[piece]]]
        return symbols

    @cached_property
    def variants(self) -> Ids:
        return self._symbols(range(len(self.launches.variants)))

    @cached_property
    def kernels(self) -> Ids:
        """Variants of one function are one symbol, since other shapes swap them."""
        numbers: dict[str, int] = {}
        names = self.launches.variants
        by_variant = [numbers.setdefault(base_name(name.kernel), len(numbers)) for name in names]
        return self.variants if len(numbers) == len(names) else self._symbols(by_variant)

    @cached_property
    def is_optimizer(self) -> NDArray[np.bool_]:
        """For each variant."""
        return np.array(list(map(_updates_weights, self.launches.variants)), np.bool_)

    def positions_at(self, moments: Integers) -> Integers:
        """Of the first launch that starts at or after each moment."""
        if not self.trace:
            return moments[:0]
        after = np.searchsorted(self.trace.starts_ns, moments).astype(self.members.dtype)
        return np.searchsorted(self.members, after)

    @cached_property
    def read_backs(self) -> Integers:
        """The positions before which the host took a result, or else waited for the device."""
        if self.known_read_backs is not None:
            return self.known_read_backs
        moments = self.copies["start"][self.copies["kind"] == CopyKind.TO_HOST]
        return np.unique(self.positions_at(moments if len(moments) > 2 else self.waits["end"]))

    @cached_property
    def uploads(self) -> Integers:
        sizes = self.copies["bytes"]
        is_batch = (sizes < 0) | (sizes >= _LEAST_BATCH_BYTES)
        moments = self.copies["start"][is_batch & (self.copies["kind"] == CopyKind.TO_DEVICE)]
        return np.unique(self.positions_at(moments))

    def ends_ns(self, positions: Integers) -> Integers:
        assert self.trace
        own = self.members[positions]
        ends: Integers = self.trace.starts_ns[own] + np.maximum(self.trace.durations_ns[own], 0)
        return ends

    def gaps_before(self, positions: Integers) -> Integers:
        assert self.trace
        starts = self.trace.starts_ns[self.members[positions]]
        return np.asarray(np.maximum(starts - self.ends_ns(positions - 1), 0))

    def finished_ns(self, stops: Integers) -> Integers:
        """When the launch before each position had ended, and its results had been read."""
        assert self.trace
        ends = self.ends_ns(np.maximum(stops - 1, 0))
        following = self.trace.starts_ns[self.members[np.minimum(stops, len(self) - 1)]]
        following[stops == len(self)] = np.iinfo(np.int64).max
        reads = self.copies[self.copies["kind"] == CopyKind.TO_HOST]
        last = np.searchsorted(reads["start"], following) - 1
        return np.asarray(np.maximum(ends, np.append(reads["end"], ends.min(initial=0))[last]))


def _updates_weights(name: KernelName) -> bool:
    """Burn fuses Adam and its kin into one kernel, which divides by a root and subtracts."""
    return bool(_OPTIMIZER.search(name.kernel)) or "Sqrt Add Div Mul Sub" in " ".join(name.ops)
