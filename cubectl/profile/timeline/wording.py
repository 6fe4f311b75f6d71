"""The sentences of the verdict and of its findings."""

import re

from cubectl.profile.timeline import model
from cubectl.profile.timeline.causes import IDLE
from cubectl.units import counted, format_duration, format_size

CAUSES: dict[model.CauseName, str] = {
    "kernels": "kernels",
    "communication": "communication with no compute beside it",
    "copies": "copies and fills",
    "compiling": "compiling",
    "allocating": "allocating",
    "blocked": "the host blocked in the driver",
    "graph": "between the nodes of a graph",
    "launching": "issuing launches",
    "fusion": "Burn's fusion thread",
    "loading": "waiting for a batch",
    "own_code": "host code outside the driver",
    "unknown": "no recorded cause",
}
IDLE_CAUSES = tuple(CAUSES)[IDLE]
_WORTH_A_WORD = 0.02
_PREFETCH = "prepare the next batch in other threads or workers while the device works"


def verdict_text(bound: model.Bound, totals: model.Totals, steps: model.Steps) -> str:
    whole, count = totals.total_ns or 1, steps.steady or 1
    parts: dict[str, int] = {part.cause: part.ns for part in totals.parts}
    idle = sum(parts.get(cause, 0) for cause in IDLE_CAUSES)

    def share(ns: int) -> str:
        return f"{ns / whole:.0%}"

    if steps.requests_per_second:
        opening = (
            f"A request takes {format_duration(steps.median_ns or 0)} at the median, "
            f"{steps.concurrency:.1f} at a time, and the server is"
        )
    elif steps.count:
        mean = " on average" if count > 1 else ""
        opening = f"A step takes {format_duration(steps.mean_ns or 0)}{mean} and is"
    else:
        opening = f"The run has no steps. It spans {format_duration(whole)} and is"
    reasons = [
        f"{share(part.ns)} {CAUSES[part.cause]}"
        for part in totals.parts
        if part.cause in IDLE_CAUSES and part.ns >= _WORTH_A_WORD * whole
    ]
    why = f" ({', '.join(reasons)})" if reasons else ""
    busy = [f"kernels run for {share(parts.get('kernels', 0))} of it"]
    busy += [
        f"only {name} for {share(ns)}"
        for name in ("communication", "copies")
        if (ns := parts.get(name, 0)) >= _WORTH_A_WORD * whole
    ]
    rest = f"the device is idle for {share(idle)}{why}"
    return f"{opening} bound by {bound}: {', '.join(busy)}, and {rest}."


def described(found: model.Evidence, steps: model.Steps) -> model.Finding:
    per_step = found.lost_ns // (steps.steady or 1)
    lost = format_duration(per_step) + (" a step" if steps.count else "")
    text, fix = _words(found, lost, steps)
    return model.Finding(**vars(found), text=text, fix=fix, lost_per_step_ns=per_step)


def _words(found: model.Evidence, lost: str, steps: model.Steps) -> tuple[str, str]:
    count, cause = found.count or 0, CAUSES[found.cause or "unknown"]
    usual, slow = (format_duration(ns or 0) for ns in (found.usual_ns, found.slow_ns))
    look = "compare a slow step with a usual one, as `profile timeline --step N` lists them"
    match found.fault:
        case "recompiling":
            return (
                f"kernels are compiled again in {count:,} of {steps.steady:,} steps after "
                f"start-up, which loses {lost}",
                "keep shapes the same from step to step, by padding or bucketing",
            )
        case "late_compilation":
            return (
                f"one step after start-up compiles kernels, for {format_duration(found.lost_ns)}",
                "keep compiled kernels in a cache, or run every shape once at the start",
            )
        case "blocked":
            return (
                f"the device idles for {lost} while the host is blocked in "
                f"{found.range or 'the driver'}",
                "find what that call waits for: another process, a lock, or pageable memory",
            )
        case "graph_gaps":
            return (
                f"the device itself idles between the nodes of a graph for {lost}",
                "fuse its small kernels, since the host has no part in those gaps",
            )
        case "allocating":
            return (
                f"the device idles for {lost} while memory is allocated or freed",
                "reuse buffers, and do not clean up the pools in each step",
            )
        case "read_back":
            return (
                f"each step has {count:,} read-backs, and the device runs dry at them for {lost}",
                "keep values on the device, and read them once, at the end of a step",
            )
        case "host_stall" if found.range:
            is_loader = re.search(r"(?i)load|batch|fetch", found.range)
            return (
                f"the device idles for {lost} in the range {found.range}",
                _PREFETCH if is_loader else "shorten that range, or move it to another thread",
            )
        case "host_stall":
            place = "before its batch is uploaded" if count else "at one place"
            return (
                f"the device idles for {lost} {place}, with {cause}"
                if found.cause == "unknown"
                else f"the device idles for {lost} {place}, in {cause}",
                _PREFETCH if count else "find what the host does in that gap",
            )
        case "pageable_upload":
            size = f" of {format_size(found.bytes)}" if found.bytes else ""
            return (
                f"{counted(count, 'upload')}{size} from pageable memory lose {lost}",
                "upload from pinned memory, which is faster and can run beside kernels",
            )
        case "communication":
            return (
                f"communication runs with no compute beside it for {lost}",
                "start it earlier, so that compute hides it, or send less",
            )
        case "straggler":
            return (
                f"the other ranks wait {lost} for rank {found.rank}",
                f"even out the work, or find what slows rank {found.rank}",
            )
        case "leak":
            return (
                f"device memory grows by {format_size(found.bytes or 0)} a step and never levels "
                "off, as in a leak",
                "look for tensors that outlive their step, such as losses kept with their graph",
            )
        case "periodic_stall" | "stalls" if found.more_launches:
            more = counted(found.more_launches, "more launch", "more launches")
            some = f"{count:,} of {steps.steady:,} steps take"
            which = f"one step in every {found.period} takes" if found.period else some
            return (
                f"{which} {slow} against {usual}, with {more}; that comes to {lost}",
                "if that work can be done less often, as an evaluation can, do so",
            )
        case "periodic_stall":
            return (
                f"one step in every {found.period} takes {slow} against {usual} ({cause}), which "
                f"loses {lost}",
                "if the program cleans up the pools that often, leave that out"
                if found.cause == "allocating"
                else f"find what the program does every {found.period} steps, such as logging, "
                "saving or refilling a loader, and do it beside the device's work",
            )
        case "stalls":
            return (
                f"{count:,} of {steps.steady:,} steps take {slow} against {usual} ({cause}), "
                f"which loses {lost}",
                look,
            )
        case "slowdown":
            return (
                f"from step {found.onset:,} on, a step takes {slow} against {usual} before "
                f"({cause}), which loses {lost}",
                look,
            )
        case "growth":
            return (
                f"steps grow steadily from {usual} to {slow}, by "
                f"{format_duration(found.slope_ns or 0)} each ({cause}), which loses {lost}",
                "look for what gathers over the steps, such as a list, a graph or a cache",
            )
