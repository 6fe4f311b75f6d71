"""What must be alike before two sides compare: the timer, the device, the warm-up, the length."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Literal

from cubectl.errors import InputError
from cubectl.profile.comparison.measurements import KernelRun, Measurements
from cubectl.profile.model.names import SEPARATOR

CompareBy = Literal["auto", "run", "step"]

_TIMERS = {
    "log": "CubeCL's log (timer log)",
    "cuda": "the CUDA probe (timer cuda)",
    "vulkan": "the Vulkan layer (timer vulkan)",
    "nsys": "Nsight Systems (timer nsys)",
    "rocprof": "rocprofv3 (timer rocprof)",
    "kineto": "Kineto (timer kineto)",
}
_MICROSECOND = 1000
_COARSEST_BINARY_STEP_NS = 65_536
_COARSEST_CLOCK_NS = 100_000
_FEWEST_STEPS = 3
_STEP_TOLERANCE = 0.15


def require_one_timer(base: Measurements, new: Measurements) -> None:
    if base.timer != new.timer and base.has_times and new.has_times:
        raise InputError(
            f"the base was timed by {_TIMERS[base.timer]}, and the new side by "
            f"{_TIMERS[new.timer]}; their times do not compare",
            fix="record both sides with the same --timer",
        )


def timer_step_ns(base: Measurements, new: Measurements) -> float:
    """As stated, or as the times show it. Round times alone do not make a step."""
    grain = math.gcd(base.grain_ns, new.grain_ns)
    kernels = (kernel for side in (base, new) for run in side.runs for kernel in run.values())
    if grain <= 1:
        inferred = 0
    elif any(_flickers(kernel, grain) for kernel in kernels):
        inferred = grain
    elif base.timer == "kineto" and grain % _MICROSECOND == 0:
        inferred = _MICROSECOND
    else:
        inferred = min(grain & -grain, _COARSEST_BINARY_STEP_NS) if grain % 5 else 0
    return max(base.step_ns, new.step_ns, inferred)


def _flickers(kernel: KernelRun, step_ns: int) -> bool:
    if kernel.min_ns is None or kernel.p95_ns is None:
        return False
    return not kernel.min_ns or kernel.p95_ns - kernel.min_ns == step_ns <= _COARSEST_CLOCK_NS


def has_only_tables(side: Measurements) -> bool:
    kernels = [kernel for run in side.runs for kernel in run.values()]
    return all(k.median_ns is None and k.total_ns == k.steady_ns for k in kernels)


def as_tables(side: Measurements) -> Measurements:
    """Sums that hold the warm-up, which is all that CubeCL's tables give."""
    runs = tuple(
        {name: KernelRun(k.launches, k.total_ns, k.launches, k.total_ns) for name, k in run.items()}
        for run in side.runs
    )
    return replace(side, runs=runs, variants=(), figures=())


@dataclass(frozen=True)
class Lengths:
    """Steps in a run of each side."""

    base: float
    new: float
    compared: int | None
    """The length that each run was extended to by its own average step. Null if none was."""


def lengths_of(base: Measurements, new: Measurements, by: CompareBy) -> Lengths | None:
    if not (base.steps and new.steps):
        if by == "step":
            problem = f"the {'new' if base.steps else 'base'} side has no steps to compare by"
            raise InputError(problem, fix="name a step's first kernel in profile.step_at")
        return None
    before, after, counts = fmean(base.steps), fmean(new.steps), [*base.steps, *new.steps]
    extends = by == "step" or (by == "auto" and _differ_only_in_length(base, new))
    return Lengths(before, after, max(counts) if extends and len(set(counts)) > 1 else None)


def is_one_command(base: Measurements, new: Measurements) -> bool | None:
    before, after = base.source.arguments, new.source.arguments
    return before == after if before and after else None


def _in_steps_of_both(base: Measurements, new: Measurements) -> list[tuple[KernelRun, KernelRun]]:
    before, after = base.runs[0], new.runs[0]
    return [
        (before[name], after[name])
        for name in before.keys() & after.keys()
        if before[name].step_launches or after[name].step_launches
    ]


def has_same_step(base: Measurements, new: Measurements) -> bool:
    """Most kernels are launched as often in a step of each. One kernel over and over is no step,
    unless the user says so."""
    factors = [
        young.step_launches / old.step_launches
        for old, young in _in_steps_of_both(base, new)
        if old.step_launches
    ]
    # The kernel that `step_at` names is launched once a step, however the steps fall.
    if new.reduction.step_at and len(factors) > 1 and 1 in factors:
        factors.remove(1)
    enough = len(factors) >= (1 if new.reduction.step_at else 2)
    return enough and abs(median(factors) - 1) <= _STEP_TOLERANCE


def _differ_only_in_length(base: Measurements, new: Measurements) -> bool:
    """More steps are more work, unless the program was asked for them and they are real."""
    if is_one_command(base, new) or min(*base.steps or (), *new.steps or ()) < _FEWEST_STEPS:
        return False
    if not has_same_step(base, new):
        return False
    # If a kernel is launched no more often than before, an inner loop grew, and not the run.
    is_longer = base.steps is not None and new.steps is not None and new.steps[0] > base.steps[0]
    return not is_longer or not any(
        old.launches >= _FEWEST_STEPS and young.launches == old.launches
        for old, young in _in_steps_of_both(base, new)
    )


def _runtimes(side: Measurements) -> list[str]:
    names = (name for name in side.names if "Runtime" in name)
    pieces = {piece.partition(" ")[0] for name in names for piece in name.split(SEPARATOR)[1:]}
    return sorted(piece for piece in pieces if piece.endswith("Runtime"))


def _machine_changes(base: Measurements, new: Measurements) -> dict[str, str]:
    now = new.machine or {}
    before = (base.machine or {}).items()
    return {key: f"{key} {old}, now {now[key]}" for key, old in before if now.get(key, old) != old}


def _runs_on_the_cpu(side: Measurements) -> bool:
    if side.devices:
        return any("llvmpipe" in device or "SwiftShader" in device for device in side.devices)
    return (side.machine or {}).get("gpus") == "none found" or "CpuRuntime" in _runtimes(side)


def mismatches(base: Measurements, new: Measurements) -> Iterator[tuple[str, str]]:
    """What differs, and how, where that changes times by more than any regression would."""
    for what, before, after in (
        ("runtime", _runtimes(base), _runtimes(new)),
        ("device", sorted(base.devices), sorted(new.devices)),
    ):
        if before and after and before != after:
            yield what, f"{', '.join(before)}, now {', '.join(after)}"
    changes = _machine_changes(base, new)
    is_other_gpu = {"gpus", "device"} & changes.keys() and not (base.devices and new.devices)
    if is_other_gpu or ({"cpu", "cpus", "usable_cpus"} & changes.keys() and _runs_on_the_cpu(new)):
        yield "machine", "; ".join(changes.values())


def differences(base: Measurements, new: Measurements) -> Iterator[str]:
    """Those that may well be meant, or harmless."""
    if base.cubecl and new.cubecl and base.cubecl != new.cubecl:
        yield f"the base is from another release: CubeCL {base.cubecl}, now {new.cubecl}"
    if changes := _machine_changes(base, new):
        yield f"the base is from another machine: {'; '.join(changes.values())}"
    if is_one_command(base, new) is False:
        yield "the base ran with other arguments, or another command"
