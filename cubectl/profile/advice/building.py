"""How the program was built and set up."""

from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.suspect import MEASURE, Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.script import State
from cubectl.profile.timeline.causes import Cause
from cubectl.units import counted, format_duration

_LONG_START_NS = 3 * 10**9


def debug_build(case: Case) -> Iterator[Suspect]:
    crates = case.build.crates if case.build else {}
    slow = [name for name, crate in crates.items() if crate.opt_level == "0"]
    if case.graph and any(name in ("burn-fusion", "cubecl-runtime") for name in slow):
        change = Change(1.0 - (case.graph.pieces["state"] == State.WORKING))
        yield Suspect(
            "debug_build",
            f"Burn and CubeCL are not optimised, and the host works for "
            f"{format_duration(lost := case.time_saved(change))} a step",
            "build with `--release` and an `opt-level` above 0, and run `explain` again",
            lost,
            change=change,
            is_predictable=False,
            is_urgent=True,
        )


def fusion_off(case: Case) -> Iterator[Suspect]:
    if not case.build or "burn-cubecl" not in case.build.crates or case.build.has_fusion:
        return
    assert case.steady
    trace = case.steady
    is_fusable = np.array([name.family == "elementwise" for name in trace.variants])
    is_own, change = is_fusable[trace.variant_ids], None
    lost = int(trace.durations_ns[is_own].sum()) / case.step_count
    if case.graph and case.hooks and trace.hook_rows is not None:
        launches, variants = case.graph.excerpt.work["launch"], case.account.lane.whole.variant_ids
        rows = trace.hook_rows[is_own]
        work = 1.0 - ((launches >= 0) & is_fusable[variants[launches]])
        change = Change(1.0 - case.during(case.hooks.launches[rows[rows >= 0]]), work, lags=work)
    yield Suspect(
        "fusion_off",
        f"without fusion, {is_own.sum() / case.step_count:,.0f} elementwise kernels take "
        f"{format_duration(lost)} a step",
        f"try Burn's `fusion` feature, which costs host time of its own; {MEASURE}",
        case.time_saved(change) if change else lost,
        change=change,
        is_predictable=False,
        is_general=True,
    )


def no_compilation_cache(case: Case) -> Iterator[Suspect]:
    """It costs each start and no step, so it is told only if it is most of the run."""
    start = case.timeline.start_up
    if case.circumstances.has_compilation_cache is not False or not start:
        return
    if start.compiling_ns >= max(_LONG_START_NS, case.account.total_ns) and start.remedies:
        yield Suspect(
            "no_compilation_cache",
            f"each start compiles {counted(start.compilations, 'kernel')} for "
            f"{format_duration(start.compiling_ns)}",
            "put `cache = true` under [compilation] in cubecl.toml",
            0,
        )


def logging_on(case: Case) -> Iterator[Suspect]:
    if setting := case.circumstances.logging:
        yield Suspect(
            "logging",
            f"{setting} turns on CubeCL's profiling log, which waits for each launch; this run was "
            "recorded without it, so yours are slower than this",
            "turn it off",
            0,
            is_urgent=True,
        )


def lesser_device(case: Case) -> Iterator[Suspect]:
    if better := case.circumstances.better_device:
        busy = int(case.account.steady_sums.causes[Cause.KERNELS]) / case.step_count
        yield Suspect(
            "software_device",
            f"the program ran on {case.timeline.device_name}, though this machine has {better}",
            "choose that device, as with `CUBECL_WGPU_DEFAULT_DEVICE='DiscreteGpu(0)'`, and check "
            "that its Vulkan driver is installed",
            busy,
            is_urgent=True,
        )
