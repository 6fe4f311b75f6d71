"""Picks the domain for a program, and says why."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from cubectl.errors import InputError
from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.model import Domain, Gpu, Topology
from cubectl.units import counted

_PCI_ADDRESS = re.compile(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


@dataclass(frozen=True)
class Choice:
    domain: Domain
    cpus: frozenset[int]
    """The domain's allowed CPUs."""
    reasons: tuple[str, ...]


def choose_domain(
    topology: Topology,
    allowed: frozenset[int],
    *,
    domain: int | None = None,
    gpu: str | None = None,
    rank: int | None = None,
    force: bool = False,
    idle_shares: Callable[[], Mapping[int, float]] = dict,
) -> Choice:
    """Check `domain`, or else prefer the GPU's neighbourhood, the larger cache, the idler domain.

    `rank` deals out the domains in turn and ignores load, so that all ranks of a job agree.
    `idle_shares` gives each CPU's idle time from 0 to 1; it is called only to break a tie.
    """
    refuse_overlap(topology)
    shares = topology.within(allowed)
    gpus = [find_gpu(topology, gpu)] if gpu else [g for g in topology.gpus if not g.display_only]
    if domain is not None:
        if rank is not None:
            raise InputError("a rank picks the domain itself", fix="give --domain or --rank")
        _check_exists(topology, domain)
        shares = {domain: shares[domain]} if domain in shares else {}
    if not shares:
        where = "a known cache" if domain is None else f"domain {domain}"
        raise InputError(
            f"none of the allowed CPUs ({format_cpu_list(allowed)}) is in {where}",
            fix="choose a domain with allowed CPUs (`cubectl llc show`), or allow more (taskset)",
        )
    # Cores that stop at a lower level, such as low-power ones without an L3, are the slow ones.
    top_level = max(topology.domains[number].level for number in shares)
    shares = {n: cpus for n, cpus in shares.items() if topology.domains[n].level == top_level}
    candidates = [topology.domains[number] for number in roomy(shares, force=force)]
    reasons = []

    def near(candidate: Domain) -> bool:
        return any(device.local_cpus & shares[candidate.id] for device in gpus)

    def keep_best(score: Callable[[Domain], float], reason: str) -> None:
        best = max(map(score, candidates))
        if any(score(candidate) < best for candidate in candidates):
            candidates[:] = [candidate for candidate in candidates if score(candidate) == best]
            reasons.append(reason)

    if gpu and not any(map(near, candidates)):
        reasons.append(f"not near GPU {gpus[0].address}")
    if gpu or rank is None:
        keep_best(near, f"near GPU {gpus[0].address}" if len(gpus) == 1 else "near a GPU")
    if rank is not None:
        candidates.sort(key=lambda candidate: (not near(candidate), -(candidate.size_kib or 0)))
        reasons.append(f"rank {rank} over {counted(len(candidates), 'domain')}")
        candidates[:] = [candidates[rank % len(candidates)]]
    keep_best(lambda candidate: candidate.size_kib or 0, "the largest cache")
    if len(candidates) > 1:
        idle = idle_shares()
        keep_best(lambda c: round(sum(idle.get(cpu, 0) for cpu in shares[c.id]), 1), "the idlest")
    if len(candidates) > 1:
        reasons.append(f"the first of {len(candidates)} that are alike")
    only = "as asked" if domain is not None else "the only one that fits"
    return Choice(candidates[0], shares[candidates[0].id], tuple(reasons or [only]))


def refuse_overlap(topology: Topology) -> None:
    if topology.overlapping:
        raise InputError(
            "the kernel lists some CPUs under two last-level caches, so no placement is safe",
            fix="compare `cubectl llc show` with the hardware's manual, and pin with taskset",
        )


def roomy(shares: Mapping[int, frozenset[int]], *, force: bool) -> dict[int, frozenset[int]]:
    """The domains where a spinning server need not share its issuer's CPU. Raises if none."""
    if fitting := {number: cpus for number, cpus in shares.items() if force or len(cpus) >= 2}:
        return fitting
    which = f"domain {next(iter(shares))}" if len(shares) == 1 else "each domain"
    raise InputError(
        f"{which} has fewer than two allowed CPUs, so server and issuer would take turns on one",
        fix="pass --force (or set llc.force) to place threads there anyway",
    )


def find_gpu(topology: Topology, address: str) -> Gpu:
    """Accepts the forms of sysfs, nvidia-smi and lspci."""
    if match := _PCI_ADDRESS.fullmatch(address.strip().lower()):
        wanted = f"{int(match[1] or '0', 16):04x}:{match[2]}"
        if gpu := next((gpu for gpu in topology.gpus if gpu.address == wanted), None):
            return gpu
    known = ", ".join(gpu.address for gpu in topology.gpus) or "none"
    problem = "no GPU is at" if match else "expected a PCI address such as 0000:3b:00.0, found"
    raise InputError(f"{problem} {address!r}", fix=f"name one of this machine's GPUs: {known}")


def _check_exists(topology: Topology, domain: int) -> None:
    if not 0 <= domain < len(topology.domains):
        known = format_cpu_list(range(len(topology.domains)))
        fix = f"choose from {known}" if known else "the kernel reports no caches: use taskset"
        raise InputError(f"there is no domain {domain}", fix=fix)
