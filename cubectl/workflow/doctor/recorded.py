"""What the last recording shows: whether it has timings, lines and sources."""

from collections.abc import Iterator
from pathlib import Path

from cubectl.errors import CubectlError, InputError, explained
from cubectl.files import STANDARD_STREAM
from cubectl.profile.model.log import Log
from cubectl.settings import Configuration
from cubectl.spirv import read_module
from cubectl.workflow.doctor.findings import Finding
from cubectl.workflow.gates.model import first_of
from cubectl.workflow.inputs.finding import default_input
from cubectl.workflow.inputs.module_sources import unresolved_paths
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.inputs.spirv_modules import modules_of_runs
from cubectl.workflow.profiling.lines import line_profile
from cubectl.workflow.recording.environment import why_no_lines


def recorded_findings(configuration: Configuration) -> Iterator[Finding]:
    try:
        path = default_input(configuration)
    except InputError:
        path = None
    is_there = path is not None and path != STANDARD_STREAM and (path.is_file() or path.is_dir())
    try:
        inputs = Inputs([path] if path and is_there else [])
        if inputs.sources and configuration.settings.run.profile:
            log = next(inputs.read())
            if isinstance(log, Log) and not log.table_only and log.durations_ns.max() < 0:
                fix = "record with `cubectl run`"
                yield Finding(log.name, "it has counts but no times (level minimal)", fix)
        if inputs.repeats("sample"):
            line_profile(inputs, "samples")
        modules = modules_of_runs(inputs.records, configuration.settings)
        yield from _module_findings(modules, configuration)
    except (CubectlError, OSError) as caught:
        error = explained(caught)
        yield Finding(str(error.path or path), error.problem, error.fix or "record it again")


def _module_findings(paths: list[Path], configuration: Configuration) -> Iterator[Finding]:
    lost: set[str] = set()
    has_lines = False
    for module in map(read_module, paths):
        has_lines |= module.has_locations
        lost.update(unresolved_paths(module.sources, configuration.settings.source))
    could_have = configuration.release().behaviour.debug_symbols and not why_no_lines(configuration)
    if paths and not has_lines and could_have:
        fix = "record with `cubectl run --spirv --timer log -- cargo run`, which builds with lines"
        is_as_asked = configuration.settings.run.timer == "gpu"  # The layer rebuilds nothing.
        message = "no module has source lines"
        yield Finding("spirv.modules", message, fix, "note" if is_as_asked else "problem")
    if lost:
        message = f"no root holds {first_of(sorted(lost))}"
        fix = "name the folder that the paths start from; see `cubectl source resolve --explain`"
        yield Finding("source.root", message, fix)
