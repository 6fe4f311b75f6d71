"""The baseline file: measurements as small, sorted JSON that is made to be checked in."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cubectl.documents import Document, read_document, require_version, validate
from cubectl.errors import InputError
from cubectl.files import MIB
from cubectl.profile.comparison.measurements import (
    Counts,
    Executed,
    Figures,
    KernelRun,
    Measurements,
    Part,
    Reduction,
    Source,
)
from cubectl.profile.model.launches import Timer

FORMAT = "cubectl.baseline"
VERSION = 3
_Count = Annotated[int, Field(ge=0, lt=10**30)]
_Amount = Annotated[float, Field(ge=0, lt=10**30)]
_FIELDS = ("median_ns", "min_ns", "p95_ns", "launches", "total_ns", "steady_launches", "steady_ns")
_Runs = Sequence[Mapping[str, KernelRun]]


@dataclass(frozen=True)
class KernelColumns:
    """One value for each run. A run without the kernel has 0 launches."""

    median_ns: tuple[_Count | None, ...]
    min_ns: tuple[_Count | None, ...]
    p95_ns: tuple[_Count | None, ...]
    launches: tuple[_Count, ...]
    total_ns: tuple[_Count, ...]
    steady_launches: tuple[_Count, ...]
    steady_ns: tuple[_Count, ...]
    step_launches: tuple[_Amount, ...] | None = None


@dataclass(frozen=True)
class PartRecord:
    """A variant or a shape."""

    kernel: str
    ops: str = ""
    times: KernelColumns | None = None
    """Left out where they are those of a row in `kernels`."""


@dataclass(frozen=True)
class CountedVariant:
    kernel: str
    runs: Annotated[tuple[Executed, ...], Field(min_length=1)]
    ops: str = ""


@dataclass(frozen=True)
class StoredSource(Source):
    command: tuple[str, ...] | None = None
    """Version 2 held all of it."""

    def migrated(self, name: str) -> Source:
        source = Source(name, self.started, self.commit, self.dirty, self.program, self.arguments)
        return source.with_command(self.command) if self.command else source


@dataclass(frozen=True)
class Baseline:
    """A baseline of cubectl. Version 1 ends with `kernels`."""

    format: Literal["cubectl.baseline"]
    version: Literal[1, 2, 3]
    cubecl: str | None
    machine: dict[str, str] | None
    runs: Annotated[int, Field(ge=0, le=1_000_000)]
    wall_ns: tuple[_Count, ...]
    kernels: dict[str, KernelColumns]
    parts: dict[str, PartRecord] = field(default_factory=dict)
    reduction: Reduction = field(default_factory=partial(Reduction, warmup=None))
    timer: Timer = "log"
    step_ns: _Amount = 0
    grain_ns: _Count = 0
    devices: tuple[str, ...] = ()
    source: StoredSource = field(default_factory=StoredSource)
    figures: tuple[Figures, ...] = ()
    work: dict[str, CountedVariant] = field(default_factory=dict)
    lines: dict[str, dict[str, _Count]] = field(default_factory=dict)
    uncounted: tuple[str, ...] = ()
    counted_on: tuple[str, ...] = ()


def read_baseline(path: Path) -> Measurements:
    document = read_document(path, kind="a baseline", limit=64 * MIB, as_json=True)
    if not isinstance(document.data, dict) or document.data.get("format") != FORMAT:
        fix = "write one with `cubectl profile export --format baseline`"
        raise InputError("JSON, but not a baseline", path=document.name, fix=fix)
    require_version(document, VERSION)
    baseline = validate(document, Baseline)
    runs = _runs(document, "kernels", baseline.kernels, baseline.runs)
    parts = {} if baseline.reduction.splits_kernels else baseline.parts
    columns = {name: p.times or baseline.kernels.get(p.kernel) for name, p in parts.items()}
    return Measurements(
        runs=runs,
        wall_ns=baseline.wall_ns,
        machine=baseline.machine,
        cubecl=baseline.cubecl,
        variants=_runs(document, "parts", columns, baseline.runs) if parts else (),
        parts={name: Part(p.kernel, tuple(p.ops.split())) for name, p in baseline.parts.items()},
        figures=baseline.figures,
        counts=_counts(document, baseline) if baseline.work else None,
        reduction=baseline.reduction,
        timer=baseline.timer,
        step_ns=baseline.step_ns,
        grain_ns=baseline.grain_ns,
        devices=baseline.devices,
        source=baseline.source.migrated(document.name),
    )


def _uneven(document: Document, section: str, name: str, runs: int) -> InputError:
    problem = f"{name} does not have one value for each of {runs} runs"
    line = document.line_of((section, name))
    return InputError(problem, path=document.name, line=line, fix="export it again")


def _runs(
    document: Document, section: str, rows: Mapping[str, KernelColumns | None], count: int
) -> tuple[dict[str, KernelRun], ...]:
    runs: tuple[dict[str, KernelRun], ...] = tuple({} for _ in range(count))
    for name, row in rows.items():
        columns = {key: v for key, v in vars(row).items() if v is not None} if row else {}
        if not columns or any(len(column) != count for column in columns.values()):
            raise _uneven(document, section, name, count)
        for index, run in enumerate(runs):
            if columns["launches"][index]:
                run[name] = KernelRun(**{key: column[index] for key, column in columns.items()})
    return runs


def _counts(document: Document, baseline: Baseline) -> Counts:
    count = max(len(variant.runs) for variant in baseline.work.values())
    for name, variant in baseline.work.items():
        if len(variant.runs) != count:
            raise _uneven(document, "work", name, count)
    return Counts(
        runs=tuple({name: v.runs[n] for name, v in baseline.work.items()} for n in range(count)),
        parts={name: Part(v.kernel, tuple(v.ops.split())) for name, v in baseline.work.items()},
        lines=baseline.lines,
        uncounted=baseline.uncounted,
        devices=baseline.counted_on,
    )


def _columns(runs: _Runs, name: str) -> dict[str, list[object]]:
    found = [run.get(name, KernelRun()) for run in runs]
    keys = (*_FIELDS, "step_launches") if any(k.step_launches for k in found) else _FIELDS
    return {key: [getattr(kernel, key) for kernel in found] for key in keys}


def _stated(part: Part) -> dict[str, object]:
    return (
        {"kernel": part.kernel, "ops": " ".join(part.ops)} if part.ops else {"kernel": part.kernel}
    )


def _parts(measured: Measurements) -> Iterator[tuple[str, object]]:
    sizes = Counter(part.kernel for part in measured.parts.values())
    for name, part in measured.parts.items():
        has_times = measured.variants and sizes[part.kernel] > 1
        times = {"times": _columns(measured.variants, name)} if has_times else {}
        yield name, _stated(part) | times


def _work(counts: Counts) -> Iterator[tuple[str, object]]:
    for name, part in counts.parts.items():
        yield (
            name,
            _stated(part) | {"runs": [vars(run.get(name, Executed())) for run in counts.runs]},
        )


def baseline_text(measured: Measurements) -> str:
    """One line for each kernel, so that a change reads well in a review."""
    counts = measured.counts or Counts((), {})
    header = {
        "format": FORMAT,
        "version": VERSION,
        "cubecl": measured.cubecl,
        "machine": measured.machine and dict(sorted(measured.machine.items())),
        "source": {key: value for key, value in vars(measured.source).items() if key != "name"},
        "timer": measured.timer,
        "step_ns": float(measured.step_ns),
        "grain_ns": measured.grain_ns,
        "devices": measured.devices,
        "reduction": asdict(measured.reduction),
        "runs": len(measured.runs),
        "wall_ns": measured.wall_ns,
        "figures": [asdict(figures) for figures in measured.figures],
        "uncounted": counts.uncounted,
        "counted_on": counts.devices,
    }
    sections: dict[str, Mapping[str, object]] = {
        "kernels": {name: _columns(measured.runs, name) for name in measured.names},
        "parts": dict(_parts(measured)),
        "work": dict(_work(counts)),
        "lines": {name: dict(sorted(lines.items())) for name, lines in counts.lines.items()},
    }
    entries = [f'  "{key}": {json.dumps(value)}' for key, value in header.items()]
    for key, rows in sections.items():
        lines = ",".join(f"\n    {json.dumps(n)}: {json.dumps(rows[n])}" for n in sorted(rows))
        entries += [f'  "{key}": {{{lines}\n  }}'] if rows or key == "kernels" else []
    return "{\n" + ",\n".join(entries) + "\n}\n"
