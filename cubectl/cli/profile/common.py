"""What the commands that read logs share."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO, Literal

import typer

from cubectl.cli.output import printable, warn
from cubectl.files import MIB, STANDARD_STREAM
from cubectl.units import format_duration

if TYPE_CHECKING:
    from cubectl.settings import Configuration
    from cubectl.workflow.inputs.reading import Inputs

Paths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[RUN|LOG|TRACE|FOLDER|-]...",
        help="By default profile.log, else debug.log if it is a file, else the latest run.",
    ),
]
Top = Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only N kernels.")]
ShowAll = Annotated[
    bool, typer.Option("--all", help="Every row and column, with whole names, as in a pipe.")
]
Match = Annotated[
    list[str] | None,
    typer.Option(
        metavar="GLOB", help="Show only kernels whose name or operations match or hold this."
    ),
]
Warmup = Annotated[
    str | None,
    typer.Option(metavar="N|auto", help="How many of each kernel's first launches are warm-up."),
]
GroupBy = Annotated[
    Literal["variant", "kernel", "base", "shape"] | None,
    typer.Option(help="One row for each compiled variant, kernel, bare name, or kernel and grid."),
]
StepAt = Annotated[
    str | None, typer.Option(metavar="KERNEL", help="Each launch of this kernel begins a step.")
]
Steps = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Take the reading that has N steps.")
]
Threshold = Annotated[
    str | None, typer.Option(metavar="SHARE", help="The least change that counts, such as 5%.")
]

_LONGEST_DESCRIPTION = 80
_WORTH_A_BAR = 64 * MIB


@contextmanager
def _progress_bar(path: Path, stream: BinaryIO) -> Iterator[Callable[[], None] | None]:
    size = os.path.getsize(path) if path != STANDARD_STREAM and path.is_file() else 0
    if size < _WORTH_A_BAR or not sys.stderr.isatty():
        yield None
        return
    with typer.progressbar(length=size, label=printable(path.name), file=sys.stderr) as bar:
        yield lambda: bar.update(stream.tell() - bar.pos)


def open_inputs(configuration: "Configuration", paths: Sequence[Path] | None) -> "Inputs":
    from cubectl.workflow.inputs.finding import default_input
    from cubectl.workflow.inputs.reading import Inputs

    return Inputs(paths or [default_input(configuration)], _progress_bar)


def shown_names(names: Iterable[str], *, short: bool) -> dict[str, str]:
    from cubectl.profile.model.names import short_names

    return short_names(names) if short else {name: name for name in names}


def with_description(name: str, description: str | None) -> str:
    """On a terminal a long description is cut, like a long name."""
    if description and sys.stdout.isatty() and len(description) > _LONGEST_DESCRIPTION:
        description = description[:_LONGEST_DESCRIPTION].rpartition(" ")[0] + " …"
    return f"{name}: {description}" if description else name


def warn_all(notes: Iterable[str]) -> None:
    for text in notes:
        warn(text)


def duration(nanoseconds: float | None) -> str:
    return "-" if nanoseconds is None else format_duration(nanoseconds)
