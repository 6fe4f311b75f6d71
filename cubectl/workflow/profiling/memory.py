"""The device's memory, from the best that the inputs have."""

from dataclasses import dataclass

from cubectl.errors import InputError
from cubectl.profile.model.trace import Trace
from cubectl.profile.origins.memory import Holder, Leak, Split, StepMemory, memory_of
from cubectl.profile.readers.dispatch import reader_for
from cubectl.profile.readers.text_log.memory import MemoryReport
from cubectl.profile.steps.finding import find_steps
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.finding import head_of
from cubectl.workflow.inputs.origins import NO_ORIGINS_FIX
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule


@dataclass(frozen=True)
class Memory:
    source: str
    """`hooks` and `log` count the bytes in use in CubeCL's pools, and `driver` the pools' pages."""
    peak_bytes: int
    peak_step: int | None = None
    steps: tuple[StepMemory, ...] = ()
    split: Split | None = None
    holders: tuple[Holder, ...] = ()
    """At the peak, the largest first."""
    leaks: tuple[Leak, ...] = ()
    tuning_peak_bytes: int | None = None
    """The peak with autotune's own buffers, where that is higher. All else leaves them out."""
    reports: tuple[MemoryReport, ...] = ()
    """Those of CubeCL's memory log."""
    notes: tuple[str, ...] = ()


def memory_in(inputs: Inputs, settings: ProfileSettings) -> Memory:
    """Of several runs, the first."""
    found = None
    if any(source.path.is_file() and reader_for(head_of(source.path)) for source in inputs.sources):
        trace = next((each for each in inputs.read() if isinstance(each, Trace)), None)
        found = memory_of(trace, find_steps(trace, step_rule(settings))) if trace else None
    reports = tuple(inputs.contents().memory)
    if found and (found.source == "hooks" or not reports):
        others = ["the figures are of the first run"] if len(inputs.sources) > 1 else []
        return Memory(**vars(found), reports=reports, notes=(*inputs.notes, *others))
    if not reports:
        fix = (
            f'{NO_ORIGINS_FIX}, or put `logger = {{ level = "full", file = "memory.log" }}` under '
            "[memory] in cubecl.toml"
        )
        problem = "no allocations, and no report of CubeCL's memory log"
        raise InputError(problem, path=inputs.name, fix=fix)
    peak = max(report.in_use_bytes for report in reports)
    return Memory("log", peak, reports=reports, notes=tuple(inputs.notes))
