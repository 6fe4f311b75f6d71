"""The library that is preloaded into every process of a recorded command (c/witness.c)."""

import re
from collections.abc import Mapping, Sequence

from cubectl.errors import InputError
from cubectl.probes.building import build

PROGRAMS = "CUBECTL_PROBE_PROGRAMS"
MARKS = "CUBECTL_PROBE_MARKS"
QUIET_LOG = "CUBECTL_PROBE_QUIET_LOG"


def prepare(environment: Mapping[str, str], *, flags: Sequence[str] = ()) -> dict[str, str]:
    """The variables that load it after the user's own."""
    library = build("cubectl_witness", ["witness.c"], environment, libraries=["dl"], flags=flags)
    if re.search(r"[\s:]", str(library)):
        problem = "cannot be preloaded from a path with a space or a colon"
        raise InputError(problem, path=library, fix="set XDG_CACHE_HOME to another folder")
    preloaded = [environment.get("LD_PRELOAD"), str(library)]
    # GCC's AddressSanitizer would refuse to start after any other library.
    options = ["verify_asan_link_order=0", environment.get("ASAN_OPTIONS")]
    return {
        "LD_PRELOAD": ":".join(filter(None, preloaded)),
        "ASAN_OPTIONS": ":".join(filter(None, options)),
    }
