"""What may be said of a run in a baseline, a page or a comment, which others will read."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HIDDEN = "(set)"

# Those that choose among a few known values. Any other may hold a path or a secret.
_KNOWN_VARIABLES = re.compile(
    r"BURN_DEVICE|CUBECL_(DEBUG|DEBUG_OPTION|WGPU_DEFAULT_DEVICE|WGPU_MAX_TASKS"
    r"|AUTOTUNE_(LEVEL|CACHE)|THROUGHPUT_CACHE)"
)
_PLAIN_VALUE = re.compile(r"[\w:|(),.-]{0,32}")
_COMMANDS = ("run.command", "compare.build")


def without_home(text: str) -> str:
    """The home folder holds its owner's name."""
    homes = {str(Path.home()), os.path.realpath(Path.home())} - {"/"}
    for home in sorted(homes, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", text)
    return text


def shared_path(path: str) -> str:
    """From the working directory if it is below that, and else from the home folder."""
    return without_home(path.removeprefix(os.path.join(Path.cwd(), "")))


def shared_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        if _KNOWN_VARIABLES.fullmatch(name) and _PLAIN_VALUE.fullmatch(value)
        else HIDDEN
        for name, value in variables.items()
    }


def shared_setting(key: str, value: Any) -> Any:
    """A command is cut to its program. A path is hidden: a variable may have given it."""
    if key in _COMMANDS and isinstance(value, list | tuple) and value:
        return os.path.basename(str(value[0])) + " …" * (len(value) > 1)
    is_path = key.startswith(("source.", "debug.log")) or os.sep in str(value)
    return HIDDEN if is_path and not isinstance(value, bool) and key != "profile.budgets" else value
