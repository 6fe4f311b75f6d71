"""From the counters that the layer recorded to the work of each kernel and line."""

from collections import Counter, defaultdict
from math import prod
from pathlib import Path

from cubectl.errors import InputError
from cubectl.profile.lines.model import Frame, numbered
from cubectl.profile.model.identity import EntryPoint
from cubectl.profile.model.launches import Role
from cubectl.profile.work.document import CountsRecord, ShapeRecord, VariantRecord
from cubectl.profile.work.records import Counted, read_counters
from cubectl.spirv import model
from cubectl.spirv.counting.plan import Plan
from cubectl.units import counted
from cubectl.workflow.recording.counting.modules import Modules

_UNRELIABLE_CALLS = "this CubeCL release records wrong lines for calls, and leaves out some callers"


def tally(records: Path, modules: Modules) -> CountsRecord:
    trace, by_entry_point = read_counters(records)
    tallier = _Tallier(modules)
    variants = tuple(tallier.variant(*pair) for pair in by_entry_point.items())
    trials = int(trace.has_role(Role.TRIAL).sum())
    # Any word of the layer's in a counted run is a fault, after which it records nothing.
    faults = [note for note in trace.notes if note.startswith("the vulkan probe")]
    return CountsRecord(
        format="cubectl.counts",
        version=1,
        devices=tuple(dict.fromkeys(trace.devices.values())),
        autotune=f"autotune timed {counted(trials, 'launch', 'launches')}" if trials else None,
        incomplete=faults[0] if faults else trace.incomplete,
        notes=tuple(tallier.notes),
        variants=variants,
        frames=tuple(tallier.frames),
        texts=dict(tallier.texts),
    )


class _Tallier:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._sources: dict[model.Source, dict[int, str]] = {}
        self.frames: dict[Frame, int] = {}
        self.texts: defaultdict[str, dict[int, str]] = defaultdict(dict)
        self.notes: dict[str, None] = {}

    def variant(self, entry_point: EntryPoint, found: Counted) -> VariantRecord:
        plan = self._modules.plan(entry_point.code_hash)
        if isinstance(plan, str):
            reason = plan
        elif found.missed:
            launches = counted(found.missed, "launch", "launches")
            reason = f"the layer could not read the counters of {launches}"
        else:
            try:
                return self._counted(entry_point, found, plan)
            except InputError as error:
                reason = error.problem
        shapes = (ShapeRecord(grid, {"launches": n}) for grid, n in sorted(found.launches.items()))
        return VariantRecord(*entry_point, found.block, tuple(shapes), not_counted=reason)

    def _counted(self, entry_point: EntryPoint, found: Counted, plan: Plan) -> VariantRecord:
        shapes, by_frame = [], Counter[model.Frame]()
        for grid, launches in sorted(found.launches.items()):
            counters = [found.counters[grid][place] for place in range(len(plan.sites))]
            executed = plan.executed(counters, prod(found.block))
            # Catches whatever made the driver run other code, such as a pipeline's stored binary.
            if (launched := launches * prod(grid) * prod(found.block)) not in (
                0,
                executed.invocations,
            ):
                problem = f"{executed.invocations:,} of {launched:,} invocations handed in counts"
                raise InputError(problem)
            totals = {str(name): amount for name, amount in executed.totals.items() if amount}
            shapes.append(ShapeRecord(grid, {"launches": launches, **totals}))
            by_frame.update(executed.by_frame)
            if unrated := ", ".join(sorted(executed.unrated)):
                self.notes[f"{entry_point.name}: flops and bytes leave out {unrated}"] = None
        stacks = Counter[tuple[int, ...]]()
        if plan.module.has_locations:
            for frame, instructions in by_frame.items():
                stacks[self._stack(frame, plan.module)] += instructions
        if plan.module.has_unreliable_calls:
            self.notes[_UNRELIABLE_CALLS] = None
        return VariantRecord(*entry_point, found.block, tuple(shapes), tuple(stacks.items()))

    def _stack(self, innermost: model.Frame, module: model.Module) -> tuple[int, ...]:
        places = []
        for frame in innermost.stack():
            if not (frame.path and frame.line):
                continue
            placed = Frame(frame.path, frame.line, frame.function.name)
            places.append(self.frames.setdefault(placed, len(self.frames)))
            if (source := module.source_at.get(frame.path)) and source.text:
                lines = self._sources.get(source) or numbered(source.text)
                self._sources[source] = lines
                if frame.line in lines:
                    self.texts[frame.path][frame.line] = lines[frame.line]
        return tuple(reversed(places))
