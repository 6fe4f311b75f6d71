"""Follows a running process, or a program that it starts, until that ends or a signal comes."""

import os
from collections.abc import Callable, Sequence

from cubectl.errors import InputError
from cubectl.llc.follower import Follower
from cubectl.llc.procfs import Process
from cubectl.settings.sections.llc import LlcSettings
from cubectl.workflow.placement import signals
from cubectl.workflow.placement.child import Streams, Supervisor
from cubectl.workflow.placement.starting import Placement


def allowed_cpus(pid: int, settings: LlcSettings) -> frozenset[int]:
    """Also checks thread ids, which unlike names cannot turn up later."""
    with Process.named_by_user(pid) as process:
        for selector in (settings.server, settings.issuer):
            if selector and selector.isdecimal() and not os.path.exists(f"/proc/{selector}"):
                fix = f"`cubectl llc show --pid {pid}` lists the threads"
                raise InputError(f"no thread has the id {selector}", fix=fix)
        return frozenset().union(*process.masks().values())


def follow_running(pid: int, follower: Follower) -> None:
    with signals.handling(signals.STOPPING, lambda _: follower.stop()):
        follower.run(pid, until_released=True)


def start_and_follow(
    command: Sequence[str], follower: Follower | None, warn: Callable[[str], None]
) -> tuple[int, int]:
    """The program's id, and its status as a shell reports it."""
    pids = []

    def follow(pid: int) -> None:
        pids.append(pid)
        try:
            if follower:
                follower.run(pid)
        except OSError as error:
            warn(f"stopped following: {error}")

    unplaced = Placement(LlcSettings(mode="off"))
    supervisor = Supervisor(unplaced, follower.stop if follower else lambda: None)
    with supervisor.relaying():
        status, _ = supervisor.run(command, None, Streams(), follow)
    return pids[0], status
