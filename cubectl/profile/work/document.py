"""The file of a counted repeat. It holds work, not counters, and is read without the modules."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cubectl.documents import read_document, require_version, validate
from cubectl.errors import InputError
from cubectl.files import MIB, write_text
from cubectl.profile.lines.model import Frame
from cubectl.profile.model.identity import EntryPoint, Known, named_entry_points
from cubectl.profile.work.model import CountedRun, Peaks, VariantWork, Work

FORMAT = "cubectl.counts"
_Count = Annotated[int, Field(ge=0, lt=10**30)]
_Size = tuple[_Count, _Count, _Count]


@dataclass(frozen=True)
class ShapeRecord:
    grid: _Size
    work: dict[str, _Count]
    """The fields of `Work` that are not 0."""


@dataclass(frozen=True)
class VariantRecord:
    entry_point: str
    code_hash: _Count
    block: _Size
    shapes: tuple[ShapeRecord, ...]
    stacks: tuple[tuple[tuple[_Count, ...], _Count], ...] = ()
    """Places in `frames`, outermost first, and the instructions executed there."""
    not_counted: str | None = None


@dataclass(frozen=True)
class CountsRecord:
    """The work that cubectl counted in one run of a program."""

    format: Literal["cubectl.counts"]
    version: Literal[1]
    devices: tuple[str, ...] = ()
    autotune: str | None = None
    incomplete: str | None = None
    notes: tuple[str, ...] = ()
    peaks: Peaks = field(default_factory=Peaks)
    variants: tuple[VariantRecord, ...] = ()
    frames: tuple[Frame, ...] = ()
    texts: dict[str, dict[int, str]] = field(default_factory=dict)


def write_counts(path: Path, record: CountsRecord) -> None:
    write_text(path, json.dumps(asdict(record), separators=(",", ":")) + "\n", in_place=True)


def read_counts(path: Path, known: Sequence[Known] = (), *, is_cubecl: bool = False) -> CountedRun:
    """`known` and `is_cubecl` name the kernels, as they do in a timed run."""
    document = read_document(path, kind="a run's counts", limit=256 * MIB, as_json=True)
    require_version(document, 1)
    record = validate(document, CountsRecord)
    entry_points = [EntryPoint(one.entry_point, one.code_hash) for one in record.variants]
    names = named_entry_points(entry_points, known, is_cubecl=is_cubecl)
    try:
        variants = tuple(
            VariantWork(
                name,
                one.block,
                {shape.grid: _work(shape) for shape in one.shapes},
                {tuple(record.frames[at] for at in stack): n for stack, n in one.stacks},
                one.not_counted,
            )
            for name, one in zip(names, record.variants, strict=True)
        )
    except IndexError:
        problem = "a stack has a frame that is not listed"
        raise InputError(problem, path=document.name, fix="record the run again") from None
    return CountedRun(
        name=document.name,
        variants=variants,
        devices=record.devices,
        texts=record.texts,
        autotune=record.autotune,
        incomplete=record.incomplete,
        notes=record.notes,
        peaks=record.peaks,
    )


def _work(shape: ShapeRecord) -> Work:
    return Work(*(shape.work.get(name, 0) for name in Work._fields))
