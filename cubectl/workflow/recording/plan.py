"""Which runs of the program the settings ask for, and what collects each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from cubectl.errors import InputError
from cubectl.settings.translation import NO_PROFILING_LOG_FIX, LogOption
from cubectl.workflow.recording.collector import Collector, Context
from cubectl.workflow.recording.log_timer import LogCollector
from cubectl.workflow.runs.run_record import Measure


@dataclass(frozen=True)
class Plan:
    measures: tuple[Measure, ...]
    """One for each repeat."""
    collectors: Mapping[Measure, Collector]
    uses_probes: bool
    describer: Collector | None
    """Logs the warm-up runs, where the repeats have no log."""
    variables: Mapping[str, str]
    """For every run of the program, or Cargo would build it twice."""
    needs_sources: bool
    """A logged run has to compile the kernels, as sampled lines are those of their CUDA C++."""

    @classmethod
    def of(cls, context: Context) -> Self:
        """Counting and sampling disturb times, so each has a repeat of its own."""
        run, release = context.configuration.settings.run, context.release
        collectors: dict[Measure, Collector] = {}
        has_other = run.count or run.sample
        is_timed = not has_other or (run.profile and run.timer is not None)
        timer = run.timer or ("log" if release.behaviour.profiling_log else "gpu")
        if run.count and run.sample:
            problem = "--count is for Vulkan and --sample for CUDA"
            raise InputError(problem, fix="choose the one for the program's backend")
        if is_timed and run.profile:
            collectors["time"] = _timer(context, timer)
        if run.count:
            from cubectl.workflow.recording.counting import CountCollector

            collectors["count"] = CountCollector(context)
        variables: Mapping[str, str] = {}
        needs_sources = False
        if run.sample:
            from cubectl.workflow.recording.sampling import SampleCollector

            collectors["sample"] = sampler = SampleCollector(context)
            variables, needs_sources = sampler.build_variables, sampler.needs_sources
        first: Measure = "time" if is_timed else next(iter(collectors))
        measures = (first,) * run.repeat + tuple(one for one in collectors if one != first)
        uses_probes = any(not isinstance(one, LogCollector) for one in collectors.values())
        describer = LogCollector(context, LogOption(True, "medium")) if uses_probes else None
        return cls(measures, collectors, uses_probes, describer, variables, needs_sources)


def _timer(context: Context, timer: str) -> Collector:
    from cubectl.workflow.recording.gpu_timer import GpuCollector

    release = context.release
    if not release.behaviour.profiling_log:
        if timer == "log":
            context.warn(f"{release} has no profiling log; {NO_PROFILING_LOG_FIX}")
        elif context.configuration.settings.run.timer is None:
            context.note(f"{release} has no profiling log, so the timer is gpu")
    return LogCollector(context) if timer == "log" else GpuCollector(context)
