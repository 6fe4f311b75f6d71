"""What all commands share: the app's conventions, common options and access to the settings."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cubectl.cli.output import warn

if TYPE_CHECKING:
    from cubectl.settings import Configuration, Settings
    from cubectl.settings.translation import Misreading

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is stdout.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is there.")]

# For `-- CMD ARGS`: everything from the first argument on belongs to the program.
PASS_THROUGH = {"allow_interspersed_args": False}


def new_app(summary: str | None = None, **overrides: Any) -> typer.Typer:
    defaults: dict[str, Any] = {
        "add_completion": False,
        "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 100},
        "no_args_is_help": True,
        "pretty_exceptions_enable": False,
        "rich_markup_mode": None,
    }
    if summary:
        defaults["help"] = summary
    return typer.Typer(**defaults | overrides)


def _remember(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> None:
    if value:
        ctx.meta[param.name] = value


def _settings_option(*names: str, **details: Any) -> Any:
    return typer.Option(*names, callback=_remember, expose_value=False, **details)


def _settings_options(
    config_file: Annotated[
        Path | None,
        _settings_option("--config", metavar="FILE", help="Use this file, not the nearest one."),
    ] = None,
    no_config: Annotated[
        bool, _settings_option("--no-config", help="Read no config file.")
    ] = False,
    cubecl_release: Annotated[
        str | None,
        _settings_option("--cubecl", metavar="RELEASE", help="The CubeCL release, such as 0.10."),
    ] = None,
) -> None:
    """Only its signature is used."""


@cache
def _settings_parameters() -> list[Any]:
    holder = new_app()
    holder.command()(_settings_options)
    return typer.main.get_command(holder).params


def add_settings_options(command: Any) -> None:
    """Accept --config, --no-config and --cubecl on `command`; they work before or after it."""
    command.params.extend(_settings_parameters())


def load_configuration(
    ctx: typer.Context, flags: Mapping[str, object] | None = None
) -> "Configuration":
    """The settings with their origins. `flags` maps dotted keys to values; None is "not given"."""
    from cubectl.settings import load

    configuration = load(
        {"cubecl": ctx.meta.get("cubecl_release"), **(flags or {})},
        config_file=ctx.meta.get("config_file"),
        use_files="no_config" not in ctx.meta,
    )
    for warning in configuration.warnings:
        warn(warning)
    return configuration


def warn_of_misreadings(configuration: "Configuration", found: Iterable["Misreading"]) -> None:
    for misreading in found:
        warn(f"{configuration.described(misreading.key)}: {misreading.problem}; {misreading.fix}")


def load_settings(ctx: typer.Context, flags: Mapping[str, object] | None = None) -> "Settings":
    return load_configuration(ctx, flags).settings
