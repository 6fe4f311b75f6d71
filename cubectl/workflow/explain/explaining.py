"""Explains the run whose step time is the median, as the settings say."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from cubectl.profile.advice.case import Circumstances
from cubectl.profile.advice.explaining import explain
from cubectl.profile.advice.model import Explanation
from cubectl.profile.advice.what_if import Question
from cubectl.profile.model.origins import Frame, Line
from cubectl.profile.timeline.account import Account
from cubectl.profile.timeline.model import Timeline
from cubectl.settings import Configuration
from cubectl.settings.cubecl_file import find_cubecl_file
from cubectl.workflow.inputs.origins import NO_ORIGINS_FIX
from cubectl.workflow.inputs.reading import Inputs
from cubectl.workflow.profiling.host import median_run
from cubectl.workflow.recording.environment import LOG_VARIABLE

_DISCRETE = re.compile(r"NVIDIA|^10DE:|Radeon (?:RX|PRO)|Instinct|Arc\b", re.IGNORECASE)
_LESSER = re.compile(r"llvmpipe|SwiftShader|Intel.*(?:HD|Iris)|Radeon(?:\(TM\))? Graphics")


def explain_inputs(
    inputs: Inputs, configuration: Configuration, questions: Sequence[Question] = ()
) -> Explanation:
    account, timeline = median_run(inputs, configuration.settings.profile)
    return explanation_of(account, timeline, inputs, configuration, questions)


def explanation_of(
    account: Account,
    timeline: Timeline,
    inputs: Inputs,
    configuration: Configuration,
    questions: Sequence[Question] = (),
) -> Explanation:
    """`account` is that of `timeline.devices[timeline.main]`."""
    device = timeline.devices[timeline.main]
    circumstances = _circumstances(inputs, configuration, device.device_name or "")
    found = explain(account, device, circumstances, questions)
    lacking = [f"no line can be named without origins: {NO_ORIGINS_FIX}"]
    needs_origins = inputs.records and not hasattr(account.lane.whole, "hooks")
    return replace(
        found, notes=(*timeline.notes, *found.notes, *(lacking if needs_origins else []))
    )


def _circumstances(inputs: Inputs, configuration: Configuration, device: str) -> Circumstances:
    """This folder's settings speak for a run only if it lies in this project."""
    peak = configuration.settings.work.peak_matrix_gflops
    if not inputs.records:
        return Circumstances(peak_gflops=peak)
    folder, record = next(iter(inputs.records.items()))
    gpus = record.machine.get("gpus", "").split(", ")
    better = next(filter(_DISCRETE.search, gpus), None) if _LESSER.search(device) else None
    project = configuration.project_folder
    is_here = folder.resolve().is_relative_to(project.resolve())
    cpus = record.machine.get("usable_cpus", record.machine.get("cpus", ""))
    processors = int(cpus) if cpus.isdecimal() else None
    known = Circumstances(better_device=better, peak_gflops=peak, processors=processors)
    if not is_here or not (project / "Cargo.toml").exists():
        return known
    file = find_cubecl_file(configuration.release())
    logging = LOG_VARIABLE if os.environ.get(LOG_VARIABLE) not in (None, "", "0", "false") else None
    if file and file.get("profiling.logger.level") not in (None, "minimal", "disabled"):
        logging = f"[profiling] in {file.path.name}"
    return replace(
        known,
        logging=logging,
        has_compilation_cache=bool(file and file.get("compilation.cache")),
        find_line=lambda pattern, files: _only_line(project, pattern, files),
        read_line=lambda place: _unchanged_line(project, place, record.started),
    )


def _lines(project: Path, file: str) -> list[str]:
    """A run may name any file, so only the project's are read."""
    path = (project / file).resolve()
    is_own = path.is_file() and path.is_relative_to(project.resolve())
    return path.read_text(errors="replace").split("\n") if is_own else []


def _only_line(project: Path, pattern: str, files: Sequence[str]) -> Frame | None:
    found = [
        Frame("", file, number, is_own=True, text=line)
        for file in files
        for number, line in enumerate(_lines(project, file), start=1)
        if re.search(pattern, line.partition("//")[0])
    ]
    return found[0] if len(found) == 1 else None


def _unchanged_line(project: Path, place: Line, started: str) -> str | None:
    with suppress(IndexError, ValueError):
        text = _lines(project, place.file)[place.line - 1]
        if (project / place.file).stat().st_mtime <= datetime.fromisoformat(started).timestamp():
            return text
    return None
