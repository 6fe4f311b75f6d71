"""Which runs of the program the settings ask for, and what collects each."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from cubectl.errors import CubectlError, InputError
from cubectl.probes import witness
from cubectl.settings.translation import NO_PROFILING_LOG_FIX, LogOption
from cubectl.workflow.recording.auto_timer import AutoCollector, possible_apis
from cubectl.workflow.recording.collector import Collector, Context
from cubectl.workflow.recording.gpu_timer import GpuCollector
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
    """A logged run has to compile the kernels, as sampled lines are those of their CUDA C++, or
    as only the log gives modules their lines."""

    @property
    def may_log(self) -> bool:
        """CubeCL's log may turn out to be the timer."""
        return any(
            isinstance(one, LogCollector | AutoCollector) for one in self.collectors.values()
        )

    @classmethod
    def of(cls, context: Context) -> Self:
        """Counting and sampling disturb times, so each has a repeat of its own."""
        run = context.configuration.settings.run
        _check_windows(context)
        collectors: dict[Measure, Collector] = {}
        has_other = run.count or run.sample
        is_timed = not has_other or run.origins or (run.profile and run.timer != "auto")
        preloading = _preloading()
        if run.count and run.sample:
            problem = "--count is for Vulkan and --sample for CUDA"
            raise InputError(problem, fix="choose the one for the program's backend")
        if run.origins:
            from cubectl.workflow.recording.origins.collecting import OriginsCollector

            collectors["time"] = OriginsCollector(context)
        elif is_timed and run.profile:
            collectors["time"] = _timer(context, can_choose_late=bool(preloading))
        variables: Mapping[str, str] = {}
        if run.count:
            from cubectl.workflow.recording.counting import CountCollector

            collectors["count"] = counter = CountCollector(context)
            variables = counter.build_variables
        release = context.release
        is_auto = isinstance(collectors.get("time"), AutoCollector)
        needs_sources = bool(
            run.spirv and is_auto and release.version and release.behaviour.lines_need_log
        )
        if run.sample:
            from cubectl.workflow.recording.sampling import SampleCollector

            collectors["sample"] = sampler = SampleCollector(context)
            variables, needs_sources = sampler.build_variables, sampler.needs_sources
            if run.profile and not is_timed:
                # Samples are weighed by their kernels' times.
                collectors["time"] = GpuCollector(context)
        first: Measure = "time" if is_timed else next(iter(collectors))
        measures = (first,) * run.repeat + tuple(one for one in collectors if one != first)
        uses_probes = any(not isinstance(one, LogCollector) for one in collectors.values())
        describer = LogCollector(context, LogOption(True, "medium")) if uses_probes else None
        variables = {**preloading, **variables}
        return cls(measures, collectors, uses_probes, describer, variables, needs_sources)


def _preloading() -> dict[str, str]:
    """Without a compiler a run goes on, and knows only the program that the command names."""
    with suppress(CubectlError):
        return witness.prepare(os.environ)
    return {}


def _check_windows(context: Context) -> None:
    run = context.configuration.settings.run
    if run.then == "stop" and not (run.duration or run.on_signal):
        raise InputError("--then stop needs a window that closes", fix="add --for DURATION")
    if run.has_windows and (run.timer == "log" or run.count or run.sample or not run.profile):
        problem = "only the GPU timer can record a window"
        raise InputError(problem, fix="leave out --timer log, --count, --sample and --no-profile")


def _timer(context: Context, *, can_choose_late: bool) -> Collector:
    settings, release = context.configuration.settings, context.release
    has_log = release.behaviour.profiling_log
    if settings.run.timer == "log":
        if not has_log:
            context.warn(f"{release} has no profiling log; {NO_PROFILING_LOG_FIX}")
        return LogCollector(context)
    if settings.run.timer == "auto" and not has_log:
        context.note(f"{release} has no profiling log, so the timer is gpu")
    if settings.run.timer == "gpu" or settings.run.has_windows or not has_log:
        return GpuCollector(context)
    if settings.debug.option:
        context.note("debug.option (CUBECL_DEBUG_OPTION) asks for CubeCL's log, so it is the timer")
    if settings.debug.option or sys.platform != "linux" or not possible_apis():
        return LogCollector(context)
    try:
        gpu = GpuCollector(context)
    except CubectlError as error:
        context.warn(
            f"the timer is CubeCL's log, which misreads short kernels: {error}\nfix: {error.fix}"
        )
        return LogCollector(context)
    return AutoCollector(gpu, LogCollector(context)) if can_choose_late else gpu
