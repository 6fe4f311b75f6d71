"""What logs say besides launch times: compiled kernels and autotune's decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubectl.errors import InputError
from cubectl.files import write_text
from cubectl.profile.model.names import base_name, is_wanted, nothing_matches
from cubectl.profile.model.operations import Family, crate_of, family_of, folded
from cubectl.profile.origins.lines import KernelLine, KernelLines
from cubectl.profile.readers.text_log.autotune import Tuning
from cubectl.profile.readers.text_log.compilations import (
    Compilation,
    CompiledKernel,
    compiled_kernels,
    source_files,
)
from cubectl.workflow.inputs.reading import Inputs

# From this many variants on, recompiling is more likely an accident than tuning.
STORM = 8
_NO_VARIANTS = "with --warmup-runs 1, a run also has each kernel's variants and arguments"
_LIBRARIES = ("burn_", "cubek_", "cubecl_std", "cubecl_matmul", "cubecl_reduce")


@dataclass(frozen=True)
class Variant:
    cube_dim: tuple[int, int, int] | None
    arguments: Mapping[str, str]
    options: Mapping[str, str]
    language: str | None
    file: Path | None
    """Where --extract wrote the generated source."""
    name: str | None
    """As `summary --group-by variant` has it, from CubeCL 0.11 on."""
    ops: tuple[str, ...]
    """A fused kernel's operations in order, without `Assign`."""
    description: str | None


@dataclass(frozen=True)
class Kernel:
    name: str
    compilations: int
    variant_count: int | None
    """Null where the log names compilations but not their arguments."""
    differs_in: Mapping[str, int]
    variants: tuple[Variant, ...]
    path: str | None
    """The Rust type, without its generics."""
    crate: str | None
    family: Family
    lines: tuple[KernelLine, ...] = ()
    """Where its launches come from, in a run with origins."""


@dataclass(frozen=True)
class CompiledKernels:
    kernels: tuple[Kernel, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Tunings:
    tunings: tuple[Tuning, ...]
    notes: tuple[str, ...]


def kernels_in(inputs: Inputs) -> list[CompiledKernel]:
    return compiled_kernels(inputs.contents().compilations)


def list_kernels(inputs: Inputs, match: Sequence[str], extract_to: Path | None) -> CompiledKernels:
    found, lines = kernels_in(inputs), KernelLines(lambda name: name.kernel)
    if any(one.file("hooks") for one in inputs.repeats()):
        for launches in inputs.read():
            lines.add(launches)
    if not found and not extract_to and lines.names:
        if not (names := [name for name in lines.names if is_wanted(name, match)]):
            raise nothing_matches(match)
        listed = (
            Kernel(name, 0, None, {}, (), None, None, family_of(base_name(name)), lines.of(name))
            for name in names
        )
        return CompiledKernels(tuple(listed), (*inputs.notes, _NO_VARIANTS))
    if not found:
        problem = "no compilations: that log was off, or every kernel came from a cache"
        fix = "record with `cubectl run`; up to CubeCL 0.5, debug.option must hold `debug`"
        if any(one.file("probe") for one in inputs.repeats()):
            fix = "record with --warmup-runs 1 and CubeCL's compilation cache off"
        raise InputError(problem, path=inputs.name, fix=fix)
    if not (found := [one for kernel in found if (one := _matching(kernel, match))]):
        raise nothing_matches(match)
    files = _extract(found, extract_to, inputs) if extract_to else {}
    kernels = tuple(replace(_listed(each, files), lines=lines.of(each.name)) for each in found)
    return CompiledKernels(kernels, (*inputs.notes, *filter(None, map(_storm, kernels))))


def _matching(kernel: CompiledKernel, match: Sequence[str]) -> CompiledKernel | None:
    if is_wanted(kernel.name, match):
        return kernel
    wanted = tuple(one for one in kernel.variants if is_wanted(one.variant or "", match, one.ops))
    return replace(kernel, variants=wanted) if wanted else None


def _listed(kernel: CompiledKernel, files: Mapping[int, Path]) -> Kernel:
    def variant(one: Compilation) -> Variant:
        facts = one.cube_dim, one.arguments, one.options, one.language, files.get(id(one))
        return Variant(*facts, one.variant, one.ops, folded(one.ops) or None)

    variants = tuple(variant(v) for v in kernel.variants if v.identity or v.source is not None)
    path = next((one.path.partition("<")[0] for one in kernel.variants if one.path), None)
    return Kernel(
        name=kernel.name,
        compilations=kernel.compilations,
        variant_count=len(variants) or None,
        differs_in=kernel.differs_in,
        variants=variants,
        path=path,
        crate=path and crate_of(path),
        family=family_of(base_name(kernel.name), path),
    )


def _storm(kernel: Kernel) -> str | None:
    """Only for the program's own kernels: a library's arguments are not the user's to change."""
    if (kernel.variant_count or 0) < STORM or (kernel.crate or "").startswith(_LIBRARIES):
        return None
    return (
        f"{kernel.name} was compiled in {kernel.variant_count:,} variants, most of all for "
        f"{next(iter(kernel.differs_in), 'its type')}; could that be a run-time argument?"
    )


def _extract(kernels: Sequence[CompiledKernel], folder: Path, inputs: Inputs) -> dict[int, Path]:
    files = {}
    for name, variant in source_files(kernels):
        files[id(variant)] = folder / name
        write_text(folder / name, f"{variant.source}\n")
    if not files:
        problem = "the compilation log has names but no sources (level basic)"
        raise InputError(problem, path=inputs.name, fix="record with `cubectl run`")
    return files


def tunings_in(inputs: Inputs) -> Tunings:
    reader = inputs.contents().autotune
    notes = (f"{inputs.name}: {note}" for note in reader.notes)
    return Tunings(tuple(reader.tunings), (*inputs.notes, *notes))
