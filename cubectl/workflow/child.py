"""Runs a program that keeps its streams, signals and exit status."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType, TracebackType
from typing import Any, Self

from cubectl.errors import CubectlError
from cubectl.workflow.placement import Placement


def _signals(*names: str) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_FROM_KEYBOARD = _signals("SIGINT", "SIGQUIT")
_STOPPING = _FROM_KEYBOARD + _signals("SIGTERM", "SIGHUP")
_RELAYED = _STOPPING + _signals("SIGUSR1", "SIGUSR2")


class CannotStartError(CubectlError):
    """Has the status that a shell would give."""

    def __init__(self, program: str, error: OSError) -> None:
        is_missing = isinstance(error, FileNotFoundError)
        fix = "check the command and PATH" if is_missing else "check that it is an executable file"
        super().__init__(f"cannot start {program}: {error.strerror}", fix=fix)
        self.exit_status = 127 if is_missing else 126


def _is_in_foreground() -> bool:
    """Then the terminal has sent Ctrl-C to the program too, and a second one could kill it."""
    if os.name != "posix":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class Supervisor:
    """While it is entered, signals go to the running program instead of ending cubectl."""

    def __init__(self, placement: Placement) -> None:
        self.stopped_by: int | None = None
        self._placement = placement
        self._child: subprocess.Popen[bytes] | None = None
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        for number in _RELAYED:
            # What nohup has set to be ignored stays ignored, for the program too.
            if signal.getsignal(number) != signal.SIG_IGN:
                self._previous[number] = signal.signal(number, self._relay)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _relay(self, number: int, frame: FrameType | None) -> None:
        if number in _STOPPING:
            self.stopped_by = number
        if self._child and not (number in _FROM_KEYBOARD and _is_in_foreground()):
            self._child.send_signal(number)

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> tuple[int, int]:
        """The exit status as a shell gives it, and the wall time in nanoseconds."""
        start = time.perf_counter_ns()
        try:
            with self._placement.starting():
                # Inherited descriptors, such as make's job server, are the program's.
                child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise CannotStartError(command[0], error) from None
        self._child = child
        if self.stopped_by:
            child.send_signal(self.stopped_by)
        with self._placement.following(child.pid):
            status = child.wait()
            wall_ns = time.perf_counter_ns() - start
        self._child = None
        return (128 - status if status < 0 else status), wall_ns
