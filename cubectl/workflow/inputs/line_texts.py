"""The text of the files that a profile of lines names."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cubectl.errors import InputError
from cubectl.profile.lines.model import numbered, portable_path
from cubectl.settings.sections.source import SourceSettings
from cubectl.source.model import read_text
from cubectl.workflow.inputs.sources import cache_of, cargo_home, find_sources, may_be_shared


def read_texts(
    paths: Iterable[str], settings: SourceSettings, *, to_share: bool = False
) -> dict[str, dict[int, str]]:
    """From the workspace, Cargo's registry or the source cache. A file in none is left out."""
    paths = [path for path in dict.fromkeys(paths) if "\0" not in path]
    registries = cargo_home() / "registry" / "src"
    found = find_sources(paths, settings)
    texts = {}
    for path in paths:
        places = [found[path]] if path in found else []
        places = places or _copies(portable_path(path), registries)
        places = places or _copies(path, cache_of(settings))
        places = [place for place in places if not to_share or may_be_shared(place, settings)]
        with suppress(OSError, InputError):
            # With no hash to choose by, copies count only if they agree.
            if len(contents := set(map(read_text, places))) == 1:
                texts[path] = numbered(contents.pop())
    return texts


def _copies(path: str, trees: Path) -> list[Path]:
    places = () if os.path.isabs(path) else (tree / path for tree in trees.glob("*"))
    return list(filter(os.path.isfile, places))
