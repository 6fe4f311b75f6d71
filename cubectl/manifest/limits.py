"""How large a manifest may be. Shorthands let a few bytes stand for an exponentially long name."""

from cubectl.files import MIB

MAX_FILE = 64 * MIB
MAX_DEPTH = 128
MAX_NAME = MIB
MAX_ALL_NAMES = 256 * MIB
MAX_BOUND_LIFETIMES = 1024

TOO_DEEP = f"types are nested deeper than {MAX_DEPTH} levels"
TOO_LONG = f"a name expands past {MAX_NAME // MIB} MiB"


class LimitError(ValueError):
    """A value is past a limit. Whoever read the value adds its offset or line."""
