"""Signals while cubectl stands between a shell and a program."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Self


def _present(*names: str) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


STOPPING = _present("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP")
USER_DEFINED = _present("SIGUSR1", "SIGUSR2")
# `timeout` signals its child and then its whole group. So close together, they are one signal.
_TOGETHER_S = 0.1
_Child = subprocess.Popen[bytes] | None


@contextmanager
def handling(numbers: Iterable[signal.Signals], handle: Callable[[int], None]) -> Iterator[None]:
    """Those that are ignored stay so, as nohup and a shell's background jobs expect."""
    previous = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Relay:
    """Passes on the signals that the program did not get itself.

    A terminal, `timeout` and CI runners signal the whole process group, and a second signal could
    kill a program that is cleaning up. Nothing in a signal says whom it was sent to, so an idle
    shell stands in the group, and dies of those that were for all.
    """

    def __enter__(self) -> Self:
        # The one kind of queue that a signal handler may use.
        self._received: SimpleQueue[tuple[int, _Child, float] | None] = SimpleQueue()
        self._bystander = _bystander() if os.name == "posix" else None
        self._settled: dict[int, float] = {}
        self._thread = threading.Thread(target=self._serve, name="relay")
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._received.put(None)
        self._thread.join()
        if self._bystander:
            self._bystander.communicate()

    def pass_on(self, number: int, child: _Child) -> None:
        """For a signal handler: it returns at once."""
        self._received.put((number, child, time.monotonic()))

    def _serve(self) -> None:
        for received in iter(self._received.get, None):
            self._settle(*received)

    def _settle(self, number: int, child: _Child, at: float) -> None:
        if not self._bystander:  # A console's Ctrl-C goes to all.
            if child and number != signal.SIGINT:
                child.send_signal(number)
            return
        if at < self._settled.get(number, 0):
            return
        is_for_all = False
        with suppress(subprocess.TimeoutExpired):
            is_for_all = shell_status(self._bystander.wait(_TOGETHER_S)) == 128 + number
            self._bystander.communicate()
            self._bystander = _bystander()
        if is_for_all:
            self._settled[number] = at + _TOGETHER_S
        with suppress(ProcessLookupError):
            if child and not (is_for_all and os.getpgid(child.pid) == os.getpgrp()):
                child.send_signal(number)


def _bystander() -> "subprocess.Popen[bytes]":
    script = "trap 'exit 131' QUIT; read line"  # The trap, or it would dump core.
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
    )


def shell_status(return_code: int) -> int:
    return 128 - return_code if return_code < 0 else return_code
