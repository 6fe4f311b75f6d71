"""The typed settings of cubectl.yaml, variables and flags."""

from cubectl.settings.loading import Configuration, load
from cubectl.settings.model import Settings

__all__ = ["Configuration", "Settings", "load"]
