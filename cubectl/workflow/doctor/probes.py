"""Tries each probe on a tiny program, and says what that means for this project."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from cubectl.errors import CubectlError, InputError
from cubectl.probes import cuda, vulkan
from cubectl.profile.lines.sample_records import read_sample_records
from cubectl.profile.readers.dispatch import read_launches
from cubectl.settings.releases import Release
from cubectl.settings.sections.run import RunSettings
from cubectl.workflow.doctor.findings import Finding
from cubectl.workflow.recording.trials import Trial, run_trial, sampling_trial

Probe = Literal["cuda", "vulkan", "sampling"]

LABELS: dict[Probe, str] = {"cuda": "CUDA timer", "vulkan": "Vulkan timer", "sampling": "Sampling"}
# Cargo's features. wgpu takes Vulkan on Linux.
_SERVED: dict[Probe, set[str]] = {
    "cuda": {"cuda", "cuda-jit"},
    "vulkan": {"wgpu", "webgpu", "wgpu-spirv", "vulkan", "spirv"},
}
_USE_THE_LOG = "record with --timer log; on AMD, cubectl also reads rocprofv3's traces"


@dataclass(frozen=True)
class ProbeState:
    state: Literal["works", "fails", "absent"]
    """`absent` is when the machine has no such API, with or without the probe."""
    detail: str
    """The device that it was tried on, or the cause."""
    fix: str | None = None


def try_probes() -> dict[Probe, ProbeState]:
    no_driver = ProbeState("absent", "no NVIDIA driver", "install one, or use another backend")
    timer = _attempt(_try_cuda) if cuda.has_driver() else no_driver
    return {
        "cuda": timer,
        "vulkan": _attempt(_try_vulkan),
        "sampling": _attempt(_try_sampling) if timer.state == "works" else timer,
    }


def probe_findings(
    probes: Mapping[Probe, ProbeState], run: RunSettings, release: Release, runtimes: set[str]
) -> Iterator[Finding]:
    """A probe that the settings do not ask for is at most a note."""
    has_log = release.behaviour.profiling_log
    is_timed = run.timer == "gpu" or (run.timer == "auto" and not has_log)
    used = [probe for probe, features in _SERVED.items() if not runtimes or features & runtimes]
    causes = "; ".join(f"{LABELS[probe]}: {probes[probe].detail}" for probe in used)
    is_stuck = is_timed and all(probes[probe].state != "works" for probe in used)
    needed = {"cuda": is_stuck, "vulkan": is_stuck or run.count, "sampling": run.sample}
    reported = set()
    for probe, found in probes.items():
        is_asked_for = run.sample if probe == "sampling" else run.count and probe == "vulkan"
        is_problem = needed[probe] and (probe in used or is_asked_for)
        if found.state == "fails" or (found.state == "absent" and is_asked_for):
            if is_problem or found not in reported:
                severity: Literal["problem", "note"] = "problem" if is_problem else "note"
                yield Finding(LABELS[probe], found.detail, found.fix or _USE_THE_LOG, severity)
            reported.add(found)
    if is_stuck and all(probes[probe].state == "absent" for probe in used):
        why = causes or f"no probe serves {', '.join(sorted(runtimes))}"
        message = f"nothing here can be timed on the GPU ({why})"
        if has_log:
            yield Finding("run.timer", message, _USE_THE_LOG)
        else:
            fix = "run where there is CUDA or Vulkan, or see the observer in docs/recording.md"
            yield Finding("cubecl", f"{release} has no profiling log, and {message}", fix)


def _attempt(trial: Callable[[], ProbeState]) -> ProbeState:
    try:
        return trial()
    except CubectlError as error:
        return ProbeState("fails", str(error), error.fix)


def _try_cuda() -> ProbeState:
    return _try_timer(cuda.trial_command(), cuda.prepare, cuda.explain_fault)


def _try_vulkan() -> ProbeState:
    def explain(fault: str) -> InputError:
        return InputError(fault, fix=_USE_THE_LOG)

    return _try_timer(vulkan.trial_command(), vulkan.prepare, explain)


def _try_timer(
    command: Sequence[str],
    prepare: Callable[[Mapping[str, str]], dict[str, str]],
    explain: Callable[[str], InputError],
) -> ProbeState:
    if failure := run_trial(command, lambda _: {}).failure:
        return ProbeState("absent", failure, "install the GPU's driver, or use another backend")
    variables = prepare(os.environ)
    trial = _succeeded(run_trial(command, lambda _: variables))
    trace = read_launches(io.BytesIO(trial.records), "the trial")
    if not trace.is_empty and trace.durations_ns.max() >= 0:
        return ProbeState("works", ", ".join(getattr(trace, "devices", {}).values()))
    if trial.fault:
        raise explain(trial.fault)
    raise InputError("the probe did not time a trial's one launch", fix=_USE_THE_LOG)


def _try_sampling() -> ProbeState:
    trial = _succeeded(sampling_trial(cuda.prepare(os.environ)))
    if count := read_sample_records(io.BytesIO(trial.records), "the trial").counts.total():
        return ProbeState("works", f"{count:,} samples of a trial")
    fix = "stop other profilers and DCGM, or use --timer gpu for kernel times"
    raise InputError("the GPU gave no sample of a trial's kernel", fix=fix)


def _succeeded(trial: Trial) -> Trial:
    if trial.failure:
        raise InputError(f"a trial failed under the probe: {trial.failure}", fix=_USE_THE_LOG)
    return trial
