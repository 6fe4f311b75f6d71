"""Reads a debug map from YAML or JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cubectl.documents import Document, parse_document, require_version, validate
from cubectl.files import MIB, input_name, read_bytes
from cubectl.spirv.debug_map import DebugMap, MapError

MAX_MAP_BYTES = 256 * MIB


def read_map(path: Path) -> DebugMap:
    """Read YAML, or JSON from a file named `*.json`."""
    return map_of(read_map_document(path))


def read_map_document(path: Path) -> Document:
    raw = read_bytes(path, limit=MAX_MAP_BYTES, kind="a debug map")
    # Aliases are handy for sharing a stack, and must not turn a short file into a long job.
    limit = min(MAX_MAP_BYTES, MIB + 32 * len(raw))
    return parse_document(raw, input_name(path), limit=limit, fold_keys=True)


def map_of(document: Document) -> DebugMap:
    if not isinstance(document.data, dict):
        return validate(document, DebugMap)
    require_version(document, 1)
    # A key whose items are all commented out is null.
    data = {key: value for key, value in document.data.items() if value is not None}
    return validate(replace(document, data=data), DebugMap)


@contextmanager
def locating_errors(document: Document) -> Iterator[None]:
    """Give each `MapError` the file and line of the value at fault."""
    try:
        yield
    except MapError as error:
        error.path, error.line = document.name, document.line_of(error.location)
        raise
