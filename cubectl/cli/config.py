"""`cubectl config`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cubectl.cli.main import COMMANDS
from cubectl.cli.options import (
    AsJson,
    Force,
    Output,
    load_configuration,
    new_app,
    warn_of_misreadings,
)
from cubectl.cli.output import echo, note, print_json, printable
from cubectl.errors import InputError
from cubectl.files import STANDARD_STREAM, write_text

if TYPE_CHECKING:
    from cubectl.settings import Configuration
    from cubectl.settings.releases import Release

app = new_app(COMMANDS["config"])


@dataclass(frozen=True)
class Setting:
    value: Any
    origin: str
    """`flag`, the name of a variable, `file:line` or `default`."""


@dataclass(frozen=True)
class ShownSettings:
    settings: Mapping[str, Setting]
    release: Setting
    """The CubeCL release that the settings are spelled for."""
    files: tuple[Path, ...]


@dataclass(frozen=True)
class Validation:
    files: tuple[Path, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Environment:
    release: str
    variables: Mapping[str, str]


def json_outputs() -> dict[str, type]:
    return {"config.show": ShownSettings, "config.validate": Validation, "config.env": Environment}


def documents() -> dict[str, type]:
    from cubectl.settings import Settings

    return {"config": Settings}


def _checked(ctx: typer.Context, *, for_cubecl: bool = False) -> tuple["Configuration", "Release"]:
    from cubectl.settings.translation import misreadings, unused_by_cubecl

    configuration = load_configuration(ctx)
    release = configuration.release()
    warn_of_misreadings(configuration, misreadings(configuration.settings, release))
    if for_cubecl:
        warn_of_misreadings(configuration, unused_by_cubecl(configuration.settings, release))
    return configuration, release


def _write_new(path: Path, text: str, force: bool) -> None:
    """These files are edited by hand, so one with other text is not replaced unasked."""
    is_there = path != STANDARD_STREAM and path.is_file()
    if is_there and not force and path.read_bytes() != text.encode():
        raise InputError("exists already", path=path, fix="pass --force to replace it")
    write_text(path, text)


@app.command()
def init(
    output: Output = Path("cubectl.yaml"),
    count: Annotated[
        bool, typer.Option("--count", help="Set up a gate on counted work, which needs no GPU.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a short, commented cubectl.yaml.

    \b
    Examples:
      cubectl config init && cubectl run
      cubectl config init --count
    """
    from importlib.resources import files

    name = "template-counted.yaml" if count else "template.yaml"
    _write_new(output, files("cubectl.settings").joinpath(name).read_text(), force)
    if output == STANDARD_STREAM:
        return
    note(f"wrote {output}; check run.command in it, then: cubectl {'run' if count else 'explain'}")
    if count:
        note(
            "accept that run with `cubectl profile export --format baseline -o perf/work.json`; "
            "from then on, `cubectl run && cubectl check` is the gate"
        )
    else:
        note("for a gate that has no noise and needs no GPU: cubectl config init --count --force")


@app.command()
def show(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show every setting and where its value comes from.

    \b
    Example:
      cubectl config show --json | jq '.settings["source.root"]'
    """
    import json

    from cubectl.cli.tables import print_table
    from cubectl.settings.loading import plain_values

    configuration, release = _checked(ctx)
    settings = {
        key: Setting(value, configuration.origins[key])
        for key, value in plain_values(configuration.settings).items()
    }
    chosen = Setting(str(release.treated_as), release.origin)
    if as_json:
        print_json("config.show", ShownSettings(settings, chosen, configuration.files))
        return

    def text(value: Any) -> str:
        if value is None:
            return "-"
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    rows = [(key, setting.origin, text(setting.value)) for key, setting in settings.items()]
    defaults = {index: "dim" for index, row in enumerate(rows) if row[1] == "default"}
    print_table(["Setting", "Origin", "Value"], rows, styles=defaults)
    echo(f"\n{release} ({printable(release.origin)})")


@app.command()
def validate(
    ctx: typer.Context,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, the nearest cubectl.yaml.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the config files and variables.

    \b
    Example:
      cubectl config validate ci/cubectl.yaml --cubecl 0.5
    """
    from cubectl.settings.translation import misreadings

    if file:
        ctx.meta["config_file"] = file
        ctx.meta.pop("no_config", None)
    configuration, release = _checked(ctx)
    if as_json:
        found = misreadings(configuration.settings, release)
        warnings = (*configuration.warnings, *(f"{one.key}: {one.problem}" for one in found))
        print_json("config.validate", Validation(configuration.files, warnings))
        return
    for path in configuration.files:
        echo(f"{printable(str(path))}: valid")
    if not configuration.files:
        note("no cubectl.yaml was read, so only variables were checked; see `cubectl config init`")


@app.command()
def env(
    ctx: typer.Context,
    dialect: Annotated[
        Literal["sh", "fish", "make", "json"],
        typer.Option("--format", help="Who reads the lines."),
    ] = "sh",
    as_json: AsJson = False,
) -> None:
    """Print CubeCL's variables, spelled for the release.

    \b
    Examples:
      eval "$(cubectl config env)"
      cubectl config env --format make --cubecl 0.5 > cubecl.mk
    """
    from cubectl.cli.exports import export_line
    from cubectl.settings.translation import variables

    configuration, release = _checked(ctx, for_cubecl=True)
    values = variables(configuration.settings, release)
    if as_json or dialect == "json":
        print_json("config.env", Environment(str(release.treated_as), values))
        return
    for line in [export_line(name, value, dialect) for name, value in values.items()]:
        echo(line)
    if not values:
        note("none of debug.log, debug.option, source.root and source.cache is set")


@app.command()
def export(ctx: typer.Context, output: Output = STANDARD_STREAM, force: Force = False) -> None:
    """Write the cubecl.toml that matches the settings.

    \b
    Example:
      cubectl config export -o cubecl.toml
    """
    import tomli_w

    from cubectl.settings.translation import cubecl_toml

    configuration, release = _checked(ctx, for_cubecl=True)
    tables = cubecl_toml(configuration.settings, release)
    header = f"# Written by `cubectl config export` for {release}.\n"
    _write_new(output, header + tomli_w.dumps(tables), force)
    if not tables:
        note("debug.log is not set, so the file turns nothing on")
