"""Collects SPIR-V modules through one folder whose path never changes.

CubeCL's build scripts watch the dump variable, so a new path would rebuild the program.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from cubectl.files import write_bytes
from cubectl.workflow.runs.run_folder import locked


def project_key(project: Path) -> str:
    return hashlib.sha256(os.fsencode(project)).hexdigest()[:16]


@contextmanager
def dump_folder(project: Path, on_wait: Callable[[], None]) -> Iterator[Path]:
    """The project's folder for dumps, empty, and locked against other runs."""
    folder = user_cache_path("cubectl-dumps") / project_key(project)
    with locked(folder.with_suffix(".held"), on_wait):
        _empty(folder)
        try:
            yield folder
        finally:
            _empty(folder)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


def dumped_modules(folder: Path) -> list[Path]:
    """Without the intermediate IR that CubeCL writes beside them."""
    return [module.relative_to(folder) for module in sorted(folder.rglob("*.spv"))]


def copy_module(source: Path, target: Path) -> None:
    """The cache may be on another disk, where a move that is killed leaves half a file."""
    write_bytes(target, source.read_bytes())
