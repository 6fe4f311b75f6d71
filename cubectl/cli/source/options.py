"""Options that several `source` commands take."""

from pathlib import Path
from typing import Annotated

import typer

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH[=MD5]]...",
        help="Paths as the debug data has them. Default: source.files, then spirv.modules.",
        show_default=False,
    ),
]
From = Annotated[
    list[str] | None,
    typer.Option(
        "--from", metavar="MODULE", help="Take the files of a SPIR-V module, folder, run or glob."
    ),
]
Root = Annotated[
    Path | None, typer.Option("--root", metavar="DIR", help="Search here first (source.root).")
]
Cache = Annotated[
    Path | None, typer.Option("--cache", metavar="DIR", help="The source cache (source.cache).")
]
BuildRoots = Annotated[
    list[str] | None,
    typer.Option(
        "--build-root",
        metavar="DIR",
        help="Where the sources were when the debug data was written (source.build_roots).",
    ),
]
