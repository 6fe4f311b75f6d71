"""Kernels that use the device badly: too few blocks, slow matmuls, and loops of small ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from cubectl.profile.advice.case import Case, Suspect, at, own_frames
from cubectl.profile.host.graph import Change
from cubectl.profile.host.threads import host_time
from cubectl.profile.model.origins import Frame, Origin, Stack
from cubectl.profile.model.pipeline import Work
from cubectl.profile.origins.naming import by_module, called
from cubectl.profile.origins.peaks import peak_gflops
from cubectl.profile.origins.shares import Share, shares_of
from cubectl.units import format_duration

_MULTIPROCESSORS = {"H100 PCIe": 114, "H100|H200|H800": 132, "B200": 148, "A100|A800": 108}
_MULTIPROCESSORS |= {"L40": 142, "RTX 5090": 170, "RTX 4090": 128, "RTX 3090": 82, "V100": 80}
_FEWEST_MULTIPROCESSORS = 16
# No kernel is much quicker, however it is spread.
_SHORTEST_NS = 5000
_FAR_BELOW_THE_PEAK, _WITHIN_REACH = 0.1, 0.3
_ALIGNMENT = 4
_FEWEST_TURNS, _LONGEST_BODY = 8, 16
_SLICING = re.compile("Slice|Select|Gather|Scatter")
_MEASURE = "; `cubectl compare HEAD -- CMD` measures the gain"


def _tuning(case: Case, otherwise: str) -> str:
    if case.build and "burn-cubecl" in case.build.crates and not case.build.has_autotune:
        otherwise = "turn on Burn's `autotune` feature"
    return otherwise + _MEASURE


def few_blocks(case: Case) -> Iterator[Suspect]:
    lane, graph = case.account.lane, case.graph
    if lane.whole.is_software:
        return
    device = lane.whole.devices.get(lane.place[1], "")
    units = next((n for name, n in _MULTIPROCESSORS.items() if re.search(name, device)), None)
    blocks = lane.whole.setups["grid"].prod(axis=1)
    is_few = (blocks > 0) & (2 * blocks <= (units or _FEWEST_MULTIPROCESSORS))
    steps, trace = case.account.steps, lane.whole
    is_chosen = is_few[trace.setup_ids] & (trace.durations_ns > 2 * _SHORTEST_NS)
    if steps:
        is_chosen &= np.append(False, steps.steady)[steps.numbers(len(is_chosen))]
    if not is_chosen.any():
        return
    own = trace.only(is_chosen)
    lost = int(own.durations_ns.sum()) / case.step_count
    times = np.bincount(own.variant_ids, own.durations_ns)
    subject, origin = trace.variants[int(times.argmax())].identity.function, None
    if case.trace:
        layers: dict[str, list[Share]] = defaultdict(list)
        for share in shares_of(case.trace.only(is_chosen)):
            if share.origin:
                layers[_layer(share.origin)].append(share)
        if layers:
            subject = max(layers, key=lambda name: sum(one.device_ns for one in layers[name]))
            origin = max(layers[subject], key=lambda one: one.device_ns).origin
    change = None
    if graph:
        work = graph.excerpt.work
        spread = blocks[trace.setup_ids[work["launch"]]] / (units or _FEWEST_MULTIPROCESSORS)
        shortest = _SHORTEST_NS / np.maximum(work["end"] - work["start"], _SHORTEST_NS)
        is_own = (work["launch"] >= 0) & is_chosen[work["launch"]]
        change = Change(work=np.where(is_own, np.maximum(spread, shortest), 1.0))
    usual = int(np.median(blocks[own.setup_ids][own.durations_ns >= own.durations_ns.mean()]))
    yield Suspect(
        "few_blocks",
        f"kernels of about {usual} {'block' if usual == 1 else 'blocks'} take "
        f"{format_duration(lost)} a step, and leave most of the device"
        + (f"'s {units} multiprocessors" if units else "")
        + f" empty; most of it is {subject}",
        _tuning(case, "give each launch more to do, with a larger batch"),
        lost,
        origin.stack if origin else (),
        next(iter(own_frames(origin.stack)), None) if origin else None,
        change,
        is_predictable=False,
    )


def _layer(origin: Origin) -> str:
    name = by_module(origin).module or called(origin.stack)
    return f"the backward pass of {name}" if origin.phase == "backward" else name


def slow_matmuls(case: Case) -> Iterator[Suspect]:
    lane = case.account.lane
    device = lane.whole.devices.get(lane.place[1], "")
    slow: dict[bool, list[tuple[Share, float]]] = defaultdict(list)
    for share in case.shares:
        operation = share.origin.operation if share.origin else None
        if operation and operation.inputs and share.flops and share.launches:
            peak = case.circumstances.peak_gflops or peak_gflops(device, operation.inputs[0].dtype)
            is_large = share.device_ns > 4 * _SHORTEST_NS * share.launches
            if peak and is_large and share.flops / share.device_ns < _FAR_BELOW_THE_PEAK * peak:
                slow[_odd_size(share.origin) is not None].append((share, share.flops / peak))
    for is_odd, found in slow.items():
        time, ideal = sum(one.device_ns for one, _ in found), sum(ns for _, ns in found)
        origin = max(found, key=lambda pair: pair[0].device_ns)[0].origin
        assert origin
        origins = {one.origin for one, _ in found}
        change = None
        if case.graph:
            shares = case.share(case.graph.excerpt.work["cause"], origins.__contains__)
            change = Change(work=1 - shares * (1 - ideal / _WITHIN_REACH / time))
        odd = _odd_size(origin)
        yield Suspect(
            "slow_matmul",
            f"matmuls and convolutions take {format_duration(time / case.step_count)} a step at "
            f"{ideal / time:.1%} of the device's peak; the longest is {origin.operation}"
            + f", whose size {odd} cannot be read in vectors"
            * is_odd,
            f"make that size a multiple of 16, such as {-(-(odd or 0) // 16) * 16}{_MEASURE}"
            if is_odd
            else _tuning(case, "try `f16` or `bf16`, or a larger batch"),
            time / case.step_count,
            origin.stack,
            next(iter(own_frames(origin.stack)), None),
            change,
            is_predictable=False,
        )


def _odd_size(origin: Origin | None) -> int | None:
    """Of a matmul's inner sizes. A small one, such as a count of classes, is the problem's own."""
    if not origin or not origin.operation or "Conv" in origin.operation.name:
        return None
    sizes = (one.shape[-1] for one in origin.operation.inputs if one.shape)
    return next((size for size in sizes if size > 64 and size % _ALIGNMENT), None)


def loops_of_small_operations(case: Case) -> Iterator[Suspect]:
    if not case.hooks or not case.graph:
        return
    start, end, steps = case.periods
    tasks, roles = case.hooks.tasks, np.array([one.role == "program" for one in case.hooks.threads])
    is_own = roles[tasks["sender"]] & np.isin(tasks["work"], (Work.OPERATION, Work.LAUNCH))
    tasks = tasks[is_own & (tasks["sent"] >= start) & (tasks["sent"] < end)]
    causes, ids = np.unique(np.sort(tasks, order=["sender", "sent"])["cause"], return_inverse=True)
    origins = [case.origin(cause) or Origin(()) for cause in causes.tolist()]
    kinds: dict[object, int] = {}
    keys = ((one.stack, one.fields, one.operation and one.operation.name) for one in origins)
    symbols = np.array([kinds.setdefault(key, len(kinds)) for key in keys], np.int64)[ids]
    loops: dict[Frame, tuple[list[Origin], list[int], Counter[Stack]]] = {}
    for first, period, turns in _repeats(symbols):
        body = [origins[number] for number in ids[first : first + period].tolist()]
        is_plain = all(one.place and one.phase in ("forward", "data") for one in body)
        if is_plain and not any(one.operation and one.operation.flops for one in body):
            found = loops.setdefault(own_frames(body[0].stack)[0], (body, [], Counter()))
            found[1].append(turns)
            found[2].update({one.stack: turns for one in body})
    for line, (body, counts, stacks) in loops.items():
        turns, operations = int(np.median(counts)), sum(counts) * len(body) / steps
        slices = any(_SLICING.search(one.operation.name) for one in body if one.operation)
        change = case.scaled(at(stacks), 1 / turns)
        yield Suspect(
            "small_launches",
            f"a loop of {turns} turns makes {operations:,.0f} small operations a step",
            "do it on the whole tensor at once, along that dimension"
            if slices
            else f"do the same with fewer operations{_MEASURE}",
            case.time_saved(change),
            body[0].stack,
            line,
            change,
            is_predictable=slices,
        )


def busiest_line(case: Case) -> Iterator[Suspect]:
    """Where issuing launches bounds the step, the line that costs the host most."""
    if not case.graph or case.timeline.verdict.bound != "launches":
        return
    if not (lines := host_time(case.graph).lines):
        return
    place = lines[0].place
    own = [one for one in case.shares if one.origin and one.origin.place == place]
    if launches := sum(one.launches for one in own):
        origin = max(own, key=lambda one: one.launches).origin
        assert origin
        change = case.scaled(lambda one: one.place == place, 0)._replace(work=1.0)
        each = sum(one.device_ns for one in own) / launches
        yield Suspect(
            "small_launches",
            f"it makes {launches / case.step_count:,.0f} launches a step of "
            f"{format_duration(each)} each; the host takes {format_duration(lines[0].host_ns)}",
            f"give each launch more to do, with a larger batch, or make fewer{_MEASURE}",
            lines[0].host_ns,
            origin.stack,
            own_frames(origin.stack)[0],
            change,
            is_predictable=False,
        )


def _repeats(symbols: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """The start, period and turns of each stretch that repeats, with its shortest period."""
    is_taken = np.zeros(len(symbols), np.bool_)
    for period in range(1, _LONGEST_BODY + 1):
        is_same = (symbols[period:] == symbols[:-period]) & ~is_taken[period:]
        edges = np.flatnonzero(np.diff(is_same, prepend=False, append=False)).reshape(-1, 2)
        for first, stop in edges[
            edges[:, 1] - edges[:, 0] >= period * (_FEWEST_TURNS - 1)
        ].tolist():
            is_taken[first : stop + period] = True
            yield first, period, (stop - first) // period + 1
