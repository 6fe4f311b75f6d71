"""Some steps' operations, by the calls that the user's lines make."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.stacks import Call, call_of
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.origins import Origin
from cubectl.profile.model.trace import Table
from cubectl.profile.origins.flow import Flow

# A stretch's edges cut some steps and turns.
MOST = 0.8


class Stretch:
    def __init__(
        self, operands: Table, steps: float, origin: Callable[[int], Origin | None]
    ) -> None:
        self.flow, self.steps = Flow.of(operands), steps
        causes, self._ids = np.unique(self.flow.operations["cause"], return_inverse=True)
        self._origins = [origin(cause) or Origin(()) for cause in causes.tolist()]
        numbers: dict[Call, int] = {}
        by_origin = [numbers.setdefault(call_of(one), len(numbers)) for one in self._origins]
        self.calls = np.array(by_origin, np.int64)[self._ids]

    def where(self, test: Callable[[Origin], object]) -> NDArray[np.bool_]:
        return np.array([bool(test(one)) for one in self._origins], np.bool_)[self._ids]

    def origins(self, chosen: NDArray[np.bool_]) -> list[Origin]:
        return [self._origins[number] for number in dict.fromkeys(self._ids[chosen].tolist())]

    @cached_property
    def is_forward(self) -> NDArray[np.bool_]:
        return self.where(lambda one: one.place and one.phase in ("forward", "data"))

    @cached_property
    def step_numbers(self) -> Integers:
        """Roughly: as if all steps had equally many operations. Their times differ far more."""
        return np.asarray(np.arange(len(self.calls)) * (self.steps / len(self.calls)), np.int64)

    def is_in_most_steps(self, chosen: NDArray[np.bool_]) -> bool:
        return len(np.unique(self.step_numbers[chosen])) >= MOST * self.steps

    def whole_origins(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The operations of origins that make hardly any but chosen ones."""
        return _in_mostly_chosen_groups(self._ids, chosen, np.ones_like(chosen))

    def whole_calls(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The operations of calls that are made of chosen ones. The user can change no less."""
        return _in_mostly_chosen_groups(self.calls, chosen, self.is_forward)


def _in_mostly_chosen_groups(
    groups: Integers, chosen: NDArray[np.bool_], counted: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    counts, all_counts = (np.bincount(groups, one & counted) for one in (chosen, counted))
    return np.asarray((counts >= MOST * all_counts)[groups] & counted)


def name_of(origin: Origin) -> str:
    return origin.operation.name if origin.operation else "Custom"
