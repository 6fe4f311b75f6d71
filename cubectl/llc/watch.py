"""Follows within one process: keeps track of its servers, samples their issuers, and moves them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from cubectl.llc.cpulist import format_cpu_list
from cubectl.llc.model import Topology
from cubectl.llc.procfs import GONE, Process, Thread, ThreadHandle
from cubectl.llc.roles import Survey, fusion_thread, is_runtime_thread
from cubectl.llc.server import PlacedByOthersError, Server

EventKind = Literal["server", "issuer", "confined", "moved", "stood-back", "refused", "restored"]
Report = Callable[[EventKind, int, Thread, int | None, str], None]


@dataclass(frozen=True)
class FollowOptions:
    server: str | None = None
    """A thread id, name or glob. By default, CubeCL's names."""
    issuer: str | None = None
    """A thread id, name or glob. By default, the busiest thread of the application."""
    settle_samples: int = 8
    interval_ns: int = 10_000_000
    """Between the samples of a streak. An issuer that is with its server is sampled less often."""
    force: bool = False
    """Also use domains with one allowed CPU."""
    dry_run: bool = False


class _Sampler:
    def __init__(self, process: Process, tid: int) -> None:
        self._process = process
        self._run_ns: int | None = process.run_ns(tid)
        self.handle: ThreadHandle = process.open_thread(tid)

    def cpu(self) -> int | None:
        """Where the thread is, unless it slept since the last sample: that CPU would be stale."""
        try:
            running, cpu = self.handle.whereabouts()
            before = self._run_ns
            self._run_ns = None if running else self._process.run_ns(self.handle.tid)
        except GONE:
            return None
        return cpu if running or self._run_ns != before else None


class Watch:
    def __init__(
        self, process: Process, topology: Topology, options: FollowOptions, report: Report
    ) -> None:
        self.process = process
        self.servers: dict[int, Server] = {}
        self._survey = Survey(process, options.server, options.issuer)
        self._topology, self._options, self._report = topology, options, report
        self._samplers: dict[int, _Sampler] = {}
        self._routes: list[tuple[Server, int]] = []
        """Each server that can move, with its issuer's id. Fusion threads come first."""
        self._announced_issuer: int | None = None

    def survey(self) -> bool:
        """Look for new servers and a new issuer. Returns whether the process still runs."""
        self._refresh()
        for thread in self._survey.servers:
            # A namesake that outlives its server does not take its place.
            if all(server.thread.name != thread.name for server in self.servers.values()):
                with suppress(*GONE):
                    self._adopt(thread)
        for server in self.servers.values():
            self._attempt(server, server.check_mask)
        issuer = self._survey.issuer
        if self.servers and issuer and issuer.tid != self._announced_issuer:
            self._announced_issuer = issuer.tid
            self._report("issuer", self.process.pid, issuer, None, "")
        self._route()
        return bool(self._survey.threads)

    def sample(self) -> bool:
        """Take one sample of each issuer. Returns whether a streak is under way.

        A streak lasts through the issuer's sleeps: slower samples would miss its visits home.
        """
        cpus = {tid: sampler.cpu() for tid, sampler in self._samplers.items()}
        for server, issuer in self._routes:
            upstream, cpu = self.servers.get(issuer), cpus[issuer]
            if upstream and not upstream.released and upstream.settling.kept is not None:
                # The chain moves as one, or the server would wait out a second streak.
                domain = upstream.settling.kept
                if domain != server.settling.kept and domain in server.shares:
                    self._step(server, Server.move, domain)
            elif cpu is not None:
                self._step(server, Server.observe, cpu, self._options.settle_samples)
        return any(server.settling.streak and not server.released for server, _ in self._routes)

    def close(self) -> None:
        """Restore the masks."""
        for server in self.servers.values():
            if self._attempt(server, server.restore):
                self._tell("restored", server, server.original)
        if any(server.ever_given for server in self.servers.values()):
            self._refresh()
        for server in self.servers.values():
            server.handle.close()
        for sampler in self._samplers.values():
            sampler.handle.close()
        self.process.close()

    def _refresh(self) -> None:
        known = self._survey.threads
        self._survey.refresh()
        threads = self._survey.threads
        for tid in threads.keys() - known.keys():
            self._free_heir(threads[tid])
        for tid in self.servers.keys() - threads.keys():
            self.servers[tid].released = True

    def _free_heir(self, thread: Thread) -> None:
        """A thread started by a moved server inherits its mask, and would be left behind."""
        for server in self.servers.values():
            if server.ever_given and self._may_descend(thread, server.thread):
                with suppress(OSError), self.process.open_thread(thread.tid) as handle:
                    if handle.mask() in server.ever_given:
                        handle.set_mask(server.original)

    def _may_descend(self, thread: Thread, server: Thread) -> bool:
        if thread in self._survey.servers:
            return fusion_thread(thread, [server]) is not None
        return thread.name == server.name or is_runtime_thread(thread)

    def _adopt(self, thread: Thread) -> None:
        options = self._options
        handle = self.process.open_thread(thread.tid)
        server = Server(
            thread, handle, self._topology, force=options.force, dry_run=options.dry_run
        )
        if replaced := self.servers.get(thread.tid):  # It changed its name.
            handle.close()
            replaced.thread = thread
            return
        self.servers[thread.tid] = server
        server.check_mask()
        self._tell("server" if server.shares else "confined", server, server.original)

    def _route(self) -> None:
        direct, chained = [], []
        for server in self.servers.values():
            if server.shares and not server.released:
                if upstream := self._survey.upstream_of(server.thread):
                    chained.append((server, upstream.tid))
                elif self._survey.issuer and self._survey.issuer.tid != server.thread.tid:
                    direct.append((server, self._survey.issuer.tid))
        issuers = {issuer for _, issuer in direct + chained}
        for tid in self._samplers.keys() - issuers:
            self._samplers.pop(tid).handle.close()
        for tid in issuers - self._samplers.keys():
            with suppress(*GONE):
                self._samplers[tid] = _Sampler(self.process, tid)
        self._routes = [route for route in direct + chained if route[1] in self._samplers]

    def _step(self, server: Server, action: Callable[..., bool], *arguments: int) -> None:
        if self._attempt(server, action, server, *arguments):
            domain = server.settling.kept
            assert domain is not None
            self._tell("moved", server, server.given or server.shares[domain], domain)

    def _attempt(self, server: Server, action: Callable[..., object], *arguments: object) -> bool:
        """Run `action`. Whatever goes wrong ends the following of this server alone."""
        if server.released:
            return False
        try:
            return bool(action(*arguments))
        except GONE:
            pass
        except PlacedByOthersError:
            with suppress(*GONE):
                self._tell("stood-back", server, server.handle.mask())
        except OSError:
            self._tell("refused", server, server.given or server.original)
        server.released = True
        return False

    def _tell(
        self, kind: EventKind, server: Server, cpus: frozenset[int], domain: int | None = None
    ) -> None:
        self._report(kind, self.process.pid, server.thread, domain, format_cpu_list(cpus))
