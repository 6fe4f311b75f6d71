"""A machine's CPUs, grouped by the last-level cache that they share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    """The online CPUs under one last-level cache."""

    id: int
    cpus: frozenset[int]
    level: int
    size_kib: int | None
    numa_nodes: tuple[int, ...]
    single_core: bool
    """All of its CPUs are hardware threads of one core."""


@dataclass(frozen=True)
class Gpu:
    address: str
    vendor: str | None
    numa_node: int | None
    local_cpus: frozenset[int]
    display_only: bool
    """A server's management chip or a virtual screen, which runs no kernels."""


@dataclass(frozen=True)
class Topology:
    online: frozenset[int]
    domains: tuple[Domain, ...]
    """Ordered by lowest CPU; the index is the id."""
    unknown: frozenset[int]
    """Online CPUs that report no cache."""
    isolated: frozenset[int]
    gpus: tuple[Gpu, ...]

    @property
    def overlapping(self) -> bool:
        """The kernel's lists contradict each other, so no placement can be trusted."""
        distinct = frozenset().union(*(domain.cpus for domain in self.domains))
        return len(distinct) < sum(len(domain.cpus) for domain in self.domains)

    def domain_of(self, cpu: int) -> Domain | None:
        return next((domain for domain in self.domains if cpu in domain.cpus), None)

    def within(self, allowed: frozenset[int]) -> dict[int, frozenset[int]]:
        """The allowed CPUs of each domain that has some, by id.

        The scheduler does not balance over isolated CPUs, so they count only if nothing else does.
        """
        usable = allowed - self.isolated or allowed
        return {domain.id: domain.cpus & usable for domain in self.domains if domain.cpus & usable}
