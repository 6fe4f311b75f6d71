"""A timeline as text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from cubectl.cli.output import echo, printable, styled
from cubectl.cli.profile.common import duration, with_description
from cubectl.cli.tables import print_table
from cubectl.profile.model.identity import hash_of
from cubectl.profile.model.names import base_name
from cubectl.profile.readers.text_log.memory import decimal_size
from cubectl.profile.steps.finding import NO_STEPS_FIX
from cubectl.profile.timeline import model
from cubectl.profile.timeline.listing import StepListing
from cubectl.units import counted, format_size

_HOST = {
    "launching": "issuing launches",
    "compiling": "compiling",
    "allocating": "allocating",
    "read_back": "after a read-back or sync",
    "own_code": "in its own code",
}
_DIRECTIONS = {
    "to_device": "to the device",
    "to_host": "to the host",
    "within_device": "within a device",
    "between_devices": "between devices",
    "other": "other",
    "fills": "fills",
}
_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 40
_WIDEST = 100


def _say(text: str, style: str | None = None) -> None:
    text = printable(text)
    if sys.stdout.isatty():
        text = textwrap.fill(text, min(shutil.get_terminal_size().columns, _WIDEST))
    echo(styled(text, style))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    if rows := list(rows):
        echo()
        print_table(header, rows, align=align)


def _share(part: int, whole: int) -> str:
    return f"{part / (whole or 1):.0%}"


def _short(name: str | None) -> str:
    """Its function and hash, which --match takes."""
    if name is None:
        return "-"
    short = base_name(name) + (f"…{suffix}" if (suffix := hash_of(name)) else "…")
    return short if len(name) > max(40, len(short)) else name


def print_timeline(result: model.Timeline) -> None:
    _say(result.verdict.text, "bold")
    for finding in result.verdict.findings:
        _say(f"To fix: {finding.fix}.")
    main = result.devices[result.main]
    shown = [device for device in result.devices if device.run == main.run]
    for device in shown:
        name = f" ({device.device_name})" if device.device_name else ""
        run = f"Run {device.run} of {result.runs}, the median; " if result.runs > 1 else ""
        echo()
        _say(
            f"{run}{'d' if run else 'D'}evice {device.device}{name}, process {device.process}",
            "bold",
        )
        if device is not main:
            _say(device.verdict.text)
        _print_device(device)
    if result.memory_log:
        last = result.memory_log[-1]
        sizes = decimal_size(last.in_use_bytes), decimal_size(last.reserved_bytes)
        _say("CubeCL's own memory log ends with {} in use of {} reserved.".format(*sizes))
    if len(result.devices) > 1 or result.wall_ns:
        echo()
    if len(result.devices) > 1:
        _say(f"In all: {_activity(result)}")
    if result.wall_ns:
        outside = max(result.wall_ns - result.busy_ns, 0)
        _say(
            f"Of the command's {duration(result.wall_ns)} of wall time, {duration(outside)} "
            f"({_share(outside, result.wall_ns)}) lies outside kernels and copies."
        )


def _activity(one: model.Activity) -> str:
    return (
        f"{counted(one.launches, 'launch', 'launches')} over {duration(one.span_ns)}: "
        f"busy {duration(one.busy_ns)} ({_share(one.busy_ns, one.span_ns)}), "
        f"idle {duration(one.idle_ns)}."
    )


def _print_device(device: model.DeviceTimeline) -> None:
    _say(_activity(device))
    _print_steps(device.steps)
    if device.start_up:
        _print_start_up(device.start_up)
    recurring = (
        [duration(g.total_ns), f"{g.count:,} × {duration(g.median_ns)}", _HOST[g.host], _between(g)]
        for g in device.recurring_gaps
    )
    _table(["Recurring gaps", "Each", "Host", "Between"], recurring, ">>")
    largest = (
        [duration(g.duration_ns), duration(g.at_ns), g.step or "-", _HOST[g.host], _between(g)]
        for g in device.largest_gaps
    )
    _table(["Largest gaps", "At", "Step", "Host", "Between"], largest, ">>>")
    _print_copies(device)
    if device.memory:
        _print_memory(device.memory, device.span_ns)


def _between(gap: model.Gap | model.RecurringGap) -> str:
    return f"{_short(gap.before)} → {_short(gap.after)}"


def _print_steps(steps: model.Steps) -> None:
    if not (step := steps.median_step):
        _say(f"No steps: the launches do not repeat. To get them, {NO_STEPS_FIX}.")
        return
    outside = counted(steps.launches_outside, "launch lies", "launches lie")
    _say(
        f"{counted(steps.count, 'step')} of {counted(step.launches, 'launch', 'launches')}: "
        f"median {duration(steps.median_ns)}, p95 {duration(steps.p95_ns)}."
        + (
            f" {outside} outside them, as in set-up or evaluation."
            if steps.launches_outside
            else ""
        )
    )
    parts = {"kernels": step.kernels_ns, "copies and fills": step.copies_ns}
    parts |= {f"idle, host {_HOST[key[:-3]]}": ns for key, ns in vars(step.idle).items()}
    rows = ([duration(ns), _share(ns, step.duration_ns), part] for part, ns in parts.items() if ns)
    _table(["Time", "Share", f"The median step (step {step.number})"], rows, ">>")
    if step.copies:
        _say(f"It has {counted(step.copies, 'copy', 'copies')} ({format_size(step.copied_bytes)}).")
    if step.waits:
        times = counted(step.waits, "time")
        _say(f"The host waits for the device {times} ({duration(step.waited_ns)}).")
    outliers = (
        [one.number, duration(one.duration_ns), f"{one.launches:,}", f"{one.busy_share:.0%}", why]
        for one in steps.outliers
        for why in [_why_odd(one, step)]
    )
    _table(["Step", "Time", "Launches", "Busy", "Stands out by"], outliers, ">>>>")


def _why_odd(step: model.Step, usual: model.Step) -> str:
    extra = {"slower kernels": step.kernels_ns - usual.kernels_ns}
    extra["copies"] = step.copies_ns - usual.copies_ns
    for key, ns in vars(step.idle).items():
        extra[f"idle time, host {_HOST[key[:-3]]}"] = ns - getattr(usual.idle, key)
    cause = max(extra, key=extra.__getitem__)
    return cause if 4 * extra[cause] > usual.duration_ns else "its launches"


def _print_start_up(start: model.StartUp) -> None:
    parts = {
        f"compiling {counted(start.compilations, 'kernel')}": start.compiling_ns,
        f"autotune's {counted(start.trials, 'trial')}": start.trials_ns,
        "calibration": start.calibration_ns,
        "all else": start.other_ns,
    }
    steps = f", with the first {counted(start.steps, 'step')}" if start.steps else ""
    shown = ", ".join(f"{part} {duration(ns)}" for part, ns in parts.items() if ns)
    echo()
    _say(f"Start-up takes {duration(start.total_ns)}{steps.replace(' 1 ', ' ')}: {shown}.")
    for remedy in start.remedies:
        _say(f"To remove {remedy}.")


def _print_copies(device: model.DeviceTimeline) -> None:
    kinds: dict[str, model.Transfers] = {key: getattr(device.copies, key) for key in _DIRECTIONS}
    rows = (
        [
            f"{one.count:,}",
            "-" if one.bytes is None else format_size(one.bytes),
            duration(one.total_ns),
            f"{decimal_size(round(one.bytes_per_second))}/s" if one.bytes_per_second else "-",
            _DIRECTIONS[key],
        ]
        for key, one in kinds.items()
        if one.count
    )
    _table(["Copies", "Bytes", "Time", "Rate", "Direction"], rows, ">>>>")
    if (step := device.steps.median_step) and step.read_backs:
        _say(f"A steady step has {counted(step.read_backs, 'read-back')}.")


def _print_memory(memory: model.Memory, span_ns: int) -> None:
    levels = [0] * _BAR_COUNT
    for at, level in memory.over_time:
        column = min(max(at, 0) * _BAR_COUNT // (span_ns or 1), _BAR_COUNT - 1)
        levels[column:] = [max(level, levels[column])] + [level] * (_BAR_COUNT - column - 1)
    top = len(_BARS) - 1
    bars = "".join(_BARS[max(level, 0) * top // max(memory.peak_bytes, 1)] for level in levels)
    growth = ""
    if memory.levels_off is not None:
        rate = format_size(memory.growth_per_step_bytes or 0)
        growth = (
            f", and grows by {rate} a step"
            if memory.growth_per_step_bytes
            else ", and is flat after start-up"
        )
        growth += "" if memory.levels_off else " without levelling off"
    echo()
    _say(f"Device memory peaks at {format_size(memory.peak_bytes)}{growth}: {bars}")
    _say("The driver sees the pages of a pool, not the tensors in them.")


def print_listing(listing: StepListing) -> None:
    launches = listing.launches
    has_clock = launches[0].at_ns is not None
    rows = (
        [
            number,
            *([duration(one.at_ns), duration(one.gap_ns), one.grid or "-"] if has_clock else []),
            duration(one.duration_ns),
            one.family,
            with_description(_short(one.variant), one.description),
        ]
        for number, one in enumerate(launches, start=1)
    )
    header = ["#", *(["At", "Gap", "Grid"] if has_clock else []), "Time", "Family", "Kernel"]
    print_table(header, rows, align=">" * (len(header) - 2))
    count = counted(len(launches), "launch", "launches")
    echo(f"\nStep {listing.step} of {listing.steps:,} has {count}.")
