from typing import Annotated

from cubectl.settings.fields import ConfigPath, OneOrMore, Section


class ManifestSettings(Section):
    """rustc's offload manifest."""

    path: ConfigPath | None = None
    """The manifest to use when a command names none."""

    require: Annotated[tuple[str, ...], OneOrMore] = ()
    """Gate: kernels that the manifest must hold."""
