"""What several `llc` commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from cubectl.errors import InputError

Sysroot = Annotated[
    Path | None,
    typer.Option("--sysroot", metavar="DIR", help="Take the topology from DIR/sys (llc.sysroot)."),
]
Domain = Annotated[
    str | None,
    typer.Option("--domain", metavar="N|auto", help="A domain from `llc show` (llc.domain)."),
]
Gpu = Annotated[
    str | None,
    typer.Option("--gpu", metavar="PCI", help="Stay near the GPU at this address (llc.gpu)."),
]
ForceSmall = Annotated[
    bool, typer.Option("--force", help="Also use a domain with one allowed CPU (llc.force).")
]
Server = Annotated[
    str | None,
    typer.Option("--server", metavar="THREAD", help="The server's id, name or glob (llc.server)."),
]
Issuer = Annotated[
    str | None,
    typer.Option("--issuer", metavar="THREAD", help="The issuer's id, name or glob (llc.issuer)."),
]
Command = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- CMD [ARGS]...]", help="Default: run.command.", show_default=False),
]


def require_linux(command: str) -> None:
    from cubectl.llc.procfs import on_linux

    if not on_linux():
        fix = "`cubectl llc show --sysroot DIR` reads a tree captured on Linux, on any system"
        raise InputError(f"`llc {command}` needs Linux", fix=fix)


def command_line(given: Sequence[str] | None, configured: Sequence[str]) -> list[str]:
    if not (command := list(given or configured)) or not command[0]:
        raise InputError("no command to start", fix="put it after `--`, or set run.command")
    return command


def cannot_start(command: Sequence[str], error: OSError) -> InputError:
    fix = "check its name, PATH, and that it is executable"
    return InputError(f"cannot start it: {error.strerror}", path=command[0], fix=fix)
