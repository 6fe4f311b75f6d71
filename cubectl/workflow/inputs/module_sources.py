"""The source files of SPIR-V modules."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from cubectl.errors import InputError
from cubectl.settings.sections.source import SourceSettings
from cubectl.source.model import SourceFile
from cubectl.spirv import Source, read_sources
from cubectl.workflow.inputs.sources import find_sources
from cubectl.workflow.inputs.spirv_modules import find_modules


def files_by_module(patterns: Sequence[str]) -> dict[Path, list[SourceFile]]:
    """The files that each module names. It is an error if none names any."""
    files = {
        module: [
            SourceFile(source.path, source.md5, source.text) for source in read_sources(module)
        ]
        for module in find_modules(patterns)
    }
    if not any(files.values()):
        raise InputError(
            "no source file is named here: there is no debug info, or it was stripped",
            path=", ".join(patterns),
            fix="record modules with source lines: `cubectl run --spirv`",
        )
    return files


def unresolved_paths(sources: Iterable[Source], settings: SourceSettings) -> list[str]:
    """The files of one module whose text is neither embedded nor on this machine."""
    embedded = {source.path: source.text is not None for source in sources}
    if all(embedded.values()):
        return []
    found = find_sources(embedded, settings)
    return [path for path, has_text in embedded.items() if not has_text and path not in found]
