"""What a module, or many, holds: the result of `inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from cubectl.spirv.constants import LANGUAGES
from cubectl.spirv.model import Coverage, EntryPoint, Module


@dataclass(frozen=True)
class SourceSummary:
    path: str
    md5: str | None
    text_bytes: int | None


@dataclass(frozen=True)
class FunctionSummary:
    name: str
    path: str | None
    line: int | None
    column: int | None


@dataclass(frozen=True)
class ModuleSummary:
    path: str
    bytes: int
    version: str
    byte_order: str
    generator: str
    producer: str | None
    language: str | None
    formats: tuple[str, ...]
    entry_points: tuple[EntryPoint, ...]
    sources: tuple[SourceSummary, ...]
    functions: tuple[FunctionSummary, ...]
    printf_formats: tuple[str, ...]
    coverage: Coverage


@dataclass(frozen=True)
class Inspection:
    """All modules together, then each on its own."""

    producer: str | None
    """None when the modules disagree, or do not say."""
    entry_points: tuple[EntryPoint, ...]
    sources: tuple[SourceSummary, ...]
    functions: tuple[FunctionSummary, ...]
    printf_formats: tuple[str, ...]
    coverage: Coverage
    modules: tuple[ModuleSummary, ...]


def summarize(module: Module) -> ModuleSummary:
    binary, language = module.binary, module.language
    language_name = None if language is None else str(language)
    if language is not None and language < len(LANGUAGES):
        language_name = LANGUAGES[language]
    return ModuleSummary(
        path=module.name,
        bytes=len(binary.data),
        version=f"{binary.version >> 16 & 0xFF}.{binary.version >> 8 & 0xFF}",
        byte_order="big" if binary.is_big_endian else "little",
        generator=module.generator,
        producer=module.producer,
        language=language_name,
        formats=module.formats,
        entry_points=module.entry_points,
        sources=tuple(
            SourceSummary(s.path, s.md5, len(s.text) if s.text else None) for s in module.sources
        ),
        functions=tuple(
            FunctionSummary(f.name, f.path, f.line, f.column) for f in module.functions
        ),
        printf_formats=module.printf_formats,
        coverage=module.coverage,
    )


def combine(modules: Sequence[ModuleSummary]) -> Inspection:
    producers = {module.producer for module in modules}
    return Inspection(
        producer=producers.pop() if len(producers) == 1 else None,
        entry_points=tuple(chain.from_iterable(m.entry_points for m in modules)),
        sources=tuple(dict.fromkeys(chain.from_iterable(m.sources for m in modules))),
        functions=tuple(dict.fromkeys(chain.from_iterable(m.functions for m in modules))),
        printf_formats=tuple(dict.fromkeys(chain.from_iterable(m.printf_formats for m in modules))),
        coverage=Coverage.of(
            sum(module.coverage.eligible for module in modules),
            sum(module.coverage.with_line for module in modules),
            sum(module.coverage.with_scope for module in modules),
        ),
        modules=tuple(modules),
    )
