"""Which changed files can change a program."""

from pathlib import PurePath

SOURCE_SUFFIXES = {
    *(".rs", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh", ".hip"),
    *(".wgsl", ".comp", ".glsl", ".hlsl", ".slang", ".metal", ".cl"),
}
_MANIFESTS = {"Cargo.toml", "Cargo.lock"}


def is_compiled(name: str) -> bool:
    path = PurePath(name)
    return path.suffix in SOURCE_SUFFIXES or path.name in _MANIFESTS
