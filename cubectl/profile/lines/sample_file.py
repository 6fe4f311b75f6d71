"""The file that holds one sampled repeat, with all that is needed to show it without CUDA."""

import gzip
import io
import json
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from cubectl.documents import parse_document, require_version, validate
from cubectl.errors import InputError
from cubectl.files import MIB, read_bytes, write_text
from cubectl.profile.lines.model import Frame, Texts
from cubectl.profile.model.identity import EntryPoint

_LIMIT = 256 * MIB
_AGAIN = "record the run again"
_Count = Annotated[int, Field(ge=0, lt=1 << 63)]


class Spot(NamedTuple):
    kernel: EntryPoint
    stack: tuple[Frame, ...]
    reason: str


@dataclass(frozen=True)
class Samples:
    counts: Mapping[Spot, int]
    texts: Texts
    interval_cycles: int
    dropped: int
    notes: Sequence[str]


@dataclass(frozen=True)
class SampleFile:
    """The samples of one repeat of `cubectl run --sample`."""

    format: Literal["cubectl.samples"]
    version: Literal[1]
    interval_cycles: _Count
    dropped: _Count
    notes: tuple[str, ...]
    kernels: tuple[tuple[str, int], ...]
    """An entry point, and the hash of its code."""
    files: tuple[tuple[str, dict[int, str]], ...]
    """A path, and its text around the lines that have samples."""
    samples: tuple[tuple[_Count, tuple[tuple[_Count, _Count], ...], dict[str, _Count]], ...]
    """A kernel, the file and line of each frame from the outermost, and samples by reason."""


def write_samples(path: Path, samples: Samples) -> None:
    kernels: dict[EntryPoint, int] = {}
    files: dict[str, int] = {}
    rows: dict[tuple[int, tuple[tuple[int, int], ...]], dict[str, int]] = {}
    for (kernel, stack, reason), count in sorted(samples.counts.items()):
        frames = tuple((files.setdefault(frame.file, len(files)), frame.line) for frame in stack)
        rows.setdefault((kernels.setdefault(kernel, len(kernels)), frames), {})[reason] = count
    head = {
        "format": "cubectl.samples",
        "version": 1,
        "interval_cycles": samples.interval_cycles,
        "dropped": samples.dropped,
        "notes": samples.notes,
    }
    tables: dict[str, Sequence[object]] = {
        "kernels": list(kernels),
        "files": [(file, samples.texts.get(file, {})) for file in files],
        "samples": [(*place, counts) for place, counts in rows.items()],
    }
    members = [f'"{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, table in tables.items():
        lines = ",".join(f"\n{json.dumps(row, separators=(',', ':'))}" for row in table)
        members.append(f'"{key}": [{lines}\n]')
    write_text(path, "{" + ",\n".join(members) + "}\n", in_place=True)


def read_samples(path: Path) -> Samples:
    """The file may have been gzipped."""
    data = read_bytes(path, limit=_LIMIT, kind="a file of samples")
    if path.suffix == ".gz":
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_LIMIT)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"damaged gzip data: {error}", path=path, fix=_AGAIN) from None
    document = parse_document(data, str(path), limit=_LIMIT, as_json=True)
    require_version(document, 1)
    file = validate(document, SampleFile)
    counts: Counter[Spot] = Counter()
    try:
        for kernel, frames, by_reason in file.samples:
            entry_point = EntryPoint(*file.kernels[kernel])
            stack = tuple(Frame(file.files[index][0], line) for index, line in frames)
            for reason, count in by_reason.items():
                counts[Spot(entry_point, stack, reason)] += count
    except IndexError:
        problem = "samples name a kernel or a file that is not listed"
        raise InputError(problem, path=path, fix=_AGAIN) from None
    return Samples(counts, dict(file.files), file.interval_cycles, file.dropped, file.notes)
