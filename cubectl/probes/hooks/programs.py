"""A program that was built with the hooks: what it says of its build, and its lines."""

import json
import linecache
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cubectl.files import open_output
from cubectl.probes.hooks.edits import MODULE
from cubectl.probes.hooks.wrapper import FACTS, LIBRARY, append_archive

_DOWNLOADED = re.compile(r".*/(?:registry/src/[^/]+|git/checkouts)/")
_STANDARD = re.compile(r"/rustc/\w+/|.*/rustlib/src/rust/")
_NOT_WORTH_A_FRAME = re.compile(rf"(?:core|std|alloc)::|.*::{MODULE}::|[^:]*$")
# Such code has the line of its `#[derive]`, which is not one to change.
_DERIVED = re.compile(r" as (?:burn_core::module::base::Module|core::clone::Clone)>")
_LONGEST_TEXT = 200
_BRACKETS = re.compile(r"<([^<>]*)>")


class Located(NamedTuple):
    function: str
    file: str | None
    line: int | None
    is_own: bool = False
    text: str | None = None


def plain_function(name: str) -> str:
    """`app::Model::step` for `<app::Model<B> as burn::TrainStep>::step`."""

    def without_brackets(found: re.Match[str]) -> str:
        before, inside = found.string[: found.start()], found[1]
        if before.endswith("::") and inside.startswith("impl "):
            return inside.removeprefix("impl ").rpartition(" for ")[2].rpartition("::")[2]
        is_qualified = not before or before[-1] in "<&( "
        return inside.partition(" as ")[0].lstrip("&") if is_qualified else ""

    name = name.replace("->", "")
    while (shorter := _BRACKETS.sub(without_brackets, name, count=1)) != name:
        name = shorter
    return re.sub(r"::(?=::|$)", "", name)


@dataclass(frozen=True)
class HookedProgram:
    path: Path
    facts: dict[str, Any]

    @staticmethod
    def open(path: Path) -> "HookedProgram | None":
        """None unless it was built with the hooks, and not stripped since."""
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(LIBRARY)
                facts = json.loads(archive.read(FACTS))
        except (OSError, zipfile.BadZipFile, KeyError, ValueError):
            return None
        return HookedProgram(path, facts) if "cubecl-runtime" in facts["crates"] else None

    def library(self) -> bytes:
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(LIBRARY)

    def copy_to(self, path: Path, library: Path) -> Path:
        """With `library` in place of the one that it was linked with, which may be older."""
        with zipfile.ZipFile(self.path) as archive:
            size = archive.infolist()[0].header_offset
        with self.path.open("rb") as source, open_output(path) as copy:
            copy.write(source.read(size))
            append_archive(copy, self.facts, library)
        path.chmod(self.path.stat().st_mode)
        return path

    @cached_property
    def _symbols(self) -> Any:
        from symbolic.debuginfo import Archive

        return next(Archive.open(str(self.path)).iter_objects()).make_symcache()

    @cached_property
    def _load_address(self) -> int:
        """Symbols count from here. It is 0 unless the program is linked to a fixed address."""
        from elftools.elf.elffile import ELFFile

        with self.path.open("rb") as stream:
            return int(next(ELFFile(stream).iter_segments("PT_LOAD"))["p_vaddr"])

    def frames_at(self, return_address: int) -> Iterator[Located]:
        """Innermost first, with inlined calls, and without Rust's library and the hooks."""
        from demangle import demangle

        # The call is the instruction before.
        for found in self._symbols.lookup(max(return_address - 1 - self._load_address, 0)):
            function = plain_function(name := demangle(found.symbol))
            path = os.path.normpath(found.full_path or ".")
            if self._is_own(path):
                if _DERIVED.search(name):
                    continue
                file = os.path.relpath(path, self.facts["root"])
                yield Located(
                    function, file, found.line or None, True, self._text(path, found.line)
                )
            elif not (_NOT_WORTH_A_FRAME.match(function) or _STANDARD.match(path)):
                portable = _DOWNLOADED.sub("", path) if found.full_path else None
                yield Located(function, portable, found.line or None)

    def _text(self, path: str, line: int) -> str | None:
        """Only from a file that has not changed since the build."""
        with suppress(OSError):
            if os.stat(path).st_mtime <= self.facts["built"]:
                linecache.checkcache(path)
                return linecache.getline(path, line).strip()[:_LONGEST_TEXT] or None
        return None

    def _is_own(self, path: str) -> bool:
        is_within = any(path.startswith(folder + os.sep) for folder in self.facts["own"])
        is_foreign = any(path.startswith(folder + os.sep) for folder in self.facts["foreign"])
        return is_within and not is_foreign and not _DOWNLOADED.match(path)
