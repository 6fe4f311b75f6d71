"""The gates of the `source` section."""

from collections.abc import Iterator
from functools import partial

from cubectl.errors import InputError
from cubectl.settings import Settings
from cubectl.source.inventory import check_trees
from cubectl.spirv import read_sources
from cubectl.units import counted
from cubectl.workflow.gates.model import Gate, Outcome, first_of
from cubectl.workflow.inputs.module_sources import unresolved_paths
from cubectl.workflow.inputs.sources import cache_of
from cubectl.workflow.inputs.spirv_modules import chosen_modules


def source_gates(settings: Settings) -> Iterator[Gate]:
    if settings.source.require_resolvable:
        yield Gate("source.require_resolvable", partial(_resolvable, settings))
    if settings.source.require_intact_cache:
        yield Gate("source.require_intact_cache", partial(_intact, settings))


def _resolvable(settings: Settings) -> Outcome:
    by_module = [read_sources(module) for module in chosen_modules(None, settings)]
    paths = {source.path for sources in by_module for source in sources}
    if not paths:
        return Outcome("the modules name no source file", "record with `cubectl run --spirv`")
    lost = {path for sources in by_module for path in unresolved_paths(sources, settings.source)}
    if lost:
        fix = "set source.root or source.build_roots; see `cubectl source resolve --explain`"
        return Outcome(f"cannot find {first_of(sorted(lost))}", fix)
    return Outcome(f"{counted(len(paths), 'source file')} embedded or found")


def _intact(settings: Settings) -> Outcome:
    cache = cache_of(settings.source)
    if not (trees := check_trees(cache)):
        fix = "set source.cache, or fill it with `cubectl source cache`"
        raise InputError("holds no trees", path=cache, fix=fix)
    faults = [f"{tree.name}: {tree.problem}" for tree in trees if tree.problem]
    faults += [f"{t.name}/{path} is a stray file" for t in trees for path in t.temporary_files]
    if faults:
        return Outcome(first_of(faults), "see `cubectl source verify`")
    return Outcome(f"{counted(len(trees), 'tree')} intact")
