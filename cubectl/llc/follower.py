"""Keeps the server threads of a process and its descendants under their issuers' caches."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from cubectl.llc.choice import refuse_overlap
from cubectl.llc.model import Topology
from cubectl.llc.procfs import Descendants, Process, Thread
from cubectl.llc.watch import EventKind, FollowOptions, Watch

__all__ = ["FollowEvent", "FollowOptions", "Follower"]

_SECOND_SURVEY_AFTER = 0.05  # The issuer is the thread that ran most between two surveys.
_SURVEY_PERIOD = 0.25
_SURVEY_CPU_SHARE = 0.004  # Surveys of many threads come less often, to stay within this.
_RESTING_INTERVAL = 0.04


@dataclass(frozen=True)
class FollowEvent:
    """`confined`: a server with nowhere else to go. `stood-back`: something else placed it."""

    kind: EventKind
    elapsed_ns: int
    pid: int
    tid: int
    name: str
    domain: int | None
    cpus: str


class Follower:
    """`run` blocks. `stop` may be called from another thread or from a signal handler."""

    def __init__(
        self, topology: Topology, options: FollowOptions, on_event: Callable[[FollowEvent], None]
    ) -> None:
        refuse_overlap(topology)
        self._topology, self._options, self._on_event = topology, options, on_event
        self._watches: list[Watch] = []
        self._started_ns = 0
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True

    def run(self, pid: int, *, until_released: bool = False) -> None:
        """Follow until the process ends or `stop` is called, then restore the masks.

        With `until_released`, also return when no server that was found can be moved any more.
        """
        self._started_ns = time.monotonic_ns()
        descendants = Descendants(pid)
        root = self._watch(pid)
        last_cost = None
        try:
            while root and not self._stopped:
                before = time.thread_time()
                for child in descendants.born_since_last_call():
                    self._watch(child)
                for ended in [watch for watch in self._watches if not watch.survey()]:
                    self._watches.remove(ended)
                    ended.close()
                if root not in self._watches or (until_released and self._all_released()):
                    return
                cost = time.thread_time() - before
                # The cheaper of two, because meeting many new threads is costly only once.
                pause = max(_SURVEY_PERIOD, min(cost, last_cost or 0) / _SURVEY_CPU_SHARE)
                self._sample_for(_SECOND_SURVEY_AFTER if last_cost is None else pause)
                last_cost = cost
        finally:
            with ExitStack() as closing:
                while self._watches:
                    closing.callback(self._watches.pop().close)

    def _watch(self, pid: int) -> Watch | None:
        with suppress(OSError):  # Already gone, or hidden by hidepid.
            self._watches.append(Watch(Process(pid), self._topology, self._options, self._report))
            return self._watches[-1]
        return None

    def _all_released(self) -> bool:
        servers = [server for watch in self._watches for server in watch.servers.values()]
        return bool(servers) and all(server.released for server in servers)

    def _sample_for(self, seconds: float) -> None:
        """Waking is most of the cost, and only a streak needs the full rate."""
        interval = self._options.interval_ns / 1e9
        deadline = time.monotonic() + seconds
        while not self._stopped and time.monotonic() < deadline:
            away = [watch for watch in self._watches if watch.sample()]
            time.sleep(interval if away else max(interval, _RESTING_INTERVAL))

    def _report(
        self, kind: EventKind, pid: int, thread: Thread, domain: int | None, cpus: str
    ) -> None:
        elapsed = time.monotonic_ns() - self._started_ns
        self._on_event(FollowEvent(kind, elapsed, pid, thread.tid, thread.name, domain, cpus))
