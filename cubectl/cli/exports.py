"""Variables as lines for a shell or a Makefile, quoted so that any value stays text."""

import shlex
from typing import Literal

from cubectl.errors import InputError


def export_line(name: str, value: str, dialect: Literal["sh", "fish", "make"]) -> str:
    if dialect == "sh":
        return f"export {name}={shlex.quote(value)}"
    if dialect == "fish":
        escaped = value.replace("\\", "\\\\").replace("'", "\\'")
        return f"set -gx {name} '{escaped}'"
    if "\n" in value or "\r" in value:
        raise InputError(f"{name} holds a line break", fix="use --format sh, or another value")
    # `$()` expands to nothing. It keeps a backslash from escaping, and spaces from being trimmed.
    escaped = value.replace("$", "$$").replace("\\", "\\$()").replace("#", "\\#")
    return f"export {name} := " + (escaped if value == value.strip() else f"$(){escaped}$()")
