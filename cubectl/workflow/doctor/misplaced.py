"""CubeCL's settings in a file, or under a table, where CubeCL does not look."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cubectl.errors import InputError
from cubectl.files import files_above, shortened
from cubectl.settings.cargo_project import read_toml
from cubectl.settings.cubecl_file import CubeclFile
from cubectl.settings.releases import ALL_CONFIG_FILES
from cubectl.settings.vocabulary import KEYS
from cubectl.workflow.doctor.findings import Finding

_OWN_KEYS = frozenset(".".join(term.name.split(".")[:2]) for term in KEYS)
_OTHER_FILES = (
    *("Cargo.toml", ".cargo/config.toml", ".cubecl.toml", ".burn.toml"),
    *("Cubecl.toml", "cubeCL.toml", "CubeCl.toml", "CUBECL.toml", "BURN.toml"),
)
_DEEPEST = 3


def misplaced_findings(
    in_use: CubeclFile | None, skipped: Sequence[CubeclFile]
) -> Iterator[Finding]:
    for path in files_above(*ALL_CONFIG_FILES, *_OTHER_FILES):
        is_checked = any(path.samefile(one.path) for one in [in_use, *skipped] if one)
        # The keys of a cubecl.toml that CubeCL opens are checked one by one.
        if not is_checked or path.name in ("burn.toml", "Burn.toml"):
            with suppress(InputError, OSError):
                yield from _findings(path, None if is_checked else in_use)


def _findings(path: Path, hidden_by: CubeclFile | None) -> Iterator[Finding]:
    name = str(shortened(path))
    is_config, is_burn = path.name in ALL_CONFIG_FILES, path.name.lower() == "burn.toml"
    home = ("cubecl",) if is_burn else ()
    tables = list(_cubecl_tables(read_toml(path)))
    for *parents, section in tables:
        table = ".".join([*parents, section])
        if not is_config:
            fix = f"move it to cubecl.toml, as [{section}]"
            yield Finding(f"{name}: {table}", "CubeCL does not read this file", fix)
        elif tuple(parents) != home and is_burn:
            message = "CubeCL reads only what is under [cubecl] in this file"
            yield Finding(f"{name}: {table}", message, f"name the table [cubecl.{section}]")
    if is_config and hidden_by and any(table[:-1] == home for table in tables):
        message = f"CubeCL reads {shortened(hidden_by.path)} alone, and merges nothing"
        is_beside = path.parent == hidden_by.path.parent
        yield Finding(name, message, "keep one file", "problem" if is_beside else "note")


def _cubecl_tables(table: dict[str, Any], at: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Known by a name and a key of CubeCL's, since `memory` alone could be anyone's."""
    for key, value in table.items():
        if not isinstance(value, dict):
            continue
        if any(f"{key}.{inner}" in _OWN_KEYS for inner in value):
            yield *at, key
        elif len(at) < _DEEPEST:
            yield from _cubecl_tables(value, (*at, key))
