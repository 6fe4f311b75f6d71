"""Arguments that several manifest commands take."""

from pathlib import Path
from typing import Annotated

import typer

from cubectl.errors import InputError

ManifestFile = Annotated[
    Path | None,
    typer.Argument(metavar="FILE", help="The manifest; - is stdin. [default: manifest.path]"),
]
Match = Annotated[
    list[str] | None,
    typer.Option(
        "--match", metavar="GLOB", help="Only kernels that match; * and ? are wild. Repeatable."
    ),
]


def required(path: Path | None, how: str = "name a FILE", key: str = "path") -> Path:
    if path is None:
        raise InputError(
            "no manifest was named", fix=f"{how}, or set manifest.{key} in cubectl.yaml"
        )
    return path
