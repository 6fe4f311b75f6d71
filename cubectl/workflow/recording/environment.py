"""The variables that a recorded program starts with."""

import os

from cubectl.settings import Configuration, Settings
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.releases import Release, why_no_debug_build
from cubectl.settings.translation import variables

LOG_VARIABLE = "CUBECL_DEBUG_LOG"
OPTION_VARIABLE = "CUBECL_DEBUG_OPTION"


def run_environment(settings: Settings, release: Release) -> dict[str, str]:
    """With CubeCL's timing off. A collector that needs it turns it on."""
    # To cubectl an empty variable is unset; CubeCL would take it for a path.
    environment = {
        name: value for name, value in os.environ.items() if value or not name.startswith("CUBECL_")
    }
    # Those of a run around this one would turn on what this one did not ask for.
    environment = {k: v for k, v in environment.items() if not k.startswith("CUBECTL_PROBE_")}
    environment |= variables(settings, release)
    environment.pop(LOG_VARIABLE, None)
    environment.pop(OPTION_VARIABLE, None)
    file = find_cubecl_file(release)
    # Level `minimal` only counts launches, and does not wait for them.
    if file and file.get("profiling.logger.level") not in (None, "minimal", "disabled"):
        environment[LOG_VARIABLE] = "0"
    return environment


def why_no_lines(configuration: Configuration) -> str | None:
    """What keeps a run from setting CUBECL_DEBUG=1."""
    asked = os.environ.get("CUBECL_DEBUG", "").lower()
    if asked in ("0", "false"):
        return f"CUBECL_DEBUG is {asked}"
    return None if asked else why_no_debug_build(*configuration.cargo_folders())
