"""Gives each run of a program the same standard input."""

import ctypes
import os
import select
import stat
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Self

_PAGE = 4096


class Replay:
    """A file is wound back. From a pipe, only what a program has read is taken and kept, so that
    the rest stays for whoever reads after cubectl. A terminal is left as it is."""

    def __enter__(self) -> Self:
        self._kept = tempfile.TemporaryFile(buffering=0)
        self._mode = self._start = 0
        with suppress(OSError):
            self._mode = os.fstat(0).st_mode
            self._start = os.lseek(0, 0, os.SEEK_CUR)
        return self

    def __exit__(self, *_: object) -> None:
        self._kept.close()

    @contextmanager
    def from_the_start(self) -> Iterator[int | None]:
        """The program's stdin, or None for our own."""
        if stat.S_ISREG(self._mode):
            os.lseek(0, self._start, os.SEEK_SET)
        if sys.platform != "linux" or not stat.S_ISFIFO(self._mode):
            yield None
            return
        reading, writing = os.pipe()
        with ThreadPoolExecutor(1) as pool:
            ended, ending = os.pipe()
            fed = pool.submit(self._feed, writing, ended)
            try:
                yield reading
            finally:
                os.close(ending)
                fed.exception()
                os.close(ended)
                os.close(reading)
        fed.result()

    def _feed(self, pipe: int, ended: int) -> None:
        import fcntl
        import termios

        def is_ready(descriptor: int, event: int) -> bool:
            waiting = select.poll()
            waiting.register(descriptor, event)
            waiting.register(ended, select.POLLIN)
            return ended not in dict(waiting.poll())

        tee = ctypes.CDLL(None).tee
        with open(pipe, "wb", buffering=0):
            # A pipe of one page has room only when the program has read all of it.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PAGE)
            self._kept.seek(0)
            while part := self._kept.read(_PAGE):
                if not is_ready(pipe, select.POLLOUT):
                    return
                os.write(pipe, part)
            while is_ready(pipe, select.POLLOUT) and is_ready(0, select.POLLIN):
                if (shown := tee(0, pipe, ctypes.c_size_t(_PAGE), 0)) <= 0:
                    return
                is_ready(pipe, select.POLLOUT)
                unread = int.from_bytes(
                    fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder
                )
                self._kept.write(os.read(0, shown - unread))
