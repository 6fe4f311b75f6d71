"""`source resolve`, `cache` and `map`: the commands that start from paths or modules."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cubectl.cli.options import AsJson, load_settings
from cubectl.cli.output import echo, note, print_json, warn
from cubectl.cli.source.options import BuildRoots, Cache, From, Paths, Root
from cubectl.errors import InputError

if TYPE_CHECKING:
    from cubectl.settings import Settings
    from cubectl.workflow.inputs.source_root import Wanted


def resolve(
    ctx: typer.Context,
    paths: Paths = None,
    modules: From = None,
    root: Root = None,
    cache: Cache = None,
    build_roots: BuildRoots = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="List each root tried, and why it failed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the source root that CubeCL would choose.

    The roots are source.root, then the working directory and its parents. The first file that one
    of them has decides. If none has any, and a cache is set, the texts embedded in the modules are
    stored there and their folder is the answer. Not found is status 1.

    \b
    Examples:
      cubectl source resolve src/kernels.rs --explain
      cubectl source resolve --from runs/latest --cache ~/.cache/kernel-sources
    """
    from cubectl.cli.source import explaining
    from cubectl.workflow.inputs.source_root import choose_root

    settings = load_settings(ctx, _flags(root, cache, build_roots))
    wanted = _wanted(paths, modules, settings)
    chosen = choose_root(wanted, settings.source)
    if as_json:
        print_json("source.resolve", chosen)
    if explain:
        explaining.print_attempts(chosen)
    found = explaining.found_root(chosen, wanted, settings.source)
    if not as_json:
        explaining.print_folder(found)


def cache(
    ctx: typer.Context,
    paths: Paths = None,
    modules: From = None,
    root: Root = None,
    cache: Cache = None,
    build_roots: BuildRoots = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace cached files that were altered.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Store files in the source cache, and print their folder.

    The layout is CubeCL's, so the two can share a cache. With none set, the user's cache is used.

    \b
    Examples:
      cubectl source cache src/kernels.rs src/math.rs
      cubectl source cache --from ci-dump/    exactly the texts that were compiled
    """
    from dataclasses import replace

    from cubectl.cli.source import explaining
    from cubectl.source.storing import store
    from cubectl.workflow.inputs.source_root import texts_to_cache
    from cubectl.workflow.inputs.sources import cache_of

    settings = load_settings(ctx, _flags(root, cache, build_roots))
    wanted = _wanted(paths, modules, settings)
    texts = texts_to_cache(wanted, settings.source)
    tree = store(cache_of(settings.source), texts, repair=force)
    skipped = {file.path for file in wanted.files} - {file.path for file in tree.files}
    tree = replace(tree, skipped=tuple(sorted(skipped)))
    explaining.warn_about_tree(tree)
    if tree.root is None:
        fix = explaining.build_root_advice(wanted) or "name each file from its workspace: src/k.rs"
        raise InputError("nothing to cache: every path was skipped", fix=fix)
    if as_json:
        print_json("source.cache", tree)
    else:
        explaining.print_folder(tree.root)


def map_sources(
    ctx: typer.Context,
    paths: Paths = None,
    tool: Annotated[
        str | None,
        typer.Option("--for", metavar="TOOL", help="gdb (the default), lldb, vscode or perf."),
    ] = None,
    modules: From = None,
    root: Root = None,
    cache: Cache = None,
    build_roots: BuildRoots = None,
    as_json: AsJson = False,
) -> None:
    """Print the lines that make a debugger find the sources.

    The folder is the one that `source resolve` gives. With no files to resolve, it is source.root,
    or else the working directory.

    \b
    Examples:
      gdb -x <(cubectl source map --for gdb --from ci-dump/) ./app
      cubectl source map --for lldb --build-root /builds/app >> .lldbinit
    """
    from cubectl.cli.source import explaining
    from cubectl.cli.source.results import SourceMap
    from cubectl.source.debuggers import debugger_lines
    from cubectl.workflow.inputs.source_root import choose_root
    from cubectl.workflow.inputs.sources import roots_of

    settings = load_settings(ctx, _flags(root, cache, build_roots) | {"source.debugger": tool})
    source = settings.source
    if paths or modules or source.files or (settings.spirv.modules and root is None):
        wanted = _wanted(paths, modules, settings)
        folder = explaining.found_root(choose_root(wanted, source), wanted, source)
        old_folders = wanted.build_roots
    else:
        folder, old_folders = roots_of(source)[0], source.build_roots
        if not folder.is_dir():
            raise InputError("source.root is not a folder", path=folder, fix="check the path")
    lines = debugger_lines(source.debugger, folder, old_folders)
    if not old_folders:
        note("these lines cover relative paths; for absolute ones, name their start: --build-root")
    if source.debugger == "perf" and len(lines) > 1:
        warn("perf takes one prefix at a time: use the line that fits your recording")
    if as_json:
        print_json("source.map", SourceMap(source.debugger, folder, old_folders, tuple(lines)))
    else:
        echo("\n".join(lines))


def _flags(
    root: Path | None, cache: Path | None, build_roots: list[str] | None
) -> dict[str, object]:
    return {"source.root": root, "source.cache": cache, "source.build_roots": build_roots or None}


def _wanted(paths: list[str] | None, modules: list[str] | None, settings: "Settings") -> "Wanted":
    from cubectl.source.model import SourceFile
    from cubectl.workflow.inputs.source_root import wanted_sources

    if not paths and not modules:
        paths = list(settings.source.files)
        modules = [] if paths else list(settings.spirv.modules)
    if not paths and not modules:
        fix = "name a PATH, pass --from MODULE, or set source.files or spirv.modules"
        raise InputError("no source files were named", fix=fix)
    named = [SourceFile.parse(argument) for argument in paths or ()]
    if not modules:
        return wanted_sources(named, {}, settings.source)

    from cubectl.workflow.inputs.module_sources import files_by_module

    return wanted_sources(named, files_by_module(modules), settings.source)
