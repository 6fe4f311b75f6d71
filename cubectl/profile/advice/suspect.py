"""What a finder reports, before the replay has weighed it."""

from typing import NamedTuple

from cubectl.profile.advice.model import Kind
from cubectl.profile.host.graph import Change
from cubectl.profile.model.origins import Frame, Stack

MEASURE = "`cubectl compare HEAD -- CMD` measures the gain"


class Suspect(NamedTuple):
    kind: Kind
    evidence: str
    fix: str
    lost_ns: float
    stack: Stack = ()
    line: Frame | None = None
    change: Change | None = None
    """The program as it would be after the fix."""
    is_predictable: bool = True
    """Otherwise the change is the most that the fix could do."""
    gain_ns: float | None = None
    """Where it takes no replay."""
    is_urgent: bool = False
    """It is a fault whatever the step gains, as a leak is."""
    is_general: bool = False
    """It says where time goes, as could be said of most programs, and names no mistake."""
