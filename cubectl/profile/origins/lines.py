"""The lines that each kernel comes from."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from cubectl.profile.model.launches import Launches, Role
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.origins import Line, Phase
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.naming import work_of
from cubectl.profile.origins.shares import shares_of

_MOST_LINES = 10


@dataclass(frozen=True)
class KernelLine:
    place: Line | None
    name: str
    """What the line calls."""
    phase: Phase
    share: float
    """Of the kernel's time."""

    def __str__(self) -> str:
        where = f" at {self.place}" if self.place else ""
        return f"{self.share:4.0%} {self.name}{where} ({self.phase})"


class KernelLines:
    """Over the runs that are added. `name_of` says which variants count as one kernel."""

    def __init__(self, name_of: Callable[[KernelName], str]) -> None:
        self._name_of = name_of
        self._times: dict[str, Counter[tuple[Line | None, str, Phase]]] = defaultdict(Counter)
        self._totals: Counter[str] = Counter()

    @property
    def names(self) -> list[str]:
        """The kernel with the most time first."""
        return [name for name, _ in self._totals.most_common()]

    def add(self, launches: Launches) -> None:
        if not (trace := attributed(launches)):
            return
        trace = trace.only(trace.has_role(Role.PROGRAM))
        for origin, time, _, _, variant in shares_of(trace, trace.variant_ids):
            name = self._name_of(trace.variants[variant])
            self._totals[name] += time
            if origin:
                self._times[name][origin.place, work_of(origin), origin.phase] += time

    def of(self, name: str) -> tuple[KernelLine, ...]:
        """The heaviest first."""
        heaviest = (+self._times[name]).most_common(_MOST_LINES)
        return tuple(KernelLine(*key, time / self._totals[name]) for key, time in heaviest)
