"""Makes edited copies of the crates that `rust/edits.toml` names."""

import hashlib
import shutil
import tempfile
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SOURCES = Path(__file__).parent.parent / "rust"
MODULE = "__cubectl"


class MismatchError(Exception):
    """A crate's code is not what the edits were written for."""


@dataclass(frozen=True)
class Edit:
    find: str
    put: str
    count: int = 1

    def apply(self, text: str, file: str) -> str:
        found = text.count(self.find)
        if found != self.count:
            first_line = self.find.strip().splitlines()[0]
            raise MismatchError(f"{file} has `{first_line}` {found} times, not {self.count}")
        put = self.put.replace("$", f"crate::{MODULE}::").replace("@", self.find)
        return text.replace(self.find, put)


@cache
def edits() -> Mapping[str, Mapping[str, list[Edit]]]:
    """The edits of each file of each crate."""
    crates = tomllib.loads((SOURCES / "edits.toml").read_text(encoding="utf-8"))
    return {
        crate: {file: [Edit(**each) for each in listed] for file, listed in files.items()}
        for crate, files in crates.items()
    }


def edited_files(crate: str, folder: Path) -> dict[str, str]:
    """The new text of each file that changes in the crate whose sources are in `folder`."""
    texts = {}
    for file, listed in {"src/lib.rs": [], **edits()[crate]}.items():
        try:
            text = (folder / file).read_text(encoding="utf-8")
        except FileNotFoundError:
            raise MismatchError(f"it has no {file}") from None
        for edit in listed:
            text = edit.apply(text, file)
        texts[file] = text
    texts["src/lib.rs"] += f"\n#[doc(hidden)]\npub mod {MODULE};\n"
    glue = SOURCES / "glue" / f"{crate}.rs"
    texts[f"src/{MODULE}/mod.rs"] = (
        "mod bridge;\nmod events;\npub use bridge::*;\npub use events::*;\n"
        + (glue.read_text(encoding="utf-8") if glue.exists() else "")
    )
    for name in ("bridge.rs", "events.rs"):
        texts[f"src/{MODULE}/{name}"] = (SOURCES / name).read_text(encoding="utf-8")
    return texts


def write_copy(crate: str, folder: Path, texts: Mapping[str, str], copies: Path) -> Path:
    """The folder of a copy with `texts` in place. Its name changes whenever its content does."""
    stamps = sorted((str(path), path.stat().st_mtime_ns) for path in folder.glob("src/**/*.rs"))
    key = hashlib.sha256(repr((stamps, sorted(texts.items()))).encode()).hexdigest()[:16]
    copy = copies / f"{crate}-{key}"
    if not copy.is_dir():
        copies.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=copies) as scratch:
            staged = Path(scratch, crate)
            ignored = shutil.ignore_patterns("target", ".git")
            shutil.copytree(folder, staged, ignore=ignored, copy_function=shutil.copyfile)
            for file, text in texts.items():
                (staged / file).parent.mkdir(exist_ok=True)
                (staged / file).write_text(text, encoding="utf-8")
            if not copy.is_dir():  # Another run may have been quicker.
                staged.rename(copy)
    return copy
