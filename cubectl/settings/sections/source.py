from cubectl.settings.fields import ConfigPath, Section


class SourceSettings(Section):
    """Where kernel sources are."""

    root: ConfigPath | None = None
    """The folder searched for kernel sources before the working directory and its parents."""

    cache: ConfigPath | None = None
    """The folder that receives embedded sources when no root has them."""
