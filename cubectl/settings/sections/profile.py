from cubectl.settings.fields import ConfigPath, Section


class ProfileSettings(Section):
    log: ConfigPath | None = None
