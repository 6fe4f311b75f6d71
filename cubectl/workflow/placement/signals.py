"""Signals while cubectl stands between a shell and a program."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress


def _present(*names: str) -> list[signal.Signals]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


_FROM_KEYBOARD = _present("SIGINT", "SIGQUIT")
STOPPING = _FROM_KEYBOARD + _present("SIGTERM", "SIGHUP")
USER_DEFINED = _present("SIGUSR1", "SIGUSR2")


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


def pass_on(number: int, child: "subprocess.Popen[bytes]") -> None:
    """A terminal sends Ctrl-C to the program too, and a second one could kill it."""
    if not (number in _FROM_KEYBOARD and _is_in_foreground()):
        child.send_signal(number)


def shell_status(return_code: int) -> int:
    return 128 - return_code if return_code < 0 else return_code


def _is_in_foreground() -> bool:
    if os.name != "posix":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
