"""Gives the SPIR-V engine the source text that a module or a map does not embed."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from cubectl.settings import Settings
from cubectl.spirv import Module
from cubectl.spirv.annotation import TextFinder, source_texts
from cubectl.spirv.locating import Location
from cubectl.spirv.text import numbered_lines, shown
from cubectl.workflow.inputs.sources import read_sources

if TYPE_CHECKING:
    from cubectl.spirv import DebugMap


def text_finder(settings: Settings, *, to_share: bool = False) -> TextFinder:
    """Looks through `source.root`, the working directory and its parents."""

    @lru_cache(maxsize=64)
    def find(paths: tuple[str, ...]) -> dict[str, bytes]:
        return read_sources(list(paths), settings.source, to_share=to_share)

    return lambda paths: find(tuple(paths))


def with_source_lines(
    locations: list[Location], module: Module, settings: Settings
) -> list[Location]:
    lines: dict[str | None, dict[int, bytes]] = {
        path: numbered_lines(source.text or b"", path)
        for path, source in source_texts(module, text_finder(settings)).items()
    }

    def completed(location: Location) -> Location:
        found = (lines.get(frame.path, {}).get(frame.line or 0) for frame in location.frames)
        texts = tuple(None if line is None else shown(line) for line in found)
        return replace(location, source_lines=texts)

    return list(map(completed, locations))


def files_to_embed(
    module: Module, debug_map: "DebugMap | None", settings: Settings
) -> tuple[dict[str, bytes], list[str]]:
    """The text found for the sources that have none, and the paths that were not found."""
    if debug_map is None:
        has_text = {path: source.text is not None for path, source in module.source_at.items()}
    else:
        paths = [function.path for function in debug_map.functions]
        paths += [f.path for item in debug_map.ranges for f in item.stack if f.path is not None]
        has_text = dict.fromkeys(paths, False)
        has_text |= {s.path: bool(s.text or s.text_base64) for s in debug_map.sources}
    wanted = [path for path, present in has_text.items() if not present]
    found = read_sources(list(has_text), settings.source) if wanted else {}
    return {p: found[p] for p in wanted if p in found}, [p for p in wanted if p not in found]
