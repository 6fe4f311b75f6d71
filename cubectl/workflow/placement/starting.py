"""Places a program that cubectl starts, as `llc.mode` says, and keeps a record of what was done."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cubectl.errors import CubectlError
from cubectl.llc.choice import Choice, choose_domain, refuse_overlap, roomy
from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.follower import Follower, FollowEvent, FollowOptions
from cubectl.llc.model import Topology
from cubectl.llc.procfs import measure_idle_shares, on_linux
from cubectl.llc.sysfs import read_topology
from cubectl.settings.sections.llc import LlcSettings
from cubectl.units import counted, format_size
from cubectl.workflow.runs.run_record import PlacementRecord

_SELF_PLACED = {"stood-back", "confined"}
NO_CACHES = "the kernel reports no caches for the allowed CPUs, so nothing is placed"
NO_SERVER = (
    "no server thread was seen: CubeCL has one from 0.10 on, once the program has used a device"
)


def topology_of(settings: LlcSettings) -> Topology:
    return read_topology(settings.sysroot or Path("/"))


def own_cpus() -> frozenset[int]:
    return frozenset(os.sched_getaffinity(0))


def allowed_domains(settings: LlcSettings) -> dict[int, frozenset[int]]:
    """The CPUs that this process may use, by domain. Empty where the system does not say."""
    return topology_of(settings).within(own_cpus()) if on_linux() else {}


def choose(topology: Topology, allowed: frozenset[int], settings: LlcSettings) -> Choice:
    return choose_domain(
        topology,
        allowed,
        domain=None if settings.domain == "auto" else settings.domain,
        gpu=settings.gpu,
        rank=settings.rank,
        force=settings.force,
        idle_shares=measure_idle_shares,
    )


def describe_choice(choice: Choice) -> str:
    domain = choice.domain
    size = f", {format_size(domain.size_kib << 10)}" if domain.size_kib else ""
    where = f"domain {domain.id} (L{domain.level}{size}), CPUs {format_cpu_list(choice.cpus)}"
    return f"{where}: {', '.join(choice.reasons)}"


def cautions(topology: Topology, shares: dict[int, frozenset[int]]) -> list[str]:
    """Warnings about the domains that threads are about to be put in."""
    cramped = [n for n, cpus in shares.items() if len(cpus) > 1 and topology.domains[n].single_core]
    if not cramped:
        return []
    return [f"domain {format_cpu_list(cramped)} is one core, which server and issuer would share"]


def nothing_to_do(topology: Topology, allowed: frozenset[int]) -> str | None:
    """Why no placement could change anything, if that is so."""
    spanned = len(topology.within(allowed))
    if spanned > 1:
        return None
    if spanned == 0:
        return NO_CACHES
    return "the allowed CPUs share one last-level cache, so there is nothing to place"


def check_followable(topology: Topology, allowed: frozenset[int], force: bool) -> list[str]:
    """Raises if no domain can take a server. Returns warnings about the others."""
    refuse_overlap(topology)
    shares = topology.within(allowed)
    usable = roomy(shares, force=force)
    warnings = cautions(topology, usable)
    if small := format_cpu_list(shares.keys() - usable.keys()):
        warnings.append(f"domain {small} has one allowed CPU, and is not used without --force")
    return warnings


def follow_options(settings: LlcSettings, *, dry_run: bool = False) -> FollowOptions:
    return FollowOptions(
        server=settings.server,
        issuer=settings.issuer,
        settle_samples=settings.samples,
        interval_ns=settings.interval,
        force=settings.force,
        dry_run=dry_run,
    )


class Placement:
    """Decides once, so that all repeats of a run are placed alike. Raises if it is refused.

    with placement.starting():
        child = subprocess.Popen(command)
    with placement.following(child.pid):
        child.wait()
    """

    def __init__(
        self, settings: LlcSettings, on_event: Callable[[FollowEvent], None] | None = None
    ) -> None:
        self.warnings: list[str] = []
        self._settings, self._on_event = settings, on_event
        self._pinned: frozenset[int] | None = None
        self._followed: Topology | None = None
        self._seen: set[str] = set()
        self._moves = 0
        self._failure: str | None = None
        self._record = self._decide(settings)

    def _decide(self, settings: LlcSettings) -> PlacementRecord:
        mode = settings.mode
        if mode == "off":
            return PlacementRecord(mode, False, "left to the scheduler")
        if not on_linux():
            self.warnings.append(f"llc.mode is {mode}, which needs Linux, so nothing is placed")
            return PlacementRecord(mode, False, self.warnings[0])
        topology, allowed = topology_of(settings), own_cpus()
        count = len(topology.within(allowed)) or None
        if reason := nothing_to_do(topology, allowed):
            return PlacementRecord(mode, False, reason, count)
        if mode == "follow":
            self.warnings += check_followable(topology, allowed, settings.force)
            self._followed = topology
            return PlacementRecord(mode, False, NO_SERVER, count)
        choice = choose(topology, allowed, settings)
        self.warnings += cautions(topology, {choice.domain.id: choice.cpus})
        self._pinned = choice.cpus
        summary, cpus = f"pinned to {describe_choice(choice)}", format_cpu_list(choice.cpus)
        return PlacementRecord(mode, True, summary, count, choice.domain.id, cpus)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """A child that this thread starts in the block inherits the pinned mask."""
        if self._pinned is None:
            yield
            return
        before = own_cpus()
        os.sched_setaffinity(0, self._pinned)
        try:
            yield
        finally:
            os.sched_setaffinity(0, before)

    @contextmanager
    def following(self, pid: int) -> Iterator[None]:
        """Follow `pid` and its descendants in a background thread, until the block ends."""
        if self._followed is None:
            yield
            return
        follower = Follower(self._followed, follow_options(self._settings), self._note)
        thread = threading.Thread(target=self._follow, args=(follower, pid), name="llc-follow")
        thread.start()
        try:
            yield
        finally:
            follower.stop()
            thread.join()

    def record(self) -> PlacementRecord:
        """What has been done so far, over all repeats."""
        seen = self._seen
        if self._followed is None or not (seen or self._failure):
            return self._record
        parts = [f"followed the issuer with {counted(self._moves, 'move')}"]
        parts += [f"stopped: {self._failure}"] if self._failure else []
        parts += ["the program placed a server itself"] if seen & _SELF_PLACED else []
        parts += ["the system refused a move"] if "refused" in seen else []
        summary = "; ".join(parts)
        return replace(self._record, applied=self._moves > 0, summary=summary, moves=self._moves)

    def _follow(self, follower: Follower, pid: int) -> None:
        try:
            follower.run(pid)
        except (OSError, CubectlError) as error:  # The program matters more than its placement.
            self._failure = str(error)

    def _note(self, event: FollowEvent) -> None:
        self._seen.add(event.kind)
        self._moves += event.kind == "moved"
        if self._on_event:
            self._on_event(event)
