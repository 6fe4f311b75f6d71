"""Writes a tree of the source cache. Many cubectl and CubeCL processes may do so at once."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cubectl.errors import InputError, RefusedError
from cubectl.source.layout import is_under, path_order, segments, tree_name
from cubectl.source.model import file_md5, md5_hex
from cubectl.source.search import absolute_folder

Action = Literal["written", "kept", "damaged"]


@dataclass(frozen=True)
class StoredFile:
    path: str
    md5: str
    action: Action
    """`damaged`: the tree has something else under this name, which was left as it is."""


@dataclass(frozen=True)
class StoredTree:
    root: Path | None
    """None when every path was skipped."""
    files: tuple[StoredFile, ...]
    skipped: tuple[str, ...]
    """Paths that do not name a file inside the tree."""


def store(cache: Path, texts: Mapping[str, bytes], *, repair: bool = False) -> StoredTree:
    """Put `texts`, by path, into their tree. With `repair`, replace files that were altered."""
    md5s = {path: md5_hex(text) for path, text in texts.items() if is_under(path)}
    # `k.rs/` counts towards the tree's name, though CubeCL then fails to write it.
    paths = sorted((path for path in md5s if segments(path)[-1] not in ("", ".")), key=path_order)
    skipped = tuple(sorted(texts.keys() - paths))
    if not paths:
        return StoredTree(None, (), skipped)
    _refuse_clashes({path: md5s[path] for path in paths})
    if os.path.isfile(cache):
        raise InputError("the source cache is not a folder", path=cache, fix="check the path")
    root = absolute_folder(cache) / tree_name(md5s)
    files = []
    for path in paths:
        try:
            _make_folders(root, Path(path).parent)
            action = _write_once(root / path, texts[path], md5s[path], repair)
        except OSError as error:
            raise RefusedError(
                f"cannot write to the source cache: {error.strerror}",
                path=root / path,
                fix="check its permissions and free space, or choose another with --cache",
            ) from None
        files.append(StoredFile(path, md5s[path], action))
    return StoredTree(root, tuple(files), skipped)


def _refuse_clashes(md5s: Mapping[str, str]) -> None:
    folders = {folder for path in md5s for folder in Path(path).parents}
    seen: dict[Path, str] = {}
    for path, md5 in md5s.items():
        if Path(path) in folders or seen.setdefault(Path(path), md5) != md5:
            problem = "another of the paths needs this name, for a folder or for other text"
            raise InputError(problem, path=path, fix="cache these files separately")


def _make_folders(root: Path, inside: Path) -> None:
    """The cache itself may be a link. Below it, one could lead anywhere."""
    root.parent.mkdir(parents=True, exist_ok=True)
    folder = root.parent
    for name in (root.name, *inside.parts):
        folder /= name
        with suppress(FileExistsError):
            folder.mkdir()
        if not stat.S_ISDIR(mode := folder.lstat().st_mode):
            found = "a symbolic link" if stat.S_ISLNK(mode) else "a file"
            problem = f"the source cache has {found} where a folder belongs"
            raise RefusedError(problem, path=folder, fix="remove it")


def _write_once(file: Path, text: bytes, md5: str, repair: bool) -> Action:
    with suppress(FileNotFoundError):
        if stat.S_ISREG(file.lstat().st_mode) and file_md5(str(file)) == md5:
            return "kept"
        if not repair:
            return "damaged"
    # Not the process id that CubeCL uses: containers that share a cache have the same ones.
    temporary = file.with_name(f"{file.name}.{int.from_bytes(os.urandom(6))}.tmp")
    try:
        with temporary.open("xb") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(file)
    except FileNotFoundError:
        # Pruning removes temporary files from trees that another writer has completed.
        if not file.is_file():
            raise
    finally:
        with suppress(OSError):
            temporary.unlink()
    return "written"
