"""Where a process's threads are now, and whether a server is apart from its issuer."""

import time
from dataclasses import dataclass
from typing import Literal

from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.model import Topology
from cubectl.llc.procfs import Process
from cubectl.llc.roles import Survey

_OBSERVATION_SECONDS = 0.5


@dataclass(frozen=True)
class ThreadPlace:
    tid: int
    name: str
    role: Literal["server", "issuer"] | None
    state: str
    cpu: int
    """Where it last ran, which for a sleeping thread can be long ago."""
    domain: int | None
    allowed: str


@dataclass(frozen=True)
class ServerPlace:
    tid: int
    name: str
    issuer_tid: int | None
    apart: bool | None
    """Under another cache than its issuer. None if the issuer or a cache is not known."""


@dataclass(frozen=True)
class Snapshot:
    pid: int
    threads: tuple[ThreadPlace, ...]
    servers: tuple[ServerPlace, ...]


def take_snapshot(
    process: Process, topology: Topology, server: str | None = None, issuer: str | None = None
) -> Snapshot:
    """Takes half a second if there is a server, to see which thread is busiest."""
    survey = Survey(process, server, issuer)
    survey.refresh()
    if survey.servers:
        time.sleep(_OBSERVATION_SECONDS)
        survey.refresh()
    roles: dict[int, Literal["server", "issuer"]] = {}
    if survey.issuer and survey.servers:
        roles[survey.issuer.tid] = "issuer"
    roles |= {thread.tid: "server" for thread in survey.servers}
    threads = {}
    for thread, mask in process.masks().items():
        domain = topology.domain_of(thread.cpu)
        threads[thread.tid] = ThreadPlace(
            tid=thread.tid,
            name=thread.name,
            role=roles.get(thread.tid),
            state=thread.state,
            cpu=thread.cpu,
            domain=None if domain is None else domain.id,
            allowed=format_cpu_list(mask),
        )
    servers = []
    for thread in survey.servers:
        source = survey.upstream_of(thread) or survey.issuer
        if place := threads.get(thread.tid):
            other = threads.get(source.tid) if source else None
            known = other is not None and None not in (place.domain, other.domain)
            apart = place.domain != other.domain if other and known else None
            servers.append(ServerPlace(place.tid, place.name, other.tid if other else None, apart))
    return Snapshot(process.pid, tuple(threads.values()), tuple(servers))
