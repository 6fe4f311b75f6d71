"""Reads the compilation log, and tells how a kernel's variants differ."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO

from cubectl.profile.model.identity import Known, hash_of
from cubectl.profile.model.names import short_name
from cubectl.profile.model.rust_debug import flatten
from cubectl.profile.readers.text_log.blocks import (
    Block,
    block_header,
    compiled_path,
    find_blocks,
    known_from,
    outside,
)
from cubectl.profile.readers.text_log.chunks import Chunks

_UNNAMED = "(unnamed)"
_BRIEF = re.compile(rb"\[Compiling kernel\] (.+)")
_IDENTITY = re.compile(r"^\s*(?:id|info): (.*?)(?:^\s*source:|\Z)", re.MULTILINE | re.DOTALL)
_TYPE_LINE = re.compile(r'^\s*type(?:: .*|_name: "[^"]*",)\n', re.MULTILINE)
_CUBE_DIM = re.compile(
    r"cube_dim: (?:\w+ \{\s*x: |\()(\d{1,10}),\s*(?:y: )?(\d{1,10}),\s*(?:z: )?(\d{1,10})"
)
_FENCED = re.compile(r"^([ \t]*)```(\w*)[ \t]*\n(.*)\n[ \t]*```\s*\[END", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Compilation:
    """At level `basic` the log gives a name alone."""

    name: str
    path: str | None
    cube_dim: tuple[int, int, int] | None
    arguments: Mapping[str, str]
    """Comptime arguments by dotted path; by position in releases that log a tuple."""
    options: Mapping[str, str]
    """The rest of the kernel's identity, such as `mode`."""
    language: str | None
    source: str | None
    known: Known | None = None

    @property
    def variant(self) -> str | None:
        """As a summary by variant names it, in the releases that give variants a hash."""
        return self.known.label if self.known and hash_of(self.known.label) else None

    @property
    def ops(self) -> tuple[str, ...]:
        return self.known.ops if self.known else ()

    @property
    def identity(self) -> dict[str, str]:
        size = {"cube_dim": "×".join(map(str, self.cube_dim))} if self.cube_dim else {}
        return {**size, **self.options, **self.arguments}


@dataclass(frozen=True)
class CompiledKernel:
    name: str
    compilations: int
    """Counts repeats, as when runs share a log."""
    variants: tuple[Compilation, ...]
    differs_in: Mapping[str, int]
    """The arguments in which variants differ, with the number of values, most first."""


def _parse_block(text: bytearray, block: Block) -> Compilation:
    header = block_header(text, block)
    path = compiled_path(header)
    size = _CUBE_DIM.search(header)
    cube_dim = (int(size[1]), int(size[2]), int(size[3])) if size else None
    arguments, options = _split_identity(header, cube_dim)
    language = source = None
    if fenced := _FENCED.search(text[block.start : block.end].decode(errors="replace")):
        source = textwrap.dedent(fenced[3]) if fenced[1] else fenced[3]
        # 0.3 and 0.4 tag SPIR-V as WGSL.
        language = "spirv" if source.startswith("; SPIR-V") else fenced[2] or None
    name = short_name(path) if path else _UNNAMED
    known = known_from(text, block)
    return Compilation(name, path, cube_dim, arguments, options, language, source, known)


def _split_identity(
    header: str, cube_dim: tuple[int, int, int] | None
) -> tuple[dict[str, str], dict[str, str]]:
    found = _IDENTITY.search(header)
    text = _TYPE_LINE.sub("", found[1], count=1) if found else ""
    fields = flatten(text)
    if not text.startswith("KernelId"):
        fields = {f"info.{path}": value for path, value in fields.items()}
    arguments, options = {}, {}
    for path, value in fields.items():
        if path.partition(".")[0] == "info":
            arguments[path.removeprefix("info.")] = value
        elif not path.startswith(("cube_dim", "type_id")):
            options[path] = value
    # Older releases repeat the cube size as the first argument.
    repeated = [f"0.{axis}" for axis in "xyz"]
    if cube_dim and [arguments.get(path) for path in repeated] == [*map(str, cube_dim)]:
        arguments = {path: value for path, value in arguments.items() if path not in repeated}
    return arguments, options


def compilations_in(text: bytearray) -> Iterator[Compilation]:
    blocks = list(find_blocks(text))
    yield from (_parse_block(text, block) for block in blocks)
    for brief in _BRIEF.findall(outside(text, blocks)):
        path = brief.decode(errors="replace").strip()
        yield Compilation(short_name(path), path, None, {}, {}, None, None)


def read_compilations(stream: BinaryIO, name: str = "<log>") -> Iterator[Compilation]:
    for text, _ in Chunks(stream, name):
        yield from compilations_in(text)


def compiled_kernels(compilations: Iterable[Compilation]) -> list[CompiledKernel]:
    """The kernel with the most variants comes first."""
    counts: dict[str, int] = defaultdict(int)
    variants: dict[str, dict[object, Compilation]] = defaultdict(dict)
    for compilation in compilations:
        counts[compilation.name] += 1
        # Without a name, only the source tells two kernels apart.
        key = (compilation.path or compilation.source, *compilation.identity.items())
        known = variants[compilation.name].get(key)
        if known is None or known.source is None:
            variants[compilation.name][key] = compilation
    kernels = [
        CompiledKernel(name, counts[name], tuple(found.values()), _differences(found.values()))
        for name, found in variants.items()
    ]
    return sorted(kernels, key=lambda k: (-len(k.variants), -k.compilations, k.name))


def _differences(variants: Iterable[Compilation]) -> dict[str, int]:
    identities = [variant.identity for variant in variants]
    paths = dict.fromkeys(path for identity in identities for path in identity)
    counts = {path: len({identity.get(path) for identity in identities}) for path in paths}
    return {path: n for path, n in sorted(counts.items(), key=lambda item: -item[1]) if n > 1}


def source_files(kernels: Iterable[CompiledKernel]) -> Iterator[tuple[str, Compilation]]:
    """A distinct, harmless file name for each variant that has a source."""
    suffixes = {"spirv": "spvasm", "wgsl": "wgsl", "msl": "metal", "cpp": "cpp"}
    used: dict[str, int] = defaultdict(int)
    for kernel in kernels:
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", kernel.name))[:120] or "kernel"
        for variant in kernel.variants:
            if variant.source is not None:
                used[stem.lower()] += 1
                suffix = suffixes.get(variant.language or "", "txt")
                own = hash_of(variant.variant or "") or f"-{used[stem.lower()]}"
                yield f"{stem}{own}.{suffix}", variant
