"""`manifest show` and `manifest dump`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.manifest.options import ManifestFile, Match, required
from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, note, print_json, printable, schema_id, styled, warn
from cubectl.errors import InputError, NotFoundError
from cubectl.files import STANDARD_STREAM, input_name, write_text
from cubectl.units import counted

_BYTES_PER_ROW = 12


@dataclass(frozen=True)
class ListedKernel:
    name: str
    crate: str
    path: str
    args: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """`total` counts the kernels in the file, those that --match left out too."""

    kernels: list[ListedKernel]
    total: int


class DocumentFormat(StrEnum):
    YAML = "yaml"
    JSON = "json"


def show(
    ctx: typer.Context,
    file: ManifestFile = None,
    match: Match = None,
    as_hex: Annotated[bool, typer.Option("--hex", help="Say what each byte means.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the kernels, as Rust spells them.

    \b
    Examples:
      cubectl manifest show target/offload.manifest
      cubectl manifest show --match 'demo::axpy*' --json
      cubectl manifest show damaged.manifest --hex
    """
    from cubectl.manifest import read_manifest, select_kernels
    from cubectl.manifest.checks import EMPTY_CAUSE

    path = file or required(load_settings(ctx).manifest.path)
    if as_hex:
        if as_json or match:
            raise InputError("--hex lists every byte, as text", fix="drop --json and --match")
        _print_bytes(path)
        return
    manifest = read_manifest(path)
    kernels, total = select_kernels(manifest, match or ()).kernels, len(manifest.kernels)
    if as_json:
        listed = [ListedKernel(each.name, each.crate, each.path, each.args) for each in kernels]
        print_json("manifest.show", Listing(listed, total))
    elif kernels:
        echo("\n".join(printable(kernel.name) for kernel in kernels))
    if not total:
        note(f"the manifest is empty: {EMPTY_CAUSE}")
    if match and not kernels:
        problem = f"none of its {counted(total, 'kernel')} matches"
        raise NotFoundError(problem, path=input_name(path), fix="a pattern covers the whole name")
    if len(kernels) < total and not as_json:
        note(f"{len(kernels):,} of {counted(total, 'kernel')} shown")


def _print_bytes(path: Path) -> None:
    from cubectl.manifest.annotation import annotate
    from cubectl.manifest.reader import manifest_bytes

    for run in annotate(manifest_bytes(path), input_name(path)):
        meaning = "  " * run.level + printable(run.meaning)
        if not run.data:
            echo(styled(f"; {meaning}", "bold"))
        for start in range(0, len(run.data), _BYTES_PER_ROW):
            row = run.data[start : start + _BYTES_PER_ROW].hex(" ")
            echo(f"{run.offset + start:06x}  {row:<{3 * _BYTES_PER_ROW}} {meaning}".rstrip())
            meaning = ""


def dump(
    ctx: typer.Context,
    file: ManifestFile = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write.")
    ] = STANDARD_STREAM,
    form: Annotated[
        DocumentFormat | None,
        typer.Option("--format", help="[default: json if -o ends in .json, otherwise yaml]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a document that `write` turns back into the same bytes.

    \b
    Examples:
      cubectl manifest dump target/offload.manifest -o kernels.yaml
      cubectl manifest dump old.manifest | sed s/f32/f64/ | cubectl manifest write - -o new.manifest
    """
    from cubectl.manifest import decode_manifest, dump_document, encode_manifest
    from cubectl.manifest import dump as formats
    from cubectl.manifest.reader import manifest_bytes

    path = file or required(load_settings(ctx).manifest.path)
    data = manifest_bytes(path)
    manifest = decode_manifest(data, input_name(path))
    document = dump_document(manifest)
    if as_json or (form or output.suffix.lower()[1:]) == DocumentFormat.JSON:
        write_text(output, formats.as_json({"schema": schema_id("manifest.dump"), **document}))
    else:
        write_text(output, formats.as_yaml(document))
    if encode_manifest(manifest) != data:
        warn(
            f"{input_name(path)} does not use shorthands and short numbers where rustc would, "
            "so `write` will give the same kernels in other bytes"
        )
