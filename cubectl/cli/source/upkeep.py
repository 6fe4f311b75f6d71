"""`source list`, `verify` and `prune`: the care of the cache, which CubeCL only ever adds to."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.options import AsJson, DryRun, load_settings
from cubectl.cli.output import echo, note, print_json, printable, warn
from cubectl.cli.source.options import Cache
from cubectl.cli.tables import print_table
from cubectl.errors import NotFoundError
from cubectl.units import counted, format_size

if TYPE_CHECKING:
    from cubectl.source.inventory import Tree

_AGE_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))
_MOST_NAMES = 3


def list_trees(ctx: typer.Context, cache: Cache = None, as_json: AsJson = False) -> None:
    """List the trees in the source cache, newest first.

    \b
    Example:
      cubectl source list --cache ~/.cache/kernel-sources
    """
    from cubectl.cli.source.results import Listing
    from cubectl.source.inventory import list_trees
    from cubectl.workflow.inputs.sources import cache_of

    folder = cache_of(load_settings(ctx, {"source.cache": cache}).source)
    trees = list_trees(folder)
    if as_json:
        print_json("source.list", Listing(folder, _size(trees), tuple(trees)))
    elif trees:
        _print_trees(trees)
        note(f"{_total(trees)} in {folder}")
    else:
        note(
            f"no trees in {folder}\nCubeCL 0.12 writes one only if CUBECL_SOURCE_CACHE is set, "
            "the debug info is full, and no root has the files"
        )


def verify(ctx: typer.Context, cache: Cache = None, as_json: AsJson = False) -> None:
    """Find altered trees and stray temporary files. Any is status 1.

    \b
    Example:
      cubectl source verify --cache ~/.cache/kernel-sources
    """
    from cubectl.cli.source.results import Verification
    from cubectl.source.inventory import check_trees
    from cubectl.workflow.inputs.sources import cache_of

    folder = cache_of(load_settings(ctx, {"source.cache": cache}).source)
    checks = check_trees(folder)
    damaged = sum(check.problem is not None for check in checks)
    strays = sum(len(check.temporary_files) for check in checks)
    if as_json:
        print_json("source.verify", Verification(folder, not (damaged or strays), tuple(checks)))
    else:
        for check in checks:
            if check.problem:
                echo(f"{check.name}: does not match its name: {printable(check.problem)}")
            for path in check.temporary_files:
                echo(f"{check.name}/{printable(path)}: stray temporary file")
    findings, fixes = [], []
    if damaged:
        findings.append(f"{damaged:,} of {counted(len(checks), 'tree')} damaged")
        fixes.append(
            "`cubectl source prune --damaged` removes them; `source cache --force` mends one"
        )
    if strays:
        findings.append(counted(strays, "stray temporary file"))
        fixes.append("`cubectl source prune` removes temporary files from whole trees")
    if findings:
        raise NotFoundError(", ".join(findings), path=folder, fix="; ".join(fixes))
    if not checks:
        note(f"no trees in {folder}, so there was nothing to verify")
    elif not as_json:
        files = counted(sum(check.file_count for check in checks), "file")
        echo(f"intact: {counted(len(checks), 'tree')}, {files}")


def prune(
    ctx: typer.Context,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Remove trees older than e.g. 30d (source.max_age)."),
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Keep the newest, up to e.g. 200MB (source.max_size)."),
    ] = None,
    damaged: Annotated[
        bool,
        typer.Option("--damaged", help="Also remove the trees that `verify` calls damaged."),
    ] = False,
    cache: Cache = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove old trees and stray temporary files from the cache.

    A folder counts as a tree only if its contents give its name. Nothing else is touched
    without --damaged.

    \b
    Examples:
      cubectl source prune --older-than 30d --dry-run
      cubectl source prune --max-size 200MB
    """
    from cubectl.cli.source.results import PruneResult
    from cubectl.source import pruning
    from cubectl.workflow.inputs.sources import cache_of

    flags = {"source.cache": cache, "source.max_age": older_than, "source.max_size": max_size}
    settings = load_settings(ctx, flags).source
    folder = cache_of(settings)
    cutoff = None if settings.max_age is None else time.time_ns() - settings.max_age
    done = pruning.prune(
        folder,
        written_before_ns=cutoff,
        max_size=settings.max_size,
        damaged=damaged,
        dry_run=dry_run,
    )
    if as_json:
        print_json("source.prune", PruneResult(**vars(done), cache=folder, dry_run=dry_run))
    else:
        if done.removed:
            _print_trees(done.removed)
        strays = len(done.temporary_files)
        also = f" and {counted(strays, 'temporary file')}" if strays else ""
        verb = "would remove" if dry_run else "removed"
        echo(f"{verb} {_total(done.removed)}{also}; that leaves {_total(done.kept)}")
    if done.unrecognized:
        left = counted(len(done.unrecognized), "folder")
        warn(f"left {left} whose contents do not give its name; see `cubectl source verify`")
    if cutoff is None and settings.max_size is None and not damaged:
        note("no limit is set: pass --older-than or --max-size to remove trees")


def _size(trees: Sequence["Tree"]) -> int:
    return sum(tree.size_bytes for tree in trees)


def _total(trees: Sequence["Tree"]) -> str:
    return f"{counted(len(trees), 'tree')} ({format_size(_size(trees))})"


def _age(modified_ns: int) -> str:
    seconds = max(0, (time.time_ns() - modified_ns) // 10**9)
    unit, scale = next(((u, scale) for u, scale in _AGE_UNITS if seconds >= scale), ("s", 1))
    return f"{seconds // scale}{unit}"


def _print_trees(trees: Sequence["Tree"]) -> None:
    rows = [
        (
            tree.name,
            len(tree.files),
            format_size(tree.size_bytes),
            _age(tree.modified_ns),
            ", ".join([*tree.files[:_MOST_NAMES], *["..."] * (len(tree.files) > _MOST_NAMES)]),
        )
        for tree in trees
    ]
    print_table(["tree", "files", "size", "age", "paths"], rows, align="<>>><")
