"""A timeline as text."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple

from cubectl.cli.output import echo, say
from cubectl.cli.profile.common import duration, with_description
from cubectl.cli.tables import print_table
from cubectl.profile.model.names import shortened_name
from cubectl.profile.readers.text_log.memory import decimal_size
from cubectl.profile.steps.finding import NO_STEPS_FIX
from cubectl.profile.timeline import model
from cubectl.profile.timeline.listing import StepListing
from cubectl.profile.timeline.wording import CAUSES, IDLE_CAUSES
from cubectl.units import counted, format_size

_DIRECTIONS = {
    "to_device": "to the device",
    "to_host": "to the host",
    "within_device": "within a device",
    "between_devices": "between devices",
    "other": "other",
    "fills": "fills",
}
_SOURCES = {"option": "as asked", "markers": "from markers", "repetition": "from repetition"}
_FEW = 3
_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 24


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    if rows := list(rows):
        echo()
        print_table(header, rows, align=align)


def _share(part: int, whole: int) -> str:
    return f"{part / (whole or 1):.0%}"


def _short(name: str | None) -> str:
    return "-" if name is None else shortened_name(name)


def print_timeline(result: model.Timeline, full: bool = False) -> None:
    main = result.devices[result.main]
    shown = [device for device in result.devices if device.run == main.run]
    for device in shown if full else [main]:
        if device is not main:
            echo()
        _print_verdict(device.verdict, full)
        _print_account(device)
        if device is main:
            _print_ranks(result.ranks, full)
        _print_gaps(device, full)
        _print_outliers(device.steps, full)
        if full:
            _print_copies(device)
        echo()
        _print_steps(device.steps)
        _print_set_apart(device.steps)
        if device.start_up:
            _print_start_up(device.start_up)
        if device.memory:
            _print_memory(device.memory, device.span_ns)
        name = f" ({device.device_name})" if device.device_name else ""
        run = f", in run {device.run} of {result.runs}, the median" if result.runs > 1 else ""
        say(f"Device {device.device}{name}, process {device.process}{run}: {_activity(device)}")
    if result.memory_log:
        most = max(result.memory_log, key=lambda report: report.in_use_bytes)
        sizes = decimal_size(most.in_use_bytes), decimal_size(most.reserved_bytes)
        say("CubeCL's own memory log peaks with {} in use of {} reserved.".format(*sizes))
    if len(result.devices) > 1:
        say(f"In all: {_activity(result)}")
    if result.wall_ns:
        outside = max(result.wall_ns - result.busy_ns, 0)
        say(
            f"Of the command's {duration(result.wall_ns)} of wall time, {duration(outside)} "
            f"({_share(outside, result.wall_ns)}) lies outside kernels and copies."
        )
    if not full:
        others = f", and {counted(len(shown) - 1, 'other device')}" * (len(shown) > 1)
        say(f"--all adds the largest gaps and the copies{others}.", "dim")


def _print_verdict(verdict: model.Verdict, full: bool) -> None:
    say(verdict.text, "bold")
    for finding in verdict.findings[: None if full else _FEW]:
        say(f"{finding.text[0].upper()}{finding.text[1:]}. To fix: {finding.fix}.")
    if not full and (rest := verdict.findings[_FEW:]):
        say(f"--all also tells of: {', '.join(finding.fault for finding in rest)}.")


def _activity(one: model.Activity) -> str:
    return (
        f"{counted(one.launches, 'launch', 'launches')} over {duration(one.span_ns)}, "
        f"busy for {duration(one.busy_ns)} ({_share(one.busy_ns, one.span_ns)})."
    )


def _print_account(device: model.DeviceTimeline) -> None:
    whole, steps = device.account.total_ns, device.steps.steady or 1
    rows = (
        [
            duration(ns / steps),
            _share(ns, whole),
            f"{'idle: ' * (cause in IDLE_CAUSES)}{CAUSES[cause]}",
        ]
        for cause, ns in map(astuple, device.account.parts)
        if 200 * ns >= whole > 0
    )
    unit = "A request" if device.steps.requests_per_second else "In a step"
    _table([unit if device.steps.count else "Time", "Share", "Cause"], rows, ">>")


def _print_ranks(ranks: Sequence[model.Rank], full: bool) -> None:
    ordered = sorted(ranks, key=lambda one: (not one.is_straggler, -one.waits_ns))
    rows = (
        [
            one.rank,
            *map(
                duration, (one.step_ns, one.compute_ns, one.exposed_ns, one.idle_ns, one.waits_ns)
            ),
            "the straggler" * one.is_straggler,
        ]
        for one in ordered[: None if full else _FEW + 1]
    )
    header = ["Rank", "Step", "Compute", "Communication", "Idle", "Waits for others", ""]
    _table(header, rows, ">>>>>>")


def _print_gaps(device: model.DeviceTimeline, full: bool) -> None:
    recurring = (
        [duration(g.total_ns), f"{g.count:,} × {duration(g.median_ns)}", *_about(g)]
        for g in device.recurring_gaps[: None if full else _FEW]
        if full or 100 * g.total_ns >= device.account.total_ns
    )
    _table(["Recurring gaps", "Each", "Mostly", "Between"], recurring, ">>")
    largest = (
        [duration(g.duration_ns), duration(g.at_ns), g.step or "-", *_about(g)]
        for g in device.largest_gaps[: None if full else _FEW * (not device.recurring_gaps)]
    )
    _table(["Largest gaps", "At", "Step", "Mostly", "Between"], largest, ">>>")


def _about(gap: model.Gap | model.RecurringGap) -> tuple[str, str]:
    why = f"in {gap.range}" if gap.range else gap.host.replace("_", " ")
    return why, f"{_short(gap.before)} → {_short(gap.after)}"


def _print_steps(steps: model.Steps) -> None:
    if not steps.source:
        say(f"No steps: the launches do not repeat. To get them, {NO_STEPS_FIX}.")
        return
    unit = "request" if steps.requests_per_second else "step"
    rate = f" {steps.requests_per_second:,.1f} a second." if steps.requests_per_second else ""
    outside = counted(steps.launches_outside, "launch lies", "launches lie")
    say(
        f"{counted(steps.count, unit)} of {counted(steps.launches or 0, 'launch', 'launches')}, "
        f"{_SOURCES[steps.source]}; {steps.steady:,} steady: median {duration(steps.median_ns)}, "
        f"p95 {duration(steps.p95_ns)}, p99 {duration(steps.p99_ns)}.{rate}"
        + f" {outside} outside them, as in set-up or evaluation."
        * (steps.launches_outside > 0)
    )


def _print_set_apart(steps: model.Steps) -> None:
    slow = (one for one in steps.outliers if one.number in steps.set_apart and one.compilations)
    if late := next(slow, None):
        say(
            f"Step {late.number} is not steady: it compiles for {duration(late.idle.compiling_ns)}."
        )
    elif steps.set_apart:
        say(f"Not steady after start-up: {counted(len(steps.set_apart), 'step')}.")


def _print_outliers(steps: model.Steps, full: bool) -> None:
    if full and (usual := steps.median_step):
        rows = (
            [one.number, duration(one.duration_ns), f"{one.launches:,}", _why_odd(one, usual)]
            for one in steps.outliers
        )
        _table(["Step", "Time", "Launches", "Stands out by"], rows, ">>>")


def _why_odd(step: model.Step, usual: model.Step) -> str:
    own, others = (vars(one) | vars(one.idle) for one in (step, usual))
    extra = {words: own[f"{cause}_ns"] - others[f"{cause}_ns"] for cause, words in CAUSES.items()}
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
    say(f"Start-up takes {duration(start.total_ns)}{steps.replace(' 1 ', ' ')}: {shown}.")
    for remedy in start.remedies:
        say(f"To remove {remedy}.")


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
        say(f"A steady step has {counted(step.read_backs, 'read-back')}.")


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
        growth = ", and levels off" if memory.levels_off else f", and grows by {rate} a step"
    say(f"The device's memory pool peaks at {format_size(memory.peak_bytes)}{growth}: {bars}")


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
