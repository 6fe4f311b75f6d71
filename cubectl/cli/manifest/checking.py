"""`manifest diff` and `manifest check`, which answer with their exit status."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from cubectl.cli.manifest.options import ManifestFile, required
from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, note, print_json, printable, styled
from cubectl.files import input_name
from cubectl.units import counted


@dataclass(frozen=True)
class Comparison:
    """Names only in A, only in B, and in both but with a type that is defined differently."""

    same: bool
    removed: tuple[str, ...]
    added: tuple[str, ...]
    changed: tuple[str, ...]
    common: int


@dataclass(frozen=True)
class Failure:
    """`code` is empty, wrong-crate, missing or unresolvable."""

    code: str
    message: str
    fix: str


@dataclass(frozen=True)
class Verdict:
    passed: bool
    kernel_count: int
    findings: list[Failure]


def diff(
    ctx: typer.Context,
    old: Annotated[
        Path | None, typer.Argument(metavar="A", help="[default: manifest.baseline]")
    ] = None,
    new: Annotated[
        Path | None, typer.Argument(metavar="B", help="[default: manifest.path]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two manifests as sets; status 1 if they differ.

    Order, repeats and layout seeds do not count.

    \b
    Examples:
      cubectl manifest diff checked-in.manifest target/offload.manifest
      cubectl manifest diff old.manifest new.manifest --json
    """
    from cubectl.manifest import diff_manifests, read_manifest

    settings = load_settings(ctx, {"manifest.baseline": old, "manifest.path": new}).manifest
    old = required(settings.baseline, "name A and B", "baseline")
    new = required(settings.path, "name B")
    difference = diff_manifests(read_manifest(old), read_manifest(new))
    if as_json:
        print_json("manifest.diff", Comparison(difference.same, **asdict(difference)))
    else:
        for name in difference.removed:
            echo(styled(f"- {printable(name)}", "red"))
        for name in difference.added:
            echo(styled(f"+ {printable(name)}", "green"))
        for name in difference.changed:
            echo(styled(f"~ {printable(name)}  (a type in it differs)", "yellow"))
        note(
            f"{len(difference.removed):,} removed, {len(difference.added):,} added, "
            f"{len(difference.changed):,} changed, {difference.common:,} the same"
        )
    raise typer.Exit(0 if difference.same else 1)


def check(
    ctx: typer.Context,
    file: ManifestFile = None,
    crate: Annotated[
        str | None, typer.Option(metavar="NAME", help="The crate that the device pass compiles.")
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="KERNEL", help="A name or pattern that must be there. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fail if rustc would drop kernels in silence.

    \b
    Examples:
      cubectl manifest check target/offload.manifest --crate demo --require 'demo::axpy::<f32>'
      cubectl manifest check      with manifest.path, .crate and .require from cubectl.yaml
    """
    from cubectl.manifest import check_manifest, read_manifest

    flags = {"manifest.path": file, "manifest.crate": crate, "manifest.require": require or None}
    settings = load_settings(ctx, flags).manifest
    path = required(settings.path)
    manifest = read_manifest(path)
    findings = check_manifest(manifest, crate=settings.crate, require=settings.require)
    count = len(manifest.kernels)
    if as_json:
        failures = [Failure(**asdict(finding)) for finding in findings]
        print_json("manifest.check", Verdict(not findings, count, failures))
    else:
        for finding in findings:
            echo(f"{styled('FAIL', 'red')} {printable(finding.message)}")
            echo(f"  fix: {printable(finding.fix)}")
        if not findings:
            summary = f"{counted(count, 'kernel')}, {len(settings.require):,} required"
            echo(f"{styled('ok', 'green')} {printable(input_name(path))}: {summary}")
    if settings.crate is None and count:
        crates = ", ".join(sorted({kernel.crate for kernel in manifest.kernels})[:5])
        note(f"the crate was not checked: pass --crate or set manifest.crate (found {crates})")
    raise typer.Exit(1 if findings else 0)
