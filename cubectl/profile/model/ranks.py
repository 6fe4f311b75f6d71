"""Joins the traces of a distributed job's ranks into one run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cubectl.profile.model.columns import sort_together
from cubectl.profile.model.names import KernelName
from cubectl.profile.model.roles import roles_by_name
from cubectl.profile.model.trace import Table, Trace


def jobs_among(traces: Iterable[Trace]) -> Iterator[Trace]:
    """Each trace has one rank. A rank that comes again belongs to another run of the job."""
    jobs: list[dict[int, Trace]] = []
    for trace in traces:
        [rank] = trace.ranks.values()
        if not (job := next((job for job in jobs if rank not in job), {})):
            jobs.append(job)
        job[rank] = trace
    return (_joined([job[rank] for rank in sorted(job)]) for job in jobs)


def _joined(traces: Sequence[Trace]) -> Trace:
    if len(traces) == 1:
        return traces[0]
    ranks = [rank for trace in traces for rank in trace.ranks.values()]
    processes = [process for trace in traces for process in trace.ranks]
    if len(set(processes)) < len(processes):  # On other hosts, or in containers.
        processes = ranks

    def table(name: str) -> Table:
        parts = [getattr(trace, name) for trace in traces]
        whole: Table = np.concatenate(parts)
        whole["process"] = np.repeat(processes, list(map(len, parts)))
        return whole

    def renumbered(numbers: dict[Any, int], names: Iterable[Any], ids: Any) -> Any:
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)[ids]

    variants: dict[KernelName, int] = {}
    span_names: dict[str, int] = {}
    variant_ids = np.concatenate([renumbered(variants, t.variants, t.variant_ids) for t in traces])
    offsets = np.cumsum([0, *(len(trace.setups) for trace in traces)], dtype=np.int32)
    setup_ids = np.concatenate([t.setup_ids + at for t, at in zip(traces, offsets, strict=False)])
    starts = np.concatenate([trace.starts_ns for trace in traces])
    durations = np.concatenate([trace.durations_ns for trace in traces])
    leads = starts - np.concatenate([trace.issued_ns() for trace in traces])
    sort_together(starts, durations, leads, variant_ids, setup_ids)
    host = table("host")
    host["name"] = np.concatenate(
        [renumbered(span_names, trace.span_names, trace.host["name"]) for trace in traces]
    )
    return replace(
        traces[0],
        name=f"{traces[0].name} and the other ranks",
        variants=tuple(variants),
        variant_ids=variant_ids,
        durations_ns=durations,
        roles=roles_by_name(tuple(variants), variant_ids),
        incomplete=next((trace.incomplete for trace in traces if trace.incomplete), None),
        starts_ns=starts,
        setups=table("setups"),
        setup_ids=setup_ids,
        leads_ns=leads,
        copies=_in_order(table("copies"), "start"),
        host=_in_order(host, "start"),
        span_names=tuple(span_names),
        memory=_in_order(table("memory"), "time"),
        lost=_in_order(table("lost"), "issued"),
        devices={number: name for trace in traces for number, name in trace.devices.items()},
        ranks=dict(zip(processes, ranks, strict=True)),
        notes=(),
    )


def _in_order(table: Table, clock: str) -> Table:
    return table[np.argsort(table[clock], kind="stable")]
