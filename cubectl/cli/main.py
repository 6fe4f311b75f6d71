"""The root command. A group is imported only when it is used, which keeps start-up short."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from cubectl import __version__
from cubectl.cli.options import add_settings_options, new_app
from cubectl.cli.output import echo, print_error
from cubectl.errors import CubectlError, explained
from cubectl.files import guarding_inputs

# Each is the module cubectl.cli.NAME, which has an `app` and `json_outputs()`.
COMMANDS = {
    "explain": "What should I change, on which line, and what will it gain?",
    "compare": "Did my change make it slower? Measure it against a git revision.",
    "report": "Write one HTML page of all that a run shows.",
    "check": "Run every gate that cubectl.yaml declares.",
    "run": "Record a program, for the commands above and for `profile`.",
    "profile": "Look closer at a run: layers, steps, memory, kernels and lines.",
    "doctor": "Find out why there are no timings, lines or sources.",
    "config": "Create, check and export the settings.",
    "spirv": "Inspect, lint, emit and strip SPIR-V debug info.",
    "source": "Find and cache kernel sources.",
    "manifest": "Read, write and check rustc's offload manifests.",
    "llc": "Keep threads under one last-level cache.",
}

# What a shell reports for SIGPIPE. typer's 1 would read as a failed gate.
_BROKEN_PIPE_STATUS = 141


class _LazyGroup(TyperGroup):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            command = typer.main.get_command(import_module(f"cubectl.cli.{args[0]}").app)
            for leaf in command.commands.values() if isinstance(command, TyperGroup) else [command]:
                add_settings_options(leaf)
            self.add_command(command, args[0])
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                with guarding_inputs():
                    super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _discard_stdout()
            raise typer.Exit(_BROKEN_PIPE_STATUS) from None
        except (CubectlError, OSError) as caught:
            error = explained(caught)
            print_error(error)
            raise typer.Exit(error.exit_status) from None


def _discard_stdout() -> None:
    """Python flushes stdout again at exit, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(wanted: bool) -> None:
    if wanted:
        echo(f"cubectl {__version__}")
        raise typer.Exit


app = new_app(cls=_LazyGroup, add_completion=True)


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Find out why a Burn or CubeCL program is slow, and keep it fast.

    \b
    Examples:
      cubectl explain -- cargo run --release         what to change, and what it will gain
      cubectl compare main -- cargo run --release    did my change help?
      cubectl report                                 the latest run, as a page
      cubectl config init --count                    a gate for CI that needs no GPU
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    command = typer.main.get_command(app)
    add_settings_options(command)
    try:
        command.main(arguments, prog_name="cubectl")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def console() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Most of a short command is imports, whose objects the collector would scan over and over.
    gc.set_threshold(1_000_000)
    status = main()
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:
        _discard_stdout()  # Already reported by the command.
    sys.exit(status)
