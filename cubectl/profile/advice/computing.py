"""Kernels that use the device badly: too few blocks, slow matmuls, and many small ones."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cubectl.profile.advice.case import Case
from cubectl.profile.advice.stacks import own_frames
from cubectl.profile.advice.suspect import MEASURE, Suspect
from cubectl.profile.host.graph import Change
from cubectl.profile.host.threads import host_time
from cubectl.profile.model.origins import Origin, own_frame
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
_MANY_LAUNCHES = 8


def _tuning(case: Case, otherwise: str) -> str:
    if case.build and "burn-cubecl" in case.build.crates and not case.build.has_autotune:
        otherwise = "turn on Burn's `autotune` feature"
    return f"{otherwise}; {MEASURE}"


def _multiprocessors(case: Case) -> int | None:
    lane = case.account.lane
    device = lane.whole.devices.get(lane.place[1], "")
    return next((n for name, n in _MULTIPROCESSORS.items() if re.search(name, device)), None)


def filled_shares(case: Case) -> NDArray[np.float64]:
    """For each of the replay's pieces of work, how much of the device it has blocks for."""
    assert case.graph
    trace, launches = case.account.lane.whole, case.graph.excerpt.work["launch"]
    blocks = trace.setups["grid"].prod(axis=1)[trace.setup_ids[launches]]
    shares = np.minimum(blocks / (_multiprocessors(case) or _FEWEST_MULTIPROCESSORS), 1)
    return np.where((launches >= 0) & (blocks > 0), shares, 1)


def few_blocks(case: Case) -> Iterator[Suspect]:
    lane, graph = case.account.lane, case.graph
    if lane.whole.is_software:
        return
    units, blocks = _multiprocessors(case), lane.whole.setups["grid"].prod(axis=1)
    is_few = (blocks > 0) & (2 * blocks <= (units or _FEWEST_MULTIPROCESSORS))
    steps, trace = case.account.steps, lane.whole
    is_chosen = is_few[trace.setup_ids] & (trace.durations_ns > 2 * _SHORTEST_NS)
    if steps:
        is_chosen &= np.append(False, steps.steady)[steps.numbers(len(is_chosen))]
    if not is_chosen.any():
        return
    lost = int(trace.durations_ns[is_chosen].sum()) / case.step_count
    own = trace.only(is_named := _critical_ones(case, is_chosen))
    times = np.bincount(own.variant_ids, own.durations_ns)
    subject, origin = trace.variants[int(times.argmax())].identity.function, None
    if case.trace:
        layers: dict[str, list[Share]] = defaultdict(list)
        for share in shares_of(case.trace.only(is_named)):
            if share.origin:
                layers[_layer(share.origin)].append(share)
        if layers:
            subject = max(layers, key=lambda name: sum(one.device_ns for one in layers[name]))
            origin = max(layers[subject], key=lambda one: one.device_ns).origin
    change = None
    if graph:
        work = graph.excerpt.work
        shortest = _SHORTEST_NS / np.maximum(work["end"] - work["start"], _SHORTEST_NS)
        is_own = (work["launch"] >= 0) & is_chosen[work["launch"]]
        change = Change(work=np.where(is_own, np.maximum(filled_shares(case), shortest), 1.0))
    usual = int(np.median(blocks[own.setup_ids][own.durations_ns >= own.durations_ns.mean()]))
    yield Suspect(
        "few_blocks",
        f"kernels of about {usual} {'block' if usual == 1 else 'blocks'} take "
        f"{format_duration(lost)} a step, and leave most of the device"
        + (f"'s {units} multiprocessors" if units else "")
        + f" empty; the step waits most for {subject}",
        _tuning(case, "give each launch more to do, with a larger batch"),
        lost,
        origin.stack if origin else (),
        own_frame(origin.stack) if origin else None,
        change,
        is_predictable=False,
        is_general=True,
    )


def _critical_ones(case: Case, is_chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the launches that the step waits for, or all if it waits for none."""
    is_critical = np.zeros(len(is_chosen), np.bool_)
    if case.graph:
        launches = case.graph.excerpt.work["launch"][case.graph.critical_path.work]
        is_critical[launches[launches >= 0]] = True
    return is_chosen & is_critical if (is_chosen & is_critical).any() else is_chosen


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
        odd, frames = _odd_size(origin), own_frames(origin.stack)
        files = sorted({frame.file or "" for frame in frames})
        literal = odd and case.circumstances.find_line(rf"\b(?:{odd}|{odd:_})\b", files)
        yield Suspect(
            "slow_matmul",
            f"matmuls and convolutions take {format_duration(time / case.step_count)} a step at "
            f"{ideal / time:.1%} of the device's peak; the longest is {origin.operation}"
            + f", whose size {odd} cannot be read in vectors"
            * is_odd,
            f"make that size a multiple of 16, such as {-(-(odd or 0) // 16) * 16}; {MEASURE}"
            if is_odd
            else _tuning(case, "give each more to do, with a larger batch"),
            time / case.step_count,
            origin.stack,
            literal or next(iter(frames), None),
            change,
            is_predictable=False,
            is_general=not is_odd,
        )


def _odd_size(origin: Origin | None) -> int | None:
    """Of a matmul's inner sizes. A small one, such as a count of classes, is the problem's own."""
    if not origin or not origin.operation or "Conv" in origin.operation.name:
        return None
    sizes = (one.shape[-1] for one in origin.operation.inputs if one.shape)
    return next((size for size in sizes if size > 64 and size % _ALIGNMENT), None)


def busiest_line(case: Case) -> Iterator[Suspect]:
    """Where issuing launches bounds the step, the line that costs the host most."""
    bound = case.timeline.verdict.bound
    if not case.graph or bound not in ("launches", "kernels"):
        return
    host = host_time(case.graph)
    # Kernels can fill most of a step, and yet wait for each launch.
    if not host.lines or (bound == "kernels" and host.bound not in ("fusion", "device")):
        return
    place = host.lines[0].place
    own = [one for one in case.shares if one.origin and one.origin.place == place]
    if (launches := sum(one.launches for one in own)) >= _MANY_LAUNCHES * case.step_count:
        origin = max(own, key=lambda one: one.launches).origin
        assert origin
        change = Change(case.scaled(lambda one: one.place == place, 0).pieces)
        each = sum(one.device_ns for one in own) / launches
        yield Suspect(
            "small_launches",
            f"it makes {launches / case.step_count:,.0f} launches a step of "
            f"{format_duration(each)} each, for which the host's threads work "
            f"{format_duration(host.lines[0].host_ns)}",
            f"give each launch more to do, with a larger batch, or make fewer; {MEASURE}",
            host.lines[0].host_ns,
            origin.stack,
            own_frames(origin.stack)[0],
            change,
            is_predictable=False,
            is_general=True,
        )
