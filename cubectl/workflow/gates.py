"""The outcome of a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["pass", "fail", "error"]
    """`error` means that the gate could not be applied."""
    message: str
    fix: str | None = None


@dataclass(frozen=True)
class Checks:
    passed: bool
    checks: tuple[Check, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, checks: Sequence[Check], notes: Sequence[str]) -> Self:
        return cls(all(check.status == "pass" for check in checks), tuple(checks), tuple(notes))

    @property
    def exit_status(self) -> int:
        statuses = {check.status for check in self.checks}
        return 2 if "error" in statuses else 1 if "fail" in statuses else 0
