"""Tells, from outside, which threads are CubeCL's servers and which one issues their launches."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from cubectl.llc.procfs import GONE, Process, Thread

# DSD launches kernels, DSU is Burn's fusion in front of it, and Device is from 0.10.0-pre.3.
_SERVER_NAME = re.compile(r"(DS[UD]|Device)-[0-9]+-[0-9]+")
# Threads of Mesa, CUDA and NVIDIA's Vulkan. They can be the busiest, but never issue a launch.
_DRIVER_NAME = re.compile(
    r"llvmpipe-[0-9]+|cuda(-EvtHandlr|[0-9a-f]{8,})|\[vk\w+\].*|.*:(cs|disk\$|gdrv|sh|shlo)[0-9]+"
)
_CHALLENGER_LEAD = 2
_CHALLENGER_SURVEYS = 2


def matches(thread: Thread, selector: str) -> bool:
    """A selector is a thread id, a name, or a glob for names."""
    if selector.isdecimal():
        return str(thread.tid) == selector
    return matches_name(thread, selector)


def matches_name(thread: Thread, pattern: str) -> bool:
    kept_by_kernel = os.fsdecode(os.fsencode(pattern)[:15])
    return thread.name == kept_by_kernel or fnmatchcase(thread.name, pattern)


def is_runtime_thread(thread: Thread) -> bool:
    """A server, a thread that inherited a server's name, or a driver's."""
    return bool(_SERVER_NAME.fullmatch(thread.name) or _DRIVER_NAME.fullmatch(thread.name))


def find_servers(threads: Iterable[Thread], selector: str | None = None) -> list[Thread]:
    """The oldest thread of each name: those that a server starts inherit its name.

    `threads` come in the order of creation, which settles ties even after ids have wrapped.
    """
    oldest: dict[str, Thread] = {}
    for thread in threads:
        if _SERVER_NAME.fullmatch(thread.name) if selector is None else matches(thread, selector):
            rival = oldest.get(thread.name)
            if rival is None or thread.start_ticks < rival.start_ticks:
                oldest[thread.name] = thread
    return list(oldest.values())


def fusion_thread(server: Thread, threads: Iterable[Thread]) -> Thread | None:
    """Under Burn's fusion, launches go from the application to `DSU-t-i`, and on to `DSD-t-i`."""
    if not server.name.startswith("DSD-"):
        return None
    return next(iter(find_servers(threads, f"DSU{server.name[3:]}")), None)


class Survey:
    """The threads of a process and its likely issuer, brought up to date by each `refresh`."""

    def __init__(self, process: Process, server: str | None, issuer: str | None) -> None:
        self.process = process
        self.threads: dict[int, Thread] = {}
        self.servers: list[Thread] = []
        self.issuer: Thread | None = None
        self._server_selector, self._issuer_selector = server, issuer
        self._run_ns: dict[int, int] = {}
        self._lead = (0, 0)

    def refresh(self) -> None:
        """A thread that has not run costs one short read: its name cannot have changed."""
        threads, run_ns, growth = {}, {}, {}
        changed = False
        for tid in self.process.tids():
            try:
                run_ns[tid] = self.process.run_ns(tid)
                known = self.threads.get(tid)
                if known is None or run_ns[tid] != self._run_ns[tid]:
                    threads[tid] = self.process.thread(tid)
                    growth[tid] = run_ns[tid] - self._run_ns.get(tid, 0)
                    changed |= known is None or known.name != threads[tid].name
                else:
                    threads[tid] = known
            except GONE:
                continue
        is_first = not self.threads
        if changed or len(threads) != len(self.threads):
            self.servers = find_servers(threads.values(), self._server_selector)
        self.threads, self._run_ns = threads, run_ns
        if self.issuer is not None:
            self.issuer = threads.get(self.issuer.tid)
            if self.issuer is not None and not self._may_issue(self.issuer):
                self.issuer = None
        if self._issuer_selector is not None or not is_first:
            self._choose_issuer({t: ns for t, ns in growth.items() if self._may_issue(threads[t])})

    def upstream_of(self, server: Thread) -> Thread | None:
        """The fusion thread that issues to `server`, unless the user has named the issuer."""
        if self._issuer_selector is not None:
            return None
        return fusion_thread(server, self.threads.values())

    def _may_issue(self, thread: Thread) -> bool:
        if self._issuer_selector is not None:
            return matches(thread, self._issuer_selector)
        return not is_runtime_thread(thread) and all(s.name != thread.name for s in self.servers)

    def _choose_issuer(self, growth: Mapping[int, int]) -> None:
        """The busiest thread. A burst of other work, such as loading data, does not unseat it."""
        busiest = max(growth, key=growth.__getitem__, default=None)
        current = growth.get(self.issuer.tid, 0) if self.issuer else 0
        if busiest is None or (self.issuer and growth[busiest] <= _CHALLENGER_LEAD * current):
            self._lead = (0, 0)
            return
        self._lead = (busiest, self._lead[1] + 1 if self._lead[0] == busiest else 1)
        if self.issuer is None or self._lead[1] >= _CHALLENGER_SURVEYS:
            self.issuer, self._lead = self.threads[busiest], (0, 0)
