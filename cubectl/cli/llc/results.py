"""What `--json` prints. Sets of CPUs are in the kernel's list syntax."""

from dataclasses import dataclass
from typing import Self

from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.follower import FollowEvent
from cubectl.llc.model import Topology
from cubectl.llc.moving import ThreadMove
from cubectl.llc.snapshot import Snapshot


@dataclass(frozen=True)
class DomainRow:
    id: int
    cpus: str
    level: int
    size_kib: int | None
    numa_nodes: tuple[int, ...]
    gpus: tuple[str, ...]
    allowed: str


@dataclass(frozen=True)
class GpuRow:
    address: str
    vendor: str | None
    numa_node: int | None
    local_cpus: str
    domains: tuple[int, ...]
    display_only: bool


@dataclass(frozen=True)
class Layout:
    domains: tuple[DomainRow, ...]
    online: str
    allowed: str
    unknown: str
    isolated: str
    overlapping: bool
    gpus: tuple[GpuRow, ...]
    process: Snapshot | None

    @classmethod
    def of(cls, topology: Topology, allowed: frozenset[int], process: Snapshot | None) -> Self:
        gpus = tuple(
            GpuRow(
                address=gpu.address,
                vendor=gpu.vendor,
                numa_node=gpu.numa_node,
                local_cpus=format_cpu_list(gpu.local_cpus),
                domains=tuple(d.id for d in topology.domains if d.cpus & gpu.local_cpus),
                display_only=gpu.display_only,
            )
            for gpu in topology.gpus
        )
        domains = tuple(
            DomainRow(
                id=domain.id,
                cpus=format_cpu_list(domain.cpus),
                level=domain.level,
                size_kib=domain.size_kib,
                numa_nodes=domain.numa_nodes,
                gpus=tuple(
                    g.address for g in gpus if domain.id in g.domains and not g.display_only
                ),
                allowed=format_cpu_list(domain.cpus & allowed),
            )
            for domain in topology.domains
        )
        return cls(
            domains=domains,
            online=format_cpu_list(topology.online),
            allowed=format_cpu_list(allowed),
            unknown=format_cpu_list(topology.unknown),
            isolated=format_cpu_list(topology.isolated),
            overlapping=topology.overlapping,
            gpus=gpus,
            process=process,
        )


@dataclass(frozen=True)
class Pinning:
    domain: int | None
    cpus: str
    reasons: tuple[str, ...]
    command: tuple[str, ...]


@dataclass(frozen=True)
class Applied:
    pid: int
    domain: int | None
    """None for --restore."""
    cpus: str | None
    dry_run: bool
    passes: int
    complete: bool
    threads: tuple[ThreadMove, ...]


@dataclass(frozen=True)
class Followed:
    pid: int
    dry_run: bool
    moves: int
    events: tuple[FollowEvent, ...]
    """The last 10,000."""
