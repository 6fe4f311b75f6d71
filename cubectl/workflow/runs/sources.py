"""Which changed files can change a program."""

import os
import re
from pathlib import Path, PurePath

SOURCE_SUFFIXES = {
    *(".rs", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh", ".hip"),
    *(".wgsl", ".comp", ".glsl", ".hlsl", ".slang", ".metal", ".cl"),
}
_MANIFESTS = {"Cargo.toml", "Cargo.lock"}


def is_compiled(name: str) -> bool:
    path = PurePath(name)
    return path.suffix in SOURCE_SUFFIXES or path.name in _MANIFESTS


def sources_of(program: Path) -> list[Path]:
    """As Cargo lists them beside what it builds, in the form of a Makefile's rule."""
    rule = program.with_name(f"{program.name}.d")
    text = os.fsdecode(rule.read_bytes()).partition(": ")[2] if rule.is_file() else ""
    words = re.findall(r"(?:\\ |\S)+", text.partition("\n")[0])
    return [Path(word.replace("\\ ", " ")) for word in words if is_compiled(word)]
