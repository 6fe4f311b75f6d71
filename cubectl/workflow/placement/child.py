"""Runs a program that keeps its streams, signals and exit status."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from cubectl.errors import CubectlError
from cubectl.llc.procfs import Descendants
from cubectl.workflow.placement import signals
from cubectl.workflow.placement.starting import Placement

_GRACE_S = 10


class CannotStartError(CubectlError):
    """Has the status that a shell would give."""

    def __init__(self, program: str, error: OSError) -> None:
        is_missing = isinstance(error, FileNotFoundError)
        fix = "check the command and PATH" if is_missing else "check that it is an executable file"
        super().__init__(f"cannot start {program}: {error.strerror}", fix=fix)
        self.cause = error
        self.exit_status = 127 if is_missing else 126


@dataclass(frozen=True)
class Streams:
    """As for Popen. By default the program has ours."""

    stdin: int | None = None
    stdout: int | None = None


class Supervisor:
    """Starts each repeat of a program, and remembers a signal that should end them."""

    def __init__(self, placement: Placement, on_stop: Callable[[], None] = lambda: None) -> None:
        self.stopped_by: int | None = None
        self.placement, self._on_stop = placement, on_stop
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def relaying(self) -> Iterator[None]:
        """In the block, signals go to the running program instead of ending cubectl."""

        def handle(number: int) -> None:
            if number in signals.STOPPING:
                self.stopped_by = number
                self._on_stop()
            relay.pass_on(number, self._child)

        numbers = signals.STOPPING + signals.USER_DEFINED
        with signals.Relay() as relay, signals.handling(numbers, handle):
            yield

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str] | None,
        streams: Streams,
        on_start: Callable[[int], None],
    ) -> tuple[int, int]:
        """The exit status as a shell gives it, and the wall time in nanoseconds."""
        start = time.perf_counter_ns()
        try:
            with self.placement.starting():
                # Inherited descriptors, such as make's job server, are the program's.
                child = subprocess.Popen(command, env=environment, close_fds=False, **vars(streams))
        except OSError as error:
            raise CannotStartError(command[0], error) from None
        self._child, self._was_ended = child, False
        if self.stopped_by:
            child.send_signal(self.stopped_by)
        on_start(child.pid)
        with self.placement.following(child.pid):
            status = child.wait()
            wall_ns = time.perf_counter_ns() - start
        self._child = None
        return 0 if self._was_ended else signals.shell_status(status), wall_ns

    def end_program(self) -> None:
        """From another thread. What the program started ends too, and its status counts as 0."""
        if not (child := self._child):
            return
        self._was_ended = True
        with ExitStack() as stack:
            family = []
            for pid in (child.pid, *Descendants(child.pid).born_since_last_call()):
                with suppress(OSError):  # A descriptor cannot come to name another process.
                    family.append(os.pidfd_open(pid))
                    stack.callback(os.close, family[-1])
            if not family:  # Linux before 5.3 has no such descriptors.
                child.terminate()
            for number in (signal.SIGTERM, signal.SIGKILL):
                for process in family:
                    with suppress(OSError):
                        signal.pidfd_send_signal(process, number)
                deadline = time.monotonic() + _GRACE_S
                for process in family:
                    select.select([process], [], [], max(deadline - time.monotonic(), 0))
