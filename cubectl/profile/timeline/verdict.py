"""Says what bounds a step, and names the faults that a steady state should not have."""

from collections.abc import Iterator

import numpy as np

from cubectl.profile.model.trace import HostWork
from cubectl.profile.timeline import model
from cubectl.profile.timeline.figures import counts_in_steps, idle_within, origin
from cubectl.profile.timeline.lane import Cause, Lane
from cubectl.units import counted, format_duration, format_size

# Burn itself holds back a fifth to a third of a step, while it gathers operations to fuse.
_STALL_SHARE = 0.4
_WORTH_NAMING = 0.1
_UNRECORDED = "does something that was not recorded"
_TENSOR_SIZED = 1 << 16


def verdict_of(lane: Lane, steps: model.Steps, memory: model.Memory | None) -> model.Verdict:
    if step := steps.median_step:
        whole, kernels_ns, copies_ns = step.duration_ns, step.kernels_ns, step.copies_ns
        idle, launches = step.idle, step.launches
        opening = f"A step takes {format_duration(steps.median_ns or 0)} and"
    else:
        whole, kernels_ns = lane.busy.span_ns, lane.kernels.total_ns
        copies_ns, launches = lane.busy.total_ns - kernels_ns, len(lane.starts)
        idle = idle_within(lane, origin(lane), origin(lane) + whole)
        opening = f"The run has no steps. It spans {format_duration(whole)} and"
    waits = {
        "compiles": idle.compiling_ns,
        "allocates": idle.allocating_ns,
        "refills the queue after waiting for results": idle.read_back_ns,
        "runs the program's own code" if len(lane.host) else _UNRECORDED: idle.own_code_ns,
    }
    parts: dict[model.Bound, int] = {
        "kernels": kernels_ns,
        "launches": idle.launching_ns,
        "waits": sum(waits.values()),
        "copies": copies_ns,
    }
    is_mostly_idle = parts["launches"] + parts["waits"] > kernels_ns + copies_ns
    among: list[model.Bound] = ["launches", "waits"] if is_mostly_idle else ["kernels", "copies"]
    bound = max(among, key=parts.__getitem__)
    share = parts[bound] / whole if whole else 0.0
    gain = f"at most {format_duration(parts[bound])}"
    reasons = {
        "kernels": f"they run for {share:.0%} of it, so all else together could gain at most "
        f"{format_duration(whole - kernels_ns)}, and faster kernels {gain}",
        "launches": f"for {share:.0%} of it the device waits for the host to issue its "
        f"{counted(launches, 'launch', 'launches')}, so fewer or larger ones could gain {gain}",
        "waits": f"for {share:.0%} of it the device is idle, mostly while the host "
        f"{max(waits, key=waits.__getitem__)}, and removing that could gain {gain}",
        "copies": f"for {share:.0%} of it only copies run, and hiding them could gain {gain}",
    }
    findings = tuple(_findings(lane, memory)) if lane.steps else ()
    text = f"{opening} is bound by {bound}: {reasons[bound]}."
    if findings:
        faults = "; ".join(finding.text for finding in findings)
        text += f" {faults[0].upper()}{faults[1:]}."
    return model.Verdict(bound, share, text, findings)


def _findings(lane: Lane, memory: model.Memory | None) -> Iterator[model.Finding]:
    assert lane.steps
    chosen = lane.timed_steps
    starts, ends = (column[chosen] for column in lane.step_spans)
    step_ns = np.median(ends - starts)

    later = np.arange(lane.steps.settled, len(lane.steps))
    compiled = counts_in_steps(lane, lane.host_work(HostWork.COMPILING)["start"], later) > 0
    # The first evaluation, or a last short batch, compiles too; but only once.
    later_starts, later_ends = (column[later] for column in lane.step_spans)
    lost = lane.gaps.of(Cause.COMPILING).within(later_starts, later_ends)
    is_costly = lost.sum() >= _WORTH_NAMING * (later_ends - later_starts).sum()
    if is_recompiling := compiled.sum() > 2 and is_costly:
        yield model.Finding(
            "recompiling",
            f"kernels are compiled again in {compiled.sum():,} of {len(later):,} steps after "
            f"start-up, which idles the device for {format_duration(lost.sum())}",
            "keep shapes the same from step to step, by padding or bucketing",
        )
    if (read_backs := int(np.median(counts_in_steps(lane, lane.read_backs, chosen)))) > 1:
        yield model.Finding(
            "read_back",
            f"each step has {read_backs:,} read-backs, and the device runs dry at each",
            "keep values on the device, and read them once, at the end of a step",
        )
    stall = np.median(lane.gaps.of(Cause.OWN_CODE).longest_from(starts, ends))
    if stall >= _STALL_SHARE * step_ns > 0 and len(lane.host):
        yield model.Finding(
            "host_stall",
            f"each step stalls for {format_duration(stall)} in the program's own code, "
            "as in a data loader or a sleep",
            "prepare the next batch in another thread while the device works",
        )
    taken = np.median(lane.gaps.of(Cause.ALLOCATING).within(starts, ends))
    # CubeCL 0.11 allocates a few bytes of metadata in each step on Vulkan, which no user can mend.
    large = lane.memory["time"][lane.memory["bytes"] >= _TENSOR_SIZED]
    if taken >= _WORTH_NAMING * step_ns > 0 and np.median(counts_in_steps(lane, large, chosen)):
        yield model.Finding(
            "allocating",
            f"each step idles for {format_duration(taken)} while memory is allocated or freed",
            "reuse buffers, and do not clean up the pools in each step",
        )
    # New shapes take new pages too.
    if memory and memory.levels_off is False and not is_recompiling:
        yield model.Finding(
            "leak",
            f"device memory grows by {format_size(memory.growth_per_step_bytes or 0)} a step and "
            "never levels off, as in a leak",
            "look for tensors that outlive their step, such as losses kept with their graph",
        )
