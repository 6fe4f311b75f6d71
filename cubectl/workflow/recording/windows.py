"""Opens and closes windows in a running program: `--skip`, `--for` and `--on-signal`."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol

from cubectl.errors import InputError
from cubectl.files import shortened
from cubectl.settings.sections.run import RunSettings
from cubectl.units import format_duration
from cubectl.workflow.placement import signals
from cubectl.workflow.recording.live import PREFIX, Live
from cubectl.workflow.runs.run_record import Window

_TRIGGER = "trigger"
_TICK_S = 0.01
# After a window's end: until each probe has surely seen it, and until cubectl gives up on one.
_NOTICE_NS, _PATIENCE_NS = 300 * 10**6, 10 * 10**9


class Takes(Protocol):
    """Keeps a repeat for each window. The first is there before the program starts."""

    def is_written(self) -> bool: ...
    def close_window(self, window: Window) -> None: ...
    def next_window(self) -> None: ...


class Windows:
    def __init__(
        self, run: RunSettings, live: Live, note: Callable[[str], None], stop: Callable[[], None]
    ) -> None:
        self._run, self._live, self._note, self._stop = run, live, note, stop
        self._program_ended = threading.Event()
        self._triggers = -1
        self._opens_ns = self._closes_ns = self._ended_ns = 0

    @contextmanager
    def watching(self, takes: Takes) -> Iterator[None]:
        """The program runs in the block."""
        is_at_once = not (self._run.skip or self._run.on_signal)
        # Open before the program starts, or its first launches would be missed.
        self._live.set_opening(time.monotonic_ns() if is_at_once else 0)
        with ExitStack() as stack:
            if self._run.on_signal:
                self._listen(stack)
            stack.enter_context(self._beside_program(lambda: self._watch(takes)))
            yield

    def warming_up(self) -> AbstractContextManager[None]:
        """With `--then stop`, a warm-up run gets as long as a measured one."""
        log, run = self._live.folder / "log", self._run

        def has_begun() -> bool:
            with suppress(OSError):
                return log.stat().st_size > 0
            return bool(self._live.first_seen_ns)

        def stop_in_time() -> None:
            length_ns = run.skip + (run.duration or 0)
            if self._wait(has_begun) and self._wait_until(time.monotonic_ns() + length_ns):
                self._stop()

        is_limited = run.then == "stop" and run.duration
        return self._beside_program(stop_in_time) if is_limited else nullcontext()

    @contextmanager
    def _beside_program(self, task: Callable[[], None]) -> Iterator[None]:
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(task)
            try:
                yield
            finally:
                self._ended_ns = time.monotonic_ns()
                self._program_ended.set()
        done.result()

    def unfinished(self) -> Window | None:
        """What the program's end left of a window. None if none was open."""
        if not 0 < self._opens_ns <= self._ended_ns:
            return None
        return self._window(min(self._closes_ns or self._ended_ns, self._ended_ns))

    @property
    def has_closed(self) -> bool:
        """The program ended after a window's end, and before that window was kept."""
        return 0 < self._opens_ns < self._closes_ns <= self._ended_ns

    def _window(self, closes_ns: int) -> Window:
        return Window(self._opens_ns - self._live.first_seen_ns, closes_ns - self._opens_ns)

    def _listen(self, stack: ExitStack) -> None:
        os.mkfifo(self._live.folder / _TRIGGER)
        self._triggers = os.open(self._live.folder / _TRIGGER, os.O_RDWR | os.O_NONBLOCK)
        stack.callback(os.close, self._triggers)

        def on_signal(_: int) -> None:
            os.write(self._triggers, b"!")

        stack.enter_context(signals.handling([signal.SIGUSR1], on_signal))
        self._note(f"`cubectl run --trigger` or `kill -USR1 {os.getpid()}` opens a window")

    def _is_triggered(self) -> bool:
        with suppress(BlockingIOError):
            return self._run.on_signal and bool(os.read(self._triggers, 4096))
        return False

    def _wait(self, condition: Callable[[], object]) -> bool:
        """False if the program ended first."""
        while not condition():
            if self._program_ended.wait(_TICK_S):
                return False
        return True

    def _wait_until(self, time_ns: int) -> bool:
        return self._wait(lambda: time.monotonic_ns() >= time_ns)

    def _watch(self, takes: Takes) -> None:
        if self._run.on_signal and not self._wait(self._is_triggered):
            return
        while self._one_window(takes):
            if self._run.then == "stop":
                self._stop()
                return
            if not self._run.on_signal or not self._wait(self._is_triggered):
                return
            takes.next_window()

    def _one_window(self, takes: Takes) -> bool:
        run, live = self._run, self._live
        asked_ns = time.monotonic_ns()
        if not self._wait(lambda: live.first_seen_ns):
            return False
        self._opens_ns = max(asked_ns, live.first_seen_ns) + run.skip
        self._closes_ns = self._opens_ns + run.duration if run.duration else 0
        if run.skip or run.on_signal:
            live.set_opening(self._opens_ns)
        live.set_closing(self._closes_ns)
        if not self._wait_until(self._opens_ns):
            return False
        if run.skip or run.on_signal:
            self._note("the window is open")
        if not self._closes_ns:
            if not self._wait(self._is_triggered):
                return False
            self._closes_ns = time.monotonic_ns()
            live.set_closing(self._closes_ns)
        deadline = self._closes_ns + _PATIENCE_NS
        if not self._wait_until(self._closes_ns + _NOTICE_NS) or not self._wait(
            lambda: takes.is_written() or time.monotonic_ns() > deadline
        ):
            return False
        self._is_triggered()  # One that came while the window was open has had its window.
        window, self._opens_ns = self._window(self._closes_ns), 0
        takes.close_window(window)
        where = shortened(live.folder.parent)
        self._note(f"a window of {format_duration(window.length_ns)} is recorded in {where}")
        return True


def trigger(run: RunSettings) -> Path:
    """Asks the recorder that listens in `run.output`, or among the project's runs, for a window."""
    folders = [run.output] if run.output else run.folder.glob("*")
    pipes = {pipe.resolve() for one in folders for pipe in one.glob(f"{PREFIX}*/{_TRIGGER}")}
    with ExitStack() as stack:
        listening = {}
        for pipe in sorted(filter(Path.is_fifo, pipes)):
            with suppress(OSError):  # Its recorder was killed.
                listening[shortened(pipe.parent.parent)] = descriptor = os.open(
                    pipe, os.O_WRONLY | os.O_NONBLOCK
                )
                stack.callback(os.close, descriptor)
        if not listening:
            fix = "start the program with `cubectl run --on-signal`, or name its run with -o"
            where = shortened(run.output or run.folder)
            raise InputError("no run waits for a trigger", path=where, fix=fix)
        if len(listening) > 1:
            problem = f"several runs wait for a trigger: {', '.join(map(str, listening))}"
            raise InputError(problem, fix="name one with -o")
        [(folder, descriptor)] = listening.items()
        os.write(descriptor, b"!")
    return folder
