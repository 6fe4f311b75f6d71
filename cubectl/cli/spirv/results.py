"""The `--json` outputs that the engine has no type for."""

from dataclasses import dataclass

from cubectl.spirv.locating import Location


@dataclass(frozen=True)
class Locations:
    module: str
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class ExtractedFile:
    path: str
    """As the module has it."""
    md5: str | None
    file: str


@dataclass(frozen=True)
class Extraction:
    files: tuple[ExtractedFile, ...]
    without_text: tuple[str, ...]
