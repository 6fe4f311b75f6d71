"""SPIR-V debug info: read it, count by it, lint it, strip it and emit it.

Each name is imported on first use, so that reading a module does not load the map's validator.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cubectl.spirv.annotation import annotate
    from cubectl.spirv.counts import inline_tree
    from cubectl.spirv.debug_map import DebugMap
    from cubectl.spirv.dumping import dump
    from cubectl.spirv.emitting import emit
    from cubectl.spirv.lint import lint_module
    from cubectl.spirv.locating import locate
    from cubectl.spirv.map_reader import read_map
    from cubectl.spirv.map_writer import format_map
    from cubectl.spirv.model import Module, Source
    from cubectl.spirv.reader import parse_module, read_module, read_sources
    from cubectl.spirv.remapping import PrefixRule, remap
    from cubectl.spirv.sizes import size
    from cubectl.spirv.stripping import strip, strip_text
    from cubectl.spirv.summary import summarize

_HOMES = {
    "DebugMap": "debug_map",
    "Module": "model",
    "PrefixRule": "remapping",
    "Source": "model",
    "annotate": "annotation",
    "dump": "dumping",
    "emit": "emitting",
    "format_map": "map_writer",
    "inline_tree": "counts",
    "lint_module": "lint",
    "locate": "locating",
    "parse_module": "reader",
    "read_map": "map_reader",
    "read_module": "reader",
    "read_sources": "reader",
    "remap": "remapping",
    "size": "sizes",
    "strip": "stripping",
    "strip_text": "stripping",
    "summarize": "summary",
}

__all__ = [
    "DebugMap",
    "Module",
    "PrefixRule",
    "Source",
    "annotate",
    "dump",
    "emit",
    "format_map",
    "inline_tree",
    "lint_module",
    "locate",
    "parse_module",
    "read_map",
    "read_module",
    "read_sources",
    "remap",
    "size",
    "strip",
    "strip_text",
    "summarize",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
