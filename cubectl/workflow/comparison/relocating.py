"""Leads the base's command to the base's own files, wherever it names the working tree's."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cubectl.files import files_above, nearest
from cubectl.probes.hooks.preparing import FOLDER
from cubectl.probes.hooks.seeding import seed
from cubectl.workflow.comparison.checkout import Checkout
from cubectl.workflow.inputs.sources import cargo_home

# Each key of Cargo's [build] table, and the variables that override it, the strongest first.
_BUILD_FOLDERS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}
_TARGET_FLAG = re.compile(r"""--target-dir[= ]['"]?([^\s'";&|]+)""")
_ABSOLUTE = re.compile(r"""(?<![^\s='":;(])/[^\s'":;&|)]+""")
_PROFILES, _COPIES = ("release", "debug"), Path(FOLDER, "sources")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


def _configured(key: str) -> Iterator[Path]:
    """As Cargo finds it: a relative one starts from the folder that holds `.cargo`."""
    yield from (Path(value) for name in _BUILD_FOLDERS[key] if (value := os.environ.get(name)))
    for file in (*files_above(".cargo/config", ".cargo/config.toml"), cargo_home() / "config.toml"):
        with suppress(OSError, ValueError, KeyError, TypeError):  # Cargo reports those.
            yield file.parent.parent / tomllib.loads(file.read_text("utf-8-sig"))["build"][key]


class Relocation:
    def __init__(self, checkout: Checkout, commands: Sequence[Sequence[str]]) -> None:
        self._checkout = checkout
        self._configured = {
            key: Path(os.path.abspath(folder))
            for key in _BUILD_FOLDERS
            if (folder := next(_configured(key), None))
        }
        flags = (flag for words in commands for flag in _TARGET_FLAG.findall(" ".join(words)))
        self._targets = [*self._configured.values(), *map(Path, filter(os.path.isabs, flags))]

    @property
    def variables(self) -> dict[str, str]:
        """In one target folder, each side would replace the other's program."""
        variables = {
            name: str(self._own(folder))
            for key, folder in self._configured.items()
            for name in _BUILD_FOLDERS[key]
        }
        for name in filter(os.environ.get, _SEARCH_PATHS):
            folders = os.environ[name].split(os.pathsep)
            # The user's folder stays behind the base's, for the tools that it holds.
            both = (one for folder in folders for one in (self._moved(folder, force=True), folder))
            variables[name] = os.pathsep.join(dict.fromkeys(both))
        return variables

    def seed_build(self) -> None:
        """Starts the base's first build from the user's builds of crates that were downloaded."""
        lock = nearest("Cargo.lock")
        if not lock or not (base_lock := self._checkout.mirrored(lock.absolute())).is_file():
            return
        with suppress(ValueError, KeyError, TypeError):  # Cargo reports those.
            packages = [
                package
                for one in (lock, base_lock)
                for package in tomllib.loads(one.read_text("utf-8-sig"))["package"]
            ]
            local = {one["name"] for one in packages if "source" not in one}
            names = {one["name"] for one in packages} - local
            target = self._configured.get("build-dir") or self._configured.get("target-dir")
            target = target or lock.absolute().with_name("target")
            own = self._own(target)
            for folder in (Path(place, name) for place in ("", FOLDER) for name in _PROFILES):
                if not (own / folder).exists():
                    seed(target / folder, own / folder, names)
            # Cargo judges the hooked crates by the times of their edited copies.
            if (target / _COPIES).is_dir() and not (own / _COPIES).exists():
                shutil.copytree(target / _COPIES, own / _COPIES)

    def command(self, words: Sequence[str]) -> tuple[str, ...]:
        """Also inside a word, such as the script of `sh -c`."""
        return tuple(
            moved
            if (moved := self._moved(word)) != word
            else _ABSOLUTE.sub(lambda found: self._moved(found[0]), word)
            for word in words
        )

    def _own(self, target: Path) -> Path:
        mirrored = self._checkout.mirrored(target)
        return mirrored if self._checkout.owns(mirrored) else self._checkout.home / target.name

    def _moved(self, text: str, *, force: bool = False) -> str:
        """A data set that git does not track stays where it is. What is built does not."""
        if not os.path.isabs(text):
            return text
        written, root = Path(os.path.normpath(text)), self._checkout.root
        for path in (written, Path(os.path.realpath(written.parent), written.name)):
            for target in self._targets:
                if path.is_relative_to(target):
                    return str(self._own(target) / path.relative_to(target))
            if path.is_relative_to(root):
                mirrored = self._checkout.mirrored(path)
                if force or "target" in path.relative_to(root).parts or os.path.exists(mirrored):
                    return str(mirrored) + "/" * text.endswith("/")
        return text
