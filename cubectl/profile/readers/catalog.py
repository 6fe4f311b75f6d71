"""The file that carries what CubeCL's log said of kernels over to a run that has no log."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from cubectl.documents import read_document, require_version, validate
from cubectl.files import MIB, write_text
from cubectl.profile.model.identity import Known


@dataclass(frozen=True)
class Catalog:
    """The names, Rust paths and operations of a run's kernels."""

    format: Literal["cubectl.kernels"]
    version: Literal[1]
    kernels: tuple[Known, ...]


def read_catalog(path: Path) -> tuple[Known, ...]:
    document = read_document(path, kind="a list of kernels", limit=64 * MIB, as_json=True)
    require_version(document, 1)
    return validate(document, Catalog).kernels


def write_catalog(path: Path, kernels: Iterable[Known]) -> None:
    rows = ",".join(f"\n  {json.dumps(asdict(known))}" for known in kernels)
    text = f'{{"format": "cubectl.kernels", "version": 1, "kernels": [{rows}\n]}}\n'
    write_text(path, text, in_place=True)
