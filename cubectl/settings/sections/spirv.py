from typing import Annotated

from cubectl.settings.fields import OneOrMore, PathPattern, Section, Share


class SpirvSettings(Section):
    """SPIR-V modules and their gates."""

    modules: Annotated[tuple[PathPattern, ...], OneOrMore] = ()
    """Files, folders or globs to use when a command names no module."""

    min_line_coverage: Share | None = None
    """Gate: the least share of eligible instructions that have a source line."""
