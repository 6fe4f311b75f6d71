"""One thing that is wrong, or worth knowing."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["problem", "note"]


@dataclass(frozen=True)
class Finding:
    subject: str
    """A variable, a setting, a file or a key."""
    message: str
    fix: str
    severity: Severity = "problem"
