from typing import Annotated, Literal

from cubectl.settings.fields import AnyCase, Section


class LlcSettings(Section):
    """Placement under last-level caches."""

    mode: Annotated[Literal["off", "pin", "follow"], AnyCase] = "off"
    """How `cubectl run` places the program."""
