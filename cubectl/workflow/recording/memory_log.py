"""Keeps with a repeat what it added to CubeCL's memory log, which only cubecl.toml can turn on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cubectl.files import open_output
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.settings.releases import Release


def memory_log(release: Release) -> Path | None:
    file = find_cubecl_file(release)
    if not file or file.get("memory.logger.level") not in ("basic", "full"):
        return None
    path = file.get("memory.logger.file")
    # Without `append`, CubeCL writes over the start of the file and leaves its old end.
    is_appended = file.get("memory.logger.append") is not False
    return Path(path) if isinstance(path, str) and is_appended else None


@contextmanager
def keeping_additions(log: Path, copy: Path) -> Iterator[None]:
    start = log.stat().st_size if log.is_file() else 0
    yield
    with open_output(copy) as target, suppress(FileNotFoundError), log.open("rb") as source:
        source.seek(start)
        shutil.copyfileobj(source, target)
