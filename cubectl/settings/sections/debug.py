from cubectl.settings.fields import Scalar, Section


class DebugSettings(Section):
    log: Scalar | None = None
    option: str | None = None
