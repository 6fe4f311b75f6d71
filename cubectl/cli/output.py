"""Data to stdout, messages to stderr. Text from files never reaches a terminal as control codes."""

import os
import shutil
import sys
import textwrap
from typing import TextIO

from cubectl.errors import CubectlError

_WIDEST = 100


def printable(text: str) -> str:
    """`text` on one line, with control codes and undecodable bytes spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str | None, stream: TextIO | None = None) -> str:
    """Colour `text` for `stream` (stdout), if that is a terminal that wants colour."""
    if style is None or not has_colour(stream or sys.stdout):
        return text
    from rich.style import Style

    return Style.parse(style).render(text)


def echo(text: str = "") -> None:
    """Print data as it is. Pass text from files through `printable` first."""
    sys.stdout.write(text + "\n")


def wrapped(text: str, indent: int = 0) -> list[str]:
    """A paragraph's lines: one in a pipe. Names and paths stay in one piece."""
    lines = [printable(text)]
    if sys.stdout.isatty():
        width = max(min(shutil.get_terminal_size().columns, _WIDEST) - indent, 1)
        lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + line for line in lines]


def say(text: str, style: str | None = None, *, indent: int = 0) -> None:
    echo(styled("\n".join(wrapped(text, indent)), style))


def _message(label: str, style: str, text: str) -> None:
    sys.stdout.flush()  # Keeps the order when both streams go to one place.
    lines = "\n  ".join(map(printable, text.split("\n")))
    print(f"{styled(label + ':', style, sys.stderr)} {lines}", file=sys.stderr, flush=True)


def note(text: str) -> None:
    _message("note", "bold", text)


def warn(text: str) -> None:
    _message("warning", "yellow", text)


def print_error(error: CubectlError) -> None:
    label = styled("error:", "red", sys.stderr)
    lines = [f"{label} " + "\n  ".join(map(printable, str(error).split("\n")))]
    if error.fix:
        lines.append(f"  fix: {printable(error.fix)}")
    lines += [f"{label} {printable(other)}" for other in getattr(error, "__notes__", ())]
    print(*lines, sep="\n", file=sys.stderr)


def schema_id(command: str) -> str:
    return f"cubectl.{command}/1"


def print_json(command: str, result: object) -> None:
    """Print a dataclass or model as the output of `command`, such as "profile.summary"."""
    import json

    from pydantic import TypeAdapter

    fields = TypeAdapter(type(result)).dump_python(result, by_alias=True)
    # ASCII escapes keep control codes and undecodable file names inside valid JSON.
    echo(json.dumps({"schema": schema_id(command), **fields}, indent=2, default=os.fspath))
