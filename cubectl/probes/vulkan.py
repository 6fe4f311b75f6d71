"""Builds the Vulkan layer, and turns it on in a program's environment."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from cubectl.errors import InputError, explained
from cubectl.files import write_text
from cubectl.probes import building

LAYER = "VK_LAYER_CUBECTL_probe"
# A function that any program which can use this API names.
MARK = "vkGetInstanceProcAddr"

_MANIFESTS = Path("vulkan", "explicit_layer.d")
_DEFAULT_DATA_FOLDERS = "/usr/local/share:/usr/share"


def prepare(environment: Mapping[str, str], *, flags: Sequence[str] = ()) -> dict[str, str]:
    """The variables that put the layer above the user's own. `flags` go to the compiler."""
    folder = _build(environment, flags)
    layers = [name for name in environment.get("VK_INSTANCE_LAYERS", "").split(":") if name]
    variables = {"VK_INSTANCE_LAYERS": ":".join(dict.fromkeys([LAYER, *layers]))}
    # VK_LAYER_PATH replaces every other place. VK_ADD_LAYER_PATH would do for the rest, but the
    # loader of Ubuntu 22.04 does not know it.
    if "VK_LAYER_PATH" in environment:
        name, others, ours = "VK_LAYER_PATH", environment["VK_LAYER_PATH"], folder / _MANIFESTS
    else:
        name, ours = "XDG_DATA_DIRS", folder
        others = environment.get(name) or _DEFAULT_DATA_FOLDERS
    return variables | {name: os.pathsep.join(filter(None, [str(ours), others]))}


def trial_command() -> list[str]:
    """A program that makes one dispatch, or else says on stderr why it cannot."""
    return [sys.executable, "-I", str(Path(__file__).with_name("vulkan_trial.py"))]


def _build(environment: Mapping[str, str], flags: Sequence[str]) -> Path:
    """The folder that holds the layer, and its manifest where the loader looks."""
    sources = [*building.SHARED_SOURCES, *sorted(building.SOURCES.glob("vulkan/*.c"))]
    library = building.build("cubectl_vulkan", sources, environment, libraries=["dl"], flags=flags)
    if os.pathsep in str(library):
        raise InputError(
            f"the Vulkan loader cannot search a folder that has {os.pathsep!r} in its path",
            path=library.parent,
            fix="set XDG_CACHE_HOME to another folder",
        )
    manifest = library.parent / _MANIFESTS / "cubectl.json"
    layer = {
        "name": LAYER,
        "type": "GLOBAL",
        "library_path": f"../../{library.name}",
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Times dispatches for cubectl",
    }
    try:
        if not manifest.is_file():
            write_text(manifest, json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    except OSError as error:
        raise explained(error) from error
    return library.parent
