"""What comes before the first steady step."""

from itertools import compress

import numpy as np

from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Role
from cubectl.profile.model.trace import HostWork, Trace, spans
from cubectl.profile.timeline import model
from cubectl.profile.timeline.account import Account

_CALLS = (HostWork.COMPILING, HostWork.ALLOCATING, HostWork.WAITING)
_LEAST_COMPILATION_NS = 20_000_000


def start_up_of(account: Account) -> model.StartUp | None:
    """Without steps, start-up ends with the last compilation or trial."""
    lane, steps, trace = account.lane, account.steps, account.lane.trace
    if trace.is_window:
        return None
    compilations = lane.host_work(HostWork.COMPILING)
    if steps:
        end = int(account.starts[steps.settled])
    else:
        apart = trace.only(trace.has_role(Role.TRIAL, Role.CALIBRATION))
        ends = np.concatenate([compilations["end"], apart.starts_ns + apart.durations_ns])
        end = min(int(ends.max(initial=lane.span[0])), lane.span[1])
    began = int(lane.host_work(*_CALLS)["start"].min(initial=lane.span[0]))
    early = trace.only(slice(int(np.searchsorted(trace.starts_ns, end))))
    if end <= began or (early.is_empty and not (compilations["start"] < end).any()):
        return None
    starts, ends = (
        early.starts_ns,
        np.minimum(early.starts_ns + np.maximum(early.durations_ns, 0), end),
    )
    firsts = lane.first_launches[lane.first_launches < len(starts)]
    covered = [spans(compilations), spans(lane.generating)]
    covered += [(starts[firsts], ends[firsts])] * trace.is_software
    # A trial or a calibration also takes the idle time before it.
    waited_from = np.minimum(np.append(lane.span[0], np.maximum.accumulate(ends))[:-1], starts)
    is_trial, totals = early.has_role(Role.TRIAL), []
    for chosen in (np.zeros_like(is_trial), is_trial, early.has_role(Role.CALIBRATION)):
        covered.append((waited_from[chosen], ends[chosen]))
        totals.append(int(Intervals.union(*covered).within(np.array([began]), np.array([end]))[0]))
    compiling_ns, trials_ns, calibration_ns = np.diff(totals, prepend=0).tolist()
    return model.StartUp(
        total_ns=end - began,
        steps=steps.settled if steps else 0,
        compiling_ns=compiling_ns,
        compilations=len(firsts) if compiling_ns else 0,
        trials_ns=trials_ns,
        trials=int(is_trial.sum()),
        calibration_ns=calibration_ns,
        other_ns=end - began - totals[-1],
        remedies=_remedies(
            trace, end - began, len(firsts), compiling_ns, trials_ns, calibration_ns
        ),
    )


def _remedies(trace: Trace, total: int, kernels: int, *parts: int) -> tuple[str, ...]:
    is_cubecl = any(name.kernel[:1].isupper() for name in trace.variants)
    if trace.timer not in ("cuda", "vulkan") or not is_cubecl:
        return ()
    texts = (
        "compilation: with `cache = true` under [compilation] in cubecl.toml, only loading is left",
        "autotune: its results are kept in target/, unless CUBECL_AUTOTUNE_CACHE is false or the "
        "`persistence` feature is off; CUBECL_AUTOTUNE_LEVEL=minimal tunes fewer shapes",
        "calibration: it is kept likewise, unless CUBECL_THROUGHPUT_CACHE is false",
    )
    # Kernels that take less each came from that cache already.
    is_cached = parts[0] < kernels * _LEAST_COMPILATION_NS
    worth = [20 * part > total for part in parts]
    return tuple(compress(texts, [worth[0] and not is_cached, *worth[1:]]))
