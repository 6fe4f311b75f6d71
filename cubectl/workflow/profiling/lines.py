"""The profile of lines that an input holds: samples, else executed instructions, else static."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cubectl.errors import InputError
from cubectl.profile.lines.changes import LineGain, gained_lines
from cubectl.profile.lines.model import Frame, LineProfile, Measure, Weight, is_generated, numbered
from cubectl.profile.lines.ranking import files_of
from cubectl.profile.lines.sample_file import read_samples
from cubectl.profile.lines.weighing import weighed
from cubectl.profile.model.identity import EntryPoint, hash_of, named_entry_points
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.trace import Trace
from cubectl.settings.line_info import WITH_LINES
from cubectl.settings.sections.source import SourceSettings
from cubectl.units import counted
from cubectl.workflow.inputs.line_texts import read_texts
from cubectl.workflow.inputs.reading import Inputs, known_kernels

_CRATE_FOLDER = r"-\d+\.\d+\.\d+[^/]*/"
_RECORD = "record with `cubectl run --sample` on CUDA, or `cubectl run --count` on Vulkan"
_UNTIMED = (
    "the run has no kernel times, so a kernel that fills few multiprocessors takes far more of "
    "the time than its share here; `cubectl run --sample` records both"
)
_BUILD = (
    "build with CUBECL_DEBUG=1, which `cubectl run --sample -- cargo run` sets, and from "
    "CubeCL 0.12 --count too; "
    f"{WITH_LINES}, and on 0.11 the feature cuda-cpp gives lines of CUDA C++"
)


def line_profile(inputs: Inputs, measure: Measure | None = None) -> LineProfile:
    """The best measure that has lines, or the one asked for."""
    readers = {"samples": sampled_lines, "executed": _executed_lines, "static": _static_lines}
    lineless = None
    for name, read in readers.items():
        if measure in (None, name) and (profile := read(inputs)):
            if files_of(profile):
                return replace(profile, notes=(*inputs.notes, *profile.notes))
            lineless = lineless or profile
    if lineless is None:
        what = "no samples and no instruction counts" if measure is None else f"no {measure} lines"
        raise InputError(f"has {what}", path=inputs.name, fix=_RECORD)
    if any(lineless.runs):
        problem, fix = "no kernel was built with line info", _BUILD
    else:
        problem, fix = "no kernel was seen running", f"check the program's backend; {_RECORD}"
    raise InputError(
        "; ".join([problem, *inputs.notes, *lineless.notes]), path=inputs.name, fix=fix
    )


def with_texts(profile: LineProfile, settings: SourceSettings) -> LineProfile:
    """Adds the files that were not kept with the measurement, as this machine has them."""
    lacking = (file for file in sorted(files_of(profile)) if not profile.texts.get(file))
    found = read_texts(
        (file for file in lacking if not is_generated(file)), settings, to_share=True
    )
    notes = profile.notes
    # A registry's crates do not change.
    if editable := [file for file in found if not re.search(_CRATE_FOLDER, file)]:
        which = counted(len(editable), "file")
        notes += (f"the run lacks the text of {which}; what is shown may have changed since",)
    return replace(profile, texts={**profile.texts, **found}, notes=notes)


def sampled_lines(inputs: Inputs) -> LineProfile | None:
    if not (profile := _samples(inputs)):
        return None
    if times_ns := _kernel_times(inputs):
        return weighed(profile, times_ns)
    if len({weight.kernel for run in profile.runs for weight in run}) > 1:
        return replace(profile, notes=(*profile.notes, _UNTIMED))
    return profile


def _kernel_times(inputs: Inputs) -> dict[KernelName, float]:
    """In an average repeat, by the device's clock. A log's times hold a wait for each launch."""
    totals, runs = defaultdict[KernelName, float](float), 0
    is_probed = any(one.recorded and one.recorded.file("probe") for one in inputs.sources)
    for launches in inputs.read() if is_probed else ():
        if isinstance(launches, Trace):
            runs += 1
            times = np.bincount(launches.variant_ids, np.maximum(launches.durations_ns, 0))
            for name, ns in zip(launches.variants, times.tolist(), strict=False):
                totals[name] += ns
    return {name: ns / runs for name, ns in totals.items() if ns}


def _samples(inputs: Inputs) -> LineProfile | None:
    runs, dropped, interval = [], 0, 0
    notes: list[str] = []
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for recorded in inputs.repeats("sample"):
        path = recorded.file("samples")
        if path is None or not (recorded.repeat.ended or path.exists()):
            continue
        samples = read_samples(path)
        entry_points = sorted({spot.kernel for spot in samples.counts})
        # Only launch order could link the others to their compilations, and samples have none.
        known = [one for one in known_kernels(recorded) if hash_of(one.label)]
        named = named_entry_points(entry_points, known, is_cubecl=bool(recorded.record.cubecl))
        names = dict(zip(entry_points, named, strict=True))
        counts = samples.counts.items()
        runs.append([Weight(names[at.kernel], at.stack, count, at.reason) for at, count in counts])
        for file, lines in samples.texts.items():
            texts[file] |= lines
        dropped += samples.dropped
        interval = max(interval, samples.interval_cycles)
        notes += samples.notes
    once = tuple(dict.fromkeys(notes))
    return LineProfile("samples", runs, texts, dropped, once, interval) if runs else None


def line_gains(before: Inputs, after: Inputs, threshold: float) -> tuple[LineGain, ...] | None:
    """The lines that gained samples. None unless both sides were sampled."""
    if not (before.repeats("sample") and after.repeats("sample")):
        return None
    old, new = (line_profile(side, "samples") for side in (before, after))
    if old.interval_cycles != new.interval_cycles:
        after.notes.append(
            "the runs were sampled at different intervals, which alone can move a short "
            "kernel's lines by a few points; sample as few steps on both sides"
        )
    return gained_lines(old, new, threshold)


def _executed_lines(inputs: Inputs) -> LineProfile | None:
    if not inputs.repeats("count"):
        return None
    from cubectl.workflow.profiling.work import executed_lines

    return executed_lines(inputs)


def _static_lines(inputs: Inputs) -> LineProfile | None:
    return _count_modules(inputs.modules) if inputs.modules else None


def _count_modules(paths: Sequence[Path]) -> LineProfile:
    from cubectl.spirv import read_module

    modules = list(map(read_module, paths))
    entry_points = [
        EntryPoint(module.entry_points[0].name if module.entry_points else path.stem, number)
        for number, (path, module) in enumerate(zip(paths, modules, strict=True))
    ]
    weights = []
    texts: dict[str, dict[int, str]] = {}
    for name, module in zip(named_entry_points(entry_points), modules, strict=True):
        texts |= {one.path: numbered(one.text) for one in module.sources if one.text}
        for innermost, count in module.frame_counts.items():
            frames = [
                Frame(frame.path, frame.line or 0, frame.function.name)
                for frame in innermost.stack()
                if frame.path
            ]
            weights.append(Weight(name, tuple(reversed(frames)), count))
    return LineProfile("static", [weights], texts)
