"""Summarizes inputs as the settings say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cubectl.errors import InputError
from cubectl.profile.kernels.summary import Pool, Summary, select, summarize_times
from cubectl.profile.model.launches import Launches
from cubectl.profile.model.names import is_wanted
from cubectl.profile.model.spans import by_range
from cubectl.profile.model.table_row import Row
from cubectl.profile.model.times import kernel_times
from cubectl.profile.model.trace import HostWork, Trace
from cubectl.profile.origins.from_spans import attributed
from cubectl.profile.origins.lines import KernelLines
from cubectl.settings.sections.profile import ProfileSettings
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.step_rule import step_rule

_UNDESCRIBED = (
    "kernels are named after their entry points; with --warmup-runs 1 they get CubeCL's full "
    "names, and fused ones their operations"
)


@dataclass(frozen=True)
class RunSummary(Summary):
    """The summary of a run that has just been recorded."""

    folder: Path
    status: int
    wall_ns: tuple[int, ...]


def run_summary(
    folder: Path, status: int, wall_ns: Sequence[int], summary: Summary | None
) -> RunSummary:
    fields = vars(summary or summarize_times([]))
    return RunSummary(**fields, folder=folder, status=status, wall_ns=tuple(wall_ns))


def summarize_inputs(
    inputs: Inputs,
    settings: ProfileSettings,
    match: Sequence[str] = (),
    *,
    per_step: bool = False,
    by_range: bool = False,
) -> Summary:
    """A pattern that names a variant, or what one computes, gets rows for variants."""
    pool = Pool("kernel", 0) if by_range else Pool(settings.group_by, settings.warmup)
    by_variant = Pool("variant", settings.warmup) if match else None
    lines = KernelLines(lambda name: name.grouped(settings.group_by))
    lines_by_variant = KernelLines(lambda name: name.variant)
    names_a_variant = lacks_operations = False
    for launches in inputs.read():
        if per_step:
            from cubectl.profile.steps.selection import steady_part

            launches, steps = steady_part(launches, step_rule(settings))
            pool.steps += steps
        if by_range:
            launches = _named_by_range(launches)
        pool.add(launches)
        if by_variant:
            by_variant.steps = pool.steps
            by_variant.add(launches)
            if not by_range and (with_origins := attributed(launches)):
                lines.add(with_origins)
                lines_by_variant.add(with_origins)
        for name in launches.variants:
            if match and not is_wanted(name.kernel, match):
                names_a_variant |= is_wanted(name.variant, match, name.ops)
        fused = [name for name in launches.variants if name.kernel.startswith("ElemwiseFuse")]
        if fused and launches.timer in ("cuda", "vulkan"):
            lacks_operations |= not any(name.path for name in fused)
    notes = [*inputs.notes, *([_UNDESCRIBED] if lacks_operations else [])]
    if by_variant and names_a_variant and settings.group_by != "shape":
        pool, lines = by_variant, lines_by_variant
    summary = pool.summary(notes)
    if by_range:
        rows = tuple(replace(row, family="other") for row in summary.kernels)
        summary = replace(summary, kernels=rows, families=())
    if any(one.role == "trial" for one in summary.apart) and summary.timer != "log":
        note = "this run autotuned; the trials are set apart, and --warmup-runs 1 leaves them out"
        summary = replace(summary, notes=(*summary.notes, note))
    summary = select(summary, sort=settings.sort, match=match, top=settings.top)
    found = {kernel.name: lines.of(kernel.name) for kernel in summary.kernels if match}
    return replace(summary, lines={name: own for name, own in found.items() if own})


def _named_by_range(launches: Launches) -> Launches:
    if not isinstance(launches, Trace) or not (launches.host["kind"] >= HostWork.RANGE).any():
        fix = "mark ranges with NVTX or `record_function`; for Burn, see `cubectl profile layers`"
        raise InputError("it has no ranges", path=launches.name, fix=fix)
    return by_range(launches)


def cubecl_rows(
    inputs: Inputs, settings: ProfileSettings, match: Sequence[str]
) -> tuple[list[Row], list[str]]:
    """The rows of CubeCL's own table, which has names as logged and no unmeasured launches."""
    runs = [kernel_times(launches, "logged", 0) for launches in inputs.read()]
    summary = select(summarize_times(runs), sort="total", match=match, top=settings.top)
    rows = [
        Row(k.name, k.steady_launches, k.total_ns) for k in summary.kernels if k.steady_launches
    ]
    if not rows:
        fix = "leave out --format cubecl, or record at level profile-medium"
        raise InputError("CubeCL's table needs times, and there are only counts", fix=fix)
    omitted = summary.omitted.kernels
    return rows, inputs.notes + ([f"{omitted} more kernel(s) are left out"] if omitted else [])
