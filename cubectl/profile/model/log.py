"""What CubeCL's text log says about kernel launches."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from cubectl.profile.model.identity import Known
from cubectl.profile.model.launches import Integers, Launches
from cubectl.profile.model.table_row import Row


class LoggedTable(NamedTuple):
    position: int
    """How many launches come before it."""
    rows: list[Row]


@dataclass(frozen=True, eq=False)
class Log(Launches):
    """Launches in the order of the log, with what only a log has. Made by `read_log`."""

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
    known: tuple[Known, ...] = field(default=(), kw_only=True)
    """What the compilation blocks say of each variant."""
    tables: tuple[LoggedTable, ...] = field(default=(), kw_only=True)
    restarts: tuple[int, ...] = field(default=(), kw_only=True)
    """The launches with which the program starts again, in a file that runs were appended to."""

    @property
    def is_empty(self) -> bool:
        return not (len(self.durations_ns) or self.table_only)

    def runs(self) -> list["Log"]:
        """One for each run that the file holds. The first keeps the notes."""
        if not self.restarts:
            return [self]
        compiled = self.after_compilation
        return [
            replace(
                self.only(slice(start, end)),
                tables=tuple(
                    LoggedTable(at - start, rows) for at, rows in self.tables if start < at <= end
                ),
                after_compilation=compiled[(compiled >= start) & (compiled < end)] - start,
                notes=() if start else self.notes,
                restarts=(),
            )
            for start, end in pairwise([0, *self.restarts, len(self.variant_ids)])
        ]
