"""Runs a program that keeps its streams, signals and exit status."""

import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cubectl.errors import CubectlError
from cubectl.workflow.placement import signals
from cubectl.workflow.placement.starting import Placement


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

    def relaying(self) -> AbstractContextManager[None]:
        """In the block, signals go to the running program instead of ending cubectl."""
        return signals.handling(signals.STOPPING + signals.USER_DEFINED, self._relay)

    def _relay(self, number: int) -> None:
        if number in signals.STOPPING:
            self.stopped_by = number
            self._on_stop()
        if self._child:
            signals.pass_on(number, self._child)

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
        self._child = child
        if self.stopped_by:
            child.send_signal(self.stopped_by)
        on_start(child.pid)
        with self.placement.following(child.pid):
            status = child.wait()
            wall_ns = time.perf_counter_ns() - start
        self._child = None
        return signals.shell_status(status), wall_ns
