"""The user's own source, with device time, host time and memory beside each line."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cubectl.profile.advice.model import Finding
from cubectl.profile.host.threads import HostLine
from cubectl.profile.model.origins import Frame, Line
from cubectl.profile.origins.layers import Layers, Row
from cubectl.profile.origins.memory import DeviceMemory
from cubectl.profile.origins.shares import Part, shares_of
from cubectl.settings.sections.source import SourceSettings
from cubectl.workflow.inputs.line_texts import read_texts
from cubectl.workflow.report.entries import row_of

_MOST_LINES = 300
_CONTEXT_LINES = 2


@dataclass
class Costs:
    """Times are for a mean steady step, or for a run without steps."""

    frame: Frame | None = None
    device: Row | None = None
    through_ns: float = 0
    """The device time of all that has the line on its stack."""
    kernels: Counter[str] = field(default_factory=Counter)
    """`device` by kernel, in all steps."""
    host: HostLine | None = None
    held_bytes: int = 0
    leaked_bytes: int = 0
    findings: list[int] = field(default_factory=list)
    """Their numbers, from 1."""
    heats: tuple[float, ...] = ()
    """Each of `figures`, against the heaviest line's."""

    @property
    def figures(self) -> tuple[int, int, int]:
        host_ns = self.host.host_ns if self.host else 0
        return self.device.device_ns if self.device else 0, host_ns, self.held_bytes


@dataclass(frozen=True)
class SourceFile:
    path: str
    texts: Mapping[int, str]
    """The lines to show, in order."""
    doubt: str | None


@dataclass(frozen=True)
class Program:
    layers: Layers
    steps: int
    costs: Mapping[Line, Costs]
    """Those with findings first, and then the hottest."""
    files: tuple[SourceFile, ...]
    left_out: int


def program_of(
    parts: Sequence[Part],
    layers: Layers,
    host: Sequence[HostLine],
    memory: DeviceMemory | None,
    findings: Sequence[Finding],
    settings: SourceSettings,
) -> Program:
    costs: dict[Line, Costs] = defaultdict(Costs)
    texts: dict[Line, str | None] = {}
    steps = sum(part.steps or 1 for part in parts)
    for trace, *_ in parts:
        for origin, time, _, _, variant in shares_of(trace, trace.variant_ids):
            if origin and origin.place:
                costs[origin.place].kernels[row_of(trace.variants[variant])] += time
                for place, frame in {f.place: f for f in origin.stack if f.place}.items():
                    costs[place].through_ns += time / steps
                    costs[place].frame, texts[place] = frame, frame.text
    for row in layers.rows:
        if row.place:
            costs[row.place].device = row
    for line in host:
        costs[line.place].host, texts[line.place] = line, line.text
    for holder in memory.holders if memory else ():
        if holder.place:
            costs[holder.place].held_bytes += holder.bytes
    for leak in memory.leaks if memory else ():
        if leak.place:
            costs[leak.place].leaked_bytes += leak.bytes_per_step
    for number, finding in enumerate(findings, start=1):
        if finding.place:
            costs[finding.place].findings.append(number)
            texts[finding.place] = texts.get(finding.place) or finding.text

    peaks = [max(column) or 1 for column in zip(*(c.figures for c in costs.values()), strict=True)]
    for one in costs.values():
        one.heats = tuple(figure / peak for figure, peak in zip(one.figures, peaks, strict=True))

    def rank(place: Line) -> tuple[object, ...]:
        one = costs[place]
        return (
            not one.findings,
            -max(*one.heats[:2], one.heats[2] / 2, one.through_ns / peaks[0] / 100),
            place,
        )

    kept = {place: costs[place] for place in sorted(costs, key=rank)[:_MOST_LINES]}
    files = tuple(_files({place: texts.get(place) for place in kept}, settings))
    return Program(layers, steps, kept, files, len(costs) - len(kept))


def _files(recorded: Mapping[Line, str | None], settings: SourceSettings) -> Iterator[SourceFile]:
    """A run keeps only the lines on its stacks. The file adds those around them, if it agrees."""
    paths = dict.fromkeys(place.file for place in recorded)
    found = read_texts(paths, settings, to_share=True)
    for path in paths:
        own = {place.line: text or "" for place, text in recorded.items() if place.file == path}
        now, doubt = found.get(path, {}), None
        if not now:
            doubt = "the file was not found here, or is of a kind that a page does not hold"
        elif any(text.strip() not in now.get(number, "") for number, text in own.items()):
            now, doubt = {}, "the file has changed since, so these lines are from the recording"
        near = {n for at in own for n in range(at - _CONTEXT_LINES, at + _CONTEXT_LINES + 1)}
        texts = own | {number: now[number] for number in near if number in now}
        yield SourceFile(path, dict(sorted(texts.items())), doubt)
