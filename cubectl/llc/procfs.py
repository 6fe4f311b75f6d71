"""Live processes and threads. Open descriptors pin their identity, so a reused id is never hit."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cubectl.errors import InputError, RefusedError

# What reading from /proc, or an affinity call, raises once a thread has ended.
GONE = (ProcessLookupError, FileNotFoundError)


def on_linux() -> bool:
    return sys.platform == "linux"


@dataclass(frozen=True)
class Thread:
    """One reading of a thread's `stat` file."""

    tid: int
    name: str
    state: str
    parent_pid: int
    run_ticks: int
    start_ticks: int
    cpu: int
    """Where it last ran."""

    @classmethod
    def parse(cls, stat: bytes) -> Self:
        # The name can hold anything, parentheses included.
        head, _, tail = stat.rpartition(b")")
        tid, _, name = head.partition(b"(")
        fields = tail.split(None, 37)
        return cls(
            tid=int(tid),
            name=os.fsdecode(name),
            state=fields[0].decode(),
            parent_pid=int(fields[1]),
            run_ticks=int(fields[11]) + int(fields[12]),
            start_ticks=int(fields[19]),
            cpu=int(fields[36]),
        )


def _living(stat: bytes) -> Thread:
    # Affinity calls succeed on a zombie.
    if not stat or (thread := Thread.parse(stat)).state in "ZX":
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
    return thread


def _read(path: str, folder: int | None = None) -> bytes:
    descriptor = os.open(path, os.O_RDONLY, dir_fd=folder)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)


class _Descriptor:
    _descriptor: int

    def close(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ThreadHandle(_Descriptor):
    """One thread for as long as it lives. After that, every method raises one of `GONE`."""

    def __init__(self, tid: int, tasks: int) -> None:
        self.tid = tid
        self._descriptor = os.open(f"{tid}/stat", os.O_RDONLY, dir_fd=tasks)

    def read(self) -> Thread:
        return _living(os.pread(self._descriptor, 4096, 0))

    def whereabouts(self) -> tuple[bool, int]:
        """Whether it is running, and where it last ran. Half the cost of `read`, for polling."""
        fields = os.pread(self._descriptor, 4096, 0).rpartition(b")")[2].split(None, 37)
        return fields[0] == b"R", int(fields[36])

    def mask(self) -> frozenset[int]:
        cpus = frozenset(os.sched_getaffinity(self.tid))
        self.read()
        return cpus

    def set_mask(self, cpus: frozenset[int]) -> frozenset[int]:
        """Returns what the kernel made of it: it drops CPUs outside the cpuset in silence."""
        self.read()  # The call takes a bare number, so check that it is still this thread's.
        os.sched_setaffinity(self.tid, cpus)
        return self.mask()


class Process(_Descriptor):
    """One process for as long as it lives."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._descriptor = os.open(f"/proc/{pid}/task", os.O_RDONLY | os.O_DIRECTORY)
        self._has_schedstat = os.path.exists("/proc/self/schedstat")

    @classmethod
    def named_by_user(cls, pid: int) -> Self:
        """Open `pid`, explaining each way in which it can fail to be a running process."""
        fix = "check the id; inside a container, ids differ from the host's"
        try:
            status = _read(f"/proc/{pid}/status")
            process = cls(pid)
        except GONE:
            raise InputError(f"no process has the id {pid}", fix=fix) from None
        except PermissionError:
            raise not_permitted(pid) from None
        leader = int(status.partition(b"\nTgid:")[2].split()[0])
        if leader == pid and process.is_running():
            return process
        process.close()
        if leader == pid:
            raise InputError(f"process {pid} has ended", fix=fix)
        raise InputError(f"{pid} is a thread of process {leader}", fix=f"pass --pid {leader}")

    def tids(self) -> list[int]:
        """In the order of their creation. Empty once the process is gone."""
        try:
            return list(map(int, os.listdir(self._descriptor)))
        except GONE:
            return []

    def open_thread(self, tid: int) -> ThreadHandle:
        return ThreadHandle(tid, self._descriptor)

    def thread(self, tid: int) -> Thread:
        return _living(_read(f"{tid}/stat", self._descriptor))

    def threads(self) -> Iterator[Thread]:
        for tid in self.tids():
            with suppress(*GONE):
                yield self.thread(tid)

    def start_ticks(self) -> int:
        return Thread.parse(_read(f"{self.pid}/stat", self._descriptor)).start_ticks

    def run_ns(self, tid: int) -> int:
        if self._has_schedstat:
            return int(_read(f"{tid}/schedstat", self._descriptor).partition(b" ")[0] or 0)
        return self.thread(tid).run_ticks * 10**9 // os.sysconf("SC_CLK_TCK")

    def is_running(self) -> bool:
        with suppress(*GONE):
            return bool(self.thread(self.pid))
        return any(self.threads())  # The main thread can end before the others.

    def masks(self) -> dict[Thread, frozenset[int]]:
        masks = {}
        for tid in self.tids():
            with suppress(*GONE), self.open_thread(tid) as handle:
                masks[handle.read()] = handle.mask()
        return masks


class Descendants:
    """Finds the processes below one. A stranger's parent is looked up only once."""

    def __init__(self, pid: int) -> None:
        self._family = {pid}
        self._seen = {str(pid)}

    def born_since_last_call(self) -> list[int]:
        present = set(filter(str.isdecimal, os.listdir("/proc")))
        parents = {}
        for name in present - self._seen:
            with suppress(OSError):
                parents[int(name)] = _living(_read(f"/proc/{name}/task/{name}/stat")).parent_pid
        self._seen = present
        self._family = {pid for pid in self._family if str(pid) in present}
        born: list[int] = []
        while children := [pid for pid, parent in parents.items() if parent in self._family]:
            for pid in children:
                del parents[pid]
            self._family.update(children)
            born += children
        return born


def not_permitted(pid: int) -> RefusedError:
    return RefusedError(
        f"not permitted to place the threads of process {pid}",
        fix="run cubectl as the user who owns that process, or with CAP_SYS_NICE",
    )


def boot_id() -> str:
    return _read("/proc/sys/kernel/random/boot_id").decode().strip()


def measure_idle_shares(seconds: float = 0.1) -> dict[int, float]:
    """How much of the next `seconds` each CPU spends idle, from 0 to 1."""

    def idle_and_total() -> dict[int, tuple[int, int]]:
        rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
        return {
            int(name[3:]): (int(ticks[3]) + int(ticks[4]), sum(map(int, ticks[:8])))
            for name, *ticks in rows
            if name.startswith("cpu") and name != "cpu"
        }

    before = idle_and_total()
    time.sleep(seconds)
    return {
        cpu: (idle - before[cpu][0]) / max(1, total - before[cpu][1])
        for cpu, (idle, total) in idle_and_total().items()
        if cpu in before
    }
