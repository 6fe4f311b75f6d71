"""Gives samples their lines, and keeps the text of those while it is what was compiled."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from cubectl.probes import cuda
from cubectl.profile.lines.line_tables import LineTables, read_line_tables
from cubectl.profile.lines.model import (
    CONTEXT_LINES,
    Frame,
    Texts,
    generated_file,
    is_generated,
    is_rust,
    numbered,
    owner_of,
    portable_path,
)
from cubectl.profile.lines.sample_file import Samples, Spot
from cubectl.profile.lines.sample_records import Code, SampleRecords
from cubectl.profile.model.identity import EntryPoint, hash_of, named_entry_points
from cubectl.profile.model.names import identity_of
from cubectl.profile.readers.text_log.compilations import Compilation
from cubectl.settings.sections.source import SourceSettings
from cubectl.units import counted
from cubectl.workflow.inputs.line_texts import read_texts

# What NVRTC calls a program that was given no name.
_UNNAMED_PROGRAM = "default_program"
_SIGNATURE_LINES = 3


def located_samples(
    records: SampleRecords,
    *,
    cubins: Path,
    compilations: Iterable[Compilation],
    settings: SourceSettings,
) -> Samples:
    notes = list(_doubts(records))
    codes = {code for code, _, _ in records.counts}
    tables = _tables(codes, cubins, notes)
    own_files = {code: _generated_file(code) for code in codes}
    here = os.path.join(Path.cwd(), "")
    paths: dict[str, str] = {}
    counts: Counter[Spot] = Counter()
    for (code, offset, reason), count in records.counts.items():
        stack = []
        for path, line, _ in tables[code].stack_at(code.symbol, offset):
            if os.path.basename(path) == _UNNAMED_PROGRAM:
                stack.append(Frame(own_files[code], line))
            else:
                # NVRTC puts the working directory before a relative path.
                file = portable_path(path).removeprefix(here)
                paths[file] = path.removeprefix(here)
                stack.append(Frame(file, line))
        counts[Spot(EntryPoint(code.name, code.cubin), tuple(stack), reason)] += count

    found = read_texts(paths.values(), settings)
    texts = {file: found[path] for file, path in paths.items() if path in found}
    if not any(map(is_rust, paths)):
        sources = _by_entry_point(compilations)
        for code, file in own_files.items():
            if text := _compiled_text(code, tables[code], sources[code.name]):
                texts[file] = text
    frames = {frame for spot in counts if (frame := owner_of(spot.stack))}
    unknown = {frame.file for frame in frames if is_generated(frame.file)} - texts.keys()
    if unknown and not any(map(is_rust, paths)):
        notes.append(
            f"the CUDA C++ of {counted(len(unknown), 'kernel')} was not in the warm-up's log, "
            "so those lines have no text"
        )
    return Samples(counts, _around(frames, texts), records.interval_cycles, records.dropped, notes)


def _doubts(records: SampleRecords) -> Iterator[str]:
    for error in map(cuda.explain_fault, dict.fromkeys(records.faults)):
        yield f"{error}; {error.fix}"
    if records.overflows:
        times = counted(records.overflows, "time")
        yield (
            f"the GPU was so busy that its samples overflowed {times}, which leaves gaps; "
            f"the interval ended at {records.interval_cycles:,} cycles"
        )
    if not records.is_complete and not records.faults:
        yield "a process was killed, so its last samples are missing"


def _tables(codes: set[Code], cubins: Path, notes: list[str]) -> dict[Code, LineTables]:
    """The probe keeps only the cubins that have lines."""
    by_crc: dict[int, list[LineTables]] = {code.cubin: [] for code in codes}
    for cubin in sorted(cubins.glob("*.cubin")):
        if (alike := by_crc.get(int(cubin.name.partition("-")[0], 16))) is not None:
            try:
                alike.append(read_line_tables(cubin.read_bytes()))
            except ValueError as error:
                notes.append(f"the lines of module {cubin.stem} cannot be read: {error}")
    none = LineTables({}, {})
    return {
        code: next((one for one in by_crc[code.cubin] if code.symbol in one.functions), none)
        for code in codes
    }


def _generated_file(code: Code) -> str:
    [name] = named_entry_points([EntryPoint(code.name)])
    suffix = hash_of(code.name) or f"_{code.cubin & 0xFFFFFFFF:08x}"
    return generated_file(identity_of(name.kernel).function + suffix)


def _by_entry_point(compilations: Iterable[Compilation]) -> Mapping[str | None, set[str]]:
    sources: dict[str | None, set[str]] = defaultdict(set)
    for one in compilations:
        if one.known and one.source and one.language == "cpp":
            sources[one.known.entry_point].add(one.source)
    return sources


def _compiled_text(code: Code, tables: LineTables, sources: set[str]) -> dict[int, str] | None:
    """The one source that has the kernel's signature on the line of its first instruction."""
    first = tables.stack_at(code.symbol, 0)
    if not first:
        return None
    signature = range(first[0].line, first[0].line + _SIGNATURE_LINES)
    texts = (numbered(source.encode()) for source in sources)
    fitting = [text for text in texts if any(code.name in text.get(n, "") for n in signature)]
    return fitting[0] if len(fitting) == 1 else None


def _around(frames: Iterable[Frame], texts: Texts) -> Texts:
    wanted: dict[str, set[int]] = defaultdict(set)
    for file, line, _ in frames:
        wanted[file].update(range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1))
    return {
        file: {number: line for number, line in text.items() if number in wanted[file]}
        for file, text in texts.items()
    }
