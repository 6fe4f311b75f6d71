"""Keeps the cached checkouts honest and few."""

import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cubectl.files import write_text
from cubectl.profile.comparison.measurements import digest_of
from cubectl.workflow.comparison.checkout import Checkout
from cubectl.workflow.runs.run_folder import locked

_STAMP = "cubectl-compare.json"
_KEPT_DAYS = 14
_MOST_KEPT = 5


def forget_other_builds(checkout: Checkout, commands: Sequence[Sequence[str]]) -> None:
    """A program that another revision or another command left must not run as this one's.

    The build links it again, from what it has compiled.
    """
    stamp = checkout.home / _STAMP
    recipe = {"version": 1, "root": str(checkout.root), "commit": checkout.commit}
    text = json.dumps(recipe | {"commands": digest_of(map(digest_of, commands))}) + "\n"
    if not (stamp.is_file() and stamp.read_text() == text):
        for program in _programs(checkout):
            program.unlink()
    write_text(stamp, text, in_place=True)


def _programs(checkout: Checkout) -> Iterator[Path]:
    tracked = checkout.tracked_files()
    for folder, folders, files in os.walk(checkout.home):
        # Cargo answers for what is below a profile's folder, and a build script is slow to redo.
        skipped = {".git", *(set(folders) - {"examples"} if ".fingerprint" in folders else ())}
        folders[:] = [name for name in folders if name not in skipped]
        for path in (Path(folder, name) for name in files):
            if path not in tracked and not path.is_symlink() and os.access(path, os.X_OK):
                yield path


def prune(checkout: Checkout) -> list[Path]:
    """Removes the checkouts of repositories that are gone, or were not compared of late."""
    stamps = checkout.home.parent.glob(f"{'[0-9a-f]' * 16}/{_STAMP}")
    removed = []
    with suppress(FileNotFoundError):  # Another comparison is pruning.
        for rank, stamp in enumerate(sorted(stamps, key=os.path.getmtime, reverse=True)):
            is_old = time.time() - stamp.stat().st_mtime > _KEPT_DAYS * 86_400
            if stamp.parent != checkout.home and (
                is_old or rank >= _MOST_KEPT or _is_orphan(stamp)
            ):
                with suppress(BlockingIOError), locked(stamp.parent, _in_use):
                    shutil.rmtree(stamp.parent, ignore_errors=True)
                    removed.append(stamp.parent)
    return removed


def _is_orphan(stamp: Path) -> bool:
    with suppress(ValueError, KeyError, TypeError):
        return not Path(json.loads(stamp.read_text())["root"]).exists()
    return False


def _in_use() -> None:
    raise BlockingIOError
