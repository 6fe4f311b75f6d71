"""Which operation's result each operation takes, and what follows from that."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.model.launches import Integers
from cubectl.profile.model.pipeline import NO_TENSOR
from cubectl.profile.model.trace import Table

_UPLOADED, _OLD = 1, 2


class Turn(NamedTuple):
    first: int
    """The operation that began the first turn."""
    ordinal: int


@dataclass(frozen=True, eq=False)
class Flow:
    """Operations are numbered in the order in which they were asked for."""

    operations: Table
    """Of `pipeline.OPERANDS`, one row for each."""
    inputs: Sequence[Sequence[int]]
    """For each, the operations that made its inputs. An older tensor is `~id`."""

    @classmethod
    def of(cls, rows: Table) -> "Flow":
        shared, rows = rows[rows["cause"] == 0], rows[rows["cause"] != 0]
        own_ids: dict[int, int] = {}
        for alias, tensor in np.sort(shared[["output", "left"]]).tolist():
            own_ids[alias] = own_ids.get(tensor, tensor)
        rows = rows[np.argsort(rows["thread"], kind="stable")]
        goes_on = (np.diff(rows["output"]) == 0) & (np.diff(rows["thread"]) == 0)
        stops = np.flatnonzero(np.append(~goes_on, True)[: len(rows)]) + 1
        order = np.argsort(rows["time"][stops - 1], kind="stable")
        starts, stops = np.append(0, stops)[:-1][order], stops[order]
        operations, tensors = rows[stops - 1], rows[["left", "right"]].tolist()
        makers: dict[int, int] = {}
        inputs = []
        for number, (start, stop, output) in enumerate(
            zip(starts.tolist(), stops.tolist(), operations["output"].tolist(), strict=True)
        ):
            taken = (one for pair in tensors[start:stop] for one in pair if one != NO_TENSOR)
            taken = (own_ids.get(one, one) for one in taken)
            inputs.append([makers.get(one, ~one) for one in taken])
            makers[output] = number
        return cls(operations, inputs)

    def values(self, is_random: Sequence[bool], contents: Mapping[int, int]) -> Integers:
        """For each result a number, which is the same only for those that must be equal. `contents`
        has a hash of the data for each operation that uploads, or 0 where that is not known."""
        numbers: dict[Hashable, int] = {}
        values: list[int] = []
        sources: list[int] = []
        for at, (cause, scalars) in enumerate(self.operations[["cause", "scalars"]].tolist()):
            inputs, data = self.inputs[at], contents.get(at)
            source = 0 if data is None else _UPLOADED
            for one in inputs:
                source |= sources[one] if one >= 0 else _OLD
            # An upload that meets a weight is a model's input, even if a benchmark repeats it.
            is_new = is_random[at] or data == 0 or source == _UPLOADED | _OLD
            taken = (values[one] if one >= 0 else one for one in inputs)
            key = at if is_new else (cause, scalars, data, *taken)
            values.append(numbers.setdefault(key, len(numbers)))
            sources.append(source)
        return np.array(values, np.int64)

    def longest_chain(self, chosen: Sequence[bool]) -> int:
        """Of chosen operations, each of which takes the result of the one before."""
        lengths: list[int] = []
        for is_chosen, inputs in zip(chosen, self.inputs, strict=True):
            before = (lengths[one] for one in inputs if one >= 0)
            lengths.append(1 + max(before, default=0) if is_chosen else 0)
        return max(lengths, default=0)

    def is_taken_by(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each operation, whether a chosen one takes its result."""
        taken = [one for at in np.flatnonzero(chosen).tolist() for one in self.inputs[at]]
        return np.isin(np.arange(len(chosen)), taken)

    def leads_to(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each operation, whether it is chosen or a chosen one depends on it."""
        leads = chosen.tolist()
        for at in reversed(range(len(leads))):
            for one in self.inputs[at] if leads[at] else ():
                if one >= 0:
                    leads[one] = True
        return np.array(leads, np.bool_)

    def shares_its_input(self, calls: Integers) -> Integers:
        """For each operation, how many of its call start from the same recent result."""
        firsts = np.array([inputs[0] if inputs else -1 for inputs in self.inputs], np.int64)
        keys = calls * (len(firsts) + 1) + np.maximum(firsts, -1) + 1
        _, ids, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.where(firsts >= 0, counts[ids], 0)

    def turns(self, starts: Sequence[Hashable]) -> list[Turn | None]:
        """For each operation, the one turn of a loop that it depends on. `starts` is true, and
        names the call, for those that begin each turn from one tensor, as by cutting it up."""
        latest: dict[Hashable, Turn] = {}
        turns: list[Turn | None] = []
        # For each, the last operation that led to it and took results of several turns.
        joins: list[int] = []
        for at, inputs in enumerate(self.inputs):
            taken = [turn for one in inputs if one >= 0 and (turn := turns[one])]
            join = max((joins[one] for one in inputs if one >= 0), default=-1)
            turn = min(taken, default=None)
            if turn and any(one.ordinal != turn.ordinal for one in taken):
                turn, join = None, at
            elif turn and join > turn.first:
                turn = None
            elif not turn and starts[at] and inputs:
                before = latest.get(key := (starts[at], inputs[0]), Turn(at, -1))
                turn = latest[key] = before._replace(ordinal=before.ordinal + 1)
            turns.append(turn)
            joins.append(join)
        return turns
